"""Named arrays in an .npz: reading anyone's, and writing the archive of `--dump` layer by layer.

Format 1 is an .npz of float32 arrays, `input` and `layer_000`, `layer_001`, ..., each C x H x W
after the input's leading axis if it had one; and `meta`, a JSON string, which names files
without their folders.
"""

from __future__ import annotations

import io
import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import numpy as np

from darkcli.common.files import PathLike, failure
from darkcli.common.machine import require_memory
from darkcli.common.paths import file_name
from darkcli.common.wording import listed, option
from darkcli.darknet.layers import INPUT
from darkcli.errors import DarkcliError
from darkcli.media.npy import read_npy, write_npy, write_npy_header
from darkcli.tensor import Array

ZIP_MAGIC = b"PK\x03\x04"
FORMAT = 1


def member_name(layer: str) -> str:
    """`layer_012` for `12`. Any other word is a name already."""
    return layer_key(int(layer)) if re.fullmatch(r"[0-9]{1,9}", layer) else layer


class Archive:
    """An .npz of arrays. `meta` is None unless it is a dump, whose format must be a known one."""

    def __init__(self, file: IO[bytes], name: object, max_memory: int | None = None) -> None:
        self.name, self._max_memory = name, max_memory
        try:
            self._zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            message = "this is not an .npz archive, or it is damaged or cut short"
            raise DarkcliError(message, hint="write it again", file=name) from None
        members = [n.removesuffix(".npy") for n in self._zip.namelist() if n.endswith(".npy")]
        self.size = sum(info.file_size for info in self._zip.infolist())  # unpacked
        self.keys = [key for key in members if key != "meta"]
        self.meta = self._read_meta() if "meta" in members else None

    def array(self, key: str) -> Array:
        return read_npy(self._member(key), f"{self.name} ({key})")

    def key_of(self, layer: str | None) -> str:
        """`layer` is a number, -1 for the last one stored, or a name such as `input`.

        It may be None if there is only one layer, or one array.
        """
        numbered = [key for key in self.keys if re.fullmatch(r"layer_[0-9]{1,9}", key)]
        layers = sorted(numbered, key=lambda key: int(key[6:]))
        if layer is None and len(layers or self.keys) == 1:
            return (layers or self.keys)[0]
        if layer and re.fullmatch(r"-[1-9][0-9]{0,8}", layer) and -int(layer) <= len(layers):
            return layers[int(layer)]
        if layer and member_name(layer) in self.keys:
            return member_name(layer)
        if not self.keys:
            raise DarkcliError("this archive holds no arrays", file=self.name)
        names = [key for key in self.keys if key not in numbered]
        numbers = [int(key[6:]) for key in layers]
        whole = len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1
        held = listed([*names, *([f"{numbers[0]} to {numbers[-1]}"] if whole else numbers)])
        message = "it holds several arrays" if layer is None else f"it has no layer {layer}"
        hint = f"choose one with {option('layer')}: {held}"
        raise DarkcliError(message, hint=hint, file=self.name)

    def _member(self, key: str) -> IO[bytes]:
        info = self._zip.getinfo(f"{key}.npy")
        require_memory(2 * info.file_size, self._max_memory, f"reading {key}", self.name)
        try:
            return io.BytesIO(self._zip.read(info))
        except Exception:  # each decompressor has errors of its own
            message = f"{key} cannot be unpacked; the archive is damaged or encrypted"
            raise DarkcliError(message, hint="write it again", file=self.name) from None

    def _read_meta(self) -> dict[str, Any] | None:
        member = self._member("meta")
        try:
            meta: dict[str, Any] = json.loads(np.load(member, allow_pickle=False).item())
            version = meta["format"]
        except Exception:  # somebody else's array that happens to have this name
            return None
        if version != FORMAT:
            message = f"this dump has format {version}, and this darkcli reads format {FORMAT}"
            raise DarkcliError(message, hint="upgrade darkcli, or dump it again", file=self.name)
        return meta


def layer_key(index: int) -> str:
    return f"layer_{index:03}"


class Dump:
    """Takes arrays one at a time. Those of a batch wait on disk until every sample has come."""

    def __init__(self, archive: zipfile.ZipFile, spool: IO[bytes] | None) -> None:
        self._archive, self._spool = archive, spool
        self._waiting: dict[str, tuple[tuple[int, ...], list[int]]] = {}

    def add(self, key: str, array: Array) -> None:
        values = np.ascontiguousarray(array, "<f4")
        if self._spool:
            self._waiting.setdefault(key, (values.shape, []))[1].append(self._spool.tell())
            self._spool.write(values.data)
        else:
            with self._member(key) as member:
                write_npy(member, values)

    def add_layer(self, index: int, array: Array) -> None:
        self.add("input" if index == INPUT else layer_key(index), array)

    def _member(self, key: str) -> IO[bytes]:
        return self._archive.open(f"{key}.npy", "w", force_zip64=True)

    def _finish(self, meta: Mapping[str, object]) -> None:
        for key, (shape, offsets) in self._waiting.items():
            assert self._spool
            with self._member(key) as member:
                write_npy_header(member, (len(offsets), *shape), "<f4")
                for offset in offsets:
                    self._spool.seek(offset)
                    member.write(self._spool.read(4 * int(np.prod(shape))))
        meta = {key: file_name(v) if isinstance(v, str) else v for key, v in meta.items()}
        with self._member("meta") as member:
            write_npy(member, np.array(json.dumps({"format": FORMAT, **meta})))


@contextmanager
def dumping(file: IO[bytes], meta: Mapping[str, object], leading: bool = False) -> Iterator[Dump]:
    with ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        dump = Dump(archive, stack.enter_context(tempfile.TemporaryFile()) if leading else None)
        yield dump
        dump._finish(meta)


@contextmanager
def taking_turns(path: PathLike) -> Iterator[None]:
    """Around reading a dump and writing it anew, so that parallel writers lose nothing."""
    from filelock import FileLock  # it is slow to import

    folder, name = os.path.split(os.path.realpath(path))
    lock = os.path.join(folder, f".darkcli-{zlib.crc32(os.fsencode(name)):08x}.lock")
    try:
        os.stat(folder)  # or else filelock would create it
        with FileLock(lock):
            try:
                yield
            finally:
                # Safe only while it is held: a waiter that gets a removed file starts again.
                with suppress(OSError):
                    os.unlink(lock)
    except OSError as error:
        raise failure(error, "write", path) from None
