"""The pictures, arrays and videos that a folder stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from darkcli.common.files import PathLike, failure
from darkcli.common.outputs import drawings_below
from darkcli.common.wording import either, plural
from darkcli.errors import warn
from darkcli.project.kinds import file_type


def pictures_in(
    folder: PathLike,
    recursive: bool = False,
    *,
    arrays: bool = False,
    videos: Literal["no", "if alone", "too"] = "no",
) -> list[str]:
    """In natural order, without hidden ones. It warns of pictures and videos that it leaves out."""
    wanted = ("picture", "array") if arrays else ("picture",)
    types = {path: file_type(path) for path in files_in(folder, recursive)}
    shown = [path for path, kind in types.items() if kind in ("picture", "video")]
    for path in drawings_below(folder, shown):
        del types[path]

    def having(*kinds: str) -> list[str]:
        return [path for path, kind in types.items() if kind in kinds]

    if unread := having("other picture"):
        kinds = ", ".join(sorted({os.path.splitext(path)[1].lower() for path in unread}))
        warn(
            f"passed over {plural(len(unread), 'file')} in {folder}, such as {unread[0]}: "
            f"{kinds} cannot be read; convert to JPEG or PNG"
        )
    if videos == "too":
        return having(*wanted, "video")
    found, clips = having(*wanted), having("video")
    if videos == "if alone" and not found:
        return clips
    if clips:
        cure = either(shell="detect and classify read them", python="read_frames() reads one")
        cure = cure if videos == "no" else "`--frames :` takes them too"
        warn(f"passed over {plural(len(clips), 'video')} in {folder}, such as {clips[0]}; {cure}")
    return found


def has_pictures_below(folder: str) -> bool:
    """Whether a folder inside this one holds a picture or a video, or a further folder that may."""
    wanted = ("picture", "video")
    with suppress(OSError):
        for inner in (entry for entry in _entries(folder) if _is_folder(entry)):
            if any(_is_folder(e) or file_type(e.name) in wanted for e in _entries(inner)):
                return True
    return False


def files_in(
    folder: PathLike, recursive: bool, parents: frozenset[str] = frozenset()
) -> Iterator[str]:
    """Links to folders are followed, except back to one of the `parents`."""
    real = os.path.realpath(folder)
    if real in parents:
        return
    try:
        entries = _entries(folder)
    except OSError as error:
        raise failure(error, "read", folder) from None
    for entry in sorted(entries, key=lambda entry: natural_key(entry.name)):
        if not _is_folder(entry):
            yield entry.path
        elif recursive:
            yield from files_in(entry.path, recursive, parents | {real})


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10, and heeds capitals last."""
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def _entries(folder: PathLike) -> list[os.DirEntry[str]]:
    return [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # a link may be broken
