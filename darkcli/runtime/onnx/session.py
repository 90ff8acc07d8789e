"""Running a graph in onnxruntime, on exactly the provider that was asked for."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from darkcli.common.machine import usable_cores
from darkcli.common.wording import option
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, note
from darkcli.runtime.onnx import require_runtime
from darkcli.tensor import Array

_SUFFIX = "ExecutionProvider"
_CPU = "CPUExecutionProvider"
_REMOTE = ("AzureExecutionProvider",)  # it calls web services, and has no operator of a network


class Session:
    """Unless `optimized`, the operators run as written: a part of a graph rounds as the whole."""

    def __init__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> None:
        require_runtime("the onnxruntime engine")
        import onnxruntime as ort

        self._file, self._process = file, os.getpid()
        provider = _provider(settings.provider or "CPU", ort.get_available_providers())
        options = ort.SessionOptions()
        options.log_severity_level = 4  # its errors reach us as exceptions
        options.intra_op_num_threads = settings.threads or usable_cores()
        if not optimized:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if provider != _CPU:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        ort.disable_telemetry_events()  # for the builds that ignore `require_extra`'s variable
        hint = f"check the drivers and libraries of {provider}, or leave out {option('provider')}"
        # Its fallback would print a provider's error on stdout, and carry on with the CPU.
        with self._explained("load", "" if provider == _CPU else hint):
            self._session = ort.InferenceSession(
                model, options, providers=[provider], enable_fallback=False
            )
        if provider not in self._session.get_providers():
            raise DarkcliError(f"onnxruntime could not start {provider}", hint=hint)
        if provider != _CPU:
            _check_assignment(self._session, provider)
        self._session.disable_fallback()  # old versions ignore `enable_fallback`
        self.inputs = self._session.get_inputs()
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __del__(self, process: Callable[[], int] = os.getpid) -> None:
        """A forked child must never free it, or it would wait for threads that it does not have."""
        if hasattr(self, "_session") and process() != self._process:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        """Every output, by name. Arrays for which the graph has no input are left out."""
        feed = {wanted.name: arrays[wanted.name] for wanted in self.inputs}
        with self._explained("run"):
            return dict(zip(self._outputs, self._session.run(None, feed)))

    @contextmanager
    def _explained(self, verb: str, hint: str = "") -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # its exceptions have no base class of their own
            reason = " ".join(str(error).split())[:500]
            message = f"onnxruntime cannot {verb} the model: {reason}"
            raise DarkcliError(message, hint=hint, file=self._file) from None


def _provider(name: str, every: list[str]) -> str:
    found = next((p for p in every if p.lower() in (name.lower(), (name + _SUFFIX).lower())), None)
    if found and found not in _REMOTE:
        return found
    listed = ", ".join(p.removesuffix(_SUFFIX) for p in every if p not in _REMOTE)
    hint = f"it has {listed}; others come with other builds"
    if name.lower().startswith(("cuda", "tensorrt")):
        hint = (
            f"it has {listed}. The two builds overwrite each other, so pip uninstall onnxruntime "
            "onnxruntime-gpu, and then pip install onnxruntime-gpu, which darkcli[gpu] adds"
        )
    if found:
        message = f"onnxruntime's {found} only calls web services, so the CPU would do the work"
        raise DarkcliError(message, hint=hint)
    raise DarkcliError(f"this onnxruntime has no provider {name!r}", hint=hint)


def _check_assignment(session: Any, provider: str) -> None:
    """A provider may start and then decline operators, which onnxruntime gives to the CPU."""
    if not hasattr(session, "get_provider_graph_assignment_info"):
        note(f"this onnxruntime is too old to tell how much {provider} leaves to the CPU")
        return
    parts = session.get_provider_graph_assignment_info()
    if not any(part.ep_name == provider for part in parts):
        message = f"{provider} takes none of the model's operators, so the CPU would do the work"
        raise DarkcliError(message, hint=f"choose another, or leave out {option('provider')}")
    left = {node.op_type for part in parts if part.ep_name == _CPU for node in part.get_nodes()}
    if left:
        note(f"{provider} leaves some operators to the CPU: {', '.join(sorted(left))}", provider)
