"""Finding checkpoints, and telling which of them hold the same weights."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable

from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import PathLike, failure, reading
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import Signature
from darkcli.darknet.weights_file import read_header
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError
from darkcli.project.kinds import is_archive

NAME_EACH = "exported .onnx files are named one by one"


def checkpoints_in(folder: str) -> list[str]:
    """Its .weights and .backup files, with _2000 before _10000. A .conv.N is only a backbone."""
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError as error:
        raise failure(error, "read", folder) from None
    names = [name for name in names if name.lower().endswith((".weights", ".backup"))]
    names.sort(key=lambda name: re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name))
    return [os.path.join(folder, name) for name in names]


def find_checkpoints(given: PathLike | Iterable[PathLike]) -> list[str]:
    """Files as they are, and the checkpoints in folders; each path once."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    found: dict[str, str] = {}
    for source in as_list("checkpoints", given, "a folder, or paths of weights"):
        check_path("each of checkpoints", source)
        path = os.fspath(source)
        own = checkpoints_in(path) if os.path.isdir(path) else [path]
        if not own:
            message = "this folder holds no .weights or .backup file"
            raise DarkcliError(message, hint=NAME_EACH, file=path)
        for name in own:
            found.setdefault(os.path.abspath(name), name)
    if not found:
        raise DarkcliError("no checkpoint was given")
    return list(found.values())


def fingerprint(path: PathLike, network: Signature) -> bytes:
    """The same for files with the same values, however many images their headers have seen."""
    digest = hashlib.sha256()
    with reading(path) as file:
        if _has_header(path):
            digest.update(bytes([read_header(file, path, network.dialect)[0].transposed]))
        while part := file.read(2**20):
            digest.update(part)
    return digest.digest()


def iterations_of(path: PathLike | None, network: Signature) -> int | None:
    if path is None or not isinstance(network, Network) or not _has_header(path):
        return None
    with reading(path) as file:
        return network.net.iterations(read_header(file, path, network.dialect)[0].seen)


def _has_header(path: PathLike) -> bool:
    return not (is_archive(path) or is_exported(path))
