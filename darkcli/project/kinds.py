"""What a file is. This is the one place that judges a path by its ending.

A video is also told by its first bytes, for which neither PyAV nor Pillow is needed.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from darkcli.common.files import HEAD, PathLike, identify, path_of, reading
from darkcli.common.wording import either
from darkcli.darknet.bundled import is_bundled
from darkcli.darknet.cfg.yaml_files import YAML_SUFFIXES
from darkcli.engines import engine_for
from darkcli.errors import DarkcliError

FileType = Literal[
    "cfg", "weights", "archive", "exported", "other model", "names", "data", "yaml", "json",
    "xml", "text", "array", "picture", "other picture", "video", "unknown",
]  # fmt: skip

PICTURE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".bmp", ".gif",
    ".tif", ".tiff", ".pnm", ".ppm", ".pgm", ".pbm", ".tga", ".jp2", ".j2k",
)  # fmt: skip
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv",
    ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".dav", ".y4m", ".ivf",
    ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg",
)  # fmt: skip
_OTHER_PICTURE_SUFFIXES = (
    ".heic", ".heif", ".hif", ".jxl", ".psd", ".svg", ".exr", ".hdr", ".pfm", ".pam", ".ico",
    ".pcx", ".qoi", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2",
)  # fmt: skip
_SUFFIXES: dict[FileType, tuple[str, ...]] = {
    "cfg": (".cfg",),
    "weights": (".weights", ".backup"),  # and a backbone's, such as .conv.137
    "archive": (".npz",),  # named arrays, which may be weights
    "other model": (".pt", ".pth", ".h5", ".tflite"),  # unless an engine runs it
    "names": (".names",),
    "data": (".data",),
    "yaml": YAML_SUFFIXES,
    "json": (".json",),
    "xml": (".xml",),
    "text": (".txt", ".list", ".csv"),  # a list of pictures, labels, or names
    "array": (".npy",),
    "picture": PICTURE_SUFFIXES,
    "other picture": _OTHER_PICTURE_SUFFIXES,  # which darkcli cannot read
    "video": VIDEO_SUFFIXES,
}
DARKNET_TYPES = ("cfg", "weights", "names", "data")

_TYPES = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes}
_BACKBONE = re.compile(r"\.conv\.([0-9]{1,9})$", re.IGNORECASE)
_CHECKPOINT = re.compile(r"_(last|best|final|\d+)$")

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


def file_type(path: object) -> FileType:
    """By its ending, in any capitals. What is no path, such as a stream, is unknown.

    An "exported" file is one that an engine runs, and stands for a cfg and its weights.
    """
    name = (path_of(path) or "").lower()
    found = _TYPES.get(name[name.rfind(".") :], "unknown")
    if found in ("unknown", "other model") and engine_for(name):
        return "exported"
    return "weights" if found == "unknown" and _BACKBONE.search(name) else found


def is_archive(path: object) -> bool:
    return file_type(path) == "archive"


def is_weights(path: str) -> bool:
    """By its name, except that my.cfg.backup is a cfg."""
    if file_type(path) != "weights" or not os.path.isfile(path):
        return file_type(path) in ("weights", "archive")
    with reading(path) as file:
        return b"[net" not in file.read(4096).lower()


def backbone_layers(path: PathLike) -> int | None:
    """How many layers a name such as yolov4.conv.137 says that the file holds."""
    found = _BACKBONE.search(os.fspath(path))
    return int(found[1]) if found else None


def model_stems(path: Path) -> tuple[str, str]:
    """A file's name without its ending, and also without `_last`, `_1000` or the like."""
    stem = _BACKBONE.sub("", path.name) if _BACKBONE.search(path.name) else path.stem
    return stem, _CHECKPOINT.sub("", stem)


def is_checkpoint(path: str) -> bool:
    """Whether it is named as training names what it saves."""
    stem, without_count = model_stems(Path(path))
    return stem != without_count


def beside(cfg: Path | None, suffix: str) -> Path | None:
    """The file named like the cfg; for a bundled cfg, in the working directory."""
    if cfg is None:
        return None
    path = (Path() if is_bundled(cfg) else cfg.parent) / (cfg.stem + suffix)
    return path if os.path.isfile(path) else None


def is_video(head: bytes, name: str) -> bool:
    """By how a file starts. Its name counts only where that shows nothing."""
    name = name.lower()
    if _VIDEO.match(head):
        return True
    if name.endswith((".mjpeg", ".mjpg")):  # JPEG files, one after another
        return bool(head)
    if not head or identify(head) or _PICTURE.match(head):
        return False
    return bool(_TRANSPORT_STREAM.match(head)) or file_type(name) == "video"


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
