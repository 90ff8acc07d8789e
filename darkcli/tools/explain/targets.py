"""The one number of which `backward` takes the gradient."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from darkcli.darknet.companions import Names, name_of
from darkcli.errors import DarkcliError
from darkcli.predict.boxes import in_pixels
from darkcli.predict.classes import class_label
from darkcli.predict.classify import class_scores
from darkcli.predict.detect import find_candidates
from darkcli.predict.factors import Factor, box_factors, lineage, product, product_gradient
from darkcli.runtime.inputs.fitting import Placement
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.explain.why import origin_record


class Target(NamedTuple):
    layer: int
    seed: Array  # its gradient at that layer's output
    record: dict[str, Any]  # `target` in the JSON


def layer_target(tape: Tape, layer: int, channel: int | None = None) -> Target:
    """The mean of a layer's output, or of one channel."""
    output, chosen = tape.output(layer), slice(None) if channel is None else channel
    seed = np.zeros(output.shape, output.dtype)
    seed[chosen] = 1 / seed[chosen].size
    with np.errstate(all="ignore"):
        value = float(output[chosen].mean(dtype=np.float64))
    record = {"kind": "layer", "layer": layer, "value": value, "channel": channel}
    return Target(layer, seed, record)


def prediction_target(
    runner: Runner, tape: Tape, placed: Placement, names: Names, class_id: int | None = None
) -> Target:
    """A class's score, or that of its best box; by default of the best class.

    For a network that predicts neither, the mean of its output.
    """
    network, trees = runner.network, runner.program.trees
    layer = network.outputs[0]
    if not network.classes:
        return layer_target(tape, layer)
    if network.heads:
        found = find_candidates(runner, {i: tape.output(i) for i in network.outputs}, placed, None)
        box, class_id = _best(found.scores, names, class_id)
        origin = found.origins[box].tolist()
        head = next(head for head in network.heads if head.index == origin[0])
        layer, kind = head.index, "box"
        factors = box_factors(head, origin, class_id, trees.get(layer)).score
        xyxy = in_pixels(found.boxes[box], placed.original).tolist()
        where = {**origin_record(head, origin), "xyxy": xyxy}
    else:
        scores = class_scores(runner, tape.output(layer))
        _, class_id = _best(scores[None], names, class_id)
        kind, where = "class", {}
        factors = [Factor([c]) for c in lineage(class_id, trees.get(layer))]
    output = tape.output(layer)
    record = {"kind": kind, "layer": layer, "value": product(factors, output)}
    record |= {"class_id": class_id, "name": name_of(names, class_id), **where}
    return Target(layer, product_gradient(factors, output), record)


def _best(scores: Array, names: Names, class_id: int | None) -> tuple[int, int]:
    """The row and the class of the largest score, of any class or of the one given."""
    among = scores if class_id is None else scores[:, class_id, None]
    if not np.isfinite(among).any():
        hint = "`darkcli forward` shows the layer at which that starts"
        raise DarkcliError("the scores are NaN or infinite, so they have no gradient", hint=hint)
    row, best = divmod(int(np.where(np.isfinite(among), among, -np.inf).argmax()), among.shape[1])
    class_id = best if class_id is None else class_id
    if not among.any():
        label = class_label(class_id, name_of(names, class_id))
        hint = "choose another --class, or a --layer"
        raise DarkcliError(f"{label} scores exactly 0, so it has no gradient", hint=hint)
    return row, class_id


def describe(target: dict[str, Any]) -> str:
    """A target's record in words."""
    if target["kind"] == "layer":
        channel = "" if target["channel"] is None else f"channel {target['channel']} of "
        return f"the mean of {channel}layer {target['layer']}, {target['value']:.4g}"
    what = "the best box of" if target["kind"] == "box" else "the score of"
    return f"{what} {class_label(target['class_id'], target['name'])}, {target['value']:.4g}"
