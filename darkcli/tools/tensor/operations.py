"""What `darkcli tensor` does that is not a method of `Tensor`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from math import prod

import numpy as np

from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.network import network_of
from darkcli.darknet.shape import Window, dims
from darkcli.errors import DarkcliError
from darkcli.runtime.runner import open_runner
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array, Tensor

_NUMBER = r"(-?[0-9]{1,18})?"
_ITEM = re.compile(rf"{_NUMBER}(?:(:){_NUMBER}(?::([1-9][0-9]{{0,17}})?)?)?")


def activated(tensor: Tensor, name: str, max_memory: int | None = None) -> Tensor:
    """Run as a network of one layer, so that the result is the one that `forward` gives."""
    size = "channels={}\nheight={}\nwidth={}".format(*tensor.shape)
    document = parse_document(f"[net]\n{size}\n[activation]\nactivation={name}".encode(), name)
    settings = Settings(reuse=False, max_memory=max_memory)
    runner = open_runner(network_of(document, "alexeyab"), 0, settings)
    result = dict(runner.run(np.asarray(tensor, np.float32), [0]))[0]
    return Tensor(result.reshape(tensor.raw_shape))


def window_values(shape: Sequence[int], **options: Sequence[int]) -> int:
    """How many values the padded image and the columns of im2col or col2im have together."""
    window = Window(**{key: (sizes[0], sizes[-1]) for key, sizes in options.items()})
    room = [n + 2 * pad for n, pad in zip(shape[1:], window.pad)]
    places = (max((n - k) // s + 1, 0) for n, k, s in zip(room, window.span, window.stride))
    return shape[0] * (prod(room) + prod(window.kernel) * prod(places))


def sliced(array: Array, text: str) -> tuple[Array, list[range]]:
    """A part in NumPy's notation, such as `0,2:5`, and the indices that it has on each axis.

    Every axis is kept, so a slice of C x H x W is still C x H x W.
    """
    items = text.replace(" ", "").split(",")
    if len(items) > array.ndim:
        raise DarkcliError(f"--slice {text} has more axes than {dims(array.shape)}")
    ranges = [range(length) for length in array.shape]
    for axis, item in enumerate(items):
        found, whole = _ITEM.fullmatch(item), ranges[axis]
        if not item or not found:
            hint = "give an index, START:STOP or START:STOP:STEP for each axis, such as 0,:4,2:10:2"
            raise DarkcliError(f"--slice cannot use {item!r}", hint=hint)
        start, stop, step = (None if n is None else int(n) for n in found.group(1, 3, 4))
        if not found[2] and start is not None:
            stop = start + 1 or None
        ranges[axis] = whole[start:stop:step]
        if not ranges[axis]:
            message = f"--slice {item} chooses nothing on axis {axis} of {dims(array.shape)}"
            raise DarkcliError(message, hint=f"its indices are 0 to {len(whole) - 1}")
    return array[tuple(slice(r.start, r.stop, r.step) for r in ranges)], ranges
