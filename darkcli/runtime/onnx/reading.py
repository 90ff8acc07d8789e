"""Reading an exported file: what it takes and gives, what it costs, and whether it is safe to run.

One that gives no predictions, or not the right ones, is refused.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from math import prod
from typing import NamedTuple

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, numpy_helper

from darkcli.common.files import identify, reading
from darkcli.common.machine import require_memory
from darkcli.common.wording import bytes_text, command, listed, option
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.purpose import Description
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError, note
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.metadata import (
    AGAIN,
    CLASSIFY,
    DETECT,
    FEATURES,
    Metadata,
    damaged,
    not_ours,
)
from darkcli.runtime.onnx.rules import STATE_IN, STATE_OUT
from darkcli.runtime.onnx.session import Interface, Sizes, StoredGraph
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS, is_finite

MAX_FILE_BYTES = 2**31  # where a protocol buffer ends
_WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_KEEP_VALUES = ("Identity", "Reshape", "Cast", "QuantizeLinear", "DequantizeLinear")
_NESTED = (AttributeProto.GRAPH, AttributeProto.GRAPHS)
_SPARSE = (AttributeProto.SPARSE_TENSOR, AttributeProto.SPARSE_TENSORS)
_ALIVE = 4  # tensors as large as the largest, at one time
_SMALL = 1024  # values; shapes and indices are fewer, and only they decide other shapes


def read_exported(path: str, max_memory: int | None) -> tuple[Description, StoredGraph]:
    try:
        data = _read(path, max_memory)
        model = _parse(data)
        metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
        # Tools that rewrite a graph put their own name on it, but keep the metadata.
        if model.producer_name != "darkcli" and not ("cfg" in metadata and "dialect" in metadata):
            raise not_ours()
        require_plain(model)
        require_finite_weights(model.graph)
        interface = interface_of(model.graph)
        costs = costs_of(model, interface)
        description, tree = _describe(path, metadata, model.graph, interface, costs.flops)
        needed = COPIES * (len(data) + costs.widening_bytes) + costs.activation_bytes
        graph = StoredGraph(data, interface, tree, needed)
        cure = "use a smaller model, or export it with a smaller size or batch"
        require_memory(graph.running_bytes, max_memory, "running it", cure=cure)
    except DarkcliError as error:
        error.file = path
        raise
    if description.finds_boxes and "nms" not in metadata:
        note(
            f"{path} is from a darkcli that did not store the kind of NMS, so plain IoU is used; "
            "if its cfg sets nms_kind, export it again"
        )
    return description, graph


def _read(path: str, max_memory: int | None) -> bytes:
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_FILE_BYTES:
            raise DarkcliError(f"it has {bytes_text(size)}, and an ONNX file holds 2 GiB at most")
        require_memory(COPIES * size, max_memory, "reading it", cure="use a smaller model")
        return file.read(size)


def _parse(data: bytes) -> onnx.ModelProto:
    again = "copy it again, or export it again"
    if not data:
        raise DarkcliError("the file is empty", hint=again)
    if found := identify(data[:512]):
        raise DarkcliError(f"this is {found[0]}, not ONNX", hint=found[1])
    try:
        model = onnx.load_model_from_string(data)
    except MemoryError:
        raise
    except Exception:  # protobuf's, whose classes differ between its builds
        raise DarkcliError("it is cut short or damaged, or is not ONNX", hint=again) from None
    if not model.graph.node:
        raise DarkcliError("it holds no ONNX graph", hint=again)
    return model


def _describe(
    path: str, metadata: Metadata, graph: onnx.GraphProto, interface: Interface, counted_flops: int
) -> tuple[Description, Tree | None]:
    dialect, task = metadata.dialect(), metadata.task()
    penalty = tree = None
    if finds_boxes := BOXES in interface.outputs or CONFS in interface.outputs:
        classes = _detector_classes(task, interface)
        if task or "nms" in metadata:
            penalty = metadata.penalty()
        gated = decodes_a_tree(graph) and not dialect.walks_tree_down
        if gated and OBJECTNESS not in interface.outputs:
            raise _lacking("the objectness, without which a [region] tree keeps every box")
    else:
        classes = _classifier_classes(metadata, graph, interface)
        tree = metadata.tree(classes) if "tree" in metadata else None
    description = Description(
        file=path,
        cfg=metadata.cfg(),
        dialect=dialect,
        names=metadata.names(),
        seed=metadata.whole_number("random_weights_seed"),
        default_fit=metadata.fit(),
        input_shape=Shape(*interface.inputs[interface.entry][1:]),
        classes=classes,
        finds_boxes=finds_boxes,
        nms_penalty=penalty,
        recurrent=bool(interface.states),
        flops=metadata.whole_number("flops") or counted_flops,
    )
    return description, tree


def _detector_classes(task: str | None, interface: Interface) -> int:
    if task not in (DETECT, None):
        raise damaged(f"it has boxes, but its task is {task}")
    sizes = {name: sizes[1:] for name, sizes in interface.outputs.items()}
    count, *classes = sizes.get(CONFS, (0,))
    gate = sizes.get(OBJECTNESS, (count, 1))
    if len(classes) != 1 or sizes.get(BOXES) != (count, 1, 4) or gate != (count, 1):
        raise damaged(f"{BOXES} must be N x B x 1 x 4, and {CONFS} N x B x classes")
    return classes[0]


def _classifier_classes(metadata: Metadata, graph: onnx.GraphProto, interface: Interface) -> int:
    task = metadata.task()
    with_boxes = f"export the whole network again, with {option('outputs', 'boxes')}"
    whole = f"export a whole detector or classifier, without {option('until')}"
    if task == DETECT:
        raise DarkcliError("it gives a detector's raw heads, without the anchors", hint=with_boxes)
    if task == FEATURES:
        raise DarkcliError("it gives a layer's values, not boxes or class scores", hint=whole)
    flat = {name: sizes[1] for name, sizes in interface.outputs.items() if sizes[2:] == (1, 1)}
    if len(flat) != 1 or len(interface.outputs) != 1:
        if task == CLASSIFY:
            raise damaged("a classifier must have one output of N x classes x 1 x 1")
        hint = f"{whole} or {option('outputs', 'raw')}"
        raise DarkcliError("it gives raw layers, not boxes or class scores", hint=hint)
    ((name, classes),) = flat.items()
    last = last_operator(graph, name)
    # A tree's softmaxes are gathered back into the order of the classes.
    if last == "Gather" and "tree" not in metadata:
        raise _lacking("the class tree, without which the scores are not probabilities")
    # A raw [detection] head is flat too, and so may be the layer at which a network was cut.
    if task is None and last != "Softmax" and len(metadata.names()) != classes:
        raise _lacking("whether its output is a classifier's scores")
    return classes


def _lacking(what: str) -> DarkcliError:
    return DarkcliError(f"it does not store {what}", hint=AGAIN)


class Costs(NamedTuple):
    """As far as the shapes of the tensors can be told."""

    flops: int  # of the convolutions and dense layers, for one sample
    activation_bytes: int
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


def interface_of(graph: onnx.GraphProto) -> Interface:
    stored = {array.name for array in graph.initializer}
    declared = [tensor for tensor in graph.input if tensor.name not in stored]
    inputs, outputs = _sizes(declared), _sizes(graph.output)
    following = {name: name.removesuffix(STATE_IN) + STATE_OUT for name in inputs}
    states = {a: b for a, b in following.items() if a.endswith(STATE_IN) and b in outputs}
    entries = [name for name in inputs if name not in states]
    if len(entries) != 1 or len(inputs[entries[0]]) != 4:
        raise damaged("it must have one input of N x C x H x W")
    if len({sizes[0] for sizes in inputs.values()}) > 1:
        raise damaged("its inputs differ in their batch size")
    results = {name: sizes for name, sizes in outputs.items() if name not in states.values()}
    return Interface(entries[0], inputs, results, states)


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
    return Costs(max(flops, 0), _ALIVE * 4 * max(map(prod, computed.values())), widening)
