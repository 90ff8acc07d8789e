"""For each rule that needs more than a cfg: how to spoil one file of a sound project so that the
rule fires, and a phrase that its message must hold.
"""

import struct
from collections.abc import Callable
from math import nan
from pathlib import Path
from typing import NamedTuple

from support import TINY_DETECTOR, write_model
from support.label_examples import write_sound_list


class FileExample(NamedTuple):
    code: str
    file: str
    spoil: Callable[[bytes], bytes]
    says: str
    target: str | None = None
    blamed: str | None = None  # the file that the finding is on, if not the spoilt one
    gpu: str | None = None


def write_project():
    """Returns the files to give to `check`."""
    write_model("m", TINY_DETECTOR.replace("[net]", "[net] batch=8 max_batches=100"))
    Path("m.names").write_text("cat\ndog\n")
    Path("m.data").write_text("classes=2\nnames=m.names\ntrain=train.txt\nbackup=.\n")
    write_sound_list("train.txt")
    return "m.cfg", "m.weights", "m.data"


def replacing(old, new):
    return lambda data: data.replace(old, new)


def writing(offset, form, *values):
    new = struct.pack(form, *values)
    return lambda data: data[:offset] + new + data[offset + len(new) :]


def with_one_class(cfg):
    return cfg.replace(b"classes=2", b"classes=1").replace(b"filters=14", b"filters=12")


def web_page(_):
    return b"<!DOCTYPE html>"


# After a header of 20 bytes, layer 0 has 8 biases, scales, means and variances, then 216 weights.
_TABLE = [
    ("L007", "m.cfg", replacing(b"batch=8", b"batch=1"), "training refuses it"),
    ("L009", "m.cfg", replacing(b"batch=8", b"batch=65536"), "does not fit", None, None, "2GB"),
    ("W001", "m.weights", web_page, "HTML"),
    ("W101", "m.weights", lambda data: data[:500], "cut short inside layer 0"),
    ("W102", "m.weights", lambda data: data[: 20 + 4 * (32 + 216)], "backbone"),
    ("W103", "m.weights", writing(20, "<f", nan), "1 NaN"),
    ("W104", "m.weights", writing(20 + 4 * 24, "<f", -1), "negative variance"),
    ("W105", "m.weights", writing(20 + 4 * 32, "<216f", *[0] * 216), "all zero"),
    ("W106", "m.weights", writing(12, "<Q", 800), "stops at once"),
    ("W107", "m.weights", writing(8, "<i", 9999), "0.2.9999"),
    ("W108", "m.weights", lambda data: data[: 20 + 4 * (32 + 216)], "backbone", "hank-ai"),
    ("W101", "m.weights", lambda data: data[20:], "no header"),
    ("I005", "m.names", lambda _: b"LeftHand\nRightHand\n", "flips", None, "m.cfg"),
    ("D105", "m.data", replacing(b"\n", b"\r\n"), "keeps the CR", "pjreddie"),
    ("N001", "m.names", web_page, "HTML"),
    ("N101", "m.names", replacing(b"dog", b"dog\nhen"), "3 names"),
    ("N102", "m.names", replacing(b"dog", b"\ndog"), "shifted"),
    ("N103", "m.names", replacing(b"dog", b"cat"), "duplicate"),
    ("N104", "m.names", replacing(b"dog", b"<<<<<<< HEAD\ndog"), "merge conflict"),
    ("N105", "m.names", replacing(b"cat", b"\xef\xbb\xbfcat"), "byte-order mark"),
    ("D001", "m.data", web_page, "HTML"),
    ("D101", "m.data", replacing(b"=2", b"=3"), "has 2 classes"),
    ("D102", "m.data", replacing(b"train.txt", b"gone.txt"), "gone.txt"),
    ("D102", "m.data", replacing(b"backup=.", b""), "no backup="),
    ("D101", "m.data", replacing(b"classes=2", b""), "no classes="),
    ("D103", "m.data", replacing(b"train.txt", b"train.txt # all"), "train.txt#all"),
    ("D104", "m.data", replacing(b"train=", b"trian="), "not a key"),
    ("D105", "m.data", replacing(b"\n", b"\r"), "CR alone"),
    ("H011", "m.cfg", with_one_class, "m.data and m.names agree on 2"),
]
FILE_EXAMPLES = [FileExample(*row) for row in _TABLE]
