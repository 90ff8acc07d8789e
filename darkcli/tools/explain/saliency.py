"""Heatmaps of what a target depends on: the plain gradient, Grad-CAM and LayerCAM."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from darkcli.darknet.layers import INPUT
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.darknet.selection import upstream
from darkcli.draw.maps import enlarged, overlay, peaking_at_1, softened
from darkcli.errors import DarkcliError
from darkcli.media.fitting import Placement
from darkcli.runtime.numpy.backward import Tape
from darkcli.tensor import Array

METHODS = ("gradient", "gradcam", "layercam")
_COARSE = 64  # cells along a side. Finer maps show edges all over the picture, not objects.


def default_layers(network: Network, last: int, method: str) -> list[int]:
    """Where to look for a target at layer `last`.

    Grad-CAM is sound only next to the prediction. LayerCAM holds up at any depth, and the mean
    over many layers outlines an object where any one of them would mark a few cells.
    """
    leading = upstream(network, [last])
    maps = [network.layers[i] for i in sorted(leading) if network.layers[i].shape.area != (1, 1)]
    if isinstance(head := network.layers[last], Head):
        maps = [layer for layer in maps if layer is not head and layer is not head.feeder]
    elif len(maps) > 1 and maps[-1].index == last:  # its gradient is only the target's outline
        maps.pop()
    if method == "gradient" or not maps:
        return [INPUT]
    if method == "gradcam":
        return [maps[-1].index]
    limit = max(_COARSE, min(max(layer.shape.area) for layer in maps))
    return [layer.index for layer in maps if max(layer.shape.area) <= limit]


class Heatmap:
    """The mean of the maps of some layers, each scaled to a peak of 1, on the network's input."""

    def __init__(
        self, network: Network, tape: Tape, last: int, method: str, chosen: Sequence[int] = ()
    ) -> None:
        self.layers = list(chosen or default_layers(network, last, method))
        if chosen:
            usable = {i for i in upstream(network, [last]) if tape.output(i)[0].size > 1}
            self.layers = [i for i in chosen if i in usable]
        if not self.layers:
            hint = "choose a layer with rows and columns that leads to the target"
            raise DarkcliError(f"layer {chosen[-1]} gives no heatmap of this target", hint=hint)
        self._tape, self._method, self._area = tape, method, network.input_shape.area
        self._sums: dict[tuple[int, ...], Array] = {}  # by size, so that each is enlarged once

    def observe(self, layer: int, gradient: Array) -> None:
        if layer not in self.layers:
            return
        output = self._tape.output(layer)
        with np.errstate(all="ignore"):
            if self._method == "gradient":
                heat = np.abs(gradient).max(axis=0)
            elif self._method == "gradcam":
                heat = (gradient.mean(axis=(1, 2), keepdims=True) * output).sum(axis=0)
            else:
                heat = (np.maximum(gradient, 0) * output).sum(axis=0)
            heat = peaking_at_1(np.maximum(np.nan_to_num(heat, posinf=0), 0))
        self._sums[heat.shape] = self._sums.get(heat.shape, 0) + heat

    def values(self) -> Array:
        """H x W, from 0 to 1. All are 0 if nothing raises the target."""
        total = np.zeros(self._area, np.float32)
        for heat in self._sums.values():
            total += enlarged(heat, self._area)
        return peaking_at_1(np.maximum(total, 0))

    def over(self, picture: Image.Image, placed: Placement) -> Image.Image:
        heat = self.values()
        return overlay(softened(heat) if self.layers == [INPUT] else heat, picture, placed)
