"""Running an ncnn model on the CPU, and reading a .param and .bin that `export` wrote."""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from darkcli.common.files import is_missing
from darkcli.common.machine import require_packages, usable_cores
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.devices.checksum import find_metadata
from darkcli.runtime.devices.predictor import DevicePredictor
from darkcli.runtime.exported import COPY_AGAIN, read_whole
from darkcli.tensor import Array

MAGIC = "7767517"  # the first line of a .param


def bin_of(param: str) -> str:
    return os.path.splitext(param)[0] + ".bin"


def split(model: bytes) -> tuple[bytes, bytes]:
    """The .param, which ends with the metadata, and the .bin."""
    end = find_metadata(model).end()
    return model[:end], model[end:]


def read_param(path: str, max_memory: int | None) -> bytes:
    """Git and editors may have changed the ends of its lines, or added a byte order mark."""
    lines = read_whole(path, "ncnn", max_memory).removeprefix(BOM_UTF8).strip().splitlines()
    param = b"".join(line.rstrip() + b"\n" for line in lines)
    if not param.startswith(MAGIC.encode()):
        raise DarkcliError("it is damaged, or is not an ncnn .param", hint=COPY_AGAIN)
    return param


def read_weights(param: str, max_memory: int | None) -> bytes:
    if is_missing(weights := bin_of(param)):
        hint = "keep the two together, and rename both or neither"
        raise DarkcliError(f"its weights are missing: there is no {weights}", hint=hint)
    return read_whole(weights, "ncnn", max_memory)


def new_net(threads: int | None) -> Any:
    """It computes in float32, which on a phone's processor is not ncnn's default."""
    require_packages("ncnn", "running an ncnn model")
    import ncnn

    net = ncnn.Net()
    options = net.opt
    options.num_threads = threads or usable_cores()
    options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
    options.use_bf16_storage = False
    return net


def run_net(
    net: Any, inputs: Mapping[str, Array], wanted: Iterable[str], *, keep_inner: bool = False
) -> dict[str, Array]:
    """Arrays go in and come out with a batch axis of 1, which ncnn lacks."""
    import ncnn

    found = {}
    with net.create_extractor() as extractor:
        extractor.set_light_mode(not keep_inner)
        for name, array in inputs.items():
            x = np.ascontiguousarray(array[0])
            extractor.input(name, ncnn.Mat(x).clone())  # ncnn pads channels, and works in place
        for name in wanted:
            status, blob = extractor.extract(name)
            if status:
                raise DarkcliError(f"ncnn fails with {status} on the way to {name}")
            # A list of detections with nothing in it has no shape either.
            found[name] = np.zeros((1, 0, 6), "f4") if blob.empty() else np.array(blob)[None]
    return found


class NcnnSession:
    def __init__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> None:
        self._net, (param, weights) = new_net(settings.threads), split(model)
        if self._net.load_param_mem(param.decode()):
            raise DarkcliError("ncnn cannot load the model", file=file)
        self._net.load_model_mem(weights)
        self._inputs, self._outputs = self._net.input_names(), self._net.output_names()

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        found = run_net(self._net, {name: arrays[name] for name in self._inputs}, self._outputs)
        return {name: y[:, :, None, None] if y.ndim == 2 else y for name, y in found.items()}


class NcnnPredictor(DevicePredictor):
    session = NcnnSession
    changed = "it or its .bin has been damaged, changed or replaced"

    def paths(self) -> list[str]:
        return [self.network.file, bin_of(self.network.file)]

    @classmethod
    def read_bytes(cls, path: str, max_memory: int | None) -> bytes:
        param = read_param(path, max_memory)
        find_metadata(param)
        return param + read_weights(path, max_memory)
