"""onnxruntime's quantiser and converter, imported without the folders that they add to the path."""

import sys

_path = list(sys.path)
try:
    from onnxruntime.quantization import QDQQuantizer, QuantType
    from onnxruntime.quantization.calibrate import CalibrationMethod, TensorsData
    from onnxruntime.quantization.onnx_model import ONNXModel
    from onnxruntime.quantization.quant_utils import add_infer_metadata
    from onnxruntime.transformers.float16 import convert_float_to_float16
finally:
    sys.path[:] = _path

__all__ = [
    "CalibrationMethod",
    "ONNXModel",
    "QDQQuantizer",
    "QuantType",
    "TensorsData",
    "add_infer_metadata",
    "convert_float_to_float16",
]
