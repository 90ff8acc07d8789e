"""ONNX files in fp16, and in int8 as QDQ, by onnxruntime's converter and its quantiser."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping

import numpy as np
import onnx

from darkcli.common.machine import require_packages
from darkcli.runtime.metadata import GAINS, SCALED, encode_gains
from darkcli.runtime.onnx.graph import Graph
from darkcli.tensor import Array
from darkcli.tools.export.calibration import Calibration, int8_constants
from darkcli.tools.export.onnx_graph import (
    LAYER,
    build_graph,
    layer_of,
    rename,
    serialised,
    tidy,
)
from darkcli.tools.export.rounding import LEVELS, Range, filter_axis
from darkcli.tools.export.steps import Steps, rounded_values
from darkcli.tools.export.writer import Form

_path = list(sys.path)
try:
    require_packages("onnx", "fp16 or int8", only="onnxruntime.quantization")
    from onnxruntime.quantization import QDQQuantizer, QuantType
    from onnxruntime.quantization.calibrate import CalibrationMethod, TensorsData
    from onnxruntime.quantization.onnx_model import ONNXModel
    from onnxruntime.quantization.quant_utils import add_infer_metadata
    from onnxruntime.transformers.float16 import convert_float_to_float16
finally:
    sys.path[:] = _path  # to which they add folders of their own

_OPERATORS = ["Conv", "ConvTranspose", "Gemm"]
Scales = dict[str, list[dict[str, object]]]  # by the name of some weights, one for each filter


def build_fp16(form: Form, steps: Steps, float_layers: Collection[int]) -> bytes:
    g, outputs = build_graph(steps.runner, form, steps.runner.program, steps.runner.constants)
    model = onnx.load_from_string(g.finish(outputs, form.metadata))
    tidy(model)
    nodes = [node.name for node in model.graph.node if layer_of(node) in (None, *float_layers)]
    own = {node.name for node in model.graph.node}
    model = convert_float_to_float16(model, keep_io_types=True, node_block_list=nodes)
    _drop_repeats(model)
    _skip_round_trips(model, own)
    ONNXModel(model).topological_sort()
    return serialised(model)


def _drop_repeats(model: onnx.ModelProto) -> None:
    """The converter of onnxruntime 1.25 adds the same cast again for each reader of a tensor."""
    nodes, made = model.graph.node, set()
    for place in reversed(range(len(nodes))):
        if (name := nodes[place].output[0]) in made:
            del nodes[place]
        made.add(name)


def _skip_round_trips(model: onnx.ModelProto, own: Collection[str]) -> None:
    """Between two float operators the converter casts to 16 bits and back, which could overflow."""
    casts = [node for node in model.graph.node if node.op_type == "Cast" and node.name not in own]
    narrowed = {
        c.output[0]: c.input[0] for c in casts if c.attribute[0].i != onnx.TensorProto.FLOAT
    }
    for cast in casts:
        if cast.input[0] in narrowed:
            cast.op_type, cast.input[0] = "Identity", narrowed[cast.input[0]]
            del cast.attribute[:]


def build_int8(
    form: Form, steps: Steps, float_layers: Collection[int], calibration: Calibration
) -> bytes:
    constants = int8_constants(steps, float_layers, calibration)
    g, outputs = build_graph(steps.runner, form, steps.program, constants)
    model = onnx.load_from_string(g.finish(outputs, form.metadata))
    originals, rounded = tidy(model), rounded_values(steps, float_layers)
    names = {value: g.value_name(value) for value in sorted(rounded)}
    ranges = {originals.get(name, name): calibration.ranges[v] for v, name in names.items()}
    int8_layers = {n.layer for n, _ in steps.weighted}
    int8_layers |= {n.layer for n in steps.nodes if n.output.id in rounded}
    int8_layers -= set(float_layers)
    in_float = {
        node.name: list(node.input)
        for node in model.graph.node
        if layer_of(node) not in int8_layers and not steps.all_in_integers
    }
    operators, scales = _weighted(model, g, steps, calibration, ranges, in_float)
    model = _quantised(model, ranges, operators, scales, steps.symmetric)
    # Float layers read what was not rounded. Between two roundings, onnxruntime would take a float
    # convolution for one that was overlooked, and quantise it while loading the file.
    for operator in model.graph.node:
        if operator.name in in_float:
            operator.input[:] = in_float[operator.name]
    _mark_float_pools(model, ranges)
    _declare_gains(model, {g.value_name(v): gains for v, gains in calibration.gains.items()})
    return serialised(model)


def _declare_gains(model: onnx.ModelProto, by_tensor: Mapping[str, Array]) -> None:
    """A tensor that is named after a layer promises that layer's values, to `compare` for one."""
    if by_layer := {name: gains for name, gains in by_tensor.items() if LAYER.fullmatch(name)}:
        rename(model, {name: name + SCALED for name in by_layer})
        model.metadata_props.add(key=GAINS, value=encode_gains(by_layer))


def _weighted(
    model: onnx.ModelProto,
    g: Graph,
    steps: Steps,
    calibration: Calibration,
    ranges: dict[str, Range],
    in_float: Collection[str],
) -> tuple[list[str], Scales]:
    """The operators whose weights become integers, and the scales of those weights."""
    by_weights = {node.input[1]: node for node in model.graph.node if node.op_type in _OPERATORS}
    names, scales = [], Scales()
    for node, op in steps.weighted:
        operator = by_weights[g.constant_name(op.weights)]
        if operator.name not in in_float:
            names.append(operator.name)
            ranges[operator.input[0]] = calibration.ranges[node.inputs[0].id]  # a Gemm's is a copy
            scales[operator.input[1]] = [
                {"axis": filter_axis(op), "scale": np.array(s), "zero_point": np.array(0, np.int8)}
                for s in calibration.weights[node.output.id].scales
            ]
    return names, scales


def _quantised(
    model: onnx.ModelProto,
    ranges: dict[str, Range],
    operators: list[str],
    scales: Scales,
    symmetric: bool,
) -> onnx.ModelProto:
    """`symmetric` is TensorRT's form: it dequantises only int8, and with a zero point of 0."""
    # onnxruntime 1.19 wants a range for every softmax, even for one that it does not quantise.
    softmaxes = {
        n.output[0]: Range.between(0, 1) for n in model.graph.node if n.op_type == "Softmax"
    }
    ends = {name: _ends(levels, symmetric) for name, levels in (softmaxes | ranges).items()}
    inferred = onnx.shape_inference.infer_shapes(model)
    add_infer_metadata(inferred)  # or it would infer them again, by way of a temporary file
    quantiser = QDQQuantizer(
        inferred,
        per_channel=True,
        reduce_range=False,  # the scales see to that
        weight_qType=QuantType.QInt8,
        activation_qType=QuantType.QInt8 if symmetric else QuantType.QUInt8,
        tensors_range=TensorsData(CalibrationMethod.MinMax, ends),
        nodes_to_quantize=operators,
        nodes_to_exclude=[],
        op_types_to_quantize=_OPERATORS,
        extra_options={
            "OpTypesToExcludeOutputQuantization": _OPERATORS,  # unless they are among the ranges
            "TensorQuantOverrides": scales,
            "ActivationSymmetric": symmetric,
            "QuantizeBias": not symmetric,  # to int32
        },
    )
    for name in ranges:
        quantiser.quantize_activation_tensor(name)
    result: onnx.ModelProto = quantiser.quantize_model()
    result.producer_name, result.producer_version = model.producer_name, model.producer_version
    onnx.helper.set_model_props(result, {prop.key: prop.value for prop in model.metadata_props})
    ONNXModel(result).topological_sort()
    return result


def _ends(levels: Range, symmetric: bool) -> tuple[Array, Array]:
    low, high = (np.array([1 if symmetric else 0, LEVELS]) - levels.zero_point) * levels.scale
    return np.array(low, np.float32), np.array(high, np.float32)


def _mark_float_pools(model: onnx.ModelProto, rounded: Collection[str]) -> None:
    """Put `1 * x` before each max pool that is in float.

    OpenCV 5.1 follows a pool's first inputs upstream. If it meets a QuantizeLinear, however far
    away, it takes the pool for an int8 one, and then fails. The constant ends that search.
    """
    graph, one = model.graph, onnx.numpy_helper.from_array(np.array(1, np.float32), "the_one")
    for place in reversed(range(len(graph.node))):
        pool = graph.node[place]
        if pool.op_type == "MaxPool" and pool.output[0] not in rounded:
            if one not in graph.initializer:
                graph.initializer.append(one)
            product = onnx.helper.make_node("Mul", [one.name, pool.input[0]], [f"{pool.name}_in"])
            pool.input[0] = product.output[0]
            graph.node.insert(place, product)
