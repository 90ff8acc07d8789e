"""A labelled box: whether it can be, and its size in a picture or in a network's input."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from math import isclose, isfinite
from operator import truediv

import numpy as np

from darkcli.common.progress import tracked
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Pair
from darkcli.dataset.classes import FROM_PIXELS, LabelError
from darkcli.dataset.records import Split, header_of, upright_size
from darkcli.errors import DarkcliError, note
from darkcli.media.fitting import place
from darkcli.predict.boxes import in_fractions
from darkcli.tensor import Array

_MOST = 2  # a box may reach over the edge, but one of twice the picture is in other units


def check_box(xywhn: Sequence[float]) -> None:
    x, y, w, h = xywhn
    if 0 <= x <= 1 and 0 <= y <= 1 and 0 <= w <= _MOST and 0 <= h <= _MOST:
        return
    if not all(map(isfinite, xywhn)):
        raise LabelError("the box has NaN or infinity in it")
    if min(w, h) < 0:
        raise LabelError("the box has a negative size", "its corners may have been swapped")
    if max(x, y, w, h) > _MOST:
        message = "the box seems to be in pixels, not in fractions of the picture"
        raise LabelError(message, FROM_PIXELS)
    if abs(x - 0.5) >= (1 + w) / 2 or abs(y - 0.5) >= (1 + h) / 2:
        raise LabelError("the box lies wholly outside the picture", "x and y are its centre")


class Canvas:
    """What boxes in pixels were drawn on: the picture at the size that their file states."""

    def __init__(self, picture: str, width: float, height: float) -> None:
        self._size, self._orientation = (width, height), 1
        if not (0 < width < float("inf") and 0 < height < float("inf")):
            self._size = upright_size(header_of(picture))
            return
        with suppress(DarkcliError):  # a missing picture still has labels
            header = header_of(picture)
            if (width, height) == (header.width, header.height) != upright_size(header):
                self._orientation = header.orientation  # the labeller's tool did not turn it
            elif not isclose(width / height, truediv(*upright_size(header)), rel_tol=0.02):
                real = "{}x{}".format(*upright_size(header))
                sizes = f"{picture} is {real}, but its labels say {width:g}x{height:g}"
                note(f"{sizes}; boxes are stretched to fit, so draw them to be sure", "label sizes")

    @property
    def upright_size(self) -> tuple[float, float]:
        width, height = self._size
        return (height, width) if self._orientation >= 5 else (width, height)

    def box(self, corners: Sequence[float], in_percent: bool = False) -> list[float]:
        """x1, y1, x2, y2 as the centre and size on the upright picture."""
        width, height = self._size
        whole = (100, 100) if in_percent else (height, width)
        with np.errstate(all="ignore"):
            x, y, w, h = in_fractions(np.array(corners, float), whole).tolist()
        if max(x, y, w, h) > _MOST and isfinite(x + y + w + h):
            raise LabelError(f"the box lies far outside the picture of {width:g}x{height:g}")
        check_box([x, y, w, h])
        turned = {5: (y, x), 6: (1 - y, x), 7: (1 - y, 1 - x), 8: (y, 1 - x)}.get(self._orientation)
        return [*turned, h, w] if turned else [x, y, w, h]


def network_sizes(split: Split, canvas: Pair, fit: str) -> tuple[Array, Array]:
    """The class of each counted object, and its width and height in pixels of the network's input.

    Only a stretched picture's own size does not matter; any other's is read from its file.
    """
    split.require_boxes()
    owners, class_ids, boxes = split.objects()
    scaled = np.tile(canvas[::-1], (len(split.pictures), 1))
    if fit != "stretch":
        for owner in tracked(np.unique(owners).tolist(), "reading sizes"):
            width, height = split.pictures[owner].size
            scaled[owner] = place((height, width), canvas, fit).scaled[::-1]
    return class_ids, boxes[:, 2:] * scaled[owners]


def finest_cell(network: Network) -> tuple[float, float]:
    """Width and height of a cell of the detector's finest grid, in pixels of its input."""
    rows, cols = max(head.grid for head in network.heads)
    return network.input_shape.w / cols, network.input_shape.h / rows
