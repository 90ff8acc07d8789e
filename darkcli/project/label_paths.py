"""Where a picture's label file is: where each fork of Darknet looks, and where people put it."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from darkcli.darknet.dialects import AB, PJ, Fork
from darkcli.project.kinds import file_type
from darkcli.project.label_formats import label_format
from darkcli.project.names import PLAIN_NAMES

_ALEXEYAB_FOLDERS = [
    (f"{slash}{old}{slash}", f"{slash}{new}{slash}")
    for slash in "/\\"
    for old, new in [
        *((f"images{slash}{name}", f"labels{slash}{name}") for name in ("train2017", "val2017")),
        *((f"images{slash}{name}", f"labels{slash}{name}") for name in ("train2014", "val2014")),
        ("JPEGImages", "labels"),
    ]
]
_ALEXEYAB_ENDING = re.compile(r"\.(jpg|jpeg|png|bmp|ppm|tiff|JPG|JPEG|PNG|BMP|PPM|TIFF)\Z")
PJREDDIE_WORDS = ("images", "JPEGImages", "raw")  # anywhere in a path, they become "labels"
PJREDDIE_ENDINGS = (".jpg", ".png", ".JPG", ".JPEG")  # likewise ".txt"

PICTURE_FOLDERS = ("images", "jpegimages", "image_2")  # in any capitals
LABEL_ENDINGS = (".txt", ".xml", ".json")
_FOLDERS_BY_ENDING = {
    ".txt": ["labels", "Labels", "label_2"],
    ".xml": ["Annotations", "annotations", "labels", "Labels"],
    ".json": ["Annotations", "annotations", "labels"],
}
LABEL_FOLDERS = {folder for folders in _FOLDERS_BY_ENDING.values() for folder in folders}
_LISTS = ("train.txt", "val.txt", "valid.txt", "test.txt", "readme.txt")
_A_BOX = re.compile(rb'<bndbox>|"points"|^[^\w\n]*[0-9]+([ \t,]+[0-9]*\.[0-9]+){4}', re.MULTILINE)


def label_path(picture: str, fork: Fork) -> str | None:
    """For a picture's path as its list has it. None if the fork does not know that ending."""
    if fork is AB:
        for old, new in _ALEXEYAB_FOLDERS:
            picture = picture.replace(old, new, 1)
        path, known = _ALEXEYAB_ENDING.subn(".txt", picture)
        return path if known else None
    if fork is PJ:
        known_ending = any(ending in picture for ending in PJREDDIE_ENDINGS)
        for word in PJREDDIE_WORDS:
            picture = picture.replace(word, "labels", 1)
        for ending in PJREDDIE_ENDINGS:
            picture = picture.replace(ending, ".txt", 1)
        return picture if known_ending else None
    stem, dot, _ = picture.rpartition(".")
    return f"{stem}.txt" if dot else f"{picture}.txt"


def label_file(picture: str, suffix: str, folder: str | None = None) -> str | None:
    """A picture's file with that ending: in `folder` if that is given, or else in a usual place."""
    places = _in_folder(picture, suffix, folder) if folder else _usual_places(picture, suffix)
    return next(filter(_holds_labels, places), None)


def label_files(picture: str, labels: str | None = None) -> Iterator[str]:
    """Its .txt, .xml and .json files, in turn. `labels` is their folder, or one of the endings."""
    if labels and labels not in LABEL_ENDINGS:
        yield from filter(None, (label_file(picture, suffix, labels) for suffix in LABEL_ENDINGS))
        return
    for suffix in [labels] if labels else LABEL_ENDINGS:
        yield from filter(_holds_labels, _usual_places(picture, suffix))


def any_label_file(picture: str, labels: str | None = None) -> str | None:
    return next(label_files(picture, labels), None)


def _holds_labels(path: str) -> bool:
    """Many programs save JSON beside a picture."""
    return os.path.isfile(path) and (file_type(path) != "json" or label_format(path) == "LabelMe")


def is_of_a_picture(path: str) -> bool:
    """Whether a file among labels is one, and not the names or a list of pictures."""
    name = Path(path).name.lower()
    return name not in (*PLAIN_NAMES, *_LISTS) and _holds_labels(path)


def _usual_places(picture: str, suffix: str) -> Iterator[str]:
    """Where Darknet looks; beside the picture; or in the labels' folder beside the pictures'."""
    if suffix == ".txt" and (darknets := label_path(picture, AB)):
        yield darknets
    stem = os.path.splitext(picture)[0]
    yield stem + suffix
    parts = list(Path(os.path.abspath(stem + suffix)).parts)
    for place in reversed(range(len(parts) - 1)):
        if parts[place].lower() in PICTURE_FOLDERS:
            for folder in _FOLDERS_BY_ENDING[suffix]:
                found = os.path.join(*parts[:place], folder, *parts[place + 1 :])
                yield found if os.path.isabs(picture) else os.path.relpath(found)
    if suffix == ".txt" and (darknets := label_path(picture, PJ)):
        yield darknets
    folder, name = os.path.split(stem)
    yield from (
        stem + suffix.upper(),
        picture + suffix,
        os.path.join(folder, "labels", name + suffix),
    )


def _in_folder(picture: str, suffix: str, folder: str) -> Iterator[str]:
    """Below as many of the picture's own folders as are mirrored there, the most first."""
    parts = Path(os.path.abspath(os.path.splitext(picture)[0] + suffix)).parts[1:]
    return (os.path.join(folder, *parts[start:]) for start in range(len(parts)))


def stray_label_places(picture: str) -> Iterator[str]:
    """For a hint, so also places that are too unsure to read labels from."""
    stem = os.path.splitext(picture)[0]
    *folders, name = stem.split("/")
    yield f"{stem}.txt"
    for at in reversed(range(len(folders))):
        if folders[at].lower() in PICTURE_FOLDERS or at == len(folders) - 1:
            for other, ending in (("labels", ".txt"), ("Annotations", ".xml")):
                yield "/".join([*folders[:at], other, *folders[at + 1 :], name + ending])
    yield "/".join([*folders, "labels", f"{name}.txt"])
    yield from (f"{stem}.xml", f"{stem}.TXT", f"{picture}.txt", f"{stem}.json")


def orphans(used: Sequence[str]) -> list[str]:
    """Files with boxes that lie among the label files in use, but belong to no picture."""
    used = list(map(os.path.normpath, used))
    stems = {os.path.splitext(path)[0] for path in used}
    found = []
    for folder in sorted({os.path.dirname(path) for path in used}):
        with suppress(OSError):
            for path in (os.path.join(folder, name) for name in sorted(os.listdir(folder or "."))):
                stem, suffix = os.path.splitext(path)
                if stem not in stems and suffix.lower() in _FOLDERS_BY_ENDING and _has_a_box(path):
                    found.append(path)
    return found


def _has_a_box(path: str) -> bool:
    if not _holds_labels(path):
        return False
    with open(path, "rb") as file:
        return bool(_A_BOX.search(file.read(4096))) or label_format(path) == "KITTI"


def exports_in(folder: str, pictures: Sequence[str] = ()) -> list[str]:
    """CVAT's and Label Studio's files. Those named like the `pictures` are not looked at."""
    names = []
    with suppress(OSError):
        names = [name for name in sorted(os.listdir(folder or ".")) if not name.startswith(".")]
    names = [name for name in names if file_type(name) in ("xml", "json")]
    stems = {_stem(picture) for picture in pictures} if names else set()
    names = [name for name in names if _stem(name) not in stems]
    paths = [os.path.normpath(os.path.join(folder, name)) for name in names]
    return [path for path in paths if label_format(path) in ("CVAT", "Label Studio")]


def exports_near(pictures: Sequence[str], top: str | None) -> dict[str, list[str]]:
    """The pictures of each export that lies among them, or above them up to the folder `top`.

    One that lies beside their `images` folder counts too.
    """
    by_folder = defaultdict(list)
    for picture in pictures:
        by_folder[os.path.dirname(picture)].append(picture)
    inside = cache(lambda home: exports_in(home, by_folder.get(home, ())))
    found: dict[str, list[str]] = defaultdict(list)
    for folder, own in by_folder.items():
        for path in (path for home in _homes(folder, top) for path in inside(home)):
            found[path] += own
    return found


def _homes(folder: str, top: str | None) -> list[str]:
    above = Path(os.path.abspath(folder), "picture").parents
    given = [own for own in above if top and own.is_relative_to(os.path.abspath(top))]
    beside = [own.parent for own in above if own.name.lower() in PICTURE_FOLDERS][:1]
    others = dict.fromkeys(own for own in [*given, *beside] if own != above[0])
    return [folder, *(map(str, others) if os.path.isabs(folder) else map(os.path.relpath, others))]


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
