"""What `darkcli tensor` does that is not a method of `Tensor`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.arguments import check_choice
from darkcli.common.text import Encoding
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.layers.base import ACTIVATIONS
from darkcli.darknet.network import lower, network_of
from darkcli.darknet.shape import Window
from darkcli.engines import Settings
from darkcli.runtime.runner import open_runner
from darkcli.runtime.weights.constants import evaluate
from darkcli.runtime.weights.initial import random_weights
from darkcli.tensor import Array, Tensor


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


def stacked_planes(array: Array) -> Tensor:
    """Any array, with all axes before its rows and columns joined into channels."""
    return Tensor(array.reshape(-1, *array.shape[-2:]) if array.ndim > 3 else array)


def window_values(shape: Sequence[int], **options: Sequence[int]) -> int:
    """How many values the padded image and the columns of im2col or col2im have together."""
    window = Window(**{key: (sizes[0], sizes[-1]) for key, sizes in options.items()})
    room = [n + 2 * pad for n, pad in zip(shape[1:], window.pad)]
    places = (max((n - k) // s + 1, 0) for n, k, s in zip(room, window.span, window.stride))
    return shape[0] * (prod(room) + prod(window.kernel) * prod(places))
