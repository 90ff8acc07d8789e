"""TFLite files in int8: with some operators in float, or integer throughout."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from darkcli.common.wording import option
from darkcli.darknet import ops
from darkcli.runtime.devices.checksum import with_checksum
from darkcli.runtime.devices.graph import Operator
from darkcli.runtime.metadata import GAINS, SCALED, encode_gains
from darkcli.runtime.npz import layer_key
from darkcli.runtime.predictor import BOXES
from darkcli.runtime.tflite.flatbuffer import CONSTANT, INPUT, pack
from darkcli.runtime.tflite.graph import HWC, TfliteGraph
from darkcli.runtime.tflite.integer_graph import IntegerGraph
from darkcli.runtime.tflite.predictor import extremes
from darkcli.runtime.tflite.quantising import quantise
from darkcli.tensor import Array
from darkcli.tools.export import tflite_levels as levels
from darkcli.tools.export.calibration import Calibration, int8_constants
from darkcli.tools.export.precision import inputs_of
from darkcli.tools.export.rounding import Range
from darkcli.tools.export.steps import Steps, Weighted, only_relu_reads, rounded_values
from darkcli.tools.export.writer import Form

Operators = Mapping[int, Operator]  # by place


def build_int8(
    form: Form,
    add_model: Callable[[TfliteGraph, ops.Program], None],
    steps: Steps,
    float_layers: Collection[int],
    calibration: Calibration,
) -> bytes:
    constants = int8_constants(steps, float_layers, calibration)
    g = IntegerGraph(constants) if steps.no_floats else TfliteGraph(constants)
    add_model(g, _with_relu_fused(steps))
    shapes = form.outputs(steps.runner)
    gains = encode_gains(_name_layers(g, steps, calibration, taken=shapes))
    operators, outputs, metadata = g.contents(shapes, {**(form.metadata or {}), GAINS: gains})
    float_model = pack(operators, outputs, metadata, share=False)
    known = _value_ranges(steps, float_layers, calibration)
    in_int8, ranges, filter_scales = set[int](), dict[int, Range](), {}
    for node, own in _by_node(g, steps, operators):
        is_float, y = node.layer in float_layers, known.get(node.output.id)
        if isinstance(node.op, Weighted) and not is_float:
            (place,) = (place for place in own if own[place].kind in levels.FILTER_AXES)
            filter_scales[place] = calibration.weights[node.output.id].scales
        if y:
            ranges |= dict.fromkeys(own if _is_one_step(node, own) else [max(own)], y)
        is_rounded = all(value.id in known for value in (*node.inputs, node.output))
        if is_rounded and not is_float and _is_one_step(node, own):
            in_int8 |= own.keys()
            # A reshape reads past another, and so perhaps a tensor that is no value's.
            for source in (source for operator in own.values() for source in operator.inputs):
                ranges.setdefault(source, known[node.inputs[0].id])
    if steps.no_floats:
        _require_int8_forms(g, steps, operators)
        in_int8 = {place for place, own in operators.items() if own.kind != CONSTANT}
        ends = extremes(float_model, inputs_of(calibration.samples, "measuring the decoding"))
        measured = {place: Range.between(*own) for place, own in zip(operators, ends)}
        decoded = {
            place: levels.CORNERS if operators[place].name == BOXES else levels.FRACTIONS
            for place in outputs
            if form.decoding
        }
        ranges = measured | ranges | levels.needed_ranges(operators, decoded)
    plan = levels.plan(operators, in_int8, ranges, filter_scales)
    return with_checksum(quantise(float_model, operators, outputs, plan))


def _name_layers(
    g: TfliteGraph, steps: Steps, calibration: Calibration, taken: Collection[str]
) -> dict[str, Array]:
    """As in ONNX, so that `compare` finds them in the noise. Returns the gains by layer."""
    named, gains = set(), {}
    for index, value in enumerate(steps.program.layers):
        name = layer_key(index)
        place, _, order = g.tensors[name]
        if name in taken or place in named or order != HWC or g.operators[place].kind == INPUT:
            continue
        if value.id in calibration.gains:
            gains[name] = calibration.gains[value.id]
            name += SCALED
        g.operators[place] = g.operators[place]._replace(name=name)
        named.add(place)
    return gains


def _with_relu_fused(steps: Steps) -> ops.Program:
    """The same values, but that some sums are past their relu: alone, it is slow in int8."""
    changed: dict[int, ops.Op] = {}
    for node, op in steps.weighted:
        sums, is_output = node.output.id, node.output in steps.outputs
        if isinstance(op, ops.Conv) and not is_output and only_relu_reads(steps, sums):
            changed[sums] = replace(op, activation=ops.Activation("relu"))
            changed |= {relu.output.id: ops.Activate(ops.LINEAR) for relu in steps.readers[sums]}
    nodes = (node._replace(op=changed.get(node.output.id, node.op)) for node in steps.program.nodes)
    return steps.program._replace(nodes=tuple(nodes))


def _value_ranges(
    steps: Steps, float_layers: Collection[int], calibration: Calibration
) -> dict[int, Range]:
    """Of the values that are rounded. One that only relu reads needs no more range than that."""
    ranges = {value: calibration.ranges[value] for value in rounded_values(steps, float_layers)}
    for value, (relu, *_) in steps.readers.items():
        if only_relu_reads(steps, value) and relu.output.id in ranges:
            ranges.setdefault(value, ranges[relu.output.id])
    return ranges


def _by_node(
    g: TfliteGraph, steps: Steps, operators: Operators
) -> Iterator[tuple[ops.Node, Operators]]:
    """A node's operators are those after the previous node's, up to the one with its result."""
    start = 0
    for node in steps.program.nodes:
        end = max(start, g.values[node.output.id].id + 1)
        places = (place for place in range(start, end) if place in operators)
        own = {i: operators[i] for i in places if operators[i].kind not in (CONSTANT, INPUT)}
        if own:
            yield node, own
        start = end


def _is_one_step(node: ops.Node, own: Operators) -> bool:
    """Whether int8 rounds it only once, and has no weights of its own to round as they come."""
    kinds = [operator.kind for operator in own.values() if operator.kind not in levels.MOVING]
    has_weights = any(ops.constants_of(node.op)) and not isinstance(node.op, Weighted)
    return len(kinds) <= 1 and set(kinds) <= levels.IN_INT8 and not has_weights


def _require_int8_forms(g: TfliteGraph, steps: Steps, operators: Operators) -> None:
    owners = {i: node.layer for node, own in _by_node(g, steps, operators) for i in own}
    for place, operator in operators.items():
        if operator.kind not in (*levels.IN_INT8, CONSTANT, INPUT):
            layer = steps.network.layers[owners.get(place, steps.runner.outputs[0])]
            why = f"needs {operator.kind}, which TFLite has only in float"
            hint = f"{option('precision', 'int8')} leaves that in float"
            message = f"layer {layer.index} ([{layer.kind}]) {why}"
            raise steps.network.document.error(layer.line, message, hint)
