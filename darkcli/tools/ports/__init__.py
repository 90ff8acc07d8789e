"""Anyone's ONNX, TFLite or ncnn file as a port: running it, and seeing every tensor inside it."""

from __future__ import annotations

from pkgutil import resolve_name

from darkcli.common.machine import require_packages
from darkcli.darknet.network import Network
from darkcli.engines import Settings, engine_for
from darkcli.runtime.onnx import require_extra
from darkcli.tools.ports.base import FilePort


def open_port(file: str, network: Network, settings: Settings, inside: bool = False) -> FilePort:
    """The file's ending chooses the runtime. With `inside`, a run gives the inner tensors too."""
    engine = engine_for(file)
    if engine and engine.ending == ".tflite":
        require_packages("tflite", "running a TFLite file", only="ai_edge_litert")
        name = "tflite:TflitePort"
    elif engine and engine.ending == ".param":
        require_packages("ncnn", "running an ncnn model")
        name = "ncnn:NcnnPort"
    else:
        require_extra("comparing against ONNX" if inside else "running an ONNX file")
        name = "onnx:OnnxPort"
    port: FilePort = resolve_name(f"{__name__}.{name}")(file, network, settings, inside)
    return port
