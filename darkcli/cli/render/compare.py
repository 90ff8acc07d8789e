"""`compare` for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import echo_table, error_text, folding, left, right, short_type
from darkcli.common.wording import layer_ranges, layer_title, listed, plural
from darkcli.darknet.shape import dims

if TYPE_CHECKING:
    from darkcli.tools.compare.layers import Comparison, LayerMatch, LayerNoise


_ROUNDING = 1e-2  # an error that float16 or TF32 can cause
_NOISIEST = 5
_NONE = 1e-5  # below this, it is float32's own rounding
_NAMED = 3  # of those, in words
_TOO_MUCH = {"int8": 0.3, "float16": 0.02}  # for rounding to add in one layer


def echo_comparison(result: Comparison, every_row: bool) -> None:
    shown = result.layers if every_row else _rows_that_matter(result)
    _echo_errors(result, shown)
    if hidden := len(result.layers) - len(shown):
        say(f"({plural(hidden, 'more layer')}; --all lists every one)", style="dim")
    echo("")
    if result.unmatched_layers:
        say(f"no tensor matches {layer_ranges(result.unmatched_layers)}")
    if names := result.unmatched_tensors:
        say(f"no layer matches {plural(len(names), 'tensor')}: {listed(names, limit=8)}")
    if (first := result.first_divergence) is None:
        matched = sum(row.tensor is not None for row in result.layers)
        worst = max([*_errors(result), *(row.error for row in result.outputs)])
        count = f"{matched:,} of {plural(len(result.layers), 'layer')}"
        verdict = f"worst error {error_text(worst)} (tolerance {result.tol:g})"
        say(f"no divergence in {count}: {verdict}", style="bold green")
    else:
        say(f"first divergence: {_title(result, first)}", style="bold red")
        for line in _details(result, first):
            say(line)
    for line in _noise_lines(result):
        say(line)


def _errors(result: Comparison) -> list[float]:
    return [row.error for row in result.layers if row.error is not None]


def _title(result: Comparison, index: int) -> str:
    return layer_title(index, result.layers[index].type, result.layers[index].line)


def _rows_that_matter(result: Comparison) -> list[LayerMatch]:
    """Each divergence with its matched neighbours, or else the worst layer; and the last."""
    matched = [row for row in result.layers if row.error is not None]
    divergences = {result.first_divergence, result.unexplained, *(c.layer for c in result.causes)}
    chosen = {row.index for row in matched[-1:]}
    chosen.update(row.index for row in (*_noisiest(result), *(_steepest(result) or ())))
    for index in divergences:
        if index is not None:
            before = [row.index for row in matched if row.index < index]
            after = [row.index for row in matched if row.index > index]
            chosen.update([*before[-1:], index, *after[:1]])
    if matched and result.first_divergence is None:
        chosen.add(max(matched, key=lambda row: row.error or 0).index)
    return [row for row in result.layers if row.index in chosen]


def _echo_errors(result: Comparison, layers: Sequence[LayerMatch]) -> None:
    def cells(error: float | None, tensor: str, index: int | None = None) -> list[object]:
        noise = _noise_cells(result, index)
        if error is None:
            return ["-", "", *noise, ""]
        if error > result.tol:
            return [Styled(error_text(error), "red"), Styled("!", "bold red"), *noise, tensor]
        return [error_text(error), "", *noise, tensor]

    rows: list[list[object]] = []
    if result.input_error is not None:
        rows.append(["", "input", "", "", *cells(result.input_error, "input")])
    for row in layers:
        tensor = f"{row.tensor} (HWC)" if row.layout == "hwc" else row.tensor or ""
        identity = row.index, short_type(row.type), row.line, row.output
        rows.append([*identity, *cells(row.error, tensor, row.index)])
    rows += [["", "decoded", "", "", *cells(row.error, row.name)] for row in result.outputs]
    figures = map(right, ("line", "CxHxW", "error"))
    noise = [right("added"), right("total")] if result.noise else []
    columns = [right("#"), left("type"), *figures, left(""), *noise, folding("port's tensor")]
    echo_table(columns, rows)


def _details(result: Comparison, first: int) -> Iterator[str]:
    row, tol = result.layers[first], result.tol
    if first in result.unchecked_layers:
        yield f"the port goes on from here, but without a tensor of {row.output}"
        yield "check its padding, stride and number of filters"
        return
    if row.error is None or row.error <= tol:
        wrong = " and ".join(output.name for output in result.outputs if output.error > tol)
        yield f"the decoded {wrong} differ, although no matched layer does"
        if wrong == "confs":
            yield "check that a score is the objectness times the class's probability"
        else:
            yield "check the port's anchors, mask, scale_x_y and new_coords"
        return
    if row.layout is None:
        yield f"the port's {row.tensor} is {dims(row.tensor_shape or ())}, not {row.output}"
    elif not isfinite(row.error):
        yield "NaN or infinity is in only one of the two"
    else:
        yield f"error {error_text(row.error)}, over the tolerance of {tol:g}"
    start = max((r.index for r in result.layers[:first] if r.tensor is not None), default=-1) + 1
    if start < first:
        yield f"it may begin earlier, since nothing matches {layer_ranges(range(start, first))}"
    yield from _causes(result)
    if any(cause.code == "float16" for cause in result.causes) and result.unexplained is None:
        yield f"to allow for float16, {_looser(result)}"
    if not (result.causes or _is_quantised(result)) and max(_errors(result)) < _ROUNDING:
        like = "as with float16 or TF32"
        yield f"every error is below {_ROUNDING:g}, {like}; if so, {_looser(result)}"


def _looser(result: Comparison) -> str:
    return f"raise --tol to {2 * max(_errors(result)):.1g}"


def _is_quantised(result: Comparison) -> bool:
    return result.noise is not None and result.noise.precision == "int8"


def _causes(result: Comparison) -> Iterator[str]:
    for cause in result.causes:
        together = {other.code for other in result.causes if other.layer == cause.layer}
        if cause.code == "input" and together == {"input", "resize"}:
            continue  # the resize says which other input it was
        label = "likely cause" if cause.layer == result.first_divergence else "further cause"
        where = f" (from layer {cause.from_layer} on)" if cause.from_layer else ""
        yield f"{label}{where}: {cause.message}"
    if _is_quantised(result):  # what is left is its noise, which has lines of its own
        return
    if not result.causes:
        yield "none of the usual mistakes explains it"
    elif result.unexplained is None:
        yield "that accounts for every matched layer"
    else:
        yield f"that leaves a divergence at {_title(result, result.unexplained)}"


def _noisiest(result: Comparison) -> list[LayerNoise]:
    layers = [row for row in result.noise.layers if row.added >= _NONE] if result.noise else []
    return sorted(layers, key=lambda row: -row.added)[:_NOISIEST]


def _steepest(result: Comparison) -> tuple[LayerNoise, LayerNoise] | None:
    """The two rows between which the total rises most, if it is noise from before that grows."""
    peak, steps = None, []
    for row in result.noise.layers if result.noise else []:
        if peak and row.total - peak.total > 2 * max(row.added, _NONE):
            steps.append((peak, row))
        if not peak or row.total > peak.total:
            peak = row
    return max(steps, key=lambda step: step[1].total - step[0].total, default=None)


def _noise_cells(result: Comparison, index: int | None) -> list[object]:
    """Under `added` and `total`, if the table has those columns."""
    if not result.noise:
        return []
    row = next((row for row in result.noise.layers if row.index == index), None)
    if not row:
        return ["", ""]
    style = "bold" if row in _noisiest(result) else ""
    return [Styled(_noise_text(row.added), style), _noise_text(row.total)]


def _noise_lines(result: Comparison) -> Iterator[str]:
    if not (result.noise and (worst := _noisiest(result)[:_NAMED])):
        return
    if _is_quantised(result):
        yield "the port is quantised, so some error is to be expected in every layer"
    title, last = _title(result, worst[0].index), result.noise.layers[-1]
    line = f"most noise enters at {title}, which adds {_noise_text(worst[0].added)}"
    if others := [f"{row.index} ({_noise_text(row.added)})" for row in worst[1:]]:
        line += f", then at {listed(others)}"
    yield line
    line = f"by layer {last.index} it totals {_noise_text(last.total)}"
    if step := _steepest(result):
        line += f"; layer {step[1].index} magnifies it most, "
        line += f"from {_noise_text(step[0].total)} to {_noise_text(step[1].total)}"
    yield line
    if worst[0].added > _TOO_MUCH[result.noise.precision]:
        yield "that is more than rounding should add: look there for a bad range, or a mistake"
    yield "--boxes tells whether its predictions suffer, on many pictures"


def _noise_text(fraction: float) -> str:
    """Two or three digits, from float16's 0.03% to int8's 30%."""
    if not isfinite(fraction):
        return "inf"
    if fraction < _NONE:
        return "0"
    return f"{fraction:.3%}" if fraction < 0.01 else f"{fraction:.1%}"
