"""Where each fork of Darknet looks for a picture's label file."""

from __future__ import annotations

import re

from darkcli.darknet.dialects import AB, PJ, Fork

_ALEXEYAB_FOLDERS = [
    (f"{slash}{old}{slash}", f"{slash}{new}{slash}")
    for slash in "/\\"
    for old, new in [
        *((f"images{slash}{name}", f"labels{slash}{name}") for name in ("train2017", "val2017")),
        *((f"images{slash}{name}", f"labels{slash}{name}") for name in ("train2014", "val2014")),
        ("JPEGImages", "labels"),
    ]
]
_ALEXEYAB_ENDING = re.compile(r"\.(jpg|jpeg|png|bmp|ppm|tiff|JPG|JPEG|PNG|BMP|PPM|TIFF)\Z")
PJREDDIE_WORDS = ("images", "JPEGImages", "raw")  # anywhere in a path, they become "labels"
PJREDDIE_ENDINGS = (".jpg", ".png", ".JPG", ".JPEG")  # likewise ".txt"


def label_path(picture: str, fork: Fork) -> str | None:
    """For a picture's path as its list has it. None if the fork does not know that ending."""
    if fork is AB:
        for old, new in _ALEXEYAB_FOLDERS:
            picture = picture.replace(old, new, 1)
        path, known = _ALEXEYAB_ENDING.subn(".txt", picture)
        return path if known else None
    if fork is PJ:
        known_ending = any(ending in picture for ending in PJREDDIE_ENDINGS)
        for word in PJREDDIE_WORDS:
            picture = picture.replace(word, "labels", 1)
        for ending in PJREDDIE_ENDINGS:
            picture = picture.replace(ending, ".txt", 1)
        return picture if known_ending else None
    stem, dot, _ = picture.rpartition(".")
    return f"{stem}.txt" if dot else f"{picture}.txt"
