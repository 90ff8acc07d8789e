"""The ONNX engine: programs as graphs, exported files, and running either in onnxruntime.

`runner` runs a cfg with weights, and `predictor` an exported file. They import the `onnx` extra
only when they use it.
"""

from __future__ import annotations

import os

from darkcli.common.machine import require_packages
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network
from darkcli.darknet.ops import Program

COPIES = 4  # of the weights, while a graph is serialised and loaded


def running_bytes(network: Network, program: Program) -> int:
    """What a process takes to run a cfg with weights in onnxruntime."""
    weights_bytes = 4 * network.floats_through(len(program.layers) - 1)
    return planned_bytes(network, program) + COPIES * weights_bytes


def require_extra(what: str) -> None:
    """Call this before importing the modules here, so that a missing package is explained."""
    require_runtime(what)
    require_packages("onnx", what)


def require_runtime(what: str) -> None:
    """The same for `session`, which is all that running a finished graph takes."""
    # onnxruntime reports its use to its makers, and starts to before any call can say no.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    require_packages("onnx", what, only="onnxruntime")
