"""Which operators of a TFLite file run in int8, and the levels of each tensor."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from math import log

import numpy as np

from darkcli.runtime.devices.graph import Operator
from darkcli.runtime.tflite.flatbuffer import CONSTANT
from darkcli.runtime.tflite.integer_graph import LEAST_SIZE
from darkcli.runtime.tflite.quantising import Levels, Plan
from darkcli.tensor import Array
from darkcli.tools.export.rounding import LEVELS, Range

FILTER_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
# What TFLite's int8 asks of each operator. These give the levels that they read:
MOVING = {"RESHAPE", "TRANSPOSE", "SLICE", "PAD", "PADV2", "GATHER", "RESIZE_NEAREST_NEIGHBOR"}
MOVING |= {"MAX_POOL_2D", "AVERAGE_POOL_2D"}
_JOINING = {"CONCATENATION", "MAXIMUM", "MINIMUM"}  # these read the levels that they give
_FIXED = {"LOGISTIC": Range(1 / 256, 0), "SOFTMAX": Range(1 / 256, 0), "TANH": Range(1 / 128, 128)}
_FREE = {"ADD", "SUB", "MUL", "DIV", "EXP", "ELU", "RELU", "RELU6", "LEAKY_RELU", *FILTER_AXES}
IN_INT8 = {*MOVING, *_JOINING, *_FIXED, *_FREE}

FRACTIONS = Range.between(0, 1)
CORNERS = Range.between(-0.1, 1.1)  # a box may stick out of the picture
_LEAST_SCALE = 1e-6  # of a dead layer: LiteRT refuses scales that are too far apart


def needed_ranges(operators: Mapping[int, Operator], outputs: dict[int, Range]) -> dict[int, Range]:
    """The ranges of the decoded outputs, handed back to the operators that compute them.

    Their extremes would not do, since a box with no score may be many times the picture's size.
    """
    ranges = dict(outputs)
    for place, operator in operators.items():
        if operator.kind == "EXP":
            ranges[place] = FRACTIONS
            ranges[operator.inputs[0]] = Range.between(log(LEAST_SIZE), 0)
    passing = [place for place, own in operators.items() if own.kind in MOVING | _JOINING]
    return _handed_back(operators, ranges, passing)


def _handed_back(
    operators: Mapping[int, Operator], ranges: Mapping[int, Range], through: Iterable[int]
) -> dict[int, Range]:
    """What only one of these operators reads takes its range, and so is not rounded twice."""
    result = dict(ranges)
    readers = Counter(source for operator in operators.values() for source in operator.inputs)
    for place in sorted(through, reverse=True):
        for source in operators[place].inputs:
            if place in result and readers[source] == 1:
                result[source] = result[place]
    return result


def plan(
    operators: Mapping[int, Operator],
    in_int8: Collection[int],
    ranges: Mapping[int, Range],
    filter_scales: Mapping[int, Array],
) -> Plan:
    """All by place. A convolution with scales that is not `in_int8` only stores its weights so."""
    joining = (place for place in in_int8 if operators[place].kind in _JOINING)
    result, ranges = Plan({}, {}), _handed_back(operators, ranges, joining)
    for place, operator in operators.items():
        if place in filter_scales:
            axis = FILTER_AXES[operator.kind]
            result.reads[place, operator.inputs[1]] = Levels(filter_scales[place], axis=axis)
        if place not in in_int8:
            continue
        reads = {
            source: result.gives.get(source) or _levels(operators[source], ranges.get(source))
            for source in operator.inputs[: 1 if place in filter_scales else None]
            if all(array.dtype.kind == "f" for array in operators[source].arrays)
        }
        if operator.kind in MOVING:
            gives = reads[operator.inputs[0]]
        else:
            gives = _levels(operator, _FIXED.get(operator.kind) or ranges[place])
        if operator.kind in MOVING | _JOINING:
            reads = dict.fromkeys(reads, gives)
        if place in filter_scales:
            x, _, biases = operator.inputs
            reads[biases] = Levels(reads[x].scale * filter_scales[place], axis=0, bits=32)
        result.gives[place] = gives
        result.reads.update({(place, source): own for source, own in reads.items()})
    return result


def _levels(operator: Operator, own: Range | None) -> Levels:
    if operator.kind == CONSTANT:
        own = _range_of(operator.arrays[0])
    assert own is not None
    return Levels(max(own.scale, _LEAST_SCALE), own.zero_point - 128)


def _range_of(array: Array) -> Range:
    """Small whole numbers, such as the columns of a grid, stay exact."""
    if array.min() >= 0 and array.max() <= LEVELS and (array == np.rint(array)).all():
        return Range(1 / (LEVELS // max(float(array.max()), 1)), 0)
    return Range.between(float(array.min()), float(array.max()))
