"""Writing a model in any format, if its runtime gets from it what the NumPy engine gets."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name

from darkcli.common.files import failure
from darkcli.common.machine import require_memory
from darkcli.common.outputs import Outputs
from darkcli.common.wording import option
from darkcli.darknet import ops
from darkcli.darknet.network import lower
from darkcli.errors import warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.runtime.metadata import MOST_DETECTIONS, ULTRALYTICS, BuiltInNms, describe
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.relative_error import TOLERANCE
from darkcli.runtime.runner import open_runner
from darkcli.runtime.stored import StoredModel
from darkcli.runtime.tflite.predictor import int8_levels
from darkcli.runtime.translation import INPUT, outputs_of
from darkcli.tools.agreement import measure_agreement
from darkcli.tools.agreement.samples import Samples
from darkcli.tools.export.formats import Format
from darkcli.tools.export.layouts import LAYOUTS, choose_layout
from darkcli.tools.export.precision import MOST_TO_VERIFY, Precision, readable
from darkcli.tools.export.records import Check, ModelExport, ModelOutput, Verification
from darkcli.tools.export.reduction import reduce
from darkcli.tools.export.targets import FRIGATE, frigate_files
from darkcli.tools.export.usage import as_int8, how_to_feed, how_to_read
from darkcli.tools.export.verifying import measure_speed, verify
from darkcli.tools.export.writer import Form, Writer

# For an fp16 file that has no pictures to be judged on. It is there to catch a broken file: sound
# detectors reach 0.045, since on noise all their scores are tiny.
FP16_TOLERANCE = 0.2


def write_model(
    darknet: DarknetModel,
    output: str,
    format: Format,
    last: int,
    feed: Feed | None,
    precision: Precision,
    *,
    outputs: str | None,
    built_in: BuiltInNms | None,
    target: str | None,
    batch: int | None,
    input_name: str | None,
    verifying: bool,
    tol: float | None,
    overwrite: bool,
) -> ModelExport:
    """A `batch` of None is dynamic."""
    network, whole, fit = darknet.network, last == darknet.last, precision.fit
    layout = choose_layout(network, format, outputs, whole)
    names = precision.class_names() if whole else ()
    metadata = describe(network, names, fit, darknet.seed, whole=whole, layout=format.layout)
    metadata |= {"precision": precision.name, "outputs": layout}
    if layout == ULTRALYTICS:
        metadata["box_units"] = format.box_units
    if built_in:
        metadata["built_in_nms"] = json.dumps(built_in._asdict())
    usual_name = format.ultralytics_input if layout == ULTRALYTICS or built_in else INPUT
    beside, config = frigate_files(network, names, output) if target == FRIGATE else ({}, None)
    kind: type[Writer] = resolve_name(format.writer)
    files = Outputs([*darknet.paths(), feed and feed.file], overwrite)
    kind.claim(output, files)
    files.claim(*(path for path, data in beside.items() if not _holds(path, data)))
    if not os.path.isdir(os.path.dirname(output) or "."):  # said now, not after minutes of work
        raise failure(OSError(errno.ENOENT, os.strerror(errno.ENOENT)), "write", output)
    settings = darknet.settings._replace(engine="numpy", provider=None, reuse=False)
    runner = open_runner(network, lower(network, last), darknet.constants, settings)
    require_memory(COPIES * runner.weights_bytes, settings.max_memory, "exporting it", network.file)
    form = Form(batch, LAYOUTS[layout](runner, format), metadata, input_name or usual_name)
    writer = kind(runner, form)
    model = writer.build_float()
    declared = form.outputs(runner)
    if built_in:
        states = outputs_of(runner.program, ())
        declared = {format.ultralytics_output: (MOST_DETECTIONS, 6), **states}
    result = ModelExport(
        **darknet.about(),
        output=None,
        bytes=None,
        until=last,
        format=format.name,
        runtime=format.runtime,
        opset=writer.opset,
        input_shape=writer.input_shape(),
        outputs=[ModelOutput(n, writer.output_shape(n, shape)) for n, shape in declared.items()],
        verified=None,
        difference=None,
        precision=precision.name,
        input_name=form.input_name,
        how_to_feed=how_to_feed(network, format, fit),
        how_to_read=how_to_read(writer, fit, whole, built_in),
        target=target,
        config=config,
    )

    # With pictures, the float model is held to NumPy's numbers, and the file to its predictions.
    by_numbers_alone = precision.name == "fp16" and precision.pictures is None
    if tol is None:
        tol = FP16_TOLERANCE if by_numbers_alone else TOLERANCE
    if verifying and not by_numbers_alone:
        result.verified, result.difference = _verified(writer, model, feed, tol)
    unseen = None
    if precision.name != "fp32" and not result.difference:
        float_model = model
        model, result.reduction, unseen = reduce(writer, precision, len(model), feed, verifying)
        if precision.name == "integer":
            usage = as_int8(result.how_to_feed, result.how_to_read, *int8_levels(model))
            result.how_to_feed, result.how_to_read = usage
        if unseen:
            stored = StoredModel(model, writer.session, form.interface(runner), COPIES * len(model))
            result.agreement = measure_agreement(stored, unseen, precision.max_drop)
        elif verifying:
            result.verified, result.difference = _verified(writer, model, feed, tol)
        if verifying and not _fault(result):
            result.reduction.speed = measure_speed(writer, float_model, model)

    if built_in and not _fault(result):
        from darkcli.tools.export.detections import add_nms  # which needs ONNX's extra

        feeds = _feeds(feed, unseen, precision) if verifying else None
        model, result.nms = add_nms(writer, model, built_in, feeds)
        if result.nms.check and result.nms.check.error > TOLERANCE:
            result.difference = result.nms.check

    if why := _fault(result):
        warn(f"{output} was not written, since {why}")
    else:
        contents = writer.files(output, model) | beside
        with files.together():
            for path, data in contents.items():
                files.write(path, data)
        result.output, result.files, result.bytes = output, list(contents), len(model)
    return result


def _holds(path: str, data: bytes) -> bool:
    file = Path(path)
    return file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data


def _feeds(feed: Feed | None, unseen: Samples | None, precision: Precision) -> Iterable[Feed]:
    """The pictures to verify on."""
    if unseen is None and precision.pictures is not None:
        unseen, _ = readable(precision.samples("valid"), MOST_TO_VERIFY)
    if unseen:
        return (own for _, own in unseen.feeds("verifying NMS"))
    return [feed] if feed else []


def _fault(result: ModelExport) -> str | None:
    if result.difference:
        return f"{result.runtime} and NumPy differ at {result.difference.tensor}"
    if result.agreement and not result.agreement.passed:
        return f"in {result.precision} it loses more than {option('max_drop')} allows"
    return None


def _verified(
    writer: Writer, model: bytes, feed: Feed | None, tol: float
) -> tuple[Verification, Check | None]:
    """With the first check that is over the tolerance."""
    checks = verify(writer, model, [x for x, _ in islice(feed or (), 2)])
    jump = ops.first_jump(writer.runner.program.nodes)
    verified = Verification(
        input=feed.file if feed else None,
        tol=tol,
        fed_from=jump.layer if jump else None,
        worst=max(checks, key=lambda check: check.error),
    )
    return verified, next((check for check in checks if check.error > tol), None)
