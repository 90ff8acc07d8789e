"""The formats in which `export` writes a model that runs. None of their extras is imported here."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from darkcli.common.machine import require_packages
from darkcli.runtime.metadata import BOX_LAYOUT, FRACTIONS, PIXELS, ULTRALYTICS
from darkcli.runtime.onnx import require_extra


class Format(NamedTuple):
    name: str
    runtime: str  # in which a file is verified
    require: Callable[[str], None]  # explains a missing package
    writer: str  # "module:Class" of its `Writer`
    precisions: tuple[str, ...]
    layout: str  # of its input
    default_outputs: str  # of a detector
    # With `--outputs ultralytics`, as in Ultralytics' own files of this format:
    box_units: str = PIXELS
    ultralytics_input: str = "images"
    ultralytics_output: str = "output0"
    takes_batch: bool = False


FORMATS = {  # by the file's ending
    ".onnx": Format(
        name="ONNX",
        runtime="onnxruntime",
        require=require_extra,
        writer="darkcli.tools.export.onnx_writer:OnnxWriter",
        precisions=("fp32", "fp16", "int8"),
        layout="NCHW",
        default_outputs=BOX_LAYOUT,
        takes_batch=True,
    ),
    ".tflite": Format(
        name="TFLite",
        runtime="LiteRT",
        require=lambda what: require_packages("tflite", what, only="ai_edge_litert"),
        writer="darkcli.tools.export.device_writers:TfliteWriter",
        precisions=("fp32", "fp16", "int8", "integer"),
        layout="NHWC",
        default_outputs=ULTRALYTICS,
        box_units=FRACTIONS,
    ),
    ".param": Format(
        name="ncnn",
        runtime="ncnn",
        require=lambda what: require_packages("ncnn", what),
        writer="darkcli.tools.export.device_writers:NcnnWriter",
        precisions=("fp32", "fp16"),
        layout="CHW",
        default_outputs=ULTRALYTICS,
        ultralytics_input="in0",
        ultralytics_output="out0",
    ),
}


def format_of(path: str) -> Format | None:
    return next((own for end, own in FORMATS.items() if path.lower().endswith(end)), None)
