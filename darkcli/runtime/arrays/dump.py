"""The archive of `--dump`, written as the layers are computed.

Format 1 is an .npz of float32 arrays, `input` and `layer_000`, `layer_001`, ..., each C x H x W
after the input's leading axis if it had one; and `meta`, a JSON string, which names files
without their folders.
"""

from __future__ import annotations

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import IO

import numpy as np

from darkcli.common.files import PathLike, failure
from darkcli.common.paths import file_name
from darkcli.darknet.layers import INPUT
from darkcli.media.npy import write_npy, write_npy_header
from darkcli.tensor import Array

FORMAT = 1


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
