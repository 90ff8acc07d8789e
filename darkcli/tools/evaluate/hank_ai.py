"""The labels as hank-ai's `detector map` reads them."""

from __future__ import annotations

import filecmp
import os
from dataclasses import replace

from darkcli.common.wording import option
from darkcli.dataset.records import LabelledPicture, Split
from darkcli.errors import DarkcliError, note
from darkcli.project.data_file import DataFile
from darkcli.project.kinds import file_type
from darkcli.project.label_paths import label_file


def as_hank_ai_reads(split: Split, data: DataFile) -> Split:
    """Of the pictures that `data` lists. Where that fork would score others, it is an error."""
    hint, seen = f"{option('dialect', 'alexeyab')} scores the list as it is", set()
    for picture in split.pictures:
        if picture.path in seen:
            message = f"{picture.path} is listed twice, at which hank-ai's Darknet stops"
            raise DarkcliError(message, hint=hint, file=data.path)
        seen.add(picture.path)
        own, theirs = picture.label_file, label_file(os.path.realpath(picture.path), ".txt")
        if own and theirs and _is_text(picture) and not filecmp.cmp(own, theirs, shallow=False):
            message = f"hank-ai's Darknet follows this link to {theirs}, which differs from {own}"
            raise DarkcliError(message, hint=hint, file=picture.path)
    if "difficult" in data.entries:
        note("hank-ai's Darknet ignores difficult=, so boxes on those objects are false alarms")
    pictures = [_without_difficult(own) if _is_text(own) else own for own in split.pictures]
    return replace(split, pictures=pictures)


def _is_text(picture: LabelledPicture) -> bool:
    """Only then do its difficult objects come from the `difficult=` list."""
    return file_type(picture.label_file) not in ("xml", "json")


def _without_difficult(picture: LabelledPicture) -> LabelledPicture:
    rows = ~picture.difficult
    return replace(
        picture,
        class_ids=picture.class_ids[rows],
        boxes=picture.boxes[rows],
        difficult=picture.difficult[rows],
        crowd=picture.crowd[rows],
        areas=picture.areas[rows],
    )
