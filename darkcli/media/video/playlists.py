"""What is wrong with a playlist. FFmpeg would pass over a part that it cannot open, in silence.

This only explains. What keeps FFmpeg off the network is the list of protocols in `opening`.
"""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress

from darkcli.common.files import read_small, reading
from darkcli.common.wording import short
from darkcli.errors import DarkcliError
from darkcli.project.video_kinds import HEAD

LOCAL_ONLY = "only files on this machine are opened; download the parts, and list those"
_DEEPEST = 4
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+[:,]")
# FFmpeg's safe mode, which stays on: without it, an ffconcat list could set FFmpeg's own options.
_PLAIN_PATH = re.compile(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", re.ASCII)


def is_playlist(head: bytes) -> bool:
    return head.startswith((b"#EXTM3U", b"ffconcat version"))


def check_playlist(path: str | None, name: str) -> None:
    if path is None:
        message = "a playlist must be named as a file, since its parts are found beside it"
        raise DarkcliError(message, file=name)
    _check(path, 1, set())


def _check(playlist: str, depth: int, sound: set[tuple[str, int]]) -> None:
    """`sound` holds the parts that have passed, each with its depth."""
    data = read_small(playlist)
    for line, part in _parts(data):
        found = os.path.join(os.path.dirname(playlist), re.sub("^file:(//)?", "", part))
        if not os.path.isfile(found):
            if _ADDRESS.match(part) and not part.startswith("file:"):
                message, hint = f"{short(part, 200)} is not a local file", LOCAL_ONLY
            else:
                message, hint = f"its part {short(part, 200)} is missing", ""
            raise DarkcliError(message, hint=hint, file=playlist, line=line)
        if data.startswith(b"ffconcat") and not _PLAIN_PATH.fullmatch(part):
            message = f"FFmpeg does not take the path {short(part, 200)} in an ffconcat list"
            hint = "name the videos on the command line, or list paths such as clips/part-1.mp4"
            raise DarkcliError(message, hint=hint, file=playlist, line=line)
        if (key := (os.path.realpath(found), depth)) in sound:
            continue
        with reading(found) as file:
            is_nested = is_playlist(file.read(HEAD))
        if is_nested and depth == _DEEPEST:
            message = f"playlists include themselves, or lie more than {_DEEPEST} deep"
            raise DarkcliError(message, file=playlist, line=line)
        if is_nested:
            _check(found, depth + 1, sound)
        sound.add(key)


def _parts(data: bytes) -> list[tuple[int, str]]:
    """The files that it names, each with its line. Like FFmpeg, this takes names as bytes."""
    parts = []
    for number, line in enumerate(map(os.fsdecode, map(bytes.strip, data.splitlines())), 1):
        if not data.startswith(b"#EXTM3U"):
            with suppress(ValueError, IndexError):  # FFmpeg refuses such a line itself
                if line.startswith("file "):
                    parts.append((number, shlex.split(line)[1]))
        elif attribute := re.match(r'#EXT-X-(?:KEY|MAP):.*URI="([^"]*)"', line):
            parts.append((number, attribute[1]))
        elif line and not line.startswith("#"):
            parts.append((number, line))
    return parts
