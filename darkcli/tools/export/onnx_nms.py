"""The threshold and NMS as ONNX operators, to be joined to a finished model of any precision."""

from __future__ import annotations

import numpy as np
import onnx

from darkcli.darknet.shape import Shape
from darkcli.runtime.metadata import MOST_DETECTIONS, BuiltInNms
from darkcli.runtime.onnx.graph import Graph, Operand, ints
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS
from darkcli.runtime.translation import Shapes, require_unused

OUTPUT = "output0"  # as in Ultralytics' files that have NMS


def build_nms(built_in: BuiltInNms, decoded: Shapes, canvas: Shape, batch: int | None) -> bytes:
    """A model from the `decoded` tensors to the rows of `--outputs detections`."""
    g = Graph({}, batch)
    g.scope = "nms"
    for name, shape in decoded.items():
        g.input(name, shape)
    count, classes = decoded[CONFS]
    boxes, lowest = g.reshape(BOXES, count, 4), min(built_in.thresholds)
    scores = g.op("ReduceMax", CONFS, axes=[2]) if built_in.agnostic else CONFS
    scores = _above(g, scores, scores, lowest)
    if OBJECTNESS in decoded:
        scores = _above(g, scores, OBJECTNESS, lowest)
    if built_in.iou:
        # Where classes compete, some of the best 300 may still fail their own thresholds.
        most = count if built_in.agnostic else MOST_DETECTIONS
        scores = _survivors(g, boxes, scores, built_in.iou, most)
    if built_in.agnostic:
        is_best = g.op("Equal", g.op("ArgMax", CONFS, axis=2), np.arange(classes))
        scores = g.op("Where", is_best, scores, 0.0)
    if max(built_in.thresholds) > lowest:
        scores = _above(g, scores, scores, np.array(built_in.thresholds))

    most, flat = min(MOST_DETECTIONS, count * classes), g.reshape(scores, count * classes)
    best, places = g.op_with_outputs("TopK", 2, flat, ints(most), axis=1)
    best, places = g.reshape(best, most, 1), g.reshape(places, most, 1)
    box = g.op("Div", places, ints(classes))
    class_id = g.op("Sub", places, g.op("Mul", box, ints(classes)))
    corners = g.op("GatherElements", boxes, g.concat([box] * 4, 1), axis=1)
    corners = g.op("Mul", g.op("Clip", corners, 0.0, 1.0), np.array([canvas.w, canvas.h] * 2, "f4"))
    rows = g.concat([corners, best, g.op("Cast", class_id, to=onnx.TensorProto.FLOAT)], 1)
    rows = _above(g, rows, best, 0.0)
    if most < MOST_DETECTIONS:
        rows = g.pad(rows, (0, 0), (MOST_DETECTIONS - most, 0), 0.0)
    # This adds 0, unless a score is NaN or infinite, which must not pass for an empty picture.
    rows = g.op("Add", rows, g.op("ReduceSum", g.op("Mul", CONFS, 0.0), ints(1, 2)))
    return g.finish({g.named(rows, OUTPUT): (MOST_DETECTIONS, 6)})


def _above(g: Graph, values: str, tested: str, limit: Operand) -> str:
    """The values where `tested` is above the limit, and 0 elsewhere."""
    return g.op("Where", g.op("Greater", tested, limit), values, 0.0)


def _survivors(g: Graph, boxes: str, scores: str, iou: float, most: int) -> str:
    """The scores, with 0 for those that are suppressed. So every later shape is fixed."""
    limits = ints(most), np.array([iou]), np.zeros(1)
    kept = g.op("NonMaxSuppression", boxes, g.transpose(scores, 1, 0), *limits)
    kept = g.op("Gather", kept, ints(0, 2, 1), axis=1)  # from rows of sample, class and box
    return g.op("ScatterND", g.op("Mul", scores, 0.0), kept, g.op("GatherND", scores, kept))


def joined(model: bytes, nms: bytes) -> bytes:
    """The model with the output of `nms` in place of those that it reads. States stay."""
    whole, tail = onnx.load_from_string(model), onnx.load_from_string(nms).graph
    graph, read = whole.graph, {tensor.name for tensor in tail.input}
    require_unused(graph.input[0].name, [n for own in tail.node for n in (*own.input, *own.output)])
    states = [tensor for tensor in graph.output if tensor.name not in read]
    del graph.output[:]
    graph.output.extend([*tail.output, *states])
    graph.node.extend(tail.node)
    graph.initializer.extend(tail.initializer)
    return bytes(whole.SerializeToString())
