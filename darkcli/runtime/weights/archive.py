"""Parameters as named arrays in an .npz: `layer_000.biases`, `layer_000.weights` and so on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import BinaryIO

from darkcli.common.files import PathLike, reading
from darkcli.common.wording import command, short
from darkcli.darknet.dialects import Dialect
from darkcli.darknet.weights_file import Header, header_size
from darkcli.errors import DarkcliError
from darkcli.runtime.npz import Archive, dumping, layer_key
from darkcli.tensor import Array

Arrays = Mapping[tuple[int, str], Array]  # by layer and name

_MEMBER = re.compile(r"layer_([0-9]{1,9})\.(.+)")
_VERSION = re.compile(r"(-?[0-9]{1,10})\.(-?[0-9]{1,10})\.(-?[0-9]{1,10})")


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
