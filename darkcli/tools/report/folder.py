"""A project's folder, as `inspect` finds it, and its verdict.

The verdict names files from that folder, so that its commands run there. All paths are gathered
as absolute ones, which tells them from other words.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from darkcli.common.files import PathLike
from darkcli.common.text import printable
from darkcli.errors import collecting_remarks
from darkcli.model import load
from darkcli.model.base import Model
from darkcli.project.choosing import choose_project
from darkcli.project.data_file import is_inside
from darkcli.tools.inspect.parts import Parts
from darkcli.tools.inspect.records import Inspection, Step
from darkcli.tools.inspect.sampling import likeliest_checkpoints
from darkcli.tools.log import TrainingLog
from darkcli.tools.report.findings import FolderHider
from darkcli.tools.report.page import Facts, first_within

_STEPS_BYTES = 60_000
_QUOTED_LINE = re.compile(r"(?<=\d \().*(?=\): )")  # obj.data:5 (backup = /home/ann/): create it


@dataclass
class ProjectFolder(Parts):
    """The report ranks the checkpoints itself, since it draws the best one's boxes."""

    # It is given `cfg`, `weights`, `names` and `random_weights`.
    load: Callable[..., Model] = field(default_factory=lambda: partial(load, lazy=True))

    @classmethod
    def of(cls, folder: PathLike, cfg: PathLike | None, data: PathLike | None) -> ProjectFolder:
        named = (os.path.abspath(path) if path else None for path in (cfg, data))
        with collecting_remarks():
            return cls(choose_project(os.path.abspath(folder), *named))

    def model(self) -> Model:
        """With the likeliest checkpoint, or with random weights if none can be run."""
        weights = next(iter(likeliest_checkpoints(self.sound_checkpoints, 1)), None)
        return self.load(
            cfg=self.files.cfg, weights=weights, names=self.names, random_weights=not weights
        )

    def own_log(self) -> TrainingLog | None:
        return None if self.log is None or self.other_model(self.log) else self.log


def verdict_facts(found: Inspection, project: ProjectFolder, hide: FolderHider) -> Facts:
    steps = (_step(step, project, hide) for step in found.next_steps)
    return {
        "text": found.verdict,
        "facts": [(name, hide.message(text)) for name, text in found.facts.items()],
        "steps": first_within((step for step in steps if step["tool"] != "report"), _STEPS_BYTES),
    }


def _step(step: Step, project: ProjectFolder, hide: FolderHider) -> Facts:
    folder, words = project.choice.folder, shlex.split(step.command or "")
    command = shlex.join([*words[:2], *(_from_folder(word, folder) for word in words[2:])])
    if step.darknet and project.project.data:
        command = _darknet_line(step.darknet, project.project.data.start, folder, hide)
    # A quoted line is hidden by itself, or a path in it would take the rest of the step along.
    why = _QUOTED_LINE.sub(lambda quoted: hide.message(quoted[0]), step.brief or step.why)
    return {
        "why": hide.message(why),
        "command": printable(command),
        "tool": words[1] if words else None,
        "lists_fixes": "--fixes" in words,
    }


def _from_folder(word: str, folder: str) -> str:
    """A word of a command. A new folder beside the project's would have its name in it."""
    if not (os.path.isabs(word) or os.path.isfile(word) or word.startswith(os.pardir)):
        return word
    if is_inside(word, folder):
        relative = Path(os.path.relpath(word, folder)).as_posix()
        return f"./{relative}" if relative.startswith("-") else relative
    if not os.path.lexists(word):
        return "../" + os.path.basename(word).removeprefix(f"{os.path.basename(folder)}-")
    return f"PATH/{os.path.basename(word)}" if os.path.isfile(word) else "PATH"


def _darknet_line(line: str, start: Path, folder: str, hide: FolderHider) -> str:
    """Its paths count from `start`, where Darknet is to be started."""
    if changing := re.fullmatch(r"\(cd .* && (darknet .*)\)", line):
        line = changing[1]
    place = _from_folder(os.path.abspath(start), folder)
    if not is_inside(start, folder):
        line = hide.line(line)
    return line if place == os.curdir else f"(cd {shlex.quote(place)} && {line})"
