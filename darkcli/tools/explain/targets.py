"""The one number of which `backward` takes the gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from darkcli.common.records import Record
from darkcli.common.wording import command, option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import DarkcliError
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import in_pixels, on_picture
from darkcli.predict.classes import class_label
from darkcli.predict.classify import class_scores
from darkcli.predict.decoding import decode
from darkcli.predict.factors import Factor, box_factors, lineage, product, product_gradient
from darkcli.project.names import name_of
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.explain.why import BoxOrigin, box_origin


@dataclass(kw_only=True)
class Target(Record):
    kind: str  # layer, class or box
    layer: int
    value: float


@dataclass(kw_only=True)
class LayerTarget(Target):
    channel: int | None

    def __str__(self) -> str:
        channel = "" if self.channel is None else f"channel {self.channel} of "
        return f"the mean of {channel}layer {self.layer}, {self.value:.4g}"


@dataclass(kw_only=True)
class ClassTarget(Target):
    class_id: int
    name: str | None

    def __str__(self) -> str:
        what = "the best box of" if self.kind == "box" else "the score of"
        return f"{what} {class_label(self.class_id, self.name)}, {self.value:.4g}"


@dataclass(kw_only=True)
class BoxTarget(BoxOrigin, ClassTarget):
    xyxy: list[float]


Seeded = tuple[Target, Array]  # with its gradient at the output of its layer


def layer_target(tape: Tape, layer: int, channel: int | None = None) -> Seeded:
    """The mean of a layer's output, or of one channel."""
    output, chosen = tape.output(layer), slice(None) if channel is None else channel
    seed = np.zeros(output.shape, output.dtype)
    seed[chosen] = 1 / seed[chosen].size
    with np.errstate(all="ignore"):
        value = float(output[chosen].mean(dtype=np.float64))
    return LayerTarget(kind="layer", layer=layer, value=value, channel=channel), seed


def prediction_target(
    runner: Runner, tape: Tape, placed: Placement, names: Names, class_id: int | None = None
) -> Seeded:
    """A class's score, or that of its best box; by default of the best class.

    For a network that predicts neither, the mean of its output.
    """
    network, layer = runner.network, runner.network.outputs[0]
    if not network.classes:
        return layer_target(tape, layer)
    if network.heads:
        return _box_target(runner, tape, placed, names, class_id)
    output = tape.output(layer)
    _, class_id = _best(class_scores(runner, output)[None], names, class_id)
    factors = [Factor([c]) for c in lineage(class_id, runner.program.trees.get(layer))]
    target = ClassTarget(
        kind="class",
        layer=layer,
        value=product(factors, output),
        class_id=class_id,
        name=name_of(names, class_id),
    )
    return target, product_gradient(factors, output)


def _box_target(
    runner: Runner, tape: Tape, placed: Placement, names: Names, class_id: int | None
) -> Seeded:
    outputs = {index: tape.output(index) for index in runner.network.outputs}
    found = decode(runner.network, outputs, runner.program.trees, None)
    box, class_id = _best(found.scores, names, class_id)
    origin = found.origins[box].tolist()
    head = next(head for head in runner.network.heads if head.index == origin[0])
    factors = box_factors(head, origin, class_id, runner.program.trees.get(head.index)).score
    target = BoxTarget(
        kind="box",
        layer=head.index,
        value=product(factors, outputs[head.index]),
        class_id=class_id,
        name=name_of(names, class_id),
        **vars(box_origin(head, origin)),
        xyxy=in_pixels(on_picture(found.boxes, placed)[box], placed.original).tolist(),
    )
    return target, product_gradient(factors, outputs[head.index])


def _best(scores: Array, names: Names, class_id: int | None) -> tuple[int, int]:
    """The row and the class of the largest score, of any class or of the one given."""
    among = scores if class_id is None else scores[:, class_id, None]
    if not np.isfinite(among).any():
        hint = f"{command('forward')} shows the layer at which that starts"
        raise DarkcliError("the scores are NaN or infinite, so they have no gradient", hint=hint)
    row, best = divmod(int(np.where(np.isfinite(among), among, -np.inf).argmax()), among.shape[1])
    class_id = best if class_id is None else class_id
    if not among.any():
        label = class_label(class_id, name_of(names, class_id))
        hint = f"choose another {option('class_', flag='--class')}, or a {option('layer')}"
        raise DarkcliError(f"{label} scores exactly 0, so it has no gradient", hint=hint)
    return row, class_id
