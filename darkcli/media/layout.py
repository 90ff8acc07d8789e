"""Which axis of an array is which."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.common.hints import option
from darkcli.darknet.shape import Shape, dims
from darkcli.errors import DarkcliError
from darkcli.tensor import Array

LAYOUTS = ("chw", "hwc", "hw")


class Reading(NamedTuple):
    """One way to read an array."""

    layout: str  # chw, hwc, hw, or flat
    leading: bool  # the first axis counts samples
    samples: Array  # a view, as N x C x H x W

    @property
    def shape(self) -> Shape:
        return Shape(*self.samples.shape[1:])


def read_layout(array: Array, wanted: Shape, layout: str | None, name: object) -> Reading:
    """The only reading that suits the network: by its whole shape if any does, else by channels."""
    readings = [r for r in _readings(array, wanted) if layout in (None, r.layout)]
    sized = [r for r in readings if r.layout != "flat" and (r.layout, r.leading) != ("hw", True)]
    pictures = [r for r in sized if array.dtype == np.uint8 and r.shape.c <= 4]
    same_channels = [r for r in sized if r.shape.c == wanted.c]
    for best in ([r for r in readings if r.shape == wanted], same_channels, pictures):
        # Moving an axis of length 1 changes nothing, so such readings do not compete.
        if (
            len({(r.shape, r.shape.c > 1 and r.shape.area != (1, 1) and r.layout) for r in best})
            > 1
        ):
            layouts = " or ".join(r.layout.upper() for r in best)
            message = f"an array of {dims(array.shape)} could be {layouts}"
            hint = f"say which with {' or '.join(option('layout', r.layout) for r in best)}"
            raise DarkcliError(message, hint=hint, file=name)
        if best and array.size:
            return best[0]
    read_as = f", read as {layout.upper()}," if layout else ""
    message = f"an array of {dims(array.shape)}{read_as} cannot be the network's {wanted} (CxHxW)"
    hint = "arrays are CHW, HWC, HW or, for a flat network, (N,); each may have a leading axis"
    raise DarkcliError(message, hint=hint, file=name)


def _readings(array: Array, wanted: Shape) -> list[Reading]:
    found = []
    for leading, batch in ((False, array[None]), (True, array)):
        if batch.ndim == 4:
            found += [
                Reading("chw", leading, batch),
                Reading("hwc", leading, batch.transpose(0, 3, 1, 2)),
            ]
        elif batch.ndim == 3:
            found.append(Reading("hw", leading, batch[:, None]))
        elif batch.ndim == 2 and wanted.area == (1, 1):
            found.append(Reading("flat", leading, batch[:, :, None, None]))
    return found
