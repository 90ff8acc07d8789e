"""Any input, whether a file, a picture or an array, as the samples that a network is fed."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.files import PathLike, reading
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.arrays.npy import MAGIC, read_npy
from darkcli.runtime.inputs.fitting import Placement, default_fit, fit_pixels
from darkcli.runtime.inputs.layout import read_layout
from darkcli.tensor import Array, Tensor

if TYPE_CHECKING:
    from PIL.Image import Image

Source: TypeAlias = "PathLike | bytes | ArrayLike | Image"  # bytes are the contents of a file


@dataclass(frozen=True, eq=False)
class Feed:
    """One input. It holds several samples if it is a batch, or a recurrent network's sequence."""

    name: str
    originals: Array  # N x H x W x C, at their own size
    shape: Shape  # of the network's input
    fit: str
    leading: bool = False  # it had an axis for the samples
    layout: str = ""  # how an array was read

    def __len__(self) -> int:
        return len(self.originals)

    def __iter__(self) -> Iterator[tuple[Array, Placement]]:
        area = self.shape.area
        for pixels in self.originals:
            if pixels.dtype != np.uint8 and pixels.shape[:2] == area:
                with np.errstate(over="ignore"):
                    x = np.ascontiguousarray(pixels.transpose(2, 0, 1), np.float32)
                yield x, Placement(area, area, area)
            else:
                with np.errstate(all="ignore"):
                    fitted = fit_pixels(pixels, area, self.fit)
                yield fitted

    def single(self) -> tuple[Array, Placement]:
        if len(self) > 1:
            message = f"it holds {len(self)} samples, and one is needed here"
            raise DarkcliError(message, hint="give them one at a time", file=self.name)
        return next(iter(self))


def read_feed(
    source: Source,
    network: Network,
    *,
    fit: str | None = None,
    layout: str | None = None,
    name: str = "the input",
) -> Feed:
    """Pictures and uint8 arrays are scaled and fitted. Other arrays are fitted only on request."""
    if isinstance(source, str | os.PathLike):
        with reading(source) as file:
            stream = file if file.seekable() else io.BytesIO(file.read())
            return _from_file(stream, os.fspath(source), network, fit, layout)
    if isinstance(source, bytes):
        return _from_file(io.BytesIO(source), name, network, fit, layout)
    if hasattr(source, "getexif"):
        from darkcli.runtime.inputs.pictures import pixels_of

        pixels = pixels_of(source, network.input_shape.c, name)  # type: ignore[arg-type]
        return _from_pixels(pixels, name, network, fit)
    array = np.asarray(source)
    if isinstance(source, Tensor):
        array = array.reshape(source.raw_shape)
        layout = "chw" if array.ndim == 3 else None
    if array.dtype.kind not in "buif":
        raise DarkcliError(f"it holds {array.dtype}, not real numbers", file=name)
    return _from_array(array, name, network, fit, layout)


def _from_file(
    file: BinaryIO, name: str, network: Network, fit: str | None, layout: str | None
) -> Feed:
    head = file.read(len(MAGIC))
    file.seek(0)
    if head == MAGIC or (head and name.lower().endswith(".npy")):
        if head.startswith(b"\x80"):
            raise DarkcliError("this is a pickle, which could run code; it is not read", file=name)
        return _from_array(read_npy(file, name), name, network, fit, layout)
    from darkcli.runtime.inputs.pictures import read_picture  # Pillow takes a while to import

    return _from_pixels(read_picture(file, name, network.input_shape.c), name, network, fit)


def _from_pixels(pixels: Array, name: str, network: Network, fit: str | None) -> Feed:
    return Feed(name, pixels[None], network.input_shape, fit or default_fit(network))


def _looks_like_bytes(samples: Array) -> bool:
    """A few rows settle it for an array from 0 to 1, which is then not read twice."""
    return bool(samples[:, :, ::8].max() > 16 and samples.max() <= 255 and samples.min() >= 0)


def _from_array(
    array: Array, name: str, network: Network, fit: str | None, layout: str | None
) -> Feed:
    wanted = network.input_shape
    found = read_layout(array, wanted, layout, name)
    originals = found.samples.transpose(0, 2, 3, 1)
    if array.dtype == np.uint8:
        from darkcli.runtime.inputs.pictures import refuse_oversize, with_planes

        refuse_oversize(found.shape.w, found.shape.h, name)
        if found.shape.c != wanted.c:
            originals = np.stack([with_planes(pixels, wanted.c, name) for pixels in originals])
    elif found.shape != wanted and not fit:
        message = f"the array is {found.shape}, but the network takes {wanted} (CxHxW)"
        size = f"{found.shape.w}x{found.shape.h}"
        hint = f"--fit stretch resizes the array; --size {size} rebuilds the network for it"
        raise DarkcliError(message, hint=hint, file=name)
    elif found.layout != "flat" and _looks_like_bytes(found.samples):
        warn(f"{name}: values reach {array.max():g}; this looks like 0..255, but 0..1 is expected")
    return Feed(name, originals, wanted, fit or default_fit(network), found.leading, found.layout)
