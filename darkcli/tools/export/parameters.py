"""A model's parameters as they are stored, in an .npz or in a weights file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from darkcli.common.files import PathLike, writing
from darkcli.runtime.arrays.dump import dumping, layer_key
from darkcli.runtime.weights.file import Weights


def write_arrays(path: PathLike, weights: Weights, about: Mapping[str, object]) -> int:
    """Returns the number of arrays."""
    arrays, header = weights.arrays(), weights.header
    with dumping(path, {**about, "version": header.version, "seen": header.seen}) as archive:
        for (layer, name), array in arrays.items():
            archive.add(f"{layer_key(layer)}.{name}", array)
    return len(arrays)


def write_weights(path: PathLike, weights: Weights, clear_seen: bool) -> None:
    if clear_seen:
        weights = replace(weights, header=weights.header._replace(seen=0))
    with writing(path) as file:
        weights.write(file)
