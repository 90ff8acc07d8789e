from __future__ import annotations

from contextlib import ExitStack
from math import log10
from typing import TYPE_CHECKING

import click

from darkcli.cli.options.inputs import single_feed
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import (
    FILE,
    NPY,
    NPZ,
    examples,
    fit_option,
    format_option,
    layers_option,
    layout_option,
    model_options,
)
from darkcli.cli.render.output import (
    Record,
    binary_output,
    echo,
    echo_json,
    note,
    note_written,
    percent,
    say,
    short_type,
    warning,
)
from darkcli.cli.render.table import echo_table
from darkcli.common.units import plural
from darkcli.darknet.layers import INPUT
from darkcli.darknet.network import Network
from darkcli.darknet.selection import layer_index, select_layers
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.tensor import Array

_BAR = 10  # characters for the largest norm, and one fewer for each factor of ten below it


@click.command(
    "backward",
    epilog=examples(
        "backward yolov4-tiny.weights dog.jpg --class dog --heatmap dog-heat.png",
        "backward my.cfg image.npy --layer 12 --channel 3 -o gradient.npy",
    ),
)
@model_options("weights", "names", "input")
@fit_option
@layout_option
@click.option("--class", "wanted", metavar="NAME|ID", help="Target: its score, or its best box.")
@click.option("--layer", type=int, metavar="N", help="Target: the mean of this layer's output.")
@click.option("--channel", type=click.IntRange(0), metavar="C", help="Only this channel of it.")
@layers_option
@click.option("--dump", type=NPZ, metavar="OUT.npz", help="Save the shown gradients.")
@click.option("-o", "--output", type=NPY, metavar="OUT.npy", help="Save the input's gradient.")
@click.option("--heatmap", type=FILE, metavar="OUT.png", help="Draw what the target depends on.")
@click.option(
    "--method",
    type=click.Choice(["gradient", "gradcam", "layercam"]),
    help="Of the heatmap. Default: layercam.",
)
@click.option("--heatmap-layers", metavar="LAYERS", help="Make the heatmap from these layers.")
@run_options()
@format_option()
def command(
    request: Request,
    fit: str | None,
    layout: str | None,
    wanted: str | None,
    layer: int | None,
    channel: int | None,
    layers: str | None,
    dump: str | None,
    output: str | None,
    heatmap: str | None,
    method: str | None,
    heatmap_layers: str | None,
    run: Run,
    form: str,
) -> None:
    """Show the gradient of a prediction at each layer, or as a heatmap.

    The target is the top prediction, unless --class or --layer chooses another. Without weights,
    it shows what random ones give.
    """
    from darkcli.draw import boxes as drawing
    from darkcli.predict.classes import find_class
    from darkcli.runtime.arrays.dump import dumping, layer_key
    from darkcli.runtime.arrays.npy import write_npy
    from darkcli.runtime.runner import get_weights
    from darkcli.tools.explain import backward, targets
    from darkcli.tools.explain.saliency import Heatmap

    if output == "-" and form == "json":
        raise click.UsageError("-o - and --json both want standard output; give one.")
    if wanted is not None and layer is not None:
        raise click.UsageError("--class and --layer are two targets; give one.")
    if channel is not None and layer is None:
        raise click.UsageError("--channel needs --layer.")
    if (method or heatmap_layers) and not heatmap:
        raise click.UsageError("--method and --heatmap-layers need --heatmap.")
    network, method = request.network, method or "layercam"
    last = None if layer is None else _target_layer(network, layer, channel)
    shown = select_layers(network, layers)
    heated = select_layers(network, heatmap_layers) if heatmap_layers else []
    names = request.names if last is None else ()
    class_id = None if wanted is None else find_class(network, names, wanted)
    feed = single_feed(request, "backward", fit, layout)
    if heatmap:
        drawing.picture_format(heatmap)
    weights = run.weights(request, just_looking=not (dump or output))
    request.protect(dump, output, heatmap, inputs=[feed.name])
    program = backward.plan(network, last, run.settings.max_memory)
    x, placed = feed.single()  # only now, since fitting it takes memory too
    runner, tape = backward.trace(program, get_weights(network, weights, last), run.settings, x)
    if runner.program.states:
        note("this network is recurrent; these are the gradients of its first step")
    if last is None:
        target = targets.prediction_target(runner, tape, placed, names, class_id)
    else:
        target = targets.layer_target(tape, last, channel)
    heat = Heatmap(network, tape, target.layer, method, heated) if heatmap else None
    about = {"input": feed.name, **request.about(weights)}
    with ExitStack() as stack:
        meta = {**about, "target": target.record}
        archive = stack.enter_context(dumping(dump, meta, feed.leading)) if dump else None
        file = stack.enter_context(binary_output(output)) if output else None

        def observe(index: int, gradient: Array) -> None:
            if archive and (index == INPUT or index in shown):
                archive.add("input" if index == INPUT else layer_key(index), gradient)
            if file and index == INPUT:
                write_npy(file, (gradient[None] if feed.leading else gradient).copy())
            if heat:
                heat.observe(index, gradient)

        result: Record = about | backward.measure(network, tape, target, observe)
        if heat and heatmap:
            drawing.save_picture(heat.over(drawing.original_picture(feed), placed), heatmap)
            result["heatmap"] = {"method": method, "layers": [i for i in heat.layers if i != INPUT]}
            if not heat.values().any():
                warning(f"the heatmap is blank: {method} finds nothing that raises the target")
    broken = [row["index"] for row in result["layers"] if row["nan"] or row["inf"]]
    result["layers"] = [row for row in result["layers"] if row["index"] in shown]
    if form == "json":
        echo_json(result)
    elif output != "-":
        say(f"{feed.name}: gradient of {targets.describe(target.record)}", bold=True)
        _echo_gradients(result)
    note_written(dump, output, heatmap)
    if broken:
        warning(f"going back, the first gradient with NaN or infinity is at layer {broken[-1]}")


def _target_layer(network: Network, number: int, channel: int | None) -> int:
    layer = network.layers[layer_index(network, number)]
    if channel is not None and channel >= layer.shape.c:
        has = f"layer {layer.index} has channels 0 to {layer.shape.c - 1}"
        raise DarkcliError(f"there is no channel {channel}; {has}")
    return layer.index


def _echo_gradients(result: Record) -> None:
    target, at_input = result["target"], {"index": "", "type": "input", **result["input_gradient"]}
    if target["kind"] == "box":
        box, (row, col) = ",".join(f"{n:.0f}" for n in target["xyxy"]), target["cell"]
        say(f"head {target['head']}, anchor {target['anchor']}, row {row}, column {col}; at {box}")
    rows = [at_input, *(row for row in result["layers"] if row["reached"])]
    top = max((row["norm"] for row in rows if row["norm"] > 0), default=1)

    def bar(norm: float) -> str:
        return "#" * max(round(_BAR + log10(norm / top)), 1) if norm > 0 else ""

    echo_table(
        [">#", "type", ">CxHxW", ">min", ">max", ">zeros", ">norm", "log norm"],
        (
            [
                row["index"],
                short_type(row["type"]),
                row["output"],
                *(f"{row[key]:.1e}" for key in ("min", "max")),
                percent(row["zeros"]),
                f"{row['norm']:.1e}",
                "NaN or inf" if row["nan"] or row["inf"] else bar(row["norm"]),
            ]
            for row in rows
        ),
    )
    if apart := len(result["layers"]) + 1 - len(rows):
        echo("", f"Left out: {plural(apart, 'layer')} that the target does not depend on.")
