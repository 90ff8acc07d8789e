"""The ONNX engine: programs as graphs, exported files, and running either in onnxruntime.

`runner` runs a cfg with weights, and `predictor` an exported file. They import the `onnx` extra
only when they use it.
"""

from __future__ import annotations

import os

from darkcli.common.machine import require_packages

COPIES = 4  # of the weights, while a graph is serialised and loaded


def require_extra(what: str) -> None:
    """Call this before importing the modules here, so that a missing package is explained."""
    require_runtime(what)
    require_packages("onnx", what)


def require_runtime(what: str) -> None:
    """The same for `session`, which is all that running a finished graph takes."""
    # onnxruntime reports its use to its makers, and starts to before any call can say no.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    require_packages("onnx", what, only="onnxruntime")
