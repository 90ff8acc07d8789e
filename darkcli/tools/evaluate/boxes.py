"""A split's labelled objects and a model's detections, each as arrays with a row for each box.

`picture` is a place in the split. Boxes are centre and size as fractions of the upright picture,
and are not clipped to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darkcli.dataset.records import LabelledPicture
from darkcli.predict.boxes import Found as Found  # MOVED  # noqa
from darkcli.tensor import Array


class Truth(NamedTuple):
    picture: Array
    class_id: Array
    box: Array
    counted: Array  # false for a difficult object or a crowd, which need not be found

    @classmethod
    def of(cls, pictures: Sequence[LabelledPicture]) -> Truth:
        counts = [len(picture.class_ids) for picture in pictures]
        return cls(
            np.repeat(np.arange(len(pictures)), counts),
            np.concatenate([picture.class_ids for picture in pictures]),
            np.concatenate([picture.boxes for picture in pictures]).astype(np.float32),
            np.concatenate([picture.counted for picture in pictures]),
        )


def rows_by_class(class_ids: Array, count: int) -> list[Array]:
    """For each of at least `count` classes, its rows in their order."""
    sizes = np.bincount(class_ids, minlength=count)
    rows = np.argsort(class_ids.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return np.split(rows, np.cumsum(sizes)[:-1])
