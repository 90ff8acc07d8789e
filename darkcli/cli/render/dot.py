"""A network's graph in Graphviz's language."""

from __future__ import annotations

from collections.abc import Iterator

from darkcli.tools.summary.records import Summary

_COLOURS = {"route": "#fdf0c8", "shortcut": "#dff2d8", "convolutional": "#dbe9fb"}


def dot_lines(summary: Summary) -> Iterator[str]:
    """The layers of a summary, and the edges among them."""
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
