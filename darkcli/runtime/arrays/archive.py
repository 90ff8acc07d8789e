"""Reading the archives that `--dump` writes, one array at a time."""

from __future__ import annotations

import io
import json
import re
import zipfile
from typing import IO, Any

import numpy as np

from darkcli.common.hints import option
from darkcli.common.memory import require_memory
from darkcli.common.wording import listed
from darkcli.errors import DarkcliError
from darkcli.media.npy import read_npy
from darkcli.runtime.arrays.dump import FORMAT, layer_key
from darkcli.tensor import Array

ZIP_MAGIC = b"PK\x03\x04"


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
