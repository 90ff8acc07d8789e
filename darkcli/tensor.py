"""The public channels x rows x columns array type."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from darkcli.darknet.shape import dims

Array = NDArray[Any]
Order = Literal["row", "column"]
ShapeLike = int | Sequence[int]
Index = int | slice | tuple[int | slice, ...]


class Tensor:
    """A float32 or uint8 array of channels x rows x columns.

    One given fewer than three axes gets leading ones, and remembers what it was given. Values run
    in "row" order unless "column" is asked for: down each column, channel after channel, as in
    an Armadillo cube. `fill` and item assignment change a tensor; nothing else does.
    """

    __slots__ = ("_data", "_rank")
    __array_priority__ = 100  # so that `array + tensor` is a Tensor too

    def __init__(self, values: ArrayLike = (), dtype: DTypeLike | None = None) -> None:
        """A copy of `values`: uint8 if they are, else float32, unless `dtype` says otherwise."""
        array = _plain(values)
        if dtype is None:
            dtype = np.uint8 if array.dtype == np.uint8 else np.float32
        self._adopt(np.array(_cast(array, dtype), order="C"))

    def _adopt(self, array: Array) -> None:
        if not 1 <= array.ndim <= 3:
            raise ValueError(f"a tensor has 1, 2 or 3 axes, not {array.ndim}")
        self._rank = array.ndim
        self._data = array.reshape((1,) * (3 - array.ndim) + array.shape)

    @classmethod
    def _wrap(cls, array: Array) -> Tensor:
        """Without a copy, if the array is contiguous."""
        tensor = cls.__new__(cls)
        tensor._adopt(np.ascontiguousarray(array))
        return tensor

    @classmethod
    def zeros(cls, shape: ShapeLike, dtype: DTypeLike = np.float32) -> Tensor:
        return cls._wrap(np.zeros(_axes(shape), _supported(dtype)))

    @classmethod
    def ones(cls, shape: ShapeLike, dtype: DTypeLike = np.float32) -> Tensor:
        return cls._wrap(np.ones(_axes(shape), _supported(dtype)))

    @classmethod
    def random(cls, shape: ShapeLike, seed: int | None = None) -> Tensor:
        """float32, uniform on 0..1."""
        return cls._wrap(np.random.default_rng(seed).random(_axes(shape), np.float32))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, self.rows, self.cols

    @property
    def raw_shape(self) -> tuple[int, ...]:
        """The 1-, 2- or 3-D shape that it was given."""
        return self.shape[3 - self._rank :]

    @property
    def channels(self) -> int:
        return int(self._data.shape[0])

    @property
    def rows(self) -> int:
        return int(self._data.shape[1])

    @property
    def cols(self) -> int:
        return int(self._data.shape[2])

    @property
    def size(self) -> int:
        return self._data.size

    @property
    def empty(self) -> bool:
        return not self.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._data.dtype

    @property
    def flat(self) -> Array:
        """The values by row-major offset: read `t.flat[i]`, or assign to it."""
        return self._data.reshape(-1)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and dtype is not None and np.dtype(dtype) != self.dtype:
            raise ValueError(f"a {self.dtype} tensor cannot become {dtype} without a copy")
        return self._data.astype(dtype or self.dtype, copy=bool(copy))

    def numpy(self) -> Array:
        """The values as a channels x rows x columns array. It is a view, not a copy."""
        return self._data.view()

    @overload
    def __getitem__(self, index: tuple[int, int, int]) -> float: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, index: Index) -> Tensor: ...
    def __getitem__(self, index: Index) -> Tensor | float:
        """`t[channel, row, col]` is a number, and `t[channel]` a view of that channel.

        With a slice, as in `t[:, 0, 2:5]`, it is a copy in which every axis stays what it was.
        """
        place = _index(index, self.shape)
        found = self._data[place]
        if isinstance(place[0], slice):
            return self._like(found.copy())
        return Tensor._wrap(found) if found.ndim else found.item()

    def __setitem__(self, index: Index, values: ArrayLike) -> None:
        place: Any = (*_index(index, self.shape), ...)  # a view, even of one cell
        target = self._data[place]
        array = _cast(np.asarray(values), self.dtype)
        if array.ndim > 1 and array.squeeze().shape != target.squeeze().shape:
            raise ValueError(f"{dims(array.shape)} values do not fit {dims(target.shape)}")
        target[...] = _counted(array, target.shape) if array.ndim else array

    def fill(self, values: ArrayLike, order: Order = "row") -> Tensor:
        """Set every cell to one value, or to `size` values in the given order. Returns itself."""
        target, array = _ordered(self._data, order), _cast(np.asarray(values), self.dtype)
        target[...] = _counted(array, target.shape) if array.ndim else array
        return self

    def clone(self) -> Tensor:
        return self._like(self._data.copy())

    def flatten(self, order: Order = "row") -> Tensor:
        return Tensor._wrap(_ordered(self._data, order).flatten())

    def reshape(self, shape: ShapeLike, order: Order = "row") -> Tensor:
        """The values read in `order`, and written in that order. One axis may be -1."""
        axes = [operator.index(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
        if axes.count(-1) == 1 and (known := -prod(axes)) > 0 and not self.size % known:
            axes[axes.index(-1)] = self.size // known
        if prod(axes) != self.size or min(axes, default=-1) < 0:
            raise ValueError(f"{self.size} values cannot take the shape {dims(tuple(axes))}")
        return Tensor.zeros(axes, self.dtype).fill(self.flatten(order).flat, order)

    def pad(self, margins: Sequence[int], value: float = 0) -> Tensor:
        """With (up, bottom, left, right) cells of `value` around each channel."""
        if len(margins) != 4 or min(margins) < 0:
            raise ValueError("padding is four numbers, none negative: up, bottom, left, right")
        up, bottom, left, right = margins
        fill = _cast(np.asarray(value), self.dtype)
        return self._like(
            np.pad(self._data, ((0, 0), (up, bottom), (left, right)), constant_values=fill)
        )

    def add(self, other: ArrayLike) -> Tensor:
        """The float32 sum with a number, an equal shape, or C x 1 x 1 on either side."""
        return self._combine(np.add, other)

    def subtract(self, other: ArrayLike) -> Tensor:
        """The float32 difference; shapes as for `add`."""
        return self._combine(np.subtract, other)

    def __rsub__(self, other: ArrayLike) -> Tensor:
        return self.multiply(-1).add(other)

    def multiply(self, other: ArrayLike) -> Tensor:
        """The float32 product, value by value; shapes as for `add`."""
        return self._combine(np.multiply, other)

    def matmul(self, other: ArrayLike) -> Tensor:
        """The float32 matrix product, channel by channel. One matrix serves every channel."""
        left, right = _plain(self), _plain(Tensor(other))
        try:
            return Tensor._wrap(np.matmul(left, right, dtype=np.float32))
        except ValueError:
            raise ValueError(
                f"{dims(left.shape)} cannot be multiplied by {dims(right.shape)}: the first needs "
                "a column for each row of the second, and as many channels or one"
            ) from None

    __add__ = __radd__ = add
    __sub__ = subtract
    __matmul__ = matmul
    __mul__ = __rmul__ = multiply

    def _combine(self, function: np.ufunc, other: ArrayLike) -> Tensor:
        array = _plain(other)
        if array.ndim:
            array = Tensor(array)._data
            per_channel = (self.channels, 1, 1)
            broadcasts = per_channel in (self.shape, array.shape) and len(array) == self.channels
            if array.shape != self.shape and not broadcasts:
                shapes = f"{dims(self.shape)} and {dims(array.shape)}"
                raise ValueError(f"{shapes} do not match: they must be equal, or one Cx1x1")
        return self._like(function(self._data, array, dtype=np.float32))

    def transform(self, function: Callable[[Any], Any]) -> Tensor:
        """`function` of each value, as float32.

        It is tried on the whole array first. One that takes only numbers is called for each.
        """
        values = self._data.astype(np.float32)
        try:
            result = np.asarray(function(values.copy()), np.float32)
        except (TypeError, ValueError):
            result = None
        if result is None or result.shape != self.shape:
            each = [function(value) for value in values.ravel().tolist()]
            result = _counted(np.array(each, np.float32), self.shape)
        return self._like(result)

    def _like(self, array: Array) -> Tensor:
        """A result, with as few axes as this tensor was given if its shape allows."""
        tensor = Tensor._wrap(array)
        tensor._rank = max(self._rank, 3 if tensor.channels != 1 else 1 + (tensor.rows != 1))
        return tensor

    def show(self, precision: int = 4) -> str:
        """The values, channel by channel, with the middle of long axes left out."""
        lines = [repr(self)]
        many = self.channels > 8
        for c in [0, 1, 2, None, *range(self.channels)[-3:]] if many else range(self.channels):
            if c is None:
                lines.append("...")
            else:
                text = np.array2string(self._data[c], 80, precision, True, threshold=200)
                lines += [f"channel {c}", text]
        return "\n".join(lines)

    __str__ = show

    def __repr__(self) -> str:
        return f"Tensor({dims(self.shape)} CxHxW, {self.dtype})"

    def __eq__(self, other: object) -> bool:
        """Whether both are tensors with the same 3-D shape and values."""
        return isinstance(other, Tensor) and np.array_equal(self._data, other._data)


def _plain(values: ArrayLike) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "buif":
        raise ValueError(f"a tensor holds real numbers, not {array.dtype}")
    return array.reshape(values.raw_shape) if isinstance(values, Tensor) else array


def _supported(dtype: DTypeLike) -> np.dtype[Any]:
    if np.dtype(dtype) not in (np.dtype(np.float32), np.dtype(np.uint8)):
        raise ValueError(f"a tensor is float32 or uint8, not {np.dtype(dtype)}")
    return np.dtype(dtype)


def _cast(array: Array, dtype: DTypeLike) -> Array:
    with np.errstate(all="ignore"):
        cast = _plain(array).astype(_supported(dtype), copy=False)
    if cast is not array and cast.dtype == np.uint8 and not np.array_equal(cast, array):
        raise ValueError("a uint8 tensor holds whole numbers from 0 to 255")
    return cast


def _axes(shape: ShapeLike) -> tuple[int, ...]:
    axes = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if not 1 <= len(axes) <= 3 or min(axes) < 0:
        raise ValueError(f"a shape is 1, 2 or 3 sizes, none negative, not {axes}")
    return axes


def _index(index: Index, shape: tuple[int, ...]) -> tuple[int | slice, ...]:
    """Only numbers, or else only slices."""
    items = index if isinstance(index, tuple) else (index,)
    if len(items) <= 3 and any(isinstance(item, slice) for item in items):
        return tuple(map(_as_slice, items, shape))
    if isinstance(index, tuple) and len(index) != 3:
        raise IndexError("index a tensor by [channel], by [channel, row, col], or with slices")
    return tuple(operator.index(item) for item in items if not isinstance(item, slice))


def _as_slice(item: int | slice, length: int) -> slice:
    if isinstance(item, slice):
        return item
    if not -length <= operator.index(item) < length:
        raise IndexError(f"index {item} is outside an axis of {length}")
    return slice(item % length, item % length + 1)


def _ordered(data: Array, order: Order) -> Array:
    """A view whose row-major order is the wanted one."""
    if order not in ("row", "column"):
        raise ValueError(f'the order is "row" or "column", not {order!r}')
    return data if order == "row" else data.transpose(0, 2, 1)


def _counted(array: Array, shape: tuple[int, ...]) -> Array:
    if array.size != prod(shape):
        raise ValueError(f"{prod(shape)} values are needed, not {array.size}")
    return array.reshape(shape)
