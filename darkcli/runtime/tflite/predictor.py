"""Running a TFLite model in LiteRT, on the CPU, and reading a file that `export` wrote."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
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


class TfliteSession:
    """An interpreter serves one thread at a time, so there are as many as run at once."""

    def __init__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> None:
        self._model, self._file = model, file
        self._threads = settings.threads or usable_cores()
        with _without_banner():
            self._idle = [self._start()]
        self._inputs = {own["name"]: own["index"] for own in self._idle[0].get_input_details()}
        self._outputs = {own["name"]: own["index"] for own in self._idle[0].get_output_details()}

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
            for name, index in self._inputs.items():
                interpreter.set_tensor(index, np.ascontiguousarray(np.moveaxis(arrays[name], 1, 3)))
            interpreter.invoke()
            found = {name: interpreter.get_tensor(index) for name, index in self._outputs.items()}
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
