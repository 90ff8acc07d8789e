"""For each rule about lists, pictures and labels: how to spoil a sound project so that it fires,
where the finding is, and a phrase that its message must hold.
"""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from support import TINY_DETECTOR, write_cfg

GOOD = "0 0.5 0.5 0.2 0.2\n"
BOTH_CLASSES = GOOD + "1 0.3 0.3 0.2 0.4\n"
BOM = "\ufeff"


class LabelExample(NamedTuple):
    code: str
    spoil: Callable[[], object]
    place: str
    says: str
    target: str | None = None


def picture(shade, kind="PNG", size=(200, 100), **options):
    buffer = io.BytesIO()
    Image.new("RGB", size, (shade % 256, shade // 256, 9)).save(buffer, kind, **options)
    return buffer.getvalue()


def turned_picture(orientation=6):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return picture(99, "JPEG", exif=exif)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)


def write_pictures(folder, shades, labels=BOTH_CLASSES):
    """FOLDER/0.png and so on, their labels, and the list FOLDER.txt."""
    for number, shade in enumerate(shades):
        write(f"{folder}/{number}.png", picture(shade))
        write(f"{folder}/{number}.txt", labels)
    write(f"{folder}.txt", "".join(f"{folder}/{n}.png\n" for n in range(len(shades))))


def write_sound_list(path):
    """A list of one labelled picture, which is found from any folder."""
    stem = Path(path).absolute().with_name("listed")
    write(f"{stem}.png", picture(0))
    write(f"{stem}.txt", BOTH_CLASSES)
    write(path, f"{stem}.png\n")


def write_labelled_project(train=3):
    """Returns the files to give to `check`."""
    write_cfg("m.cfg", TINY_DETECTOR.replace("[net]", "[net] batch=8 max_batches=100"))
    write("m.names", "cat\ndog\n")
    write("m.data", "classes=2\nnames=m.names\ntrain=train.txt\nvalid=valid.txt\nbackup=.\n")
    write_pictures("train", range(2, 2 + train))
    write_pictures("valid", range(2))
    return "m.cfg", "m.data"


def edit(path, old, new):
    assert old.encode() in Path(path).read_bytes()
    write(path, Path(path).read_bytes().replace(old.encode(), new.encode()))


def rename(old, new):
    """A picture for training, and its line of the list."""
    os.renames(old, new)
    edit("train.txt", old, new)


def as_classifier():
    write_cfg("m.cfg", "[net] width=8 height=8 channels=3 [connected] output=2 [softmax]")
    edit("m.data", "names=", "labels=")


def _put(path, content):
    return lambda: write(path, content() if callable(content) else content)


def _line_2(text):
    return _put("train/1.txt", f"{GOOD}{text}\n1 0.7 0.7 0.1 0.1\n")


def _listing(old, new):
    return lambda: edit("train.txt", old, new)


def _relabel(labels, *folders):
    return lambda: [write(path, labels) for f in folders for path in Path(f).glob("*.txt")]


def _crowd(count, class_id=0):
    return "".join(f"{class_id} {0.2 + n / 1000:.3f} 0.5 0.1 0.1\n" for n in range(count))


def _with_namesake():
    write("train/1.jpg", picture(77, "JPEG"))
    edit("train.txt", "2.png", "1.jpg")


def _as_voc():
    corners = "<xmin>1</xmin><ymin>1</ymin><xmax>50</xmax><ymax>50</ymax>"
    box = f"<object><name>cat</name><bndbox>{corners}</bndbox></object>"
    os.remove("train/1.txt")
    write("train/1.xml", f"<annotation>{box}</annotation>")


def _with_hot_dog(written="hot dog"):
    edit("m.names", "dog", "hot dog")
    _line_2(f"{written} 0.5 0.5 0.2 0.2")()


LINE_2, LIST_2 = "train/1.txt:2", "train.txt:2"
HANK, PJ = "hank-ai", "pjreddie"
_TABLE = [
    ("P001", _put("train.txt", "<!DOCTYPE html>"), "train.txt:1", "HTML"),
    ("P001", _put("train.txt", b"abc\0def"), "train.txt:1", "binary"),
    ("P101", _put("train.txt", ""), "train.txt", "division by zero"),
    ("P101", _put("train.txt", "\n\n"), "train.txt", "hangs"),
    ("P101", _put("valid.txt", ""), "valid.txt", "stops", HANK),
    ("P102", _listing("train/0", BOM + "train/0"), "train.txt:1", "byte-order mark"),
    ("P102", _put("train.txt", "train/0.png\r\n".encode("utf-16")), "train.txt:1", "UTF-16"),
    ("P102", _listing("\n", "\r"), "train.txt:1", "CR alone"),
    ("P102", _listing("1.png\n", "1.png\r\n"), LIST_2, "keeps the CR", PJ),
    ("P103", _listing("0.png\n", "0.png\n\n"), LIST_2, "empty line", HANK),
    ("P201", lambda: os.remove("train/1.png"), LIST_2, "train/1.png does not exist; Alex"),
    ("P201", _listing("1.png", "1.png "), LIST_2, "'train/1.png '"),
    ("P201", _listing("train/1.png", '"train/1.png"'), LIST_2, "is read as"),
    ("P201", _listing("train/", "C:\\data\\train\\"), "train.txt:1", "but train/0.png does"),
    ("P201", _listing("train/1", "/content/gone/train/1"), LIST_2, "but train/1.png does"),
    ("P201", _listing("train/1.png", "train"), LIST_2, "is a folder"),
    ("P201", _listing("1.png", "1.png 10,20,30,40,1"), LIST_2, "whole line"),
    ("P201", _listing("train/1.png", "# by day"), LIST_2, "for a path too"),
    ("P201", _listing("train/", "/mnt/gone/"), "train.txt:1", "nor does its folder"),
    ("P201", _listing("1.png", "1"), LIST_2, "but train/1.png does"),
    ("P201", _listing("train/1.png", "1.png"), LIST_2, "but train/1.png does"),
    ("P201", _listing("train/1.png", "1"), LIST_2, "but train/1.png does"),
    ("P201", _listing("train/1.png", "train/2.jpg"), LIST_2, "train/2.jpg does not exist"),
    ("P202", _listing("0.png\n", "0.png\ntrain/0.txt\n"), LIST_2, "0.txt is no picture"),
    ("P202", _listing("0.png\n", "0.png\ntrain/1.txt\n"), LIST_2, "1.txt is no picture", HANK),
    ("P202", _put("train/1.png", ""), LIST_2, "empty"),
    ("P202", _put("train/1.png", "<html>"), LIST_2, "HTML"),
    ("P202", _put("train/1.png", lambda: picture(7)[:-30]), LIST_2, "cut short"),
    ("P202", _put("train/1.png", lambda: picture(7, "JPEG")[:-30]), LIST_2, "cut short"),
    ("P202", _put("train/1.png", lambda: picture(7, "BMP")[:-30]), LIST_2, "cut short"),
    ("P203", _put("train/1.png", lambda: picture(7, "GIF")), LIST_2, "GIF"),
    ("P203", _put("train/1.png", lambda: picture(7, "TIFF")), LIST_2, "OpenCV"),
    ("P204", _listing("train/1", "./train/0"), LIST_2, "repeats line 1"),
    ("P204", _with_namesake, "train.txt:3", "gets the labels of train/1.png"),
    ("P205", lambda: rename("train/1.png", "train/1.Png"), LIST_2, "ending"),
    ("P205", lambda: rename("train/1.png", "train/1.jpeg"), LIST_2, "ending", PJ),
    ("P206", lambda: os.remove("train/1.txt"), LIST_2, "as one with no objects"),
    ("P206", lambda: os.remove("train/1.txt"), LIST_2, "stops", HANK),
    ("P206", _as_voc, LIST_2, "are in train/1.xml"),
    ("P206", lambda: os.rename("train/1.txt", "train/1.png.txt"), LIST_2, "in train/1.png.txt"),
    ("P206", lambda: os.renames("train/1.txt", "train/labels/1.txt"), LIST_2, "train/labels/1.txt"),
    ("P206", lambda: os.renames("train/1.txt", "labels/1.txt"), LIST_2, "are in labels/1.txt"),
    ("P206", lambda: rename("train/1.png", "drawn/1.png"), LIST_2, "dlabelsn/1.txt", PJ),
    ("P207", as_classifier, "train.txt:1", "no class's name"),
    ("A001", _line_2("1,0.5,0.5,0.2,0.2"), LINE_2, "commas; Darknet stops reading, and loses 2 of"),
    ("A001", _line_2("1;0,5;0,5;0,2;0,2"), LINE_2, "semicolons"),
    ("A001", _line_2("1 0,5 0,5 0,2 0,2"), LINE_2, "decimal commas"),
    ("A001", _line_2("dog 0.5 0.5 0.2 0.2"), LINE_2, 'the name "dog"'),
    ("A001", _with_hot_dog, LINE_2, 'the name "hot dog"'),
    ("A001", _line_2("1.0 0.3 0.4 0.1 0.2"), LINE_2, "class 1 at x=0 y=0.3 w=0.4 h=0.1"),
    ("A001", _line_2("1e+00 0.3 0.4 0.1 0.2"), LINE_2, "written 1e+00; Darknet stops"),
    ("A001", _line_2("1 0.3 0.3 0.2 0.2 0.93"), LINE_2, "sixth number; Darknet loses 1 of"),
    ("A001", _line_2("1 0.3 0.3 0.2"), LINE_2, "4 numbers"),
    ("A001", _line_2("1 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5"), LINE_2, "polygon of 4 points"),
    ("A001", _line_2("1 0.3 0.3 0.2 0.20 0.6 0.6 0.1 0.1"), LINE_2, "2 boxes run together"),
    ("A001", _line_2("dog 10 20 50 60"), LINE_2, '"dog", and the box seems to be in pixels'),
    ("A001", _line_2("1,10,20,50,60"), LINE_2, "commas, and the box seems to be in pixels"),
    ("A001", _line_2("Dog 0.5 0.5 0.2 0.2"), LINE_2, 'the name "Dog"; Darknet'),
    ("A001", lambda: _with_hot_dog("hot_dog"), LINE_2, 'the name "hot_dog"; Darknet'),
    ("A001", _line_2("hen 0.5 0.5 0.2 0.2"), LINE_2, "has no such class"),
    ("A001", _line_2("1,0.3,0.3,0.2,0.2,0.9"), LINE_2, "commas, and the line has a sixth"),
    ("A001", _line_2("[1, 0.3, 0.3, 0.2, 0.2]"), LINE_2, "is not a number"),
    ("A001", _line_2("# by night"), LINE_2, "no comments; Darknet stops reading, and loses 1 of"),
    ("A001", _line_2("1 0.3\xa00.3 0.2 0.2"), LINE_2, "\\xa0"),
    ("A001", _put("train/1.txt", BOM + BOTH_CLASSES), "train/1.txt:1", "loses all 2 boxes"),
    ("A001", _put("train/1.txt", BOTH_CLASSES.encode("utf-16")), "train/1.txt:1", "all 2 boxes"),
    ("A001", _put("train/1.txt", "class x y w h\n" + GOOD), "train/1.txt:1", "only box"),
    ("A101", _line_2("2 0.5 0.5 0.2 0.2"), LINE_2, "no class 2; AlexeyAB's fork drops"),
    ("A101", _line_2("-1 0.5 0.5 0.2 0.2"), LINE_2, "stops", HANK),
    ("A101", _line_2("15 0.5 0.5 0.2 0.2"), LINE_2, "unchecked", PJ),
    ("A102", _line_2("1 80 60 30 24"), LINE_2, "drops it"),
    ("A102", _line_2("1 10 10 130 90"), LINE_2, "clips it"),
    ("A103", _line_2("1 0.5 0.5 -0.2 0.2"), LINE_2, "negative width"),
    ("A103", _line_2("1 0.5 0.5 0.2 0"), LINE_2, "height of 0; the hank-ai fork stops", HANK),
    ("A104", _line_2("1 1.3 0.5 0.2 0.2"), LINE_2, "outside"),
    ("A104", _line_2("1 0 0 0.2 0.2"), LINE_2, "999999", PJ),
    ("A104", _line_2("1 nan 0.5 0.2 0.2"), LINE_2, "not finite"),
    ("A105", _line_2("1 0.95 0.5 0.2 0.2"), LINE_2, "by 5.0%"),
    ("A105", _line_2("1 0.5 0.5 1.5 0.2"), LINE_2, "larger than the picture"),
    ("A106", _line_2("1 0.5 0.5 0.002 0.2"), LINE_2, "drops it"),
    ("A106", _line_2("1 0.5 0.5 0.0009 0.2"), LINE_2, "under 0.001", PJ),
    ("A107", _line_2("0 .5 .50 2e-1 0.2"), LINE_2, "repeats line 1"),
    ("A108", _put("train/1.txt", _crowd(201)), "train/1.txt:201", "max=200"),
    ("A108", _put("train/1.txt", _crowd(91)), "train/1.txt:91", "max=90", PJ),
    ("C001", _put("valid/1.png", lambda: picture(4)), "valid.txt:2", "train/2.png on line 3 of"),
    ("C001", _put("valid.txt", "train/1.png\n"), "valid.txt:1", "also on line 2 of train.txt"),
    ("C001", _put("train/1.png", lambda: picture(2)), LIST_2, "counts twice"),
    ("C002", _put("train/1.png", turned_picture), LIST_2, "with OpenCV"),
    ("C101", lambda: edit("m.data", "valid.txt", "./train.txt"), "m.data:4", "training list"),
    ("C102", _relabel(_crowd(1, 1) + _crowd(1, 2), "train", "valid"), "m.data:1", "from 1"),
    ("C103", _relabel(GOOD, "train"), "m.data:3", "no example of class 1 (dog)"),
    ("C103", _put("train/1.txt", _crowd(50)), "m.data:3", "2 of class 1 (dog), against 52"),
    ("C103", _relabel(GOOD, "valid"), "m.data:4", "validation has no example of class 1"),
    ("C104", _relabel("", "train"), "m.data:3", "learns to find nothing"),
    ("C105", _put("train/classes.txt", "dog\ncat\n"), "m.data:3", 'takes it for "cat"'),
]
LABEL_EXAMPLES = [LabelExample(*row) for row in _TABLE]
