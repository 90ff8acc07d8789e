"""Reading an exported file: what it takes and gives, what it costs, and whether it is safe to run.

One of the first release that lacks what its predictions need is refused.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper

from darkcli.common.wording import command, listed
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.purpose import Description
from darkcli.errors import DarkcliError, note
from darkcli.runtime.exported import COPY_AGAIN, describe_file, read_whole, running_bytes
from darkcli.runtime.metadata import AGAIN, Metadata, Sizes, damaged, not_ours
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.predictor import OBJECTNESS, is_finite
from darkcli.runtime.stored import Interface, StoredModel

_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_KEEP_VALUES = ("Identity", "Reshape", "Cast", "QuantizeLinear", "DequantizeLinear")
_NESTED = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_SPARSE = (AttributeProto.SPARSE_TENSOR, AttributeProto.SPARSE_TENSORS)
_SMALL = 1024  # values; shapes and indices are fewer, and only they decide other shapes


def read_exported(
    path: str, max_memory: int | None
) -> tuple[Description, Tree | None, StoredModel]:
    data = read_whole(path, "ONNX", max_memory)
    model = _parse(data)
    metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
    # Tools that rewrite a graph put their own name on it, but keep the metadata.
    if model.producer_name != "darkcli" and not ("cfg" in metadata and "dialect" in metadata):
        raise not_ours("ONNX file")
    metadata.require_known_version()
    require_plain(model)
    require_finite_weights(model.graph)
    interface = _interface(model.graph, metadata.box_units())
    interface = interface._replace(built_in_nms=metadata.built_in_nms())
    costs = costs_of(model, interface)
    description, tree = describe_file(path, metadata, interface, costs.flops)
    _require_complete(description, metadata, model.graph, interface)
    needed = running_bytes(len(data) + costs.widening_bytes, costs.largest)
    return description, tree, StoredModel(data, Session, interface, needed)


def _parse(data: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(data)
    except MemoryError:
        raise
    except Exception:  # protobuf's, whose classes differ between its builds
        raise DarkcliError("it is cut short or damaged, or is not ONNX", hint=COPY_AGAIN) from None
    if not model.graph.node:
        raise DarkcliError("it holds no ONNX graph", hint=COPY_AGAIN)
    return model


def _require_complete(
    network: Description, metadata: Metadata, graph: onnx.GraphProto, interface: Interface
) -> None:
    if network.finds_boxes:
        gated = decodes_a_tree(graph) and not network.dialect.walks_tree_down
        if gated and OBJECTNESS not in interface.outputs and not interface.built_in_nms:
            raise _lacking("the objectness, without which a [region] tree keeps every box")
        if "nms" not in metadata:
            note(
                f"{network.file} is from a darkcli that did not store the kind of NMS, so plain "
                "IoU is used; if its cfg sets nms_kind, export it again"
            )
        return
    last = last_operator(graph, *interface.outputs)
    # A tree's softmaxes are gathered back into the order of the classes.
    if last == "Gather" and "tree" not in metadata:
        raise _lacking("the class tree, without which the scores are not probabilities")
    # A raw [detection] head is flat too, and so may be the layer at which a network was cut.
    if metadata.task() is None and last != "Softmax" and len(network.names) != network.classes:
        raise _lacking("whether its output is a classifier's scores")


def _lacking(what: str) -> DarkcliError:
    return DarkcliError(f"it does not store {what}", hint=AGAIN)


class Costs(NamedTuple):
    """As far as the shapes of the tensors can be told."""

    flops: int  # of the convolutions and dense layers, for one sample
    largest: int  # the number of values in the largest tensor
    widening_bytes: int  # what float16 weights grow by, since a CPU computes in float32


def require_plain(model: onnx.ModelProto) -> None:
    """Only standard operators on arrays in the file itself, so a run reads no other file."""
    graph = model.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    arrays = [*graph.initializer, *(t for a in attributes for t in (a.t, *a.tensors))]
    if any(array.external_data or array.data_location == TensorProto.EXTERNAL for array in arrays):
        message = "it keeps arrays in other files (external data), which darkcli does not follow"
        raise DarkcliError(message, hint=f"save it as one file, or {AGAIN}")
    if model.functions or any(a.type in _NESTED or a.HasField("g") or a.graphs for a in attributes):
        raise damaged("it has graphs inside its graph")
    if graph.sparse_initializer or any(a.type in _SPARSE for a in attributes):
        raise damaged("it has sparse arrays")
    if foreign := {str(n.op_type)[:40] for n in graph.node if n.domain not in ("", "ai.onnx")}:
        raise damaged(f"it has operators that are not standard: {listed(sorted(foreign))}")


def require_finite_weights(graph: onnx.GraphProto) -> None:
    """The outputs need not show it: onnxruntime's max pooling, for one, passes over NaN."""
    used = {name for node in graph.node if node.op_type in _WEIGHTED for name in node.input}
    for array in graph.initializer:
        if array.name in used and array.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16):
            try:
                values = numpy_helper.to_array(array)
            except ValueError:
                raise damaged(f"the array {array.name!r:.60} does not fit its shape") from None
            if not is_finite(np.asarray(values)):
                message = f"its weights have NaN or infinity, first in {array.name!r:.60}"
                hint = f"training may have diverged; {command('check')} judges a checkpoint"
                raise DarkcliError(message, hint=hint)


def _interface(graph: onnx.GraphProto, box_units: str | None) -> Interface:
    stored = {array.name for array in graph.initializer}
    declared = [tensor for tensor in graph.input if tensor.name not in stored]
    return Interface.of(_sizes(declared), _sizes(graph.output), box_units)


def _sizes(tensors: Iterable[onnx.ValueInfoProto]) -> dict[str, Sizes]:
    """A dynamic batch counts as one sample."""
    found = {}
    for tensor in tensors:
        declared = tensor.type.tensor_type
        sizes = [dim.dim_value for dim in declared.shape.dim]
        if not isinstance(tensor.name, str) or declared.elem_type != TensorProto.FLOAT:
            raise damaged(f"{tensor.name!r:.60} is not a float32 tensor")
        if not 2 <= len(sizes) <= 4 or sizes[0] < 0 or min(sizes[1:]) < 1:
            raise damaged(f"{tensor.name!r:.60} has no fixed size")
        found[tensor.name] = (sizes[0] or 1, *sizes[1:])
    return found


def last_operator(graph: onnx.GraphProto, tensor: str) -> str:
    """The one that computes a tensor's values, before any change of their shape or type."""
    makers = {name: node for node in graph.node for name in node.output}
    while node := makers.pop(tensor, None):
        if node.op_type not in _KEEP_VALUES or not node.input:
            return str(node.op_type)
        tensor = node.input[0]
    return ""


def decodes_a_tree(graph: onnx.GraphProto) -> bool:
    """Only the choice of a box's class in a tree tests for equality."""
    return any(n.op_type == "Equal" and str(n.name).startswith("decode_") for n in graph.node)


def costs_of(model: onnx.ModelProto, interface: Interface) -> Costs:
    """This spoils `model`: its weights are dropped, so that they are not copied again."""
    graph = model.graph
    shapes = {array.name: tuple(array.dims) for array in graph.initializer}
    halves = [array for array in graph.initializer if array.data_type == TensorProto.FLOAT16]
    widening = sum(len(array.raw_data) for array in halves)
    for array in graph.initializer:
        if prod(array.dims) > _SMALL:
            array.ClearField("raw_data")
    for tensor in graph.input:
        if tensor.name in interface.inputs:
            tensor.type.tensor_type.shape.dim[0].dim_value = interface.batch
    with suppress(Exception):  # of several classes; onnxruntime will say what is wrong
        graph = onnx.shape_inference.infer_shapes(model).graph
    computed = interface.inputs | interface.outputs
    for tensor in graph.value_info:
        sizes = tensor.type.tensor_type.shape.dim
        computed[tensor.name] = tuple(max(size.dim_value, 1) for size in sizes)
    shapes |= computed
    flops = 0
    for node in graph.node:
        if node.op_type in _WEIGHTED and len(node.input) > 1 and node.output:
            # Each weight is used once at every place of the output; transposed, of the input.
            places = node.input[0] if node.op_type == "ConvTranspose" else node.output[0]
            flops += 2 * prod(shapes.get(node.input[1], ())) * prod(shapes.get(places, ())[2:])
    return Costs(max(flops, 0), max(map(prod, computed.values())), widening)
