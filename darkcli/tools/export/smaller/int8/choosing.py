"""Choosing the layers that stay in float."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from darkcli.darknet import ops
from darkcli.tools.export.smaller.int8.calibration import Calibration
from darkcli.tools.export.smaller.int8.placement import copies, rounded_values, runs_in_integers
from darkcli.tools.export.smaller.steps import Steps

QUIET = 0.05  # an error in the scores, relative to them, that costs about a hundredth of the mAP
MOST_FLOAT_WORK = 0.5  # of the multiplications: with more, it would hardly be an int8 model
_FILTER_BYTES = 13  # that an int8 filter adds: a scale and a zero point, and the same for its bias


class Outcome(NamedTuple):
    error: float  # squared, relative to the scores
    integer_work: float  # the fraction of the multiplications that can run in integers


class Costs:
    """What a choice of float layers would give, without building or running its model."""

    def __init__(self, steps: Steps, calibration: Calibration) -> None:
        self._steps, self._calibration = steps, calibration
        self.bytes: Counter[int] = Counter()  # that each layer adds if it stays in float
        counts = {}
        for node, op in steps.weighted:
            weights, y = steps.constants[op.weights].size, node.output.shape
            self.bytes[node.layer] += 3 * weights - _FILTER_BYTES * y.c
            area = node.inputs[0].shape if isinstance(op, ops.Deconv) else y
            counts[node.output.id] = weights * area.h * area.w
        self._work = {node: count / sum(counts.values()) for node, count in counts.items()}
        self.work = dict.fromkeys(self.bytes, 0.0)  # each layer's fraction of the multiplications
        for node, _ in steps.weighted:
            self.work[node.layer] += self._work[node.output.id]

    def outcome(self, float_layers: Collection[int]) -> Outcome:
        steps, calibration = self._steps, self._calibration
        rounded = rounded_values(steps, float_layers)
        nodes = [node for node, _ in steps.weighted if node.layer not in float_layers]
        error = sum(calibration.value_errors[v] for v in rounded - copies(steps, rounded).keys())
        error += sum(calibration.weight_errors[node.output.id] for node in nodes)
        whole = (node for node in nodes if runs_in_integers(steps, node, rounded))
        return Outcome(error, sum(self._work[node.output.id] for node in whole))

    def sensitivities(self) -> dict[int, float]:
        """For each layer with weights, the fraction of the error that goes if it alone is float."""
        total = self.outcome(()).error
        left = {layer: self.outcome({layer}).error for layer in self.work}
        return {layer: 1 - error / total if total else 0.0 for layer, error in left.items()}


def choose_float_layers(costs: Costs, spare_bytes: int) -> set[int]:
    """Take the layer that removes most error for its price, until the rest is quiet enough.

    The price is its part of the spare bytes, and the work that no longer runs in integers.
    """
    chosen: set[int] = set()
    now, spare_bytes = costs.outcome(chosen), max(spare_bytes, 1)
    while now.error > QUIET**2:
        offers = []
        for layer in costs.work.keys() - chosen:
            layers = chosen | {layer}
            size, work = (sum(cost[i] for i in layers) for cost in (costs.bytes, costs.work))
            if size < spare_bytes and work <= MOST_FLOAT_WORK:
                then = costs.outcome(layers)
                slowed = max(now.integer_work - then.integer_work, costs.work[layer])
                price = max(costs.bytes[layer], 0) / spare_bytes + slowed / MOST_FLOAT_WORK
                offers.append(((now.error - then.error) / price, layer, then))
        if not offers:
            break
        _, layer, now = max(offers)
        chosen.add(layer)
    return chosen
