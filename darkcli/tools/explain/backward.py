"""The gradient of one number, such as a box's score, at each layer and at the input."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import prod, sqrt

import numpy as np

from darkcli.common.arguments import check_choice, check_path, check_whole
from darkcli.common.files import File, PathLike
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs, note_written
from darkcli.common.records import NOT_IN_JSON, ONLY_IF_SET, Record
from darkcli.common.wording import command, option
from darkcli.darknet.about import AboutLayer, AboutModel
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.layers import INPUT
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.ops import Conv, Program
from darkcli.darknet.selection import Layers, layer_index, select_layers
from darkcli.darknet.shape import Shape
from darkcli.draw.pictures import as_image, picture_format, save_picture
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.feed import AboutInput, Feed
from darkcli.media.fitting import Placement
from darkcli.media.npy import write_npy
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.predict.boxes import in_pixels, on_picture
from darkcli.predict.classes import class_label, find_class
from darkcli.predict.classify import class_gradient, class_scores
from darkcli.predict.decoding import decode, decoding_bytes, score_gradient
from darkcli.predict.outputs import require_finite
from darkcli.project.names import name_of
from darkcli.runtime.kernels.statistics import Figures, Statistics
from darkcli.runtime.npz import dumping
from darkcli.runtime.numpy.backward import Tape, unfused
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.explain.saliency import METHODS, Heatmap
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


@dataclass(kw_only=True)
class Gradient(Figures):
    output: Shape
    reached: bool  # whether it leads to the target; if not, the gradient is zero
    norm: float


@dataclass(kw_only=True)
class LayerGradient(Gradient, AboutLayer):
    pass


@dataclass
class HeatmapInfo(Record):
    method: str
    layers: list[int]  # none means the input


@dataclass(kw_only=True)
class Gradients(AboutModel, AboutInput):
    target: Target
    input_gradient: Gradient
    layers: list[LayerGradient]
    heatmap: HeatmapInfo | None = field(metadata=ONLY_IF_SET)
    at_input: Array = field(metadata=NOT_IN_JSON, compare=False, repr=False)  # the values


def backward(
    model: Model | PathLike,
    picture: Source,
    class_: str | int | None = None,
    *,
    layer: int | None = None,
    channel: int | None = None,
    layers: Layers | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    dump: PathLike | None = None,
    output: File | None = None,
    heatmap: PathLike | None = None,
    method: str | None = None,
    heatmap_layers: Layers | None = None,
    overwrite: bool = False,
) -> Gradients:
    """The gradient of the top prediction, of a class, or of the mean of a `layer` or its `channel`.

    `dump` is an .npz for the gradients of the `layers`, and `output` an .npy for the input's.
    `heatmap` is a picture to draw by `method`: "layercam", "gradcam" or "gradient".
    """
    check_path("dump", dump, optional=True)
    check_path("output", output, optional=True, stream=True)
    check_path("heatmap", heatmap, optional=True)
    check_choice("method", method, METHODS)
    if not heatmap and (method or heatmap_layers is not None):
        given = f"{option('method')} and {option('heatmap_layers')}"
        raise DarkcliError(f"{given} need {option('heatmap')}")
    model = as_darknet(model) if dump or output else as_darknet(model).or_random()
    network, method = model.network, method or "layercam"
    last = _target_layer(network, class_, layer, channel)
    shown = {INPUT, *select_layers(network, layers)}
    heated = select_layers(network, heatmap_layers or [], "heatmap_layers")
    names = model.names if last is None else ()
    class_id = None if class_ is None else find_class(network, names, class_)
    feed = model.feed(picture, fit, layout, bgr)
    if heatmap:
        picture_format(heatmap)
    model.require_weights()
    outputs = Outputs([*model.paths(), picture], overwrite)
    outputs.claim(dump, output, heatmap)

    runner, tape, placed = trace(model, plan(network, last, model.settings.max_memory), feed)
    if runner.program.states:
        note("this network is recurrent; these are the gradients of its first step")
    if last is None:
        if network.classes:
            require_finite(runner, feed, tape)
        target, seed = prediction_target(runner, tape, placed, names, class_id)
    else:
        target, seed = layer_target(tape, last, channel)
    heat = Heatmap(network, tape, target.layer, method, heated) if heatmap else None
    found: dict[int, Gradient] = {}
    with ExitStack() as stack:
        about = AboutModel(**model.about()).to_dict()
        meta = {"input": feed.file, **about, "target": target.to_dict()}
        archive = None
        if dump:
            archive = stack.enter_context(
                dumping(stack.enter_context(outputs.open(dump)), meta, feed.leading)
            )
        for index, gradient, reached in _gradients(tape, target.layer, seed):
            found[index] = _figures(gradient, reached)
            if index == INPUT:
                at_input = gradient.copy()
            if archive and index in shown:
                archive.add_layer(index, gradient)
            if heat:
                heat.observe(index, gradient)
        if output:
            file = stack.enter_context(outputs.open(output))
            write_npy(file, at_input[None] if feed.leading else at_input)
        if heat and heatmap:
            save_picture(heat.over(as_image(feed.originals[0]), placed), heatmap, outputs)
    note_written(dump, output, heatmap)
    if heat and not heat.values().any():
        warn(f"the heatmap is blank: {method} finds nothing that raises the target")
    if broken := [index for index, row in found.items() if index != INPUT and (row.nan or row.inf)]:
        warn(f"going back, the first gradient with NaN or infinity is at layer {max(broken)}")
    return Gradients(
        input=feed.file,
        **model.about(),
        target=target,
        input_gradient=found.pop(INPUT),
        layers=[
            LayerGradient(index=index, type=network.layers[index].kind, **vars(found[index]))
            for index in sorted(found.keys() & shown)
        ],
        heatmap=HeatmapInfo(method, [i for i in heat.layers if i != INPUT]) if heat else None,
        at_input=at_input,
    )


def _target_layer(
    network: Network, class_: str | int | None, layer: int | None, channel: int | None
) -> int | None:
    check_whole("channel", channel, 0, optional=True)
    if layer is None:
        if channel is not None:
            raise DarkcliError(f"{option('channel')} needs {option('layer')}")
        return None
    if class_ is not None:
        both = f"{option('class_', flag='--class')} and {option('layer')}"
        raise DarkcliError(f"{both} are two targets", hint="give one")
    index = layer_index(network, layer, "layer")
    if channel is not None and channel >= (count := network.layers[index].shape.c):
        has = f"layer {index} has channels 0 to {count - 1}"
        raise DarkcliError(f"there is no channel {channel}; {has}")
    return index


def _gradients(tape: Tape, last: int, seed: Array) -> Iterator[tuple[int, Array, bool]]:
    """At every layer and at INPUT, and whether each leads to the target."""
    apart = set(range(INPUT, len(tape.program.layers)))
    for index, gradient in tape.backward(last, seed):
        apart.remove(index)
        yield index, gradient, True
    for index in sorted(apart):
        yield index, np.zeros(tape.output(index).shape, np.float32), False


def _figures(gradient: Array, reached: bool) -> Gradient:
    found = Statistics(gradient).figures()
    norm = sqrt((gradient.size - found.nan - found.inf) * (found.mean**2 + found.std**2))
    return Gradient(output=Shape(*gradient.shape), reached=reached, norm=norm, **vars(found))


def plan(network: Network, until: int | None, max_memory: int | None) -> Program:
    """The program for a `Tape`, if there is memory for its values and for the way back."""
    if until is None and network.heads:
        require_detector(network)
    program = lower(network, until, distinct=True)
    columns = (
        node.inputs[0].shape.c * prod([*node.op.window.kernel, *node.output.shape.area])
        for node in program.nodes
        if isinstance(node.op, Conv)
    )
    deltas = 3 * max(value.shape.size for value in (program.input, *program.layers))
    needed = planned_bytes(network, unfused(program), keep_all=True)
    needed += 4 * (deltas + max(columns, default=0))
    if until is None:
        needed += decoding_bytes(network, {}, None)
    require_memory(needed, max_memory, "a backward pass", network.document.file)
    return program


def trace(model: DarknetModel, program: Program, feed: Feed) -> tuple[Runner, Tape, Placement]:
    """Run the only sample of `feed` through a program from `plan`."""
    x, placed = feed.single()
    runner = Runner(model.network, program, model.constants(program), model.settings)
    return runner, Tape(program, runner.constants, x, model.settings.threads), placed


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
    value, seed = class_gradient(output, runner.program.trees.get(layer), class_id)
    target = ClassTarget(
        kind="class",
        layer=layer,
        value=value,
        class_id=class_id,
        name=name_of(names, class_id),
    )
    return target, seed


def _box_target(
    runner: Runner, tape: Tape, placed: Placement, names: Names, class_id: int | None
) -> Seeded:
    outputs = {index: tape.output(index) for index in runner.network.outputs}
    found = decode(runner.network, outputs, runner.program.trees, None)
    box, class_id = _best(found.scores, names, class_id)
    origin = found.origins[box].tolist()
    head = next(head for head in runner.network.heads if head.index == origin[0])
    tree = runner.program.trees.get(head.index)
    value, seed = score_gradient(head, tree, outputs[head.index], origin, class_id)
    target = BoxTarget(
        kind="box",
        layer=head.index,
        value=value,
        class_id=class_id,
        name=name_of(names, class_id),
        **vars(box_origin(head, origin)),
        xyxy=in_pixels(on_picture(found.boxes, placed)[box], placed.original).tolist(),
    )
    return target, seed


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
