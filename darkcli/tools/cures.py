"""Shell commands that cure a fault, and that run as they are pasted."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable

from darkcli.darknet.cfg.document import Document
from darkcli.project.kinds import file_type
from darkcli.project.new_paths import new_folder


def shell_command(*words: str) -> str:
    return shlex.join(["darkcli", *words])


def file_words(kind: str, *paths: str) -> list[str]:
    """Files as arguments. A cfg, weights or names file that is not named as one gets its flag."""
    words = []
    for path in paths:
        safe = os.path.join(os.curdir, path) if path.startswith("-") else path
        words += [safe] if file_type(path) == kind or kind == "data" else [f"--{kind}", safe]
    return words


def retarget_command(
    cfg: Document, dialect: str, settings: Iterable[str], *more: str, purpose: str = "fixed"
) -> str | None:
    """Of two `settings` of a key, the later wins. None for a cfg that is not a file."""
    if cfg.path is None:
        return None
    words = ["retarget", *file_words("cfg", cfg.file), *more]
    for key, value in dict(setting.split("=") for setting in settings).items():
        words += ["--set", f"{key}={value}"]
    if dialect != "auto":
        words += ["--dialect", dialect]
    if "--complete" not in more:
        words.append("--no-weights")
    return shell_command(*words, "-o", new_folder(cfg.path, purpose))
