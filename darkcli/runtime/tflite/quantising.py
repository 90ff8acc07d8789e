"""From a float TFLite model, and the levels of its tensors, to one in int8.

ai-edge-quantizer changes the tensors, and puts conversions wherever two operators differ. Its
recipes are not used: they know neither leaky nor exp, and would give the weights other scales than
those that they were fitted to.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import qtyping
from ai_edge_quantizer.transformation_instruction_generator import (
    TransformationInstructionsGenerator,
)
from ai_edge_quantizer.transformation_performer import TransformationPerformer

from darkcli.runtime.devices.graph import Operator
from darkcli.runtime.tflite.flatbuffer import CONSTANT, INPUT, to_bytes
from darkcli.tensor import Array

_Change = qtyping.QuantTransformation
_OUTSIDE = -1  # in place of the operator that gives an input, or reads an output
# The version that brought int8, if it is not 2. For DEQUANTIZE, it brought a scale for each filter.
_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "DEQUANTIZE": 5}
_VERSIONS |= dict.fromkeys(("RESHAPE", "LEAKY_RELU", "ELU"), 1)


class Levels(NamedTuple):
    """A value is `scale * (integer - zero_point)`. With an `axis`, each filter has a scale."""

    scale: float | Array
    zero_point: int = 0
    axis: int | None = None
    bits: int = 8


class Plan(NamedTuple):
    """By the place of each operator. What has no entry is in float."""

    gives: dict[int, Levels]
    reads: dict[tuple[int, int], Levels]  # with the place of one of its inputs


def quantise(
    float_model: bytes, operators: Mapping[int, Operator], outputs: Iterable[int], plan: Plan
) -> bytes:
    """No two float arrays of the model may share a buffer."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(float_model))
    tensors = {
        place: qtyping.TensorTransformationParams(operator.name, consumers=[])
        for place, operator in operators.items()
    }
    steps = [place for place, own in operators.items() if own.kind not in (CONSTANT, INPUT)]
    numbers = {place: number for number, place in enumerate(steps)}
    for place, operator in operators.items():
        number = numbers.get(place, _OUTSIDE)
        if operator.kind != CONSTANT:
            tensors[place].producer = _use(number, _Change.ADD_DEQUANTIZE, plan.gives.get(place))
        for source in operator.inputs:
            levels, arrays = plan.reads.get((place, source)), operators[source].arrays
            change = _Change.ADD_QUANTIZE
            if arrays:  # an operator in float widens them again
                change = _Change.QUANTIZE_TENSOR if place in plan.gives else _Change.ADD_DEQUANTIZE
            tensors[source].consumers.append(_use(number, change, levels, *arrays))
    for place in outputs:
        tensors[place].consumers.append(_use(_OUTSIDE, _Change.ADD_QUANTIZE, plan.gives.get(place)))
    instructions = TransformationInstructionsGenerator().quant_params_to_transformation_insts(
        {own.tensor_name: own for own in tensors.values()}, model, enable_progress_bar=False
    )
    TransformationPerformer().transform_graph(instructions, model, enable_progress_bar=False)
    _raise_versions(model)
    return to_bytes(model)


def _use(
    operator: int,
    change: qtyping.QuantTransformation,
    levels: Levels | None,
    array: Array | None = None,
) -> qtyping.OpToTensorParams:
    if levels is None:
        return qtyping.OpToTensorParams(operator, [_Change.NO_QUANTIZE])
    scale = np.atleast_1d(np.float32(levels.scale))
    zero_point = np.full(scale.shape, levels.zero_point, np.int32)
    params = qtyping.UniformQuantParams(levels.bits, levels.axis, scale, zero_point, False)
    if array is not None:
        sizes = [-1 if axis == levels.axis else 1 for axis in range(array.ndim)]
        limits = np.iinfo(f"int{levels.bits}")
        rounded = np.rint(array / scale.astype(np.float64).reshape(sizes)) + levels.zero_point
        rounded = np.clip(rounded, limits.min, limits.max).astype(limits.dtype)
        params = replace(params, quantized_data=rounded)
    return qtyping.OpToTensorParams(operator, [change], params)


def _raise_versions(model: schema.ModelT) -> None:
    """So that a runtime without an operator's int8 form says so. The quantiser leaves them be."""
    (graph,) = model.subgraphs
    versions = {getattr(schema.BuiltinOperator, kind): own for kind, own in _VERSIONS.items()}
    for operator in graph.operators:
        if graph.tensors[operator.inputs[0]].type == schema.TensorType.INT8:
            code = model.operatorCodes[operator.opcodeIndex]
            code.version = max(code.version, versions.get(code.builtinCode, 2))
