"""How a model is to be run. None of this changes its results beyond rounding."""

from __future__ import annotations

from typing import NamedTuple


class Settings(NamedTuple):
    engine: str = "numpy"
    provider: str | None = None  # onnxruntime's
    threads: int | None = None  # by default, as many as NumPy's BLAS would use
    reuse: bool = True  # it will run many times, so slow preparation pays
    max_memory: int | None = None  # bytes; by default, what the machine has free
