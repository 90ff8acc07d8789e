"""Reading an exported file, and refusing one that gives no predictions, or not the right ones."""

from __future__ import annotations

import os

import onnx

from darkcli.common.files import identify, reading
from darkcli.common.hints import option
from darkcli.common.memory import require_memory
from darkcli.common.units import bytes_text
from darkcli.darknet.network.exported import Description
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError, note
from darkcli.runtime.exported import graph as graphs
from darkcli.runtime.exported.faults import AGAIN, damaged, stranger
from darkcli.runtime.exported.runner import Interface, StoredGraph
from darkcli.runtime.exported.stored import Metadata
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.metadata import BOXES, CLASSIFY, CONFS, DETECT, FEATURES, OBJECTNESS

MAX_FILE_BYTES = 2**31  # where a protocol buffer ends


def read_exported(path: str, max_memory: int | None) -> tuple[Description, StoredGraph]:
    try:
        data = _read(path, max_memory)
        model = _parse(data)
        metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
        # Tools that rewrite a graph put their own name on it, but keep the metadata.
        if model.producer_name != "darkcli" and not ("cfg" in metadata and "dialect" in metadata):
            raise stranger()
        graphs.require_plain(model)
        graphs.require_finite_weights(model.graph)
        interface = graphs.interface_of(model.graph)
        costs = graphs.costs_of(model, interface)
        description = _describe(metadata, model.graph, interface, costs.flops)
        needed = COPIES * (len(data) + costs.widening_bytes) + costs.activation_bytes
        graph = StoredGraph(data, interface, needed)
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
    metadata: Metadata, graph: onnx.GraphProto, interface: Interface, counted_flops: int
) -> Description:
    dialect, task = metadata.dialect(), metadata.task()
    penalty = tree = None
    if finds_boxes := BOXES in interface.outputs or CONFS in interface.outputs:
        classes = _detector_classes(task, interface)
        if task or "nms" in metadata:
            penalty = metadata.penalty()
        gated = graphs.decodes_a_tree(graph) and not dialect.walks_tree_down
        if gated and OBJECTNESS not in interface.outputs:
            raise _lacking("the objectness, without which a [region] tree keeps every box")
    else:
        classes = _classifier_classes(metadata, graph, interface)
        tree = metadata.tree(classes) if "tree" in metadata else None
    return Description(
        cfg=metadata.cfg(),
        dialect=dialect,
        names=metadata.names(),
        seed=metadata.whole_number("random_weights_seed"),
        fit=metadata.fit(),
        input_shape=Shape(*interface.inputs[interface.entry][1:]),
        classes=classes,
        finds_boxes=finds_boxes,
        penalty=penalty,
        tree=tree,
        recurrent=bool(interface.states),
        flops=metadata.whole_number("flops") or counted_flops,
    )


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
    last = graphs.last_operator(graph, name)
    # A tree's softmaxes are gathered back into the order of the classes.
    if last == "Gather" and "tree" not in metadata:
        raise _lacking("the class tree, without which the scores are not probabilities")
    # A raw [detection] head is flat too, and so may be the layer at which a network was cut.
    if task is None and last != "Softmax" and len(metadata.names()) != classes:
        raise _lacking("whether its output is a classifier's scores")
    return classes


def _lacking(what: str) -> DarkcliError:
    return DarkcliError(f"it does not store {what}", hint=AGAIN)
