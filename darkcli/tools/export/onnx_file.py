"""Building an ONNX model, verifying it, and writing it if it agrees."""

from __future__ import annotations

import errno
import os
from itertools import islice

from darkcli.common.files import failure
from darkcli.common.outputs import Outputs
from darkcli.common.wording import option
from darkcli.darknet.network import lower
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.runtime.onnx.graph import INPUT, OPSET
from darkcli.runtime.onnx.metadata import describe
from darkcli.runtime.relative_error import TOLERANCE
from darkcli.runtime.runner import Runner, open_runner
from darkcli.tools.agreement import measure_agreement
from darkcli.tools.export.model import Form, build_model, require_boxes
from darkcli.tools.export.precision import Precision
from darkcli.tools.export.records import Check, OnnxExport, OnnxOutput, Verification
from darkcli.tools.export.verify import verify

# For an fp16 file that has no pictures to be judged on. It is there to catch a broken file: sound
# detectors reach 0.045, since on noise all their scores are tiny.
FP16_TOLERANCE = 0.2


def write_onnx(
    darknet: DarknetModel,
    output: str,
    last: int,
    feed: Feed | None,
    precision: Precision,
    *,
    outputs: str | None,
    batch: int | None,
    input_name: str | None,
    verifying: bool,
    tol: float | None,
    overwrite: bool,
) -> OnnxExport:
    """A `batch` of None is dynamic."""
    network, whole = darknet.network, last == darknet.last
    if outputs == "boxes" and not whole:
        hint = f"leave out {option('until')} or {option('outputs')}"
        raise DarkcliError("boxes need the whole network", hint=hint)
    if boxes := outputs == "boxes" or (outputs is None and whole and bool(network.heads)):
        require_boxes(network)
    names = precision.class_names() if whole else ()
    metadata = describe(network, names, precision.fit, darknet.seed, whole=whole)
    form = Form(batch, boxes, metadata | {"precision": precision.name}, input_name or INPUT)
    files = Outputs([*darknet.paths(), feed and feed.file], overwrite)
    files.claim(output)
    if not os.path.isdir(os.path.dirname(output) or "."):  # said now, not after minutes of work
        raise failure(OSError(errno.ENOENT, os.strerror(errno.ENOENT)), "write", output)
    settings = darknet.settings._replace(engine="numpy", provider=None, reuse=False)
    runner = open_runner(network, lower(network, last), darknet.constants, settings)
    model, shapes = build_model(runner, form)
    result = OnnxExport(
        **darknet.about(),
        output=None,
        bytes=None,
        until=last,
        opset=OPSET,
        input_shape=[batch, *network.input_shape],
        outputs=[OnnxOutput(name, [batch, *shape]) for name, shape in shapes.items()],
        verified=None,
        difference=None,
        precision=precision.name,
        input_name=form.input_name,
    )

    # With pictures, the float model is held to NumPy's numbers, and the file to its predictions.
    by_numbers_alone = precision.name == "fp16" and precision.pictures is None
    if tol is None:
        tol = FP16_TOLERANCE if by_numbers_alone else TOLERANCE
    if verifying and not by_numbers_alone:
        result.verified, result.difference = _verified(runner, model, form, feed, tol)
    if precision.name != "fp32" and not result.difference:
        from darkcli.tools.export.smaller.reducing import reduce
        from darkcli.tools.export.smaller.speed import measure_speed

        float_model = model
        model, result.reduction, unseen = reduce(
            runner, precision, form, len(model), feed, verifying
        )
        if unseen:
            result.agreement = measure_agreement(model, unseen, precision.max_drop)
        elif verifying:
            result.verified, result.difference = _verified(runner, model, form, feed, tol)
        if verifying and not _fault(result):
            result.reduction.speed = measure_speed(float_model, model, settings)

    if why := _fault(result):
        warn(f"{output} was not written, since {why}")
    else:
        files.write(output, model)
        result.output, result.bytes = output, len(model)
    return result


def _verified(
    runner: Runner, model: bytes, form: Form, feed: Feed | None, tol: float
) -> tuple[Verification, Check | None]:
    verdict = verify(runner, model, form.batch, form.boxes, [x for x, _ in islice(feed or (), 2)])
    verified = Verification(
        input=feed.file if feed else None,
        tol=tol,
        fed_from=verdict.fed_from,
        worst=verdict.worst,
        layer_count=len({check.layer for check in verdict.layers}),
    )
    return verified, verdict.first_over(tol)


def _fault(result: OnnxExport) -> str | None:
    if result.difference:
        return f"onnxruntime and NumPy differ at {result.difference.tensor}"
    if result.agreement and not result.agreement.passed:
        return f"in {result.precision} it loses more than {option('max_drop')} allows"
    return None
