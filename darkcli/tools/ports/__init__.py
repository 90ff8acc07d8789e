"""Anyone's ONNX, TFLite or ncnn file as a port: running it, and seeing every tensor inside it."""

from __future__ import annotations

from darkcli.common.machine import require_packages
from darkcli.darknet.network import Network
from darkcli.engines import Settings
from darkcli.runtime.onnx import require_extra
from darkcli.tools.ports.base import FilePort
from darkcli.tools.ports.ncnn import NcnnPort
from darkcli.tools.ports.tflite import TflitePort


def open_port(file: str, network: Network, settings: Settings, inside: bool = False) -> FilePort:
    """The file's ending chooses the runtime. With `inside`, a run gives the inner tensors too."""
    if file.lower().endswith(".tflite"):
        require_packages("tflite", "running a TFLite file", only="ai_edge_litert")
        return TflitePort(file, network, settings, inside)
    if file.lower().endswith(".param"):
        require_packages("ncnn", "running an ncnn model")
        return NcnnPort(file, network, settings, inside)
    require_extra("comparing against ONNX" if inside else "running an ONNX file")
    from darkcli.tools.ports.onnx import OnnxPort

    return OnnxPort(file, network, settings, inside)
