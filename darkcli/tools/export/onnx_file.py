"""Building an ONNX model, verifying it, and writing it if it agrees."""

from __future__ import annotations

from itertools import islice

from darkcli.common.files import (
    writing,
)
from darkcli.common.hints import option
from darkcli.darknet.network import lower
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.loader import Loader
from darkcli.runtime.onnx.graph import OPSET
from darkcli.runtime.onnx.metadata import describe
from darkcli.runtime.runner import open_runner
from darkcli.tools.export.model import build_model, require_boxes
from darkcli.tools.export.records import OnnxExport, OnnxOutput, Verification
from darkcli.tools.export.verify import verify


def write_onnx(
    loader: Loader,
    output: str,
    last: int,
    feed: Feed | None,
    *,
    outputs: str | None,
    batch: int | None,
    fit: str | None,
    tol: float | None,
) -> OnnxExport:
    """A `batch` of None is dynamic, and a `tol` of None skips the verification."""
    network, whole = loader.network, last == loader.last
    if outputs == "boxes" and not whole:
        hint = f"leave out {option('until')} or {option('outputs')}"
        raise DarkcliError("boxes need the whole network", hint=hint)
    if boxes := outputs == "boxes" or (outputs is None and whole and bool(network.heads)):
        require_boxes(network)
    names = loader.files.names if whole else ()
    metadata = describe(network, names, fit or network.default_fit, loader.seed, whole=whole)
    loader.files.protect(output, inputs=[feed.file] if feed else [])
    settings = loader.settings._replace(engine="numpy", provider=None, reuse=False)
    runner = open_runner(network, lower(network, last), loader.constants, settings)
    model, shapes = build_model(runner, batch, boxes, metadata)

    verified, difference = None, None
    if tol is not None:
        verdict = verify(runner, model, batch, boxes, [x for x, _ in islice(feed or (), 2)])
        difference = verdict.first_over(tol)
        verified = Verification(
            input=feed.file if feed else None,
            tol=tol,
            fed_from=verdict.fed_from,
            worst=verdict.worst,
            layer_count=len({check.layer for check in verdict.layers}),
        )
    if difference:
        warn(f"{output} was not written, since onnxruntime and NumPy differ at {difference.tensor}")
    else:
        with writing(output) as file:
            file.write(model)
    return OnnxExport(
        **loader.about(),
        output=None if difference else output,
        bytes=None if difference else len(model),
        until=last,
        opset=OPSET,
        input_shape=[batch, *network.input_shape],
        outputs=[OnnxOutput(name, [batch, *shape]) for name, shape in shapes.items()],
        verified=verified,
        difference=difference,
    )
