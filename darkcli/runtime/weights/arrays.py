"""A network's parameters in memory, as arrays that can be edited and saved.

In an .npz they are named `layer_000.biases`, `layer_000.weights` and so on.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from darkcli.common.arguments import check_path, check_whole, wrong
from darkcli.common.files import PathLike, reading
from darkcli.common.outputs import Outputs
from darkcli.common.wording import command, listed, ranges, short
from darkcli.darknet.about import AboutModel
from darkcli.darknet.dialects import Dialect
from darkcli.darknet.network import Network, Slot
from darkcli.darknet.shape import dims
from darkcli.darknet.weights_file import Header, header_size
from darkcli.errors import DarkcliError
from darkcli.project.kinds import is_archive
from darkcli.runtime.npz import Archive, dumping, layer_key
from darkcli.tensor import Array

FLOAT = np.dtype("<f4")
Arrays = Mapping[tuple[int, str], Array]  # by layer and name

_MEMBER = re.compile(r"layer_([0-9]{1,9})\.(.+)")
_VERSION = re.compile(r"(-?[0-9]{1,10})\.(-?[0-9]{1,10})\.(-?[0-9]{1,10})")


class LayerArrays(Mapping[str, Array]):
    """One layer's arrays by name. Assigning to a name copies the values into its array."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self._arrays = arrays

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            raise KeyError(f"there is no array {name!r}; this layer has {listed(list(self))}")
        return self._arrays[name]

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        array = self[name]
        if np.shape(values) not in ((), array.shape):
            given = dims(np.shape(values))
            raise DarkcliError(f"{name} must be {dims(array.shape)} values or one, not {given}")
        array[...] = values

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        return f"<{', '.join(f'{name} {dims(array.shape)}' for name, array in self.items())}>"


class Weights(Mapping[int, LayerArrays]):
    """The parameters of a network, or of its first layers: `weights[0]["biases"]` is an array.

    Batch norm is not folded. All arrays are views of one buffer, which is laid out as the file.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, network: Network, header: Header, buffer: Array) -> None:
        self.network, self.header, self.buffer = network, header, buffer
        self._slots: dict[int, list[Slot]] = {}
        for slot in network.slots:
            if slot.end <= buffer.size:
                self._slots.setdefault(slot.layer, []).append(slot)

    def __getitem__(self, layer: int) -> LayerArrays:
        if layer not in self._slots:
            raise KeyError(f"layer {layer!r} has no arrays; layers {ranges(list(self))} have")
        return LayerArrays({slot.param.name: self.view(slot) for slot in self._slots[layer]})

    def __iter__(self) -> Iterator[int]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def __repr__(self) -> str:
        return f"<Weights of {self.network.document.file}: {self.buffer.size:,} values>"

    @property
    def seen(self) -> int:
        """The count of training images so far."""
        return self.header.seen

    @seen.setter
    def seen(self, count: int) -> None:
        check_whole("seen", count, 0)
        if count > self.header.most_seen:
            raise wrong("seen", f"at most {self.header.most_seen}", count)
        self.header = self.header._replace(seen=count)

    @property
    def backbone_end(self) -> int | None:
        """The last layer that a backbone has arrays for; None if the weights are complete."""
        slots = self.network.slots
        return max(self, default=-1) if slots and slots[-1].end > self.buffer.size else None

    def view(self, slot: Slot) -> Array:
        return shaped(self.buffer[slot.offset : slot.end], slot, self.header)

    def arrays(self) -> dict[tuple[int, str], Array]:
        """Every array, by layer and name."""
        return {(layer, name): array for layer in self for name, array in self[layer].items()}

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a Darknet weights file, or named arrays if `path` ends in .npz.

        Other weights of that name are replaced only with `overwrite`.
        """
        check_path("path", path)
        network = self.network
        with Outputs([network.document.path], overwrite).open(path) as file:
            if is_archive(path):
                about = AboutModel(
                    cfg=network.document.file, weights=None, seed=None, dialect=network.dialect.name
                )
                write_archive(file, self.arrays(), self.header, about.to_dict())
            else:
                self.write(file)

    def write(self, file: BinaryIO) -> None:
        file.write(bytes(self.header))
        file.write(self.buffer.data)


def shaped(flat: Array, slot: Slot, header: Header) -> Array:
    """A view of an array's values in the shape of its `Param`, however the file stores them."""
    param = slot.param
    if param.flipped or (param.dense and header.transposed):
        return np.moveaxis(flat.reshape(*param.shape[1:], param.shape[0]), -1, 0)
    return flat.reshape(param.shape)


def fitted_weights(
    network: Network, header: Header, arrays: Arrays, last: int | None, name: object
) -> Weights:
    """A copy of named arrays as a network's weights. They must be exactly those that it has."""

    def misfit(why: str) -> DarkcliError:
        return DarkcliError(f"these weights do not fit {network.file}: {why}", file=name)

    shapes = {(slot.layer, slot.param.name): slot.param.shape for slot in network.slots}
    for (layer, key), array in arrays.items():
        if (layer, key) not in shapes:
            raise misfit(f"they have {key} for layer {layer}, which takes no such array")
        if array.shape != shapes[layer, key]:
            found, wanted = dims(array.shape), dims(shapes[layer, key])
            raise misfit(f"the {key} of layer {layer} are {found}, not {wanted}")
    if last is None:
        last = max((layer for layer, _ in arrays), default=len(network.layers) - 1)
    for layer, key in shapes:
        if layer <= last and (layer, key) not in arrays:
            raise misfit(f"they lack the {key} of layer {layer}")
    weights = Weights(network, header, np.empty(network.floats_through(last), FLOAT))
    for place, view in weights.arrays().items():
        view[...] = arrays[place]
    return weights


def write_archive(
    file: BinaryIO, arrays: Arrays, header: Header, about: Mapping[str, object]
) -> None:
    with dumping(file, {**about, "version": header.version, "seen": header.seen}) as archive:
        for (layer, name), array in arrays.items():
            archive.add(f"{layer_key(layer)}.{name}", array)


def read_archive(path: PathLike, dialect: Dialect, max_memory: int | None) -> tuple[Header, Arrays]:
    """One that `numpy.savez` wrote may lack `meta`, and then gets a new header."""
    with reading(path) as file:
        archive, arrays = Archive(file, path, max_memory), {}
        for key in archive.keys:
            if not (found := _MEMBER.fullmatch(key)):
                message = f"it holds {short(key)}, which is not named like layer_000.weights"
                hint = f"weights as an .npz are those that {command('export')} writes"
                raise DarkcliError(message, hint=hint, file=path)
            arrays[int(found[1]), found[2]] = archive.array(key)
    return _header(archive.meta or {}, dialect, path), arrays


def _header(meta: Mapping[str, object], dialect: Dialect, path: PathLike) -> Header:
    version = _VERSION.fullmatch(str(meta.get("version", Header().version)))
    seen = meta.get("seen", 0)
    if version and isinstance(seen, int):
        major, minor, revision = map(int, version.groups())
        header = Header(major, minor, revision, seen, header_size(major, minor, dialect))
        if 0 <= seen <= header.most_seen and all(-(2**31) <= n < 2**31 for n in header[:3]):
            return header
    message = "the version or the count of images in its meta cannot be that of a weights file"
    raise DarkcliError(message, hint="fix meta, or leave it out", file=path)
