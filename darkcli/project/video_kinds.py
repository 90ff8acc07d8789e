"""Telling a video from a picture, for which neither PyAV nor Pillow is needed."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from darkcli.common.files import identify
from darkcli.common.hints import either
from darkcli.errors import DarkcliError

HEAD = 1024  # bytes at the start of a file that show its kind
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv",
    ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".dav", ".y4m", ".ivf",
    ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg",
)  # fmt: skip
_VIDEO = re.compile(
    rb"""
      ....ftyp(?!hei|hev|mif|msf|avi|crx)       # MP4 and MOV; those brands are pictures
    | ....(styp|moov|mdat|wide)                 # a part of a stream, and old MOV
    | \x1a\x45\xdf\xa3                          # Matroska and WebM
    | RIFF....AVI | FLV\x01 | OggS | DKIF | YUV4MPEG2 | nut/multimedia
    | \x30\x26\xb2\x75                          # WMV
    | \x06\x0e\x2b\x34                          # MXF
    | \x00\x00\x01[\xba\xb3]                    # MPEG-1 and MPEG-2
    | \x00\x00\x00\x01[\x06\x09\x27\x47\x67\x40\x46]  # bare H.264 and H.265
    | \#EXTM3U | ffconcat\ version              # playlists
    """,
    re.VERBOSE | re.DOTALL,
)
_TRANSPORT_STREAM = re.compile(rb"(G.{187}){5}|(....G.{187}){5}", re.DOTALL)
_PICTURE = re.compile(
    rb"GIF8|BM|II[*+]\0|MM\0[*+]|P[1-6]\s|RIFF....WEBP|....ftyp|....jP  ", re.DOTALL
)


def is_video(head: bytes, name: str) -> bool:
    """By how a file starts. Its name counts only where that shows nothing."""
    name = name.lower()
    if _VIDEO.match(head):
        return True
    if name.endswith((".mjpeg", ".mjpg")):  # JPEG files, one after another
        return bool(head)
    if not head or identify(head) or _PICTURE.match(head):
        return False
    return bool(_TRANSPORT_STREAM.match(head)) or name.endswith(VIDEO_SUFFIXES)


def is_video_file(path: str) -> bool:
    """False for what cannot be read, and for a pipe, which would lose what is read of it."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb", buffering=0) as file:
                head = file.read(HEAD)
                file.seek(0)  # on some systems, /dev/stdin is not opened anew
                return is_video(head, path)
    return False


def unwanted_video(needed: str, name: object) -> DarkcliError:
    hint = either(
        shell="detect and classify take a video; `ffmpeg -i VIDEO %06d.png` saves its frames",
        python="darkcli.detect_video() takes a video, and darkcli.read_frames() gives its frames",
    )
    return DarkcliError(f"this is a video, and {needed} is needed here", hint=hint, file=name)
