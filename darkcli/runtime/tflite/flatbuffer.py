"""From a graph's operators to the bytes of a .tflite file, by LiteRT's own schema."""

from __future__ import annotations

from collections.abc import Mapping

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from darkcli.runtime.devices.graph import Operator

INPUT, CONSTANT = "input", "constant"  # the kinds of `Operator` that are only a tensor
_TYPES = {
    "float32": schema.TensorType.FLOAT32,
    "float16": schema.TensorType.FLOAT16,
    "int32": schema.TensorType.INT32,
}
_COMPARISONS = ("EQUAL", "GREATER")


def pack(
    operators: Mapping[int, Operator], outputs: list[int], metadata: bytes, share: bool = True
) -> bytes:
    """Unless they may `share` one, equal arrays of floats have a buffer each."""
    tensor_of = {place: index for index, place in enumerate(operators)}
    buffers, codes = {(b"", 0): 0}, dict[tuple[str, int], int]()  # buffer 0 must be empty
    graph = schema.SubGraphT(tensors=[], operators=[], name="main")
    for place, operator in operators.items():
        tensor = schema.TensorT(shape=list(operator.dims), name=operator.name, hasRank=True)
        graph.tensors.append(tensor)
        if operator.kind == CONSTANT:
            (array,) = operator.arrays
            tensor.type = _TYPES[array.dtype.name]
            owner = 0 if share or array.dtype.kind != "f" else place
            tensor.buffer = buffers.setdefault((array.tobytes(), owner), len(buffers))
        elif operator.kind != INPUT:
            if operator.kind in _COMPARISONS:
                tensor.type = schema.TensorType.BOOL
            code = codes.setdefault((operator.kind, _version(operator, operators)), len(codes))
            step = schema.OperatorT(
                code, [tensor_of[i] for i in operator.inputs], [tensor_of[place]]
            )
            if options := operator.options:
                table = type(options).__name__.removesuffix("T")
                step.builtinOptionsType = getattr(schema.BuiltinOptions, table)
                step.builtinOptions = options
            graph.operators.append(step)
    inputs = [place for place, operator in operators.items() if operator.kind == INPUT]
    graph.inputs, graph.outputs = ([tensor_of[i] for i in own] for own in (inputs, outputs))
    named = (
        [schema.TensorMapT(operators[i].name, tensor_of[i]) for i in own]
        for own in (inputs, outputs)
    )
    contents = [*(data for data, _ in buffers), metadata]
    model = schema.ModelT(
        version=3,
        description="Exported by darkcli",
        operatorCodes=[_code(kind, version) for kind, version in codes],
        subgraphs=[graph],
        buffers=[schema.BufferT(np.frombuffer(own, np.uint8) if own else None) for own in contents],
        metadata=[schema.MetadataT("darkcli", len(buffers))],
        signatureDefs=[schema.SignatureDefT(*named, signatureKey="serving_default")],
    )
    return to_bytes(model)


def to_bytes(model: schema.ModelT) -> bytes:
    size = sum(len(buffer.data) for buffer in model.buffers if buffer.data is not None)
    builder = flatbuffers.Builder(size + 256 * len(model.subgraphs[0].tensors))
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _version(operator: Operator, operators: Mapping[int, Operator]) -> int:
    """A runtime that is too old for a feature refuses the version that brought it."""
    if operator.kind == "CONV_2D":
        x, weights, _ = (operators[place].dims for place in operator.inputs)
        return 1 if x[-1] == weights[-1] else 6  # groups
    if operator.kind == "DEPTHWISE_CONV_2D":
        return 1 if operator.options.dilationHFactor == operator.options.dilationWFactor == 1 else 2
    return 3 if operator.kind == "DEQUANTIZE" else 1  # of float16


def _code(kind: str, version: int) -> schema.OperatorCodeT:
    code = getattr(schema.BuiltinOperator, kind)
    older = min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES)
    return schema.OperatorCodeT(builtinCode=code, deprecatedBuiltinCode=older, version=version)
