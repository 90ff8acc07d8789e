"""A cfg as the rules see it: what is wrong with it, and applying the fixes that findings carry."""

from __future__ import annotations

from collections.abc import Collection
from difflib import diff_bytes, unified_diff
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from darkcli.common.text import printable
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.edit import Edit, apply_edits
from darkcli.darknet.dialects import FORK_NAMES, Fork
from darkcli.darknet.gpu_memory import TrainingOnGpu, training_on_gpu
from darkcli.darknet.misreadings.view import ForkView
from darkcli.darknet.network import Draft, draft_network
from darkcli.errors import DarkcliError, note
from darkcli.project.pairing import class_count
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import Unreadable, diagnose, find

_MOST_ROUNDS = 10  # one fix can bring another to light, but no chain of them is this long


class Setting(NamedTuple):
    """What is known about a cfg besides its text."""

    dialect: str = "auto"
    target: Fork | None = None  # the fork that must run it; this overrides the dialect
    payloads: tuple[int, ...] = ()  # bytes after the header, in each of its weights files
    unseen_weights: str = ""  # a weights file that lies beside it but was not given
    names: int | None = None  # how many classes its names or .data file has
    training: bool = False  # a .data file says that it is about to be trained
    agreeing: str = ""  # "a.data and a.names", if both of them give that number of classes
    class_names: tuple[str, ...] = ()
    start: Path | None = None  # Darknet's working directory, if a .data file shows it
    gpu: int | None = None  # bytes of the card that it must train on

    @property
    def dialect_name(self) -> str:
        return FORK_NAMES[self.target] if self.target else self.dialect


class Cfg(ForkView):
    prefixes = ("T1", "K", "S", "H", "L", "I", "B", "F")

    def __init__(self, draft: Draft, setting: Setting) -> None:
        super().__init__(draft, setting.target)
        self.setting = setting

    @property
    def classes(self) -> int | None:
        return class_count(self)

    @cached_property
    def on_gpu(self) -> TrainingOnGpu | None:
        card = self.setting.gpu
        return training_on_gpu(self.network, card) if card and self.network else None


def examine(document: Document, setting: Setting) -> Cfg | Unreadable:
    try:
        return Cfg(draft_network(document, setting.dialect_name), setting)
    except DarkcliError as error:
        if error.file is None:  # about the arguments, not the file
            raise
        return Unreadable(error, "T")


def check_document(document: Document, setting: Setting | None = None) -> list[Diagnostic]:
    """Everything that is wrong with a cfg, in the order of its lines. Any document will do."""
    return diagnose(find(examine(document, setting or Setting())), document.file, document.source)


def fix_document(
    document: Document, setting: Setting, codes: Collection[str]
) -> tuple[Document, int]:
    """The document once nothing with one of `codes` is left to fix, and the number of fixes."""
    count = 0
    for _ in range(_MOST_ROUNDS):
        found = find(examine(document, setting))
        fixes = [finding.fix for by, finding in found if finding.fix and by.code in codes]
        if not fixes:
            break
        if rewrite := next((fix for fix in fixes if callable(fix)), None):
            document, count = rewrite(document), count + 1
            continue
        edits: dict[int, Edit] = {}  # a second fix of the same line waits for the next round
        for fix in fixes:
            if not callable(fix) and not any(edit.line in edits for edit in fix):
                edits.update((edit.line, edit) for edit in fix)
                count += 1
        document = apply_edits(document, edits.values())
    return document, count


def patch_of(before: Document, after: Document) -> bytes:
    """A unified diff of the files' bytes."""
    old, new = (BytesIO(bytes(document)).readlines() for document in (before, after))
    if before.encoding.wide or before.lines[0].endswith("\r"):
        note(f"{before.file} would be saved as UTF-8 with LF endings, which no patch can show")
        old, new = ([f"{x.rstrip()}\n".encode() for x in d.lines] for d in (before, after))
    name = printable(before.file).encode()
    return b"".join(
        line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
        for line in diff_bytes(unified_diff, old, new, name, name)
    )
