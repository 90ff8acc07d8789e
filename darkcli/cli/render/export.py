"""`export` for people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.agreement import echo_agreement
from darkcli.cli.render.numbers import error_text
from darkcli.cli.render.output import say
from darkcli.cli.render.precision import echo_layers, echo_outcome
from darkcli.common.wording import bytes_text, listed, plural
from darkcli.tools.export.records import ArraysExport, Export, OnnxExport, WeightsExport

if TYPE_CHECKING:
    from darkcli.darknet.network import Network


def echo_export(result: Export, network: Network) -> None:
    if result.output:
        say(f"wrote {result.output} ({bytes_text(result.bytes or 0)})", style="bold")
    if isinstance(result, ArraysExport):
        say(f"{plural(result.arrays, 'array')} of layers 0 to {result.until}")
    elif isinstance(result, WeightsExport):
        say(f"layers 0 to {result.until}, {plural(result.seen, 'image')} seen")
    elif isinstance(result, OnnxExport):
        outputs = ", ".join(f"{output.name} {_shape(output.shape)}" for output in result.outputs)
        say(f"{result.input_name} {_shape(result.input_shape)} -> {outputs}")
        if result.reduction:
            echo_layers(result.reduction, result.precision, network)
        if result.agreement:
            echo_agreement(result.agreement, result.precision)
        else:
            _echo_verdict(result, network)
        if result.reduction:
            echo_outcome(result, result.reduction)


def _shape(sizes: Sequence[int | None]) -> str:
    return "x".join("N" if size is None else str(size) for size in sizes)


def _echo_verdict(result: OnnxExport, network: Network) -> None:
    if not (verified := result.verified):
        say("not verified", style="yellow")
        return
    check, name, tol = result.difference or verified.worst, verified.input, verified.tol
    place = f"output {check.tensor}" if check.layer is None else network.title(check.layer)
    name, error = name or "random input", error_text(check.error)
    if result.difference:
        say(f"on {name}, onnxruntime first differs from NumPy at {place}", style="bold red")
        say(f"error {error}, over the tolerance of {tol:g}")
    else:
        counts = plural(verified.layer_count, "layer"), plural(len(result.outputs), "output")
        say(f"verified {listed(counts)} on {name}", style="green")
        say(f"worst error {error} (tolerance {tol:g}), at {place}")
    if verified.fed_from is not None:
        say(f"from layer {verified.fed_from} (xnor or stair), each was fed NumPy's input")
