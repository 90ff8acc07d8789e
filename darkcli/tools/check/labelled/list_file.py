"""A list, its lines and their pictures as the rules see them, and what the project expects."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from darkcli.common.files import reading
from darkcli.common.text import Encoding, encoding_of, refuse_non_text
from darkcli.common.wording import bytes_text
from darkcli.darknet.cfg.sidecars import read_names
from darkcli.darknet.dialects import PJ, Fork
from darkcli.darknet.layers.head import Head
from darkcli.darknet.misreadings.view import fork_titles
from darkcli.errors import DarkcliError
from darkcli.media.picture_ends import is_cut_short
from darkcli.project.kinds import file_type
from darkcli.project.lists import ListPaths
from darkcli.tools.check.rules.data import DataSubject

MAX_LIST_BYTES, MAX_LIST_LINES = 256 * 10**6, 2_000_000
MAX_LABEL_BYTES = 10**6


class Expectations(NamedTuple):
    data: str  # the .data file, by which surveys are told apart
    fork: Fork
    title: str  # of the fork
    detector: bool  # so that each picture has a label file
    classifier: bool  # so that each path holds the name of its class
    names: tuple[str, ...]
    classes: int | None
    size: tuple[int, int] | None  # the network's width and height
    letterbox: bool
    max_boxes: int | None  # None without a cfg


def expectations_of(subject: DataSubject) -> Expectations:
    cfg = subject.cfg
    has_head = bool(cfg and any(isinstance(layer, Head) for layer in cfg.layers))
    has_softmax = bool(cfg and any(layer.kind == "softmax" for layer in cfg.layers))
    classifier = not has_head and (has_softmax or "labels" in subject.data.entries)
    sized = cfg and min(cfg.net.width, cfg.net.height) > 0
    return Expectations(
        data=subject.data.document.file,
        fork=subject.fork,
        title=fork_titles(subject.fork),
        detector=has_head or not (cfg or classifier),
        classifier=classifier,
        names=_class_names(subject, classifier),
        classes=subject.expected.classes if subject.expected else subject.data.classes,
        size=(cfg.net.width, cfg.net.height) if cfg and sized else None,
        letterbox=bool(cfg and cfg.net.letter_box),
        max_boxes=cfg.heads[-1].value("max") if cfg and cfg.heads else None,
    )


def _class_names(subject: DataSubject, classifier: bool) -> tuple[str, ...]:
    """A classifier looks for those of `labels=`; `names=` are only what it prints."""
    path = (subject.meant("labels") if classifier else None) or subject.names_path()
    with suppress(DarkcliError):  # other rules say what is wrong with the file itself
        if path and path.is_file():
            return read_names(path)[: subject.data.classes]
    return ()


class TooLarge(DarkcliError):
    """For us, but not for Darknet."""


class ListFile(NamedTuple):
    """`paths` has each line without the faults of the whole file, which are reported only once."""

    file: str
    expected: Expectations
    training: bool
    paths: list[str]
    encoding: Encoding
    cr_alone: bool
    first_crlf: int | None  # the line, if the fork keeps its CR
    prefixes: tuple[str, ...] = ("P1",)

    def source(self, line: int | None) -> str:
        return self.paths[line - 1][:300] if line and line <= len(self.paths) else ""


class Original(NamedTuple):
    list_file: ListFile
    line: int
    identical: bool  # byte for byte


@dataclass
class Listed:
    """One line of a list."""

    list_file: ListFile
    where: ListPaths
    line: int
    path: str  # as it is written
    picture: PictureFile | DarkcliError | None  # None if there is no such file
    label: str | None  # where the fork looks for a detector's labels
    classes_in_path: list[int]  # for a classifier
    earlier: int | None = None  # the line that has the same picture, or the same label file
    original: Original | None = None  # the picture that this one is a copy of
    label_error: OSError | TooLarge | None = None
    prefixes: tuple[str, ...] = ("P2", "C0")

    @property
    def expected(self) -> Expectations:
        return self.list_file.expected

    @property
    def is_other_file(self) -> bool:
        """No picture, and not meant as one: a label file, say, from listing a whole folder."""
        unread = isinstance(self.picture, DarkcliError)
        return unread and file_type(self.path) not in ("picture", "other picture")


def read_list(path: Path, expected: Expectations, training: bool) -> ListFile:
    with reading(path) as file:
        data = file.read(min(os.fstat(file.fileno()).st_size, MAX_LIST_BYTES) + 1)
    if len(data) > MAX_LIST_BYTES or max(data.count(b"\n"), data.count(b"\r")) > MAX_LIST_LINES:
        limits = f"{bytes_text(MAX_LIST_BYTES)} or {MAX_LIST_LINES:,} lines"
        raise TooLarge(f"the list is over the limit of {limits}, and was not checked")
    encoding = encoding_of(data[:4096])
    # Darknet opens the bytes of a path as they are, whatever letters they were meant to be.
    text = encoding.decode(data) if encoding.wide else os.fsdecode(data.removeprefix(encoding.mark))
    refuse_non_text(data, text, "a list of pictures", path)
    cr_alone = "\r" in text.rstrip("\r\n") and "\n" not in text.rstrip("\n")
    first_crlf = None
    if expected.fork is PJ and (at := text.find("\r\n")) >= 0:
        first_crlf = text.count("\n", 0, at) + 1
    text = text.rstrip("\0").replace("\r\n", "\n")
    paths = (text.replace("\r", "\n") if cr_alone else text).split("\n")
    if not paths[-1]:
        paths.pop()
    return ListFile(str(path), expected, training, paths, encoding, cr_alone, first_crlf)


def read_label(path: str) -> bytes:
    size = os.stat(path).st_size
    if size > MAX_LABEL_BYTES:
        raise TooLarge(f"is over the limit of {bytes_text(MAX_LABEL_BYTES)}, and was not checked")
    if not size and not os.path.isdir(path):  # a pipe too, whose opening might never end
        return b""
    with open(path, "rb", buffering=0) as file:
        return file.read(size)


class PictureFile(NamedTuple):
    size: tuple[int, int]  # upright
    orientation: int
    format: str
    cut_short: bool


def look_at(path: str) -> PictureFile | DarkcliError | None:
    """None if there is no such file. No pixel is decoded."""
    from darkcli.media.headers import read_header

    if not os.path.isfile(path):
        return None
    try:
        with reading(path) as file:
            width, height, orientation, kind = read_header(file, path)
            cut_short = is_cut_short(file, kind)
    except DarkcliError as error:
        return error
    size = (height, width) if orientation >= 5 else (width, height)
    return PictureFile(size, orientation, kind, cut_short)
