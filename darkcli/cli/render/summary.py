"""`summary` for people, as CSV, and as a graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from darkcli.cli.render.output import Styled, echo, echo_csv, say
from darkcli.cli.render.table import (
    Bar,
    Numbers,
    bars,
    echo_table,
    echo_totals,
    folding,
    left,
    percent,
    right,
    short_type,
)
from darkcli.common.text import printable
from darkcli.common.wording import bytes_text, plural
from darkcli.darknet.gpu_memory import Training, TrainingOnGpu
from darkcli.darknet.shape import dims
from darkcli.tools.summary import HeadSummary, LayerSummary, Summary

_COLOURS = {"route": "#fdf0c8", "shortcut": "#dff2d8", "convolutional": "#dbe9fb"}


def echo_summary(summary: Summary, stride: bool, receptive_field: bool) -> None:
    say(f"{summary.cfg}: input {summary.input_shape} (CxHxW)", style="bold")
    _echo_layers(summary, stride, receptive_field)
    if summary.heads:
        echo("")
        _echo_heads(summary.heads)
    echo("")
    size, flops = summary.weights_bytes, summary.flops
    echo_totals(
        {
            "Parameters": f"{summary.params:,} in {plural(summary.layer_count, 'layer')}",
            "Operations": f"{flops / 1e9:,.3f} BFLOPs ({flops:,})",
            "Weights file": f"{bytes_text(size)} ({size:,} bytes)",
            "Training": _training_text(summary.training),
        }
    )
    _echo_verdict(summary.training)


def _training_text(training: Training) -> str:
    batch, (width, height) = training.batch, training.largest_size
    text = f"{bytes_text(training.bytes)} of GPU arrays"
    if width * height > 1:
        text += f" at {width}x{height}"
    text += f", batch={batch}, subdivisions={training.subdivisions}"
    if training.least_bytes < training.bytes:
        text += f" ({bytes_text(training.least_bytes)} with {batch})"
    return text


def _echo_verdict(training: Training) -> None:
    if training.batch_assumed:
        say(f"This cfg has batch=1 and is not for training, so batch={training.batch} is assumed.")
    if not isinstance(training, TrainingOnGpu):
        return
    echo("")
    say(f"Training {training.verdict}.", style="bold green" if training.fits else "bold red")
    if training.least_subdivisions:
        say(f"The least subdivisions that fits is {training.least_subdivisions}.")
    elif training.fitting_size:
        width, height = training.fitting_size
        say(f"No subdivisions fits at this size. The largest size that does is {width}x{height}.")
    if training.command:
        echo(printable(f"  {training.command}"))
    elif training.advice:
        say(f"{training.advice.capitalize()}.")


def _echo_layers(summary: Summary, stride: bool, receptive_field: bool) -> None:
    columns = [right("#"), left("type"), folding("from"), folding("kernel"), right("CxHxW")]
    columns += [right("params"), right("MFLOPs"), right("share"), bars()]
    columns += [right("stride")] if stride else []
    columns += [right("field")] if receptive_field else []
    most = max((layer.flops for layer in summary.layers), default=0) or 1
    digits, heads = 1 if summary.flops > 1e9 else 3, {head.index for head in summary.heads}

    def cells(layer: LayerSummary) -> Iterator[object]:
        yield layer.index
        yield Styled(short_type(layer.type), "bold magenta" if layer.index in heads else "")
        yield Numbers(layer.sources) or "-"
        yield layer.detail or "-"
        yield layer.output
        yield f"{layer.params:,}" if layer.params else "-"
        yield f"{layer.flops / 1e6:,.{digits}f}" if layer.flops else "-"
        yield percent(layer.flops / summary.flops) if layer.flops else "-"
        yield Bar(layer.flops / most)
        if stride:
            yield _pair(layer.stride)
        if receptive_field:
            yield _pair(layer.receptive_field)

    echo_table(columns, (list(cells(layer)) for layer in summary.layers))


def _echo_heads(heads: Sequence[HeadSummary]) -> None:
    figures = map(right, ("classes", "grid HxW", "stride"))
    echo_table(
        [right("#"), left("head"), *figures, folding("anchors WxH")],
        (
            [
                head.index,
                head.type,
                head.classes,
                dims(head.grid),
                _pair(head.stride),
                " ".join(f"{w:g}x{h:g}" for w, h in head.anchors) or "-",
            ]
            for head in heads
        ),
    )


def _pair(values: Sequence[float]) -> str:
    return "x".join(map(str, values[:1] if values[0] == values[1] else values))


def echo_summary_csv(summary: Summary) -> None:
    heading = "index type line sources detail channels height width params flops"
    heading += " stride_y stride_x receptive_field_y receptive_field_x"
    echo_csv([heading.split()])
    echo_csv(
        [
            *(layer.index, layer.type, layer.line, " ".join(map(str, layer.sources)), layer.detail),
            *(*layer.output, layer.params, layer.flops, *layer.stride, *layer.receptive_field),
        ]
        for layer in summary.layers
    )


def dot_lines(summary: Summary) -> Iterator[str]:
    """The layers of a summary, and the edges among them, in Graphviz's language."""
    shown = {layer.index for layer in summary.layers}
    heads = {head.index for head in summary.heads}
    yield "digraph network {"
    yield '  node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11];'
    if 0 in shown:
        yield f'  input [label="input\\n{summary.input_shape}", fillcolor=white];'
        yield "  input -> 0;"
    for layer in summary.layers:
        index = layer.index
        label = f"{index} {layer.type} {layer.detail}".rstrip()
        colour = "#fadcd9" if index in heads else _COLOURS.get(layer.type, "#eeeeee")
        yield f'  {index} [label="{label}\\n{layer.output}", fillcolor="{colour}"];'
        yield from (f"  {source} -> {index};" for source in layer.sources if source in shown)
    yield "}"
