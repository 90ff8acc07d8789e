"""A model in 16-bit floats, but for its heads and the layers that would overflow."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np
import onnx

from darkcli.darknet import ops
from darkcli.tensor import Array
from darkcli.tools.export.editing import layer_of, serialised, tidy
from darkcli.tools.export.model import Form, build_graph
from darkcli.tools.export.records import LayerPrecision
from darkcli.tools.export.smaller import libraries as ort
from darkcli.tools.export.smaller.channels import measure_channels
from darkcli.tools.export.smaller.steps import Steps

LIMIT = float(np.finfo(np.float16).max)
HEADROOM = 4  # other pictures may give this many times the largest activation that was seen


def to_fp16(
    steps: Steps, inputs: Iterable[Array], keep_float: Collection[int], form: Form
) -> tuple[bytes, list[LayerPrecision]]:
    """The file, and its layers with the largest values first."""
    peaks, overflowing = _peaks(steps, inputs)
    kept = overflowing | set(keep_float)
    # In 16 bits, the place of a box would be good to only a two-thousandth of the picture.
    blocked = {None, *kept, *(head.index for head in steps.network.heads)}
    g, outputs = build_graph(steps.runner, form, steps.runner.program, steps.runner.constants)
    model = onnx.load_from_string(g.finish(outputs, form.metadata))
    tidy(model)
    nodes = [node.name for node in model.graph.node if layer_of(node) in blocked]
    own = {node.name for node in model.graph.node}
    model = ort.convert_float_to_float16(model, keep_io_types=True, node_block_list=nodes)
    _skip_round_trips(model, own)
    ort.ONNXModel(model).topological_sort()
    layers = [
        LayerPrecision.of(steps.network, i, i in kept, peak=peak, overflows=i in overflowing)
        for i, peak in sorted(peaks.items(), key=lambda item: -item[1])
    ]
    return serialised(model, form.input_name), layers


def _peaks(steps: Steps, inputs: Iterable[Array]) -> tuple[dict[int, float], set[int]]:
    """The largest number that each layer reads, holds or gives, and the layers where that is much.

    It is measured, not tried: a CPU without fp16 arithmetic would run the file and never overflow.
    """
    channels = measure_channels(steps, inputs)
    peaks: dict[int, float] = {}
    overflowing = set()
    for node in steps.nodes:
        values = (channels[v.id] for v in (*node.inputs, node.output) if v.id in channels)
        value = max(float(seen.extents.max()) for seen in values)
        arrays = (steps.constants[const] for const in ops.constants_of(node.op))
        weight = max((float(np.abs(array).max()) for array in arrays), default=0)
        peaks[node.layer] = max(peaks.get(node.layer, 0), value, weight)
        if max(HEADROOM * value, weight) > LIMIT:
            overflowing.add(node.layer)
    return peaks, overflowing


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
