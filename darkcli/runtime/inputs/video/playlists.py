"""What is wrong with a playlist. FFmpeg would pass over a part that it cannot open, in silence.

This only explains. What keeps FFmpeg off the network is the list of protocols in `opening`.
"""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress

from darkcli.common.files import read_small
from darkcli.common.wording import short
from darkcli.errors import DarkcliError

LOCAL_ONLY = "only files on this machine are opened; download the parts, and list those"
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+[:,]")


def is_playlist(head: bytes) -> bool:
    return head.startswith((b"#EXTM3U", b"ffconcat version"))


def check_playlist(path: str | None, name: str) -> None:
    if path is None:
        message = "a playlist must be named as a file, since its parts are found beside it"
        raise DarkcliError(message, file=name)
    waiting, seen = [path], {os.path.realpath(path)}
    while waiting:
        playlist = waiting.pop()
        for line, part in _parts(read_small(playlist)):
            found = os.path.join(os.path.dirname(playlist), re.sub("^file:(//)?", "", part))
            if not os.path.isfile(found):
                if _ADDRESS.match(part) and not part.startswith("file:"):
                    message, hint = f"{short(part, 200)} is not a local file", LOCAL_ONLY
                else:
                    message, hint = f"its part {short(part, 200)} is missing", ""
                raise DarkcliError(message, hint=hint, file=playlist, line=line)
            if found.lower().endswith(".m3u8") and os.path.realpath(found) not in seen:
                seen.add(os.path.realpath(found))
                waiting.append(found)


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
