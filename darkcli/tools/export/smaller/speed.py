"""Timing a smaller model beside its float model."""

from __future__ import annotations

from statistics import median
from time import perf_counter

import numpy as np

from darkcli.common.cores import usable_cores
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.settings import Settings
from darkcli.tools.export.records import Speed

_TURNS = 3
_TURN_SECONDS, _TURN_RUNS = 0.25, 20  # whichever comes first


def measure_speed(float_model: bytes, model: bytes, settings: Settings) -> Speed:
    """They take turns, so that a busy moment of the machine slows both."""
    sessions = [Session(own, settings) for own in (float_model, model)]
    rng, arrays = np.random.default_rng(0), {}
    for wanted in sessions[0].inputs:
        shape = [size if isinstance(size, int) else 1 for size in wanted.shape]
        arrays[wanted.name] = rng.random(shape, np.float32)
    times: list[list[float]] = [[], []]
    for _ in range(_TURNS):
        for session, own in zip(sessions, times):
            turn: list[float] = []
            while sum(turn) < _TURN_SECONDS and len(turn) < _TURN_RUNS:
                start = perf_counter()
                session.run(arrays)
                turn.append(perf_counter() - start)
            own.append(min(turn))  # the first runs still compete with the other's threads
    float_ms, ms = (1e3 * median(own) for own in times)
    return Speed(ms=ms, float_ms=float_ms, threads=settings.threads or usable_cores())
