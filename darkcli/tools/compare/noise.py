"""Where the noise enters a port that rounds to fewer bits.

Such a port differs from its first layer on, so the first divergence says nothing. Instead each
layer is computed from the port's own tensors, and what then still differs is that layer's doing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from darkcli.tensor import Array
from darkcli.tools.compare.causes import Explanation
from darkcli.tools.compare.mistakes import FLOAT16
from darkcli.tools.compare.port import Port
from darkcli.tools.compare.records import LayerNoise, Noise
from darkcli.tools.compare.replay import Replay
from darkcli.tools.compare.views import View, Views

_FEWEST_LEVELS, _MOST_LEVELS = 16, 256  # that a tensor of 8 bits is known by


def measure_noise(
    replay: Replay, port: Port, reference: Sequence[Array], found: Explanation
) -> Noise | None:
    """None for a port in full precision. The mistakes that were found do not count as noise."""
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
