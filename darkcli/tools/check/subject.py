"""A cfg as the rules see it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from darkcli.darknet.cfg.document import Document
from darkcli.darknet.dialects import FORK_NAMES, Fork
from darkcli.darknet.misreadings.view import ForkView
from darkcli.darknet.network import Draft, draft_network
from darkcli.errors import DarkcliError
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import diagnose, find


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


class NotCfg(NamedTuple):
    error: DarkcliError
    prefixes: tuple[str, ...] = ("T0",)


class Cfg(ForkView):
    prefixes = ("T1", "K", "S", "H", "L", "I", "B", "F")

    def __init__(self, draft: Draft, setting: Setting) -> None:
        super().__init__(draft, setting.target)
        self.setting = setting

    @property
    def classes(self) -> int | None:
        """If the heads differ, that of the last one whose input has the right size."""
        if self.heads:
            return ([head for head in self.heads if head.well_fed] or self.heads)[-1].classes
        return self.network.classes if self.network else None


def examine(document: Document, setting: Setting) -> Cfg | NotCfg:
    dialect = FORK_NAMES[setting.target] if setting.target else setting.dialect
    try:
        return Cfg(draft_network(document, dialect), setting)
    except DarkcliError as error:
        if error.file is None:  # about the arguments, not the file
            raise
        return NotCfg(error)


def check_document(document: Document, setting: Setting | None = None) -> list[Diagnostic]:
    """Everything that is wrong with a cfg, in the order of its lines. Any document will do."""
    return diagnose(find(examine(document, setting or Setting())), document.file, document.source)
