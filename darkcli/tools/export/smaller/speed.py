"""Timing a smaller model beside its float model."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from darkcli.common.machine import usable_cores
from darkcli.engines import Settings
from darkcli.runtime.onnx.session import Session
from darkcli.tools.export.records import Speed

_TURNS = 3
_TURN_SECONDS, _TURN_RUNS = 0.25, 50  # whichever comes first


def measure_speed(float_model: bytes, model: bytes, settings: Settings) -> Speed:
    """The quickest run of each. They take turns, so that a busy moment slows both."""
    turns = [[_quickest(own, settings) for own in (float_model, model)] for _ in range(_TURNS)]
    float_ms, ms = (1e3 * min(own) for own in zip(*turns))
    return Speed(ms=ms, float_ms=float_ms, threads=settings.threads or usable_cores())


def _quickest(model: bytes, settings: Settings) -> float:
    """The session ends with its turn, or its idle threads would spin during the next."""
    session, rng, arrays = Session(model, settings), np.random.default_rng(0), {}
    for wanted in session.inputs:
        shape = [size if isinstance(size, int) else 1 for size in wanted.shape]
        arrays[wanted.name] = rng.random(shape, np.float32)
    session.run(arrays)  # the first run also allocates
    times: list[float] = []
    while sum(times) < _TURN_SECONDS and len(times) < _TURN_RUNS:
        start = perf_counter()
        session.run(arrays)
        times.append(perf_counter() - start)
    return min(times)
