"""Writing the sheets of `forward --maps` and `weights --filters`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from pathlib import Path

from darkcli.cli.options.model import Request
from darkcli.cli.render.output import note
from darkcli.common.files import make_folder
from darkcli.common.units import plural
from darkcli.draw.boxes import picture_format, save_picture
from darkcli.draw.sheets import feature_maps, first_filters, kernels
from darkcli.runtime.arrays.dump import layer_key
from darkcli.runtime.weights.file import read_weights
from darkcli.tensor import Array


def save_filters(path: str, request: Request, weights: Path, layers: Sequence[int]) -> None:
    network = request.network
    picture_format(path)
    request.protect(path)
    slot = first_filters(network, layers)
    filters = read_weights(weights, network, until=slot.layer).view(slot)
    save_picture(kernels(network.layers[slot.layer], filters), path)
    note(f"wrote the filters of layer {slot.layer} to {path}")


class Maps:
    """A picture of each layer's channels, written as the layers are computed."""

    def __init__(
        self, folder: str, layers: Collection[int], request: Request, inputs: Sequence[str | None]
    ) -> None:
        self._folder, self._layers = folder, request.network.layers
        self._waiting = {index: Path(folder, f"{layer_key(index)}.png") for index in layers}
        self._count = len(self._waiting)
        request.protect(*self._waiting.values(), inputs=inputs)

    def add(self, index: int, output: Array) -> None:
        """Only a layer's first output is drawn."""
        if path := self._waiting.pop(index, None):
            make_folder(self._folder)
            save_picture(feature_maps(self._layers[index], output), path)

    def announce(self, samples: int) -> None:
        first = f", of the first of {samples} samples" * (samples > 1)
        note(f"wrote {plural(self._count, 'picture')} to {self._folder}{first}")
