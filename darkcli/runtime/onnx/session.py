"""Running a graph in onnxruntime, on exactly the provider that was asked for."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import Any

import onnxruntime as ort

from darkcli.common.cores import usable_cores
from darkcli.common.hints import option
from darkcli.errors import DarkcliError
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array

_SUFFIX = "ExecutionProvider"


class Session:
    """Unless `optimized`, the operators run as written: a part of a graph rounds as the whole."""

    def __init__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> None:
        self._file = file
        provider, options = _provider(settings.provider or "CPU"), ort.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        options.intra_op_num_threads = settings.threads or usable_cores()
        if not optimized:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        ort.disable_telemetry_events()  # for the builds that ignore `require_extra`'s variable
        # When it gives up on a provider, it prints why on stdout and carries on with the CPU.
        with self._explained("load"), redirect_stdout(io.StringIO()):
            self._session = ort.InferenceSession(model, options, providers=[provider])
        if provider not in self._session.get_providers():
            hint = f"check its drivers and libraries, or leave out {option('provider')}"
            raise DarkcliError(f"onnxruntime could not start {provider}", hint=hint)
        self._session.disable_fallback()
        self.inputs = self._session.get_inputs()
        self._outputs = [output.name for output in self._session.get_outputs()]

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        """Every output, by name. Arrays for which the graph has no input are left out."""
        feed = {wanted.name: arrays[wanted.name] for wanted in self.inputs}
        with self._explained("run"):
            return dict(zip(self._outputs, self._session.run(None, feed)))

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # its exceptions have no base class of their own
            reason = " ".join(str(error).split())[:500]
            message = f"onnxruntime cannot {verb} the model: {reason}"
            raise DarkcliError(message, file=self._file) from None


def _provider(name: str) -> str:
    available: list[str] = ort.get_available_providers()
    for provider in available:
        if provider.lower() in (name.lower(), (name + _SUFFIX).lower()):
            return provider
    listed = ", ".join(provider.removesuffix(_SUFFIX) for provider in available)
    hint = f"it has {listed}; others come with other builds, such as onnxruntime-gpu for CUDA"
    raise DarkcliError(f"this onnxruntime has no provider {name!r}", hint=hint)
