"""`export` to ONNX: building the model, verifying it, and wording the verdict."""

from __future__ import annotations

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from darkcli.cli.options.inputs import single_feed
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run
from darkcli.cli.options.tolerance import error_text
from darkcli.cli.render.output import Record, layer_text
from darkcli.common.files import writing
from darkcli.common.units import plural
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError
from darkcli.runtime.onnx import require_extra

if TYPE_CHECKING:
    from darkcli.tools.export.verify import Verdict


def write_onnx(
    request: Request,
    run: Run,
    weights: Path | int,
    output: str,
    last: int,
    *,
    outputs: str | None,
    batch: int | None,
    no_verify: bool,
    tol: float,
    fit: str | None,
    layout: str | None,
) -> tuple[Record, list[str]]:
    """The JSON's fields and the lines for people. A model that differs is not written."""
    require_extra("exporting to ONNX")
    from darkcli.runtime.inputs.fitting import default_fit
    from darkcli.runtime.onnx.graph import OPSET
    from darkcli.tools.export.model import build_model, describe, require_boxes
    from darkcli.tools.export.verify import verify

    network = request.network
    whole = last == len(network.layers) - 1
    if outputs == "boxes" and not whole:
        raise DarkcliError("boxes need the whole network", hint="leave out --until or --outputs")
    if boxes := outputs == "boxes" or (outputs is None and whole and bool(network.heads)):
        require_boxes(network)
    feed = single_feed(request, "export", fit, layout) if request.inputs else None
    seed = weights if isinstance(weights, int) else None
    metadata = describe(network, request.names if whole else (), fit or default_fit(network), seed)
    request.protect(output, inputs=[feed.name] if feed else [])
    runner = run.open(request, weights, until=last)
    model, shapes = build_model(runner, batch, boxes, metadata)
    result: Record = {
        "opset": OPSET,
        "input_shape": [batch, *network.input_shape],
        "outputs": [{"name": name, "shape": [batch, *shape]} for name, shape in shapes.items()],
        "verified": None,
        "difference": None,
    }
    tensors = [
        f"{name} {'x'.join(map(str, [batch or 'N', *shape]))}"
        for name, shape in {"input": network.input_shape, **shapes}.items()
    ]
    lines = [f"{tensors[0]} -> {', '.join(tensors[1:])}", "not verified"]
    if not no_verify:
        verdict = verify(runner, model, batch, boxes, [x for x, _ in islice(feed or (), 2)])
        result |= _verdict_record(verdict, feed.name if feed else None, tol)
        lines[1:] = _verdict_lines(network, verdict, feed.name if feed else "random input", tol)
    if result["difference"] is None:
        with writing(output) as file:
            file.write(model)
    return result, lines


def _verdict_record(verdict: Verdict, name: str | None, tol: float) -> Record:
    first = verdict.first_over(tol)
    verified = {"input": name, "tol": tol, "fed_from": verdict.fed_from}
    return {
        "verified": {**verified, "worst": verdict.worst._asdict()},
        "difference": first._asdict() if first else None,
    }


def _verdict_lines(network: Network, verdict: Verdict, name: str, tol: float) -> list[str]:
    first = verdict.first_over(tol)
    tensor, index, error = first or verdict.worst
    place = f"output {tensor}" if index is None else layer_text(network, index)
    if first:
        lines = [f"on {name}, onnxruntime first differs from NumPy at {place}"]
        lines += [f"error {error_text(error)}, over the tolerance of {tol:g}"]
    else:
        layers = plural(len({check.layer for check in verdict.layers}), "layer")
        lines = [f"verified {layers} and {plural(len(verdict.outputs), 'output')} on {name}"]
        lines += [f"worst error {error_text(error)} (tolerance {tol:g}), at {place}"]
    if verdict.fed_from is not None:
        lines += [f"from layer {verdict.fed_from} (xnor or stair), each was fed NumPy's input"]
    return lines
