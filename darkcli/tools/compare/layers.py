"""Finding the first layer at which a port departs from the network, why, and how noisy it is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from darkcli.common.machine import require_memory
from darkcli.common.records import Record
from darkcli.common.wording import command, layer_ranges, listed
from darkcli.darknet.about import AboutLayer, AboutModel
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.selection import layer_index, upstream
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.tensor import Array
from darkcli.tools.compare.causes import Explanation, explain
from darkcli.tools.compare.matching import Match, Matcher, View, Views
from darkcli.tools.compare.mistakes import FLOAT16, Mistake, Replay
from darkcli.tools.compare.outputs import OutputMatch, match_outputs
from darkcli.tools.compare.port import read_port
from darkcli.tools.ports.base import Port

_FEWEST_LEVELS, _MOST_LEVELS = 16, 256  # that a tensor of 8 bits is known by


@dataclass(kw_only=True)
class Cause(Record):
    code: str
    message: str
    layer: int  # whose divergence it explains
    from_layer: int  # the first that makes the mistake


@dataclass(kw_only=True)
class LayerMatch(AboutLayer):
    """All from `error` on is None for a layer that no tensor matches."""

    line: int
    error: float | None
    tensor: str | None
    tensor_shape: tuple[int, ...] | None
    matched_by: str | None  # name or values
    layout: str | None  # chw or hwc; None also if the sizes differ


@dataclass(kw_only=True)
class LayerNoise(Record):
    """Each is the root mean square of the error, over that of the layer's values."""

    index: int
    added: float  # by this layer, given the port's own tensors as its inputs
    total: float  # by all the layers up to it


@dataclass(kw_only=True)
class Noise(Record):
    precision: str  # int8 or float16
    layers: list[LayerNoise]  # the matched ones


@dataclass(kw_only=True)
class Comparison(AboutModel):
    input: str | None
    against: str
    tol: float
    first_divergence: int | None
    causes: list[Cause]
    unexplained: int | None  # the first layer that still diverges, given those causes
    input_error: float | None
    layers: list[LayerMatch]
    outputs: list[OutputMatch]
    unmatched_layers: list[int]
    unmatched_tensors: list[str]
    unchecked_layers: list[int]  # that feed nothing matched
    noise: Noise | None = None  # of a port that rounds to fewer bits


def compare_layers(
    model: DarknetModel, feed: Feed, against: str, tol: float, until: int | None
) -> Comparison:
    network, settings = model.network, model.settings
    last = model.last if until is None else layer_index(network, until, "until")
    program = lower(network, last)
    model.require_weights()
    needed = (2 + 2 * len(feed)) * planned_bytes(network, program, keep_all=True)
    require_memory(needed, settings.max_memory, "comparing it", network.document.file)
    replay = Replay(program, model.read(last), np.stack([x for x, _ in feed]))
    with threadpool_limits(settings.threads):
        result = _compare(model, feed, replay, against, tol)
    if result.first_divergence is None and (unchecked := result.unchecked_layers):
        warn(
            f"no matched tensor depends on these, so they are unchecked: {layer_ranges(unchecked)}"
        )
    return result


def _compare(
    model: DarknetModel, feed: Feed, replay: Replay, against: str, tol: float
) -> Comparison:
    network = model.network
    port = read_port(against, network, replay.samples, model.settings)
    reference, matcher = replay.run(), Matcher(network, port, tol)
    input_error, other_input = _own_input(matcher, replay.samples)
    is_resized = feed.originals.dtype == np.uint8 and feed.originals.shape[1:3] != feed.shape.area
    picture = feed if is_resized and not port.is_graph else None  # a graph got our own input
    explanation = explain(replay, matcher, reference, other_input, picture)
    causes, matches, unexplained = explanation
    layers = [
        _layer(network, port, i, output, matches.get(i)) for i, output in enumerate(reference)
    ]
    used = {match.tensor for match in matches.values()}
    free = [name for name in port.results if name not in used]
    outputs, read = match_outputs(network, replay.program.trees, port, free, reference, tol)
    if not (matches or outputs):
        raise _nothing_matches(port, against)

    used |= read if input_error is None else {*read, "input"}
    left_over = [name for name in port.results if name not in used]
    heads = [head.index for head in network.heads]  # a port may leave them to its caller
    seen = upstream(network, [*matches, *(heads if outputs else ())]).union(heads)
    unchecked = [index for index in range(len(reference)) if index not in seen]
    over = [row.index for row in layers if row.error is not None and row.error > tol]
    if not over:
        over = [row.layer for row in outputs if row.layer is not None]
        if port.is_graph and left_over and any(network.layers[i].params() for i in unchecked):
            over = unchecked  # the graph goes on, in shapes that the network does not have
        causes, unexplained = [], min(over, default=None)
    if not over and heads and port.is_graph and left_over and not outputs:
        warn(
            f"no decoded boxes can be read from {listed(left_over, limit=3)} for this picture, "
            "so the port's anchors and scale_x_y are unchecked"
        )
    if not over:
        _warn_of_strays(port, left_over, [reference[r.index] for r in layers if r.tensor is None])
    return Comparison(
        **model.about(),
        input=feed.file,
        against=against,
        tol=tol,
        first_divergence=min(over, default=None),
        causes=[
            Cause(code=mistake.code, message=mistake.message, layer=layer, from_layer=start)
            for (mistake, start), layer in causes
        ],
        unexplained=unexplained,
        input_error=input_error,
        layers=layers,
        outputs=outputs,
        unmatched_layers=[row.index for row in layers if row.tensor is None],
        unmatched_tensors=left_over,
        unchecked_layers=unchecked,
        noise=_measure_noise(replay, port, reference, explanation),
    )


def _warn_of_strays(port: Port, left_over: list[str], unmatched: list[Array]) -> None:
    """Such a tensor is either an inner step, or a layer that is quite wrong."""
    sizes = {output.size for output in unmatched}
    if names := [n for n in left_over if n in port.tensors and port.tensors[n].size in sizes]:
        warn(
            "these have the size of an unmatched layer but other values, and so are "
            f"unchecked: {listed(names, limit=8)}"
        )


def _own_input(matcher: Matcher, samples: Array) -> tuple[float | None, Mistake | None]:
    """How far a dump's `input` is from ours, and that as one more cause to try."""
    view = matcher.views.named("input", samples, matcher.tol)
    if view is None:
        return None, None
    if not (error := view.error(samples)):
        return error, None
    message = f"the port was fed another input; {command('preprocess')} gives the one used here"
    return error, Mistake("input", message, on_input=lambda _: view.values)


def _layer(
    network: Network, port: Port, index: int, output: Array, match: Match | None
) -> LayerMatch:
    layer = network.layers[index]
    return LayerMatch(
        index=index,
        type=layer.kind,
        output=layer.shape,
        line=layer.line,
        error=match.error(output) if match else None,
        tensor=match.tensor if match else None,
        tensor_shape=port.tensors[match.tensor].shape if match else None,
        matched_by=match.by if match else None,
        layout=match.view.layout if match and match.view else None,
    )


def _nothing_matches(port: Port, path: str) -> DarkcliError:
    held = [f"{n} ({dims(port.tensors[n].shape)})" for n in port.results if n in port.tensors]
    message = "none of its tensors matches a layer"
    if held:
        message += f"; it has {listed(held, limit=3)}"
    hint = f"check the cfg and its size against {command('summary')}, and the number of samples"
    return DarkcliError(message, hint=hint, file=path)


def _measure_noise(
    replay: Replay, port: Port, reference: Sequence[Array], found: Explanation
) -> Noise | None:
    """Where the noise enters a port that rounds to fewer bits; None for one in full precision.

    Such a port differs from its first layer on. So each layer is computed from the port's own
    tensors, with the mistakes that were found, and what then still differs is that layer's doing.
    """
    views = {index: match.view for index, match in found.matches.items() if match.view}
    if not views or not (precision := _precision(port, views, found)):
        return None
    every = Views(port.tensors)
    views = {index: _as_read(view, port, every) for index, view in views.items()}
    mistakes = [trial for trial, _ in found.causes if trial.mistake.code != FLOAT16.code]
    exact = replay.run(mistakes) if mistakes else reference
    alone = replay.run(mistakes, pinned={i: view.values for i, view in views.items()}, own=True)
    layers = [
        LayerNoise(
            index=index,
            added=_rms_error(view.values, alone[index]),
            total=_rms_error(view.values, exact[index]),
        )
        for index, view in views.items()
    ]
    return Noise(precision=precision, layers=layers)


def _as_read(view: View, port: Port, every: Views) -> View:
    """The rounding of a layer's output is put down to that layer, and not to the next."""
    twins = every.of(port.rounded.get(view.tensor, view.tensor), view.values)
    return next((twin for twin in twins if twin.layout == view.layout), view)


def _precision(port: Port, views: Mapping[int, View], found: Explanation) -> str | None:
    if port.quantised or (not port.is_graph and any(map(_has_levels, views.values()))):
        return "int8"
    is_half = any(view.values.dtype == np.float16 for view in views.values())
    if is_half or any(trial.mistake.code == FLOAT16.code for trial, _ in found.causes):
        return "float16"
    return None


def _has_levels(view: View) -> bool:
    """Whether its values are a few evenly spaced ones, as those of a dequantised tensor are."""
    levels = np.unique(view.probes)
    if not _FEWEST_LEVELS <= len(levels) <= min(_MOST_LEVELS, len(view.probes) // 4):
        return False
    steps = np.diff(levels) / np.diff(levels).min()
    return bool(steps.sum() < _MOST_LEVELS and np.allclose(steps, np.rint(steps), atol=0.02))


def _rms_error(found: Array, reference: Array) -> float:
    """Over all values, since the largest error tells only of the one that was clipped most."""
    with np.errstate(all="ignore"):
        reference = reference.astype(np.float64)
        error = np.linalg.norm(found - reference) / (np.linalg.norm(reference) or 1)
    return float(error) if np.isfinite(error) else float("inf")
