"""`export` for people. Of an fp16 or int8 file, also its worst layers, its size and its speed."""

from __future__ import annotations

from collections.abc import Sequence

from darkcli.cli.render.agreement import advice, echo_agreement
from darkcli.cli.render.output import echo, say
from darkcli.cli.render.table import (
    Bar,
    bars,
    echo_table,
    error_text,
    left,
    percent,
    right,
    short_type,
)
from darkcli.common.wording import bytes_text, listed, plural, ranges
from darkcli.darknet.network import Network
from darkcli.runtime.metadata import MOST_DETECTIONS
from darkcli.tools.agreement.records import Agreement
from darkcli.tools.export.records import (
    ArraysExport,
    Export,
    ModelExport,
    NmsInside,
    Reduction,
    Speed,
    WeightsExport,
)
from darkcli.tools.export.targets import TARGETS

_SHOWN = 5  # layers
_ALIKE = 1.1  # times within this ratio are called the same
_CURES = {
    "int8": "more pictures, like those that it will meet; --keep-float; or --precision fp16",
    "integer": "more pictures, like those that it will meet, or --precision int8",
    "fp16": "--keep-float, or --precision fp32",
}
_GOOD_FOR = {
    "int8": "int8 still pays where space is short, and on NPUs and CPUs that are built for it",
    "integer": "an integer file still pays on NPUs, many of which run nothing else",
    "fp16": "fp16 still pays where space is short, and on GPUs, which compute in it",
}


def echo_export(result: Export, network: Network) -> None:
    if result.output:
        files = listed(result.files) if isinstance(result, ModelExport) else result.output
        say(f"wrote {files} ({bytes_text(result.bytes or 0)})", style="bold")
    if isinstance(result, ArraysExport):
        say(f"{plural(result.arrays, 'array')} of layers 0 to {result.until}")
    elif isinstance(result, WeightsExport):
        say(f"layers 0 to {result.until}, {plural(result.seen, 'image')} seen")
    elif isinstance(result, ModelExport):
        outputs = ", ".join(f"{output.name} {_shape(output.shape)}" for output in result.outputs)
        say(f"{result.input_name} {_shape(result.input_shape)} -> {outputs}")
        if result.reduction:
            _echo_layers(result.reduction, result.precision, network)
        if result.agreement:
            echo_agreement(result.agreement, result.precision)
        else:
            _echo_verdict(result, network)
        if result.nms:
            _echo_nms(result.nms, passed=not result.difference)
        if result.reduction:
            echo_outcome(result, result.reduction)
        if result.output:
            say(f"feed it: {result.how_to_feed}")
            say(f"read it: {result.how_to_read}")
        if result.output and result.target:
            say(TARGETS[result.target].basis)
        if result.output and result.config:
            say("copy both files to Frigate's /config/model_cache, and put this in its config:")
            echo("", *result.config.splitlines())


def _echo_nms(nms: NmsInside, passed: bool) -> None:
    if nms.check and passed:
        where = f" and {plural(nms.change.pictures, 'picture')}" if nms.change else ""
        say(f"verified its threshold and NMS on made-up scores{where}", style="green")
    elif nms.check:
        say("its NMS keeps other boxes than darkcli's does", style="bold red")
    why = "" if nms.as_in_cfg else "ONNX's NMS has plain IoU, where the cfg asks for DIoU"
    if (change := nms.change) and (why or change.lost):
        why = why or f"it gives at most {MOST_DETECTIONS} boxes"
        counts = f"loses {change.lost:,} of {change.kept + change.lost:,} detections"
        say(f"{why}: that {counts}, and adds {change.new:,}", style="yellow" if change.lost else "")
    elif why:
        say(f"{why}; --calibrate PICTURES counts the boxes that this changes", style="yellow")


def _shape(sizes: Sequence[int | None]) -> str:
    return "x".join("N" if size is None else str(size) for size in sizes)


def _echo_verdict(result: ModelExport, network: Network) -> None:
    if not (verified := result.verified):
        say("not verified", style="yellow")
        return
    check, name, tol = result.difference or verified.worst, verified.input, verified.tol
    place = f"output {check.tensor}" if check.layer is None else network.title(check.layer)
    name, error = name or "random input", error_text(check.error)
    if result.difference:
        say(f"on {name}, {result.runtime} first differs from NumPy at {place}", style="bold red")
        say(f"error {error}, over the tolerance of {tol:g}")
    else:
        counts = plural(result.until + 1, "layer"), plural(len(result.outputs), "output")
        say(f"verified {listed(counts)} on {name}", style="green")
        say(f"worst error {error} (tolerance {tol:g}), at {place}")
    if verified.fed_from is not None:
        say(f"from layer {verified.fed_from} (xnor or stair), each was fed NumPy's input")


def _echo_layers(reduction: Reduction, precision: str, network: Network) -> None:
    if precision == "fp16":
        _echo_overflow(reduction, network)
    else:
        _echo_sensitive(reduction)
    if kept := reduction.float_layers:
        say(f"{plural(len(kept), 'layer')} kept in float: {ranges(kept).replace(' ', '')}")
    elif precision == "int8":
        say("no layer kept in float")


def _echo_sensitive(reduction: Reduction) -> None:
    if seen := reduction.calibration:
        split = f" of {seen.split}" if seen.split in ("train", "valid", "test") else ""
        say(f"calibrated on {plural(seen.pictures, 'picture')}{split}; the most sensitive layers:")
    columns = [
        right("#"),
        left("type"),
        right("cfg line"),
        right("of the error"),
        bars(),
        left("in"),
    ]
    rows = [
        [
            own.layer,
            short_type(own.type),
            own.line,
            percent(own.sensitivity),
            Bar(own.sensitivity),
            "float" if own.in_float else "int8",
        ]
        for own in reduction.layers[:_SHOWN]
        if own.sensitivity is not None
    ]
    echo("")
    echo_table(columns, rows)
    echo("")


def _echo_overflow(reduction: Reduction, network: Network) -> None:
    overflowing = [own for own in reduction.layers if own.overflows]
    for own in sorted(overflowing, key=lambda own: own.layer):
        place = network.title(own.layer)
        say(f"{place} reaches {own.peak:,.0f}, and fp16 ends at 65,504", style="yellow")
    if reduction.layers and not overflowing:
        worst = reduction.layers[0]
        where = "" if reduction.calibration else " on made-up inputs"
        place = network.title(worst.layer)
        say(f"nothing overflows{where}: the peak is {worst.peak:,.0f}, in {place}")


def echo_outcome(result: ModelExport, reduction: Reduction) -> None:
    if result.verified and not result.agreement:
        say("its predictions were not compared; --calibrate PICTURES does that", style="yellow")
    ratio = reduction.bytes / reduction.float_bytes
    say(f"size: {ratio:.2f} of the float file's {bytes_text(reduction.float_bytes)}")
    if reduction.speed:
        _echo_speed(reduction.speed, result.precision)
    if result.agreement and not result.agreement.passed:
        say(advice(result.agreement, _CURES[result.precision]))
    if result.agreement and result.precision == "integer":
        _echo_cost(result.agreement)


def _echo_cost(agreement: Agreement) -> None:
    """An NPU leaves no other choice, so a file that fails may still be wanted."""
    metric = "mAP" if agreement.kind == "boxes" else "accuracy"
    if (scores := agreement.scores) and scores.model:
        lost = max(1 - scores.port / scores.model, 0)
        say(f"integers throughout cost {lost:.1%} of the {metric} on these pictures")
    else:
        cost = f"about {agreement.drop:.1%} of the {metric}"
        say(f"integers throughout cost {cost}, by the drop; labelled pictures would measure it")
    if not agreement.passed:
        worst = max([agreement.drop, *(own.least_drop for own in agreement.classes)])
        say(f"to accept that cost, add --max-drop {min(int(100 * worst) + 1, 100) / 100:g}")


def _echo_speed(speed: Speed, precision: str) -> None:
    ratio = speed.ms / speed.float_ms
    if ratio > _ALIKE:
        verdict = f"{ratio:.1f} times SLOWER than float"
    elif ratio < 1 / _ALIKE:
        verdict = f"{1 / ratio:.1f} times as fast as float"
    else:
        verdict = "no faster than float"
    times = f"{speed.ms:.2f} ms against {speed.float_ms:.2f}, {plural(speed.threads, 'thread')}"
    say(f"speed on this CPU: {verdict} ({times})", style="yellow" if ratio > _ALIKE else "")
    if ratio >= 1 / _ALIKE:
        say(_GOOD_FOR[precision])
