"""What a project's fork, cfg and .data file expect of its pictures and labels."""

from __future__ import annotations

import shlex
from contextlib import suppress
from typing import NamedTuple

from darkcli.common.wording import either
from darkcli.darknet.cfg.sidecars import read_names
from darkcli.darknet.dialects import Fork
from darkcli.darknet.layers.head import Head
from darkcli.darknet.misreadings.view import fork_titles
from darkcli.errors import DarkcliError
from darkcli.tools.check.rules.data import DataSubject


class Expectations(NamedTuple):
    data: str  # the .data file
    fork: Fork
    title: str  # of the fork
    detector: bool  # so that each picture has a label file
    classifier: bool  # so that each path holds the name of its class
    names: tuple[str, ...]
    classes: int | None
    size: tuple[int, int] | None  # the network's width and height
    letterbox: bool
    max_boxes: int | None  # None without a cfg

    def or_clean_copy(self, cure: str, when: str = "") -> str:
        """A hint for a fault that is gone once the project has been read and written again."""
        if self.classifier:
            return cure
        call = either(
            shell=f"`darkcli dataset {shlex.quote(self.data)} -o DIR`",
            python=f"darkcli.inspect_dataset({self.data!r}, output=DIR)",
        )
        return f"{cure}; or {when}{call} writes a project that trains as it stands"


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
