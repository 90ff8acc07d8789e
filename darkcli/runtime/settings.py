"""How a model is to be run. None of this changes its results beyond rounding."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from darkcli.common.arguments import check_choice, check_number, check_whole, wrong
from darkcli.common.hints import option
from darkcli.errors import DarkcliError

ENGINES = ("numpy", "onnxruntime")


class Settings(NamedTuple):
    engine: str = "numpy"
    provider: str | None = None  # onnxruntime's
    threads: int | None = None  # by default, as many as NumPy's BLAS would use
    reuse: bool = True  # it will run many times, so slow preparation pays
    max_memory: int | None = None  # bytes; by default, what the machine has free

    def check(self) -> None:
        check_choice("engine", str(self.engine), ENGINES)
        check_whole("threads", self.threads, 1, optional=True)
        if self.max_memory not in (None, inf):
            check_number("max_memory", self.max_memory)
        if self.provider is not None and not isinstance(self.provider, str):
            raise wrong("provider", "a name, such as 'CUDA'", self.provider)
        if self.provider is not None and self.engine == "numpy":
            hint = f"add {option('engine', 'onnxruntime')}, or leave out {option('provider')}"
            raise DarkcliError("the numpy engine takes no provider", hint=hint)
