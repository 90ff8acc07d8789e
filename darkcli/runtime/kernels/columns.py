"""Sliding windows as views, and im2col and col2im on top of them.

Arrays are always indexed C x H x W, but in memory their channels may come last.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike

from darkcli.darknet.shape import Pair, Window, dims
from darkcli.tensor import Array

PerAxis = int | Sequence[int]


def allocate(shape: Sequence[int], dtype: DTypeLike, channels_last: bool) -> Array:
    c, h, w = shape
    return (
        np.empty((h, w, c), dtype).transpose(2, 0, 1) if channels_last else np.empty(shape, dtype)
    )


def is_channels_last(x: Array) -> bool:
    return len(x) > 1 and x.strides[0] < x.strides[2]


def padded(
    x: Array, window: Window, out: Pair, value: float = 0, channels_last: bool | None = None
) -> Array:
    """Exactly the cells that `out` positions cover: `x` with margins added, or its end cut off.

    In memory they lie as those of `x` do, unless `channels_last` says how.
    """
    last = is_channels_last(x) if channels_last is None else channels_last
    (top, left), (rows, cols) = window.pad, window.extent(out)
    inside = x[:, : max(rows - top, 0), : max(cols - left, 0)]
    if inside.shape[1:] == (rows, cols) and last == is_channels_last(x):
        return inside
    bottom, right = top + inside.shape[1], left + inside.shape[2]
    result = allocate((len(x), rows, cols), x.dtype, last)
    result[:, :top] = result[:, bottom:] = result[:, :, :left] = result[:, :, right:] = value
    result[:, top:bottom, left:right] = inside
    return result


def band_start(window: Window, rows: slice) -> tuple[int, Window]:
    """The first input row that some rows of the output see, and the window from there on."""
    start = rows.start * window.stride[0] - window.pad[0]
    return max(start, 0), window._replace(pad=(max(-start, 0), window.pad[1]))


def band(x: Array, window: Window, rows: slice) -> tuple[Array, Window]:
    """An input and a window whose output starts with the given rows of the whole output."""
    start, window = band_start(window, rows)
    return x[:, start:], window


def taps(cells: Array, window: Window, out: Pair) -> Array:
    """A view of padded cells as (channel, kernel row, kernel column, row, column)."""
    c, h, w = cells.strides
    (sh, sw), (dh, dw) = window.stride, window.dilation
    return as_strided(
        cells, (len(cells), *window.kernel, *out), (c, h * dh, w * dw, h * sh, w * sw)
    )


def gather(x: Array, window: Window, out: Pair, value: float = 0) -> Array:
    """A new (C kh kw) x (Ho Wo) matrix of every window's cells."""
    view = taps(padded(x, window, out, value), window, out)
    return view.copy().reshape(len(x) * window.kernel[0] * window.kernel[1], out[0] * out[1])


def scatter(columns: Array, shape: Sequence[int], window: Window, out: Pair) -> Array:
    """The adjoint of `gather`: a new image in which overlapping windows add up."""
    (c, h, w), (top, left), (rows, cols) = shape, window.pad, window.extent(out)
    canvas = np.zeros((c, max(rows, top + h), max(cols, left + w)), columns.dtype)
    target = taps(canvas, window, out)
    source = columns.reshape(target.shape)
    for u, v in np.ndindex(*window.kernel):  # within one tap, no two windows share a cell
        target[:, u, v] += source[:, u, v]
    return np.ascontiguousarray(canvas[:, top : top + h, left : left + w])


def im2col(
    x: ArrayLike, kernel: PerAxis, stride: PerAxis = 1, pad: PerAxis = 0, dilation: PerAxis = 1
) -> Array:
    """Every window of a C x H x W image as one column of a (C kh kw) x (Ho Wo) array.

    Rows run over channel, kernel row and kernel column, as in Darknet. Each argument is one number
    or (rows, columns); `pad` zeros are added on each side. The result has the dtype of `x`.
    """
    image = np.asarray(x)
    shape = _image_shape(image.shape)
    return gather(image.reshape(shape), *_geometry(shape, kernel, stride, pad, dilation))


def col2im(
    cols: ArrayLike,
    shape: Sequence[int],
    kernel: PerAxis,
    stride: PerAxis = 1,
    pad: PerAxis = 0,
    dilation: PerAxis = 1,
    add_to: ArrayLike | None = None,
) -> Array:
    """The adjoint of `im2col`: overlaps are summed, and the padding is dropped.

    The result is a new C x H x W array, unless `add_to` (a float array or Tensor of that shape)
    is given: that is added to in place, and returned. Integers are summed as float32.
    """
    size = _image_shape(shape)
    window, out = _geometry(size, kernel, stride, pad, dilation)
    columns = np.asarray(cols)
    wanted = (size[0] * window.kernel[0] * window.kernel[1], out[0] * out[1])
    if columns.shape not in (wanted, (1, *wanted)):
        needs = f"a {dims(size)} image needs {dims(wanted)} columns"
        raise ValueError(f"{needs}, not {dims(columns.shape)}")
    if columns.dtype.kind != "f":
        columns = columns.astype(np.float32)
    image = scatter(columns, size, window, out)
    if add_to is None:
        return image
    target = np.asarray(add_to)
    if _image_shape(target.shape) != size or target.dtype.kind != "f":
        found = f"{dims(target.shape)} {target.dtype}"
        raise ValueError(f"add_to must be a {dims(size)} float image, not {found}")
    target += image.reshape(target.shape)
    return target


def _image_shape(shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) not in (2, 3) or min(shape) < 0:
        raise ValueError(f"an image is CxHxW or HxW, not {dims(tuple(shape))}")
    return (1, *shape)[-3:]


def _pair(name: str, value: PerAxis, least: int) -> Pair:
    numbers = [operator.index(n) for n in np.ravel(value)]
    if len(numbers) not in (1, 2) or min(numbers) < least:
        raise ValueError(f"{name} is one number or (rows, cols), at least {least}; not {value}")
    return numbers[0], numbers[-1]


def _geometry(
    shape: tuple[int, ...], kernel: PerAxis, stride: PerAxis, pad: PerAxis, dilation: PerAxis
) -> tuple[Window, Pair]:
    window = Window(
        _pair("kernel", kernel, 1),
        _pair("stride", stride, 1),
        _pair("pad", pad, 0),
        _pair("dilation", dilation, 1),
    )
    room = tuple(n + 2 * p for n, p in zip(shape[1:], window.pad))
    rows, cols = ((n - k) // s + 1 for n, k, s in zip(room, window.span, window.stride))
    if min(rows, cols) < 1:
        raise ValueError(f"the kernel spans {dims(window.span)}; the padded image is {dims(room)}")
    return window, (rows, cols)
