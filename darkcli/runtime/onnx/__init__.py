"""Programs as ONNX graphs, and running those in onnxruntime. It all needs the `onnx` extra."""

from __future__ import annotations

import os
from importlib import import_module

from darkcli.errors import DarkcliError


def require_extra(what: str) -> None:
    """Call this before importing the modules here, so that a missing package is explained."""
    # onnxruntime reports its use to its makers, and starts to before any call can say no.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for package in ("onnx", "onnxruntime"):
        try:
            import_module(package)
        except ImportError as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name == package
            state = "is not installed" if missing else f"cannot be loaded: {error}"
            hint = "pip install onnx onnxruntime, which is what darkcli[onnx] adds"
            raise DarkcliError(f"{what} needs {package}, which {state}", hint=hint) from None
