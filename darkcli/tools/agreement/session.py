"""Feeding anyone's ONNX file one sample at a time, in the form that it declares."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from darkcli.common.files import identify, reading
from darkcli.common.machine import require_memory
from darkcli.common.wording import either
from darkcli.darknet.shape import Shape, dims
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.rules import STATE_IN, STATE_OUT
from darkcli.runtime.onnx.session import Session
from darkcli.tensor import Array

_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


def load_onnx(path: str, max_memory: int | None) -> onnx.ModelProto:
    with reading(path) as file:
        require_memory(COPIES * os.path.getsize(path), max_memory, "running it", path)
        if found := identify(file.read(512)):
            raise DarkcliError(f"this is {found[0]}, not ONNX", hint=found[1], file=path)
    try:
        model = onnx.load(path, format="protobuf")
    except MemoryError:
        raise
    except Exception as error:  # protobuf's, the system's, or onnx's own about external data
        raise DarkcliError(f"it cannot be read as ONNX: {error}", file=path) from None
    if not model.graph.node:
        raise DarkcliError("it holds no ONNX graph", hint="export it again", file=path)
    return model


class PortSession:
    """States that are named as `export` names them are carried from one sample to the next."""

    def __init__(
        self, model: onnx.ModelProto, settings: Settings, file: str | None, optimized: bool = True
    ) -> None:
        self.file = file
        self._session = Session(model.SerializeToString(), settings, optimized=optimized, file=file)
        outputs, inputs = [output.name for output in model.graph.output], self._session.inputs
        self._states = [i for i in inputs if i.name.endswith(STATE_IN) and _next(i.name) in outputs]
        self.carried = {_next(state.name) for state in self._states}
        self._entry = _only_input([i for i in inputs if i not in self._states], file)
        self._batch = _batch(self._entry)
        self.reset()

    def reset(self) -> None:
        self._memory: dict[str, Array] = {
            state.name: np.zeros([self._batch, *state.shape[1:]], _type(state, self.file))
            for state in self._states
        }

    def run(self, x: Array) -> dict[str, Array]:
        """Its outputs that are arrays, for one C x H x W sample."""
        entry = self._entry
        found = self._session.run(self._memory | {entry.name: _as_input(x, entry, self.file)})
        self._memory = {state.name: found[_next(state.name)] for state in self._states}
        return {
            name: array[:1] if array.shape[:1] == (self._batch,) else array
            for name, array in found.items()
            if isinstance(array, np.ndarray)
        }


def _next(state: str) -> str:
    return state.removesuffix(STATE_IN) + STATE_OUT


def _only_input(inputs: Sequence[Any], path: str | None) -> Any:
    if len(inputs) != 1:
        message = f"it must have one input, but has {', '.join(i.name for i in inputs) or 'none'}"
        hint = "run it yourself, save its tensors in an .npz, and compare against that"
        raise DarkcliError(message, hint=hint, file=path)
    return inputs[0]


def _batch(entry: Any) -> int:
    first = entry.shape[0] if len(entry.shape) in (2, 4) else 1
    return first if isinstance(first, int) and first > 0 else 1


def _type(entry: Any, path: str | None) -> type:
    dtype = _TYPES.get(entry.type.removeprefix("tensor(").removesuffix(")"))
    if dtype is None:
        raise DarkcliError(f"its input is a {entry.type}, not real numbers", file=path)
    return dtype


def _as_input(x: Array, entry: Any, path: str | None) -> Array:
    """The sample in the layout, batch size and type that the graph declares."""
    dtype = _type(entry, path)
    x = np.rint(np.clip(x, 0, 1) * 255) if dtype is np.uint8 else x
    layouts = [x, x.transpose(1, 2, 0)]
    batches = [np.broadcast_to(one, (_batch(entry), *one.shape)) for one in (*layouts, x.ravel())]
    for array in (*batches, *layouts):
        wanted = entry.shape or batches[0].shape
        sizes = (n if isinstance(n, int) and n > 0 else m for n, m in zip(wanted, array.shape))
        if len(wanted) == array.ndim and tuple(sizes) == array.shape:
            return np.ascontiguousarray(array, dtype)
    declared = dims(tuple(n if isinstance(n, int) else "N" for n in entry.shape))  # type: ignore[misc]
    message = f"it takes {declared}, but the network takes {Shape(*x.shape)} (CxHxW)"
    how = either(shell="--size WxH", python="load(size=(width, height))")
    raise DarkcliError(message, hint=f"{how} rebuilds the network at its size", file=path)
