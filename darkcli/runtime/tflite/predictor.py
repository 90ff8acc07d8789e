"""Running a TFLite model in LiteRT, on the CPU, and reading a file that `export` wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from darkcli.common.machine import require_packages, usable_cores
from darkcli.common.wording import is_in_shell
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.devices.predictor import DevicePredictor
from darkcli.runtime.exported import COPY_AGAIN, read_whole
from darkcli.tensor import Array

_STDERR = 2


def is_layer(name: str) -> bool:
    """Such an output has its channels last, like the inputs. Decoded boxes have none."""
    return name.startswith("layer_")


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces XNNPACK on stderr once in a process, and has no setting against that.

    Only the command owns its process, so another program's stderr is left alone.
    """
    if not is_in_shell():
        yield
        return
    with open(os.devnull, "wb") as nowhere, open(os.dup(_STDERR), "wb") as stderr:
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), _STDERR)


def write_tensor(interpreter: Any, tensor: Mapping[str, Any], x: Array) -> None:
    """The scale is 0 for a tensor of floats."""
    scale, zero_point = tensor["quantization"]
    if scale:
        limits = np.iinfo(tensor["dtype"])
        x = np.clip(np.rint(x / scale) + zero_point, limits.min, limits.max)
    interpreter.set_tensor(tensor["index"], np.ascontiguousarray(x, tensor["dtype"]))


def read_tensor(interpreter: Any, tensor: Mapping[str, Any]) -> Any:
    y, (scale, zero_point) = interpreter.get_tensor(tensor["index"]), tensor["quantization"]
    return (y.astype(np.float32) - zero_point) * scale if scale else y


def int8_levels(model: bytes) -> tuple[tuple[float, int], dict[str, tuple[float, int]]]:
    """The scale and zero point of an integer file's input, and of each output by name."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=model)
    outputs = {own["name"]: own["quantization"] for own in interpreter.get_output_details()}
    return interpreter.get_input_details()[0]["quantization"], outputs


def extremes(model: bytes, inputs: Iterable[Array]) -> list[tuple[float, float]]:
    """The least and the most that each tensor of a float model holds, over some samples."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    count = len(interpreter.get_tensor_details())  # before kernels add their own
    interpreter.allocate_tensors()
    ends = [(0.0, 0.0)] * count
    for x in inputs:
        write_tensor(interpreter, interpreter.get_input_details()[0], np.moveaxis(x[None], 1, 3))
        interpreter.invoke()
        for index, (low, high) in enumerate(ends):
            y = interpreter.get_tensor(index)
            ends[index] = min(low, float(y.min())), max(high, float(y.max()))
    return ends


class TfliteSession:
    """An interpreter serves one thread at a time, so there are as many as run at once."""

    def __init__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> None:
        self._model, self._file = model, file
        self._threads = settings.threads or usable_cores()
        with _without_banner():
            self._idle = [self._start()]
        self._inputs = {own["name"]: own for own in self._idle[0].get_input_details()}
        self._outputs = {own["name"]: own for own in self._idle[0].get_output_details()}

    def _start(self) -> Any:
        require_packages("tflite", "running a TFLite file", only="ai_edge_litert")
        from ai_edge_litert.interpreter import Interpreter

        try:
            interpreter = Interpreter(model_content=self._model, num_threads=self._threads)
            interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise self._failure("load", error) from None
        return interpreter

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            interpreter = self._start()
        try:
            for name, tensor in self._inputs.items():
                write_tensor(interpreter, tensor, np.moveaxis(arrays[name], 1, 3))
            interpreter.invoke()
            found = {name: read_tensor(interpreter, own) for name, own in self._outputs.items()}
        except (ValueError, RuntimeError) as error:
            raise self._failure("run", error) from None
        self._idle.append(interpreter)
        for name in filter(is_layer, found):
            y = found[name]
            found[name] = y[:, :, None, None] if y.ndim == 2 else np.moveaxis(y, 3, 1)
        return found

    def _failure(self, verb: str, error: Exception) -> DarkcliError:
        reason = " ".join(str(error).split())[:500]
        return DarkcliError(f"LiteRT cannot {verb} the model: {reason}", file=self._file)


class TflitePredictor(DevicePredictor):
    session = TfliteSession

    @classmethod
    def read_bytes(cls, path: str, max_memory: int | None) -> bytes:
        data = read_whole(path, "TFLite", max_memory)
        if data[4:8] != b"TFL3":
            raise DarkcliError("it is damaged, or is not TFLite", hint=COPY_AGAIN)
        return data
