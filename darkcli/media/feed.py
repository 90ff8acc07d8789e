"""One input as the samples that a network is fed, and which axis of an array is which."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.arguments import check_choice
from darkcli.common.records import Record
from darkcli.common.wording import either, option
from darkcli.darknet.network.purpose import Signature
from darkcli.darknet.shape import Shape, dims
from darkcli.errors import DarkcliError, InputError, blaming_the_input, note
from darkcli.media.fitting import FITS, Placement, fit_pixels, stretch_bytes
from darkcli.media.frames import Frame
from darkcli.media.sources import Decoded, Source, decode_source, file_of, from_bgr
from darkcli.tensor import Array

LAYOUTS = ("chw", "hwc", "hw")


@dataclass(kw_only=True)
class AboutInput(Record):
    input: str | None  # the file, if it was one


@dataclass(kw_only=True)
class AboutFrame(AboutInput):
    """For an input that may be a frame. A picture's JSON has neither field."""

    frame: int | None = None
    time: float | None = None  # seconds; None for a page

    def to_dict(self) -> dict[str, Any]:
        document = super().to_dict()
        if self.frame is None:
            del document["frame"], document["time"]
        return document


def frame_and_time(source: Source) -> tuple[int | None, float | None]:
    return (source.number, source.time) if isinstance(source, Frame) else (None, None)


@dataclass(frozen=True, eq=False)
class Feed:
    """One input. It holds several samples if it is a batch, or a recurrent network's sequence."""

    name: str  # for messages
    file: str | None  # None if it was given in memory
    originals: Array  # N x H x W x C, at their own size
    shape: Shape  # of the network's input
    fit: str
    leading: bool = False  # it had an axis for the samples
    stretches_bytes: bool = False  # if the fit is stretch, it is that of `stretch_bytes`
    # What `single` gave. Before Python 3.12, `cached_property` would let only one thread resize.
    _fitted: list[tuple[Array, Placement]] = field(default_factory=list, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.originals)

    def __iter__(self) -> Iterator[tuple[Array, Placement]]:
        area = self.shape.area
        for pixels in self.originals:
            if pixels.dtype != np.uint8 and pixels.shape[:2] == area:
                with np.errstate(over="ignore"):
                    x = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
                yield x, Placement(area, area, area)
            elif self.stretches_bytes and self.fit == "stretch" and pixels.dtype == np.uint8:
                yield stretch_bytes(pixels, area)
            else:
                with np.errstate(all="ignore"):
                    fitted = fit_pixels(pixels, area, self.fit)
                yield fitted

    def looks_like_bytes(self) -> bool:
        """Floats from 0 to 255. For those from 0 to 1 a few rows settle it, which saves time."""
        values = self.originals
        if values.dtype == np.uint8 or values.shape[1:3] == (1, 1):
            return False
        return bool(values[:, ::8].max() > 16 and values.max() <= 255 and values.min() >= 0)

    def single(self) -> tuple[Array, Placement]:
        if len(self) > 1:
            message = f"it holds {len(self)} samples, and one is needed here"
            raise InputError(message, hint="give them one at a time", file=self.name)
        if not self._fitted:
            self._fitted.append(next(iter(self)))
        return self._fitted[0]


def read_feed(
    source: Source,
    network: Signature,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    *,
    parameter: str = "picture",
    max_memory: int | None = None,
) -> Feed:
    """Pictures and uint8 arrays are scaled and fitted. Other arrays are fitted only on request."""
    check_choice("fit", fit, FITS)
    check_choice("layout", layout, LAYOUTS)
    file = file_of(source)
    name = file or parameter
    with blaming_the_input():
        decoded = decode_source(source, network.input_shape.c, parameter, max_memory)
        originals, leading = decoded.values[None], False
        if decoded.kind != "picture":
            originals, leading = _samples(decoded, name, network.input_shape, fit, layout, bgr)
    fit = fit or network.default_fit
    return Feed(name, file, originals, network.input_shape, fit, leading)


def _samples(
    decoded: Decoded, name: str, wanted: Shape, fit: str | None, layout: str | None, bgr: bool
) -> tuple[Array, bool]:
    """An array as N x H x W x C, and whether it had that first axis."""
    array = decoded.values
    if decoded.kind == "tensor":
        layout = "chw" if array.ndim == 3 else None
    found = read_layout(array, wanted, layout, name)
    if not layout and found.layout in ("hwc", "hw"):
        guess = ("N" if found.leading else "") + found.layout.upper()
        note(f"reading {name} as {guess}", topic=guess)
    originals = found.samples.transpose(0, 2, 3, 1)
    if bgr:
        originals = from_bgr(originals)
    if array.dtype == np.uint8:
        from darkcli.media.pictures import refuse_oversize, with_planes

        refuse_oversize(found.shape.w, found.shape.h, name)
        if found.shape.c != wanted.c:
            originals = np.stack([with_planes(pixels, wanted.c, name) for pixels in originals])
    elif found.shape != wanted and not fit:
        message = f"the array is {found.shape}, but the network takes {wanted} (CxHxW)"
        w, h = found.shape.w, found.shape.h
        size = either(shell=f"--size {w}x{h}", python=f"load(size=({w}, {h}))")
        hint = f"{option('fit', 'stretch')} resizes the array; {size} rebuilds the network for it"
        raise DarkcliError(message, hint=hint, file=name)
    return originals, found.leading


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
