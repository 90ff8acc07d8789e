"""Giving each picture its labels, from whichever kind of file holds them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from darkcli.common.progress import tracked
from darkcli.common.wording import listed, plural
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import Classes, ClassMap, all_names, in_order_of_name
from darkcli.dataset.coco import CocoFile
from darkcli.dataset.records import Label, LabelledPicture
from darkcli.dataset.text_labels import read_text_labels
from darkcli.dataset.voc import NamedBox, numbered, read_voc
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.kinds import file_type
from darkcli.project.names import check_class_count

T = TypeVar("T")
Labelled = tuple[Names, list[LabelledPicture]]
Pairs = Sequence[tuple[str, str | None]]  # each picture, and its label file if it has one


def is_voc(label_file: str) -> bool:
    return file_type(label_file) == "xml"


def from_text(
    pairs: Pairs, names: Names, maps: Mapping[str, ClassMap], difficult: Mapping[str, str | None]
) -> Labelled:
    """`maps` are for folders of labels that have names of their own. `difficult` has, for some
    pictures, a further file with their difficult objects.

    Some of the files may be XML, since a click in labelImg changes what it saves.
    """
    classes, quirks = Classes(names), Counter[str]()
    if voc := next((path for _, path in pairs if path and is_voc(path)), None):
        if not classes.named:
            message = "it names its classes, while other label files number them"
            raise DarkcliError(message, hint="give the names file too", file=voc)
        note(f"some labels are XML, which Darknet does not read, such as {voc}")

    def labels_in(path: str | None) -> list[Label]:
        if path is None:
            return []
        labels, found = read_text_labels(path, maps.get(os.path.dirname(path), classes))
        quirks.update(found)
        return labels

    def labelled(place: int) -> LabelledPicture:
        picture, path = pairs[place]
        if path and is_voc(path):
            boxes = read_voc(path, picture)
            return LabelledPicture.of(picture, path, numbered(boxes, classes, path))
        hard = [label._replace(difficult=True) for label in labels_in(difficult.get(picture))]
        return LabelledPicture.of(picture, path, labels_in(path) + hard)

    pictures = _each(len(pairs), labelled)
    for own in dict.fromkeys(maps.values()):
        own.tell()
    if quirks:
        kinds = listed([f"{kind} in {plural(n, 'file')}" for kind, n in sorted(quirks.items())])
        note(f"the labels were read as meant, but Darknet would stumble on {kinds}")
    highest = max((int(p.class_ids.max()) for p in pictures if len(p.class_ids)), default=-1)
    return names or (None,) * (highest + 1), pictures


def from_voc(pairs: Pairs, names: Names, others: Pairs) -> Labelled:
    """Of the `others`, only the names of the classes are taken."""
    every = [*pairs, *others]

    def boxes_of(place: int) -> list[NamedBox]:
        picture, path = every[place]
        return read_voc(path, picture) if path and is_voc(path) else []

    found = _each(len(every), boxes_of)
    if not any(names):
        own = in_order_of_name(box.name for boxes in found for box in boxes)
        check_class_count(len(own))
        if names and len(own) != len(names):
            message = f"the labels name {len(own)} classes, but there are {len(names)} unnamed ones"
            raise DarkcliError(message, hint="give the names file too")
        note("no names were given, so the classes are those of the labels, in alphabetical order")
        names = own
    classes = Classes(names)

    def labelled(place: int) -> LabelledPicture:
        picture, path = pairs[place]
        return LabelledPicture.of(picture, path, numbered(found[place], classes, path or ""))

    return names, _each(len(pairs), labelled)


def from_coco(pictures: Sequence[str], coco: CocoFile, whole: bool) -> Labelled:
    """If `whole`, the pictures are the file's own images, in its order."""
    keys = coco.file_names if whole else coco.images_of(pictures)
    pairs = tracked(list(zip(pictures, keys)), "reading labels")
    labelled = [coco.labelled(picture, key) for picture, key in pairs]
    coco.tell()
    return coco.classes.names, labelled


def from_coco_files(
    pictures: Sequence[str], files: Mapping[str, str], names: Names, may_leave_out: bool
) -> Labelled:
    """`files` has a COCO file for some of the pictures' folders."""
    cocos = {folder: CocoFile(path, Classes(())) for folder, path in files.items()}
    first, *rest = cocos.values()
    other = next((coco for coco in rest if coco.names != first.names), None)
    if other and names and not any(names):
        message = f"it has other categories than {first.path}"
        raise DarkcliError(message, hint="give a names file with those of both", file=other.path)
    names = names or all_names([coco.names for coco in cocos.values()])
    for coco in cocos.values():
        coco.use(names, may_leave_out)
    note(f"using the labels in {listed(list(files.values()))}")
    labelled = []
    for picture in tracked(pictures, "reading labels"):
        if own := cocos.get(os.path.dirname(picture)):
            labelled.append(own.labelled(picture, own.image_of(picture)))
        else:
            labelled.append(LabelledPicture.of(picture, None, []))
    for coco in cocos.values():
        coco.tell()
    return first.classes.names, labelled


def from_paths(pictures: Sequence[str], names: Names, source: str | None) -> Labelled:
    """A classifier's: as in Darknet, a picture's class is the first whose name is in its path.

    The folders that lead to `source` do not count, or a project in cats/ would be all cats.
    """
    if not any(names):
        raise DarkcliError("a classifier's labels are names in paths", hint="give the names file")
    home = os.path.abspath(Path(source).parent) if source else None
    classes, labelled, ambiguous = Classes(names), [], []
    for picture in pictures:
        telling = _below(picture, home) if home else picture
        found = classes.in_path(telling)
        if len(found) > 1:
            ambiguous.append(f"{picture} is {names[found[0]]}")
        labels = [Label(class_id, (0.5, 0.5, 1, 1)) for class_id in found[:1]]
        labelled.append(LabelledPicture.of(picture, picture if labels else None, labels))
    if ambiguous:
        several = f"several class names occur in {plural(len(ambiguous), 'path')}"
        warn(f"{several}; Darknet takes the first class, so {ambiguous[0]}")
    return names, labelled


def _below(path: str, folder: str) -> str:
    """`path` without the leading folders that it shares with `folder`."""
    whole = Path(os.path.abspath(path))
    shared = next(filter(whole.is_relative_to, [Path(folder), *Path(folder).parents]), whole.anchor)
    return f"/{whole.relative_to(shared).as_posix()}"


def _each(count: int, read: Callable[[int], T]) -> list[T]:
    """Reads on past a bad file, so that the error can name the others."""
    results, first, others = [], None, []
    for place in tracked(range(count), "reading labels"):
        try:
            results.append(read(place))
        except DarkcliError as error:
            if first:
                others.append(error.file)
            first = first or error
    if first and others:
        more = f"{plural(len(others), 'more file')} cannot be read either"
        more += f": {listed(others, limit=3)}"
        joint = " " if first.hint and first.hint.endswith("?") else "; "
        first.hint = f"{first.hint}{joint}{more}" if first.hint else more
    if first:
        raise first
    return results
