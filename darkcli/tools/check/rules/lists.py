"""A list of pictures, each picture, and the way from it to its label file."""

from __future__ import annotations

import os
import re
from weakref import WeakKeyDictionary

from darkcli.common.wording import listed, plural, short
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import (
    CURES,
    FAILS,
    KEEPS,
    NOTE,
    WARNING,
    CleanCopy,
    Finding,
    Findings,
    rule,
)
from darkcli.errors import DarkcliError
from darkcli.project.data_file import folder_title
from darkcli.project.label_paths import PJREDDIE_WORDS, label_file
from darkcli.project.lists import ListPaths
from darkcli.tools.check.labelled.list_file import Listed, ListFile, PictureFile, TooLarge
from darkcli.tools.check.registry import Unreadable

_WITHOUT_PICTURE = {
    AB: "logs it in bad.list and goes on with a blank picture",
    PJ: "stops, or with OpenCV goes on with a blank picture",
    HK: "stops",
}
_WITHOUT_LABEL = {AB: "takes the picture as one with no objects", PJ: "stops", HK: "stops"}
_ENDINGS = {AB: ".jpg, .jpeg, .png, .bmp, .ppm or .tiff", PJ: ".jpg or .png"}
_PATH_AND_MORE = re.compile(r"\.(jpe?g|png|bmp)[\s,]+\S", re.IGNORECASE)
_ALL_MOVED: WeakKeyDictionary[ListPaths, bool] = WeakKeyDictionary()


def _shown(path: str) -> str:
    return short(path, 200)


def _unloaded(entry: Listed) -> str:
    return f"{entry.expected.title} {_WITHOUT_PICTURE[entry.expected.fork]}"


def _whole_list_moved(entry: Listed) -> bool:
    """Only then do other commands look for its pictures elsewhere."""
    where, paths = entry.where, entry.list_file.paths
    if where not in _ALL_MOVED:
        _ALL_MOVED[where] = not any(os.path.isfile(where.opened(path)) for path in paths)
    return _ALL_MOVED[where]


@rule("P001", WARNING, copy=FAILS)
def not_a_list(subject: Unreadable) -> Findings:
    """The file that `train` or `valid` names cannot be read, or is not text.

    A list that is over the limit of size is not checked, which is a note.
    """
    too_large = isinstance(subject.error, TooLarge)
    yield subject.finding._replace(severity=NOTE if too_large else WARNING)


@rule("P101", WARNING, copy=FAILS)
def empty_list(file: ListFile) -> Findings:
    """A list has no pictures."""
    if any(file.paths):
        return
    fate = "nothing is scored"
    if file.expected.fork is HK or (file.paths and file.expected.fork is PJ):
        fate = f"{file.expected.title} stops"
    elif file.training:
        fate = "training hangs" if file.paths else "training crashes with a division by zero"
    hint = f"write one picture's path on each line of {file.file}"
    yield Finding(None, f"the list is empty, so {fate}", hint)


@rule("P102", WARNING, copy=CURES)
def list_text(file: ListFile) -> Findings:
    """A list has a byte-order mark, is UTF-16, or has line endings that the fork does not know.

    Every fork takes a byte-order mark as part of the first path. If lines end in CR alone, every
    fork sees one long line. Outside Windows, pjreddie's fork also keeps the CR of CRLF as the last
    character of each path.
    """
    encode, end_lines = "save it as UTF-8 without a BOM", "save it with LF line endings"
    if file.encoding.wide:
        yield Finding(1, "the list is UTF-16, so Darknet opens none of its pictures", encode)
    elif file.encoding.mark and any(file.paths):
        yield Finding(1, "Darknet takes the byte-order mark as part of this path", encode)
    if file.cr_alone:
        yield Finding(1, "lines end in CR alone, so Darknet sees a single path", end_lines)
    elif file.first_crlf:
        message = "lines end in CRLF; pjreddie's fork keeps the CR, and opens none of these paths"
        yield Finding(file.first_crlf, message, end_lines)


@rule("P103", WARNING, copy=CURES)
def blank_line_in_list(file: ListFile) -> Findings:
    """A list has an empty line, which only AlexeyAB's fork skips.

    The others try to open it as a picture when its turn comes, which may be far into training.
    """
    if file.expected.fork is AB or not any(file.paths):
        return
    message = f"{file.expected.title} takes this empty line for a picture, and stops"
    hint = "delete the line"
    yield from (Finding(line, message, hint) for line, path in enumerate(file.paths, 1) if not path)


@rule("P201", WARNING)
def missing_picture(entry: Listed) -> Findings:
    """Darknet would not find the picture that a line of the list names.

    The whole line is the path, with any spaces and quotes. A relative path starts at Darknet's
    working directory, and not at the list's own folder. If the picture lies nearby, the message
    says where.
    """
    if entry.picture is not None:
        return
    path, where, copy = entry.path, entry.where, KEEPS
    bare = path.strip().strip("\"'\ufeff\x1a")
    what, hint = f"{_shown(path)} does not exist", "restore the picture, or delete the line"
    if not bare or bare.startswith("#"):
        what, hint = "Darknet takes this line for a path too", "delete the line"
    elif bare != path and os.path.isfile(where.opened(bare)):
        what = f"the path is read as {_shown(path)!r}, which does not exist"
        hint, copy = "delete what stands around the path", CURES
    elif os.path.isdir(where.opened(path)):
        what, hint, copy = f"{_shown(path)} is a folder", "list each of its pictures", FAILS
    elif moved := where.moved_picture(bare):
        what += f", but {_shown(moved)} does"
        hint = f"write paths that work from {folder_title(where.start)}"
        copy = CURES if _whole_list_moved(entry) else FAILS
    elif whole := where.completed(bare):
        what += f", but {_shown(whole)} does"
        hint = "write each picture's whole path, with its folder and ending"
    elif _PATH_AND_MORE.search(bare):
        what, hint = "the whole line is taken as a path", "write only one path on each line"
    elif not os.path.isdir(where.opened(os.path.dirname(bare.replace("\\", "/")))):
        what += ", nor does its folder"
        hint, copy = "put the pictures there, or write the paths at which they are", FAILS
    elif where.completed(os.path.splitext(bare)[0]):  # one with another ending has its label file
        copy = FAILS
    yield Finding(entry.line, f"{what}; {_unloaded(entry)}", hint, copy=copy)


@rule("P202", WARNING)
def damaged_picture(entry: Listed) -> Findings:
    """A listed file is no picture, has a damaged header, or is cut short.

    The header and the end of each file are read. Damage between them is not found.
    """
    picture, hint = entry.picture, "get the picture again, or delete the line"
    if entry.is_other_file:
        message = f"{_shown(entry.path)} is no picture; {_unloaded(entry)}"
        hint = "list only pictures; Darknet finds their labels itself"
        yield Finding(entry.line, message, hint, copy=FAILS)
    elif isinstance(picture, DarkcliError):
        message = f"{_shown(entry.path)}: {picture.message}; {_unloaded(entry)}"
        yield Finding(entry.line, message, hint)
    elif picture and picture.cut_short:
        fate = _unloaded(entry)
        if picture.format in ("JPEG", "BMP"):
            fate = "depending on its build, Darknet fails to load it or fills in the rest"
        yield Finding(entry.line, f"{_shown(entry.path)} is cut short; {fate}", hint)


@rule("P203", WARNING, copy=CURES)
def picture_format(entry: Listed) -> Findings:
    """A picture, whatever its name, is in a format that some builds of Darknet cannot load.

    WebP, TIFF and JPEG 2000 need a build with OpenCV, which is a note. Most versions of OpenCV
    lack GIF, TGA, AVIF and HEIF.
    """
    if not isinstance(picture := entry.picture, PictureFile):
        return
    what, hint = f"{_shown(entry.path)} is in the format {picture.format}", "save it as JPEG or PNG"
    if picture.format in ("GIF", "TGA", "AVIF", "HEIF"):
        yield Finding(entry.line, f"{what}, which most builds of Darknet cannot load", hint)
    elif picture.format in ("WEBP", "TIFF", "JPEG2000") and entry.expected.fork is not HK:
        yield Finding(entry.line, f"{what}, which only a build with OpenCV loads", hint, NOTE)


@rule("P204", WARNING, copy=CURES)
def repeated_picture(entry: Listed) -> Findings:
    """A list has a picture twice, or two pictures that share a label file.

    For example, `dog.jpg` and `dog.png` both get their labels from `dog.txt`.
    """
    if entry.earlier is None:
        return
    other = entry.list_file.paths[entry.earlier - 1]
    if os.path.normpath(other) == os.path.normpath(entry.path):
        fate = "is trained on more often" if entry.list_file.training else "is scored again"
        message = f"{_shown(entry.path)} repeats line {entry.earlier}, so it {fate}"
        yield Finding(entry.line, message, "list each picture once")
    else:
        message = f"{_shown(entry.path)} gets the labels of {_shown(other)} on line {entry.earlier}"
        hint = "rename one of them, and give each its own label file"
        yield Finding(entry.line, message, hint, copy=FAILS)


@rule("P205", WARNING, copy=CURES)
def unknown_ending(entry: Listed) -> Findings:
    """The fork does not know the picture's extension, so it cannot find the label file.

    Darknet gets the label file's name by replacing a known extension with .txt. With any other, it
    reads the picture itself as the label file, and finds no objects. AlexeyAB's fork knows .jpg,
    .jpeg, .png, .bmp, .ppm and .tiff, all in lower or all in upper case. pjreddie's knows .jpg,
    .png, .JPG and .JPEG.
    """
    expected = entry.expected
    if expected.detector and isinstance(entry.picture, PictureFile) and entry.label is None:
        message = (
            f"{expected.title} cannot make a label file's name from the ending of "
            f"{_shown(entry.path)}, and never reads its labels"
        )
        yield Finding(entry.line, message, f"use the ending {_ENDINGS[expected.fork]}")


@rule("P206", WARNING)
def missing_label(entry: Listed) -> Findings:
    """A picture's label file is missing, cannot be read, or lies where the fork does not look.

    The labels of `obj/1.jpg` belong in `obj/1.txt`. AlexeyAB's fork looks in a `labels` folder only
    for pictures in `JPEGImages`, or in COCO's `images/train2017` and the like. pjreddie's replaces
    the first `images`, `JPEGImages` and `raw` anywhere in the path with `labels`, so for
    `drawings/1.jpg` it opens `dlabelsings/1.txt`.

    A picture with no objects needs an empty file. A label file that is over the limit of size is
    not checked, which is a note.
    """
    error, expected = entry.label_error, entry.expected
    if error is None or entry.label is None:
        return
    label, fate = _shown(entry.label), f"{expected.title} {_WITHOUT_LABEL[expected.fork]}"
    if isinstance(error, TooLarge):
        yield Finding(entry.line, f"the label file {label} {error.message}", severity=NOTE)
    elif not isinstance(error, FileNotFoundError | NotADirectoryError):
        message = f"the label file {label} cannot be read: {str(error.strerror).lower()}; {fate}"
        yield Finding(entry.line, message, "make it a readable file")
    elif stray := entry.where.stray_label(entry.path):
        message = f"the labels are in {_shown(stray)}, but are sought in {label}; {fate}"
        hint, copy = _cure_for_stray(entry, stray)
        yield Finding(entry.line, message, hint, copy=copy)
    else:
        hint = "label the picture; if it has no objects, give it an empty label file"
        yield Finding(entry.line, f"the label file {label} does not exist; {fate}", hint)


def _cure_for_stray(entry: Listed, stray: str) -> tuple[str, CleanCopy]:
    ending = os.path.splitext(stray)[1].lower()
    is_read = ending != ".json" and label_file(entry.where.opened(entry.path), ending)
    words = [word for word in PJREDDIE_WORDS if word in entry.path]
    hint = "put the label files where they are sought"
    if ending in (".json", ".xml"):
        hint = "write them as .txt files of `class x y w h`"
    elif is_read and entry.expected.fork is PJ and words:
        hint = f'avoid "{words[0]}" in paths, which becomes "labels"'
    return hint, CURES if is_read else KEEPS


@rule("P207", WARNING)
def class_not_in_path(entry: Listed) -> Findings:
    """The path of a classifier's picture does not hold exactly one class's name.

    A classifier has no label files. A picture belongs to every class whose name is anywhere in its
    line of the list, so `cat` is also found in `bobcat` and in `/home/cathy`.
    """
    names, found = entry.expected.names, entry.classes_in_path
    if not entry.expected.classifier or len(names) < 2 or len(found) == 1 or not entry.picture:
        return
    if entry.is_other_file:
        return
    if found:
        held = listed([f'"{short(names[i])}"' for i in found])
        fate = "it is trained as each" if entry.list_file.training else "it is scored as the first"
        message = f"the path holds {plural(len(found), 'class name')}, {held}, so {fate}"
        yield Finding(
            entry.line, message, "rename the classes or folders, so that only one is found"
        )
    else:
        message = f"{_shown(entry.path)} holds no class's name, so Darknet gives it no class"
        yield Finding(entry.line, message, "put the name in the file's or its folder's name")
