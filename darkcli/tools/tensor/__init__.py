"""What `darkcli tensor` does beyond the methods of `Tensor`: describe, slice and activate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.arguments import check_choice, wrong
from darkcli.common.files import PathLike, path_of
from darkcli.common.records import NOT_IN_JSON
from darkcli.common.text import Encoding
from darkcli.common.wording import option
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.layers.base import ACTIVATIONS
from darkcli.darknet.network import lower, network_of
from darkcli.darknet.shape import Window, dims
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.kernels.statistics import Figures, Statistics
from darkcli.runtime.runner import open_runner
from darkcli.runtime.weights.constants import evaluate
from darkcli.runtime.weights.initial import random_weights
from darkcli.tensor import Array, Tensor
from darkcli.tools.tensor.files import read_array

_MOST_VALUES = 1000
_NUMBER = r"(-?[0-9]{1,18})?"
_ITEM = re.compile(rf"{_NUMBER}(?:(:){_NUMBER}(?::([1-9][0-9]{{0,17}})?)?)?")


@dataclass(kw_only=True)
class ArrayInfo(Figures):
    input: str | None  # the file, if it was one
    slice: str | None
    shape: tuple[int, ...]
    dtype: str
    values: list[object] | None  # nested; None for over 1,000, unless a slice was asked for
    array: Array = field(metadata=NOT_IN_JSON, compare=False, repr=False)
    indices: list[range] | None = field(metadata=NOT_IN_JSON)  # of a slice, on each axis


def describe_array(
    source: PathLike | ArrayLike, slice: str | None = None, *, name: str | None = None
) -> ArrayInfo:
    """The shape, figures and values of an array or .npy file, or of a `slice` such as "0,:4,:4"."""
    path = path_of(source)
    array = read_array(path) if path else np.atleast_1d(np.asarray(source))
    if isinstance(source, Tensor):
        array = array.reshape(source.raw_shape)
    if array.dtype.kind not in "buif":
        raise wrong("source", "a path, or an array of real numbers", source)
    indices = None
    if slice is not None:
        array, indices = sliced(array, str(slice))
    plain = array.astype(float) if array.dtype.kind == "f" and array.itemsize > 8 else array
    return ArrayInfo(
        input=name or path,
        slice=slice,
        shape=array.shape,
        dtype=array.dtype.name,
        **vars(Statistics(array).figures()),
        values=plain.tolist() if slice or array.size <= _MOST_VALUES else None,
        array=array,
        indices=indices,
    )


def sliced(array: Array, text: str) -> tuple[Array, list[range]]:
    """A part in NumPy's notation, such as `0,2:5`, and the indices that it has on each axis.

    Every axis is kept, so a slice of C x H x W is still C x H x W.
    """
    items = text.replace(" ", "").split(",")
    if len(items) > array.ndim:
        raise DarkcliError(f"{option('slice', text)} has more axes than {dims(array.shape)}")
    ranges = [range(length) for length in array.shape]
    for axis, item in enumerate(items):
        found, whole = _ITEM.fullmatch(item), ranges[axis]
        if not item or not found:
            hint = "give an index, START:STOP or START:STOP:STEP for each axis, such as 0,:4,2:10:2"
            raise DarkcliError(f"{option('slice')} cannot use {item!r}", hint=hint)
        start, stop, step = (None if n is None else int(n) for n in found.group(1, 3, 4))
        if not found[2] and start is not None:
            stop = start + 1 or None
        ranges[axis] = whole[start:stop:step]
        if not ranges[axis]:
            message = (
                f"{option('slice', item)} chooses nothing on axis {axis} of {dims(array.shape)}"
            )
            raise DarkcliError(message, hint=f"its indices are 0 to {len(whole) - 1}")
    return array[tuple(slice(r.start, r.stop, r.step) for r in ranges)], ranges


def activate(values: ArrayLike, activation: str, *, max_memory: int | None = None) -> Tensor:
    """Apply an activation by the name that a cfg gives it, exactly as a network does."""
    check_choice("activation", str(activation), ACTIVATIONS)
    tensor = Tensor(values, np.float32)
    size = "channels={}\nheight={}\nwidth={}".format(*tensor.shape)
    text = f"[net]\n{size}\n[activation]\nactivation={activation}"
    document = parse_document(text.encode(), activation, encoding=Encoding())
    settings = Settings(reuse=False, max_memory=max_memory)
    network = network_of(document, "alexeyab")
    constants_of = partial(evaluate, weights=random_weights(network))  # of which it has none
    runner = open_runner(network, lower(network), constants_of, settings)
    result = dict(runner.run_layers(tensor.numpy(), [0]))[0]
    return Tensor(result.reshape(tensor.raw_shape))


def random_tensor(shape: Sequence[int], seed: int, dtype: str) -> Tensor:
    """Uniform on 0..1; for uint8, on 0..255."""
    uniform = Tensor.random(shape, seed)
    if dtype == "uint8":
        return Tensor(uniform.transform(lambda x: np.floor(256 * x)), dtype)
    return uniform


def window_values(shape: Sequence[int], **options: Sequence[int]) -> int:
    """How many values the padded image and the columns of im2col or col2im have together."""
    window = Window(**{key: (sizes[0], sizes[-1]) for key, sizes in options.items()})
    room = [n + 2 * pad for n, pad in zip(shape[1:], window.pad)]
    places = (max((n - k) // s + 1, 0) for n, k, s in zip(room, window.span, window.stride))
    return shape[0] * (prod(room) + prod(window.kernel) * prod(places))
