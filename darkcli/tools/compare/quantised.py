"""The integer tensors inside a quantised ONNX graph, as the real numbers that they stand for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx

from darkcli.tensor import Array

_OPERATORS = ("Quantize", "Dequantize", "DynamicQuantize", "QLinear", "QGemm")
_INTEGER_OPERATORS = ("ConvInteger", "MatMulInteger")
# The place among an operator's inputs of its result's scale, which the zero point follows.
_SCALE_AT = {
    "QLinearConv": 6,
    "QLinearMatMul": 6,
    "QLinearAdd": 6,
    "QLinearMul": 6,
    "QGemm": 7,
    "QLinearLeakyRelu": 3,
    "QLinearSigmoid": 3,
    "QLinearSoftmax": 3,
    "QLinearAveragePool": 3,
    "QLinearGlobalAveragePool": 3,
    "QLinearConcat": 0,
}
_SAME_SCALE = ("MaxPool", "Resize", "Reshape", "Transpose", "Slice", "Split", "Pad")


class Scale(NamedTuple):
    step: float
    zero: float

    def real(self, integers: Array) -> Array:
        return np.asarray((integers.astype(np.float32) - self.zero) * self.step)


def is_quantised(graph: onnx.GraphProto) -> bool:
    return any(node.op_type.startswith(_OPERATORS + _INTEGER_OPERATORS) for node in graph.node)


def rounded_twins(graph: onnx.GraphProto) -> dict[str, str]:
    """For each tensor that is only read after it has been quantised, the dequantised one."""
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)

    def after(name: str, operator: str) -> str:
        nodes = readers.get(name, [])
        return nodes[0].output[0] if nodes and all(n.op_type == operator for n in nodes) else ""

    twins = {name: after(name, "QuantizeLinear") for name in readers}
    twins = {name: after(twin, "DequantizeLinear") for name, twin in twins.items() if twin}
    return {name: twin for name, twin in twins.items() if twin}


def integer_scales(graph: onnx.GraphProto, nodes: Iterable[onnx.NodeProto]) -> dict[str, Scale]:
    """Of the results of operators that work on integers. `nodes` are in running order."""
    numbers = {
        array.name: float(onnx.numpy_helper.to_array(array).item())
        for array in graph.initializer
        if np.prod(array.dims) == 1 and array.data_type != onnx.TensorProto.STRING
    }
    scales: dict[str, Scale] = {}
    for node in nodes:
        if node.op_type in _SCALE_AT:
            names = node.input[_SCALE_AT[node.op_type] :][:2]
            if len(names) == 2 and all(name in numbers for name in names):
                scales[node.output[0]] = Scale(numbers[names[0]], numbers[names[1]])
        elif node.op_type in _SAME_SCALE and node.input[0] in scales:
            scales |= dict.fromkeys(node.output, scales[node.input[0]])
    return scales
