"""A port that leaves decoding to its caller: an output for each head or the layer before it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.runtime.npz import layer_key
from darkcli.runtime.numpy.fragments import Function
from darkcli.runtime.predictor import Outputs, RawHeads

_ORDERS = {  # of anchors, their values and cells
    "channels first": (0, 1, 2),
    "channels last": (2, 0, 1),
    "anchors first and their values last": (0, 2, 1),
}
_MOST_PAIRINGS = 6  # of outputs with heads, where several have one size


class HeadsReading(NamedTuple):
    names: tuple[str, ...]  # for each head
    order: str
    activated: bool  # or else it is what the head is given

    def __str__(self) -> str:
        kind = "outputs" if self.activated else "inputs"
        text = f"{', '.join(self.names)} as the raw {kind} of the heads, {self.order}"
        return f"{text}; the anchors are the cfg's"

    def as_layers(self, outputs: Outputs, raw: RawHeads) -> Outputs:
        """As the model's heads give them. A ValueError if the shapes do not allow that."""
        axes, layers = _ORDERS[self.order], {}
        for head, name in zip(raw.network.heads, self.names):
            cells = head.grid[0] * head.grid[1]
            sizes = (head.boxes_per_cell, -1, cells)
            y = outputs[name].astype(np.float32)
            if axes != (0, 1, 2):
                y = y.reshape([sizes[axis] for axis in axes]).transpose(np.argsort(axes))
            if not self.activated:
                with np.errstate(all="ignore"):
                    (y,) = _activation(head, raw)(y.reshape(_input_of(head, raw.network)))
            layers[head.index] = y.reshape(head.shape)
        return layers


def _input_of(head: Head, network: Network) -> Shape:
    return network.layers[head.sources[0]].shape


def _activation(head: Head, raw: RawHeads) -> Function:
    shape = _input_of(head, raw.network)
    g = Builder(raw.network.input_shape, lambda _: raw.trees[head.index])
    x = g.fresh(shape)
    return Function(g.fragment([x], [head.lower(g, [x])]))


def head_readings(outputs: Outputs, network: Network) -> Iterator[HeadsReading]:
    """The commonest first."""
    sized = (
        [name for name, array in outputs.items() if array.size == head.shape.size]
        for head in network.heads
    )
    pairings = (names for names in product(*sized) if len(set(names)) == len(names))
    for names in islice(pairings, _MOST_PAIRINGS):
        ours = names == tuple(layer_key(head.index) for head in network.heads)
        for activated, order in product((True,) if ours else (False, True), _ORDERS):
            yield HeadsReading(names, order, activated)
