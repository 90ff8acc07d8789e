"""Signs that stored detections will score lower than the model that made them."""

from __future__ import annotations

import numpy as np

from darkcli.common.wording import listed
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import warn
from darkcli.tensor import Array
from darkcli.tools.evaluate.boxes import Found


def warn_of_cut(file: str, scores: Array) -> None:
    """Unless they were cut, some of 100 scores are under 0.01, and some of fewer under 0.05."""
    if len(scores) and (lowest := scores.min()) >= np.float32(0.01 if len(scores) >= 100 else 0.05):
        warn(
            f"no score in {file} is under {lowest:.2g}, so they seem cut at a threshold, "
            "which makes mAP too low; store them with a threshold of 0.001"
        )


def warn_of_hidden(file: str, found: Found, names: Names) -> None:
    """Darknet writes no box to result.json whose class has a name that starts with `dont_show`."""
    stored = np.bincount(found.class_id, minlength=len(names))
    absent = (name for name, boxes in zip(names, stored) if name and not boxes)
    if hidden := [name for name in absent if name.startswith("dont_show")]:
        warn(
            f"{file} has no box of {listed(hidden)}: Darknet's result.json leaves out such "
            "classes, which makes mAP too low; store them with names that lack dont_show"
        )


def warn_of_units(file: str, found: Found, is_coco: bool) -> None:
    """A few boxes may be anywhere, but most have their centre on the picture, and some size."""
    if not len(found.box):
        return
    form = "[left, top, width, height] in pixels" if is_coco else "in fractions of the picture"
    centres, sides = found.box[:, :2], found.box[:, 2:]
    if ((centres < 0) | (centres > 1)).any(axis=1).mean() > 0.1:
        warn(f"many boxes in {file} lie outside their pictures; they should be {form}")
    elif is_coco and (np.abs(centres).max() < 0.02 and sides.max() < 0.02):
        warn(f"all boxes in {file} are specks in the top left corner; they should be {form}")
