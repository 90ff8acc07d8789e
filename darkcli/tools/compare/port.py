"""The tensors that a port gives: from running its file, an .npz, or a folder of .npy files."""

from __future__ import annotations

import os
import re
from contextlib import closing

from darkcli.common.files import failure, reading
from darkcli.common.machine import require_memory
from darkcli.darknet.network import Network
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.media.npy import read_npy
from darkcli.project.kinds import file_type
from darkcli.runtime.npz import Archive
from darkcli.tensor import Array
from darkcli.tools.ports import open_port
from darkcli.tools.ports.base import Port


def read_port(path: str, network: Network, samples: Array, settings: Settings) -> Port:
    """A file that can be run is given the N x C x H x W `samples`."""
    if os.path.isdir(path):
        tensors = _folder(path, settings.max_memory)
    elif file_type(path) == "archive":
        tensors = _archive(path, settings.max_memory)
    elif file_type(path) == "exported":
        with closing(open_port(path, network, settings, inside=True)) as port:
            return port.trace(samples)
    else:
        hint = "give an .onnx, .tflite or .param file, an .npz, or a folder of .npy files"
        raise DarkcliError("the name does not say what kind of port this is", hint=hint, file=path)
    if not tensors:
        hint = "save each layer's output with numpy.save, as layer_000.npy and so on"
        raise DarkcliError("it holds no arrays", hint=hint, file=path)
    return Port(tensors, tuple(tensors))


def _is_tensor(name: str) -> bool:
    """`meta` is the text in `forward --dump`'s archive."""
    hidden = os.path.basename(name).startswith(".")
    return file_type(name) == "array" and name != "meta.npy" and not hidden


def _natural(name: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split("([0-9]+)", name))]


def _folder(path: str, max_memory: int | None) -> dict[str, Array]:
    try:
        names = sorted(filter(_is_tensor, os.listdir(path)), key=_natural)
        size = sum(os.path.getsize(os.path.join(path, name)) for name in names)
    except OSError as error:
        raise failure(error, "read", error.filename) from None
    require_memory(size, max_memory, "reading it", path)
    tensors = {}
    for name in names:
        with reading(os.path.join(path, name)) as file:
            tensors[name[:-4]] = read_npy(file, file.name)
    return tensors


def _archive(path: str, max_memory: int | None) -> dict[str, Array]:
    with reading(path) as file:
        archive = Archive(file, path, max_memory)
        require_memory(archive.size, max_memory, "reading it", path)
        return {key: archive.array(key) for key in archive.keys if _is_tensor(f"{key}.npy")}
