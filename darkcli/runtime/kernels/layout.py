"""Arrays are always indexed C x H x W, but in memory their channels may come last."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from darkcli.tensor import Array


def allocate(shape: Sequence[int], dtype: DTypeLike, channels_last: bool) -> Array:
    c, h, w = shape
    return (
        np.empty((h, w, c), dtype).transpose(2, 0, 1) if channels_last else np.empty(shape, dtype)
    )


def is_channels_last(x: Array) -> bool:
    return len(x) > 1 and x.strides[0] < x.strides[2]
