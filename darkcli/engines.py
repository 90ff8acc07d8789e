"""The engines that run models, by name and by file ending, and the settings that choose one.

To add one, write a package in runtime/ with a `Predictor`, and register it here. Its classes are
named as text, so that listing the engines imports neither them nor NumPy.
"""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from darkcli.common.arguments import check_choice, check_number, check_whole, wrong
from darkcli.common.files import path_of
from darkcli.common.wording import option
from darkcli.errors import DarkcliError


class Engine(NamedTuple):
    """It runs a cfg with weights, or exported files of its own, or both."""

    name: str
    runner: str | None = None  # "module:Class" of its `Runner`
    predictor: str | None = None  # the same of its `FilePredictor`
    ending: str | None = None  # of those files, in lower case
    file_kind: str = "an exported file"  # as messages call one
    takes_provider: bool = False


ENGINES: dict[str, Engine] = {}


def register(engine: Engine) -> None:
    if engine.name in ENGINES or engine_for(engine.ending):
        raise ValueError(f"the name or the ending of {engine} is taken")
    ENGINES[engine.name] = engine


def engine_for(file: object) -> Engine | None:
    """The one that runs this file, if it is the path of an exported model."""
    name = (path_of(file) or "").lower()
    return next((e for e in ENGINES.values() if e.ending and name.endswith(e.ending)), None)


def is_exported(file: object) -> bool:
    """Whether this is the path of a file that stands for a cfg and its weights."""
    return engine_for(file) is not None


AUTO = "auto"  # it stands for one of the next two, which `model/auto.py` chooses for each job
register(Engine(AUTO, takes_provider=True))
register(Engine("numpy", runner="darkcli.runtime.runner:Runner"))
register(
    Engine(
        "onnxruntime",
        runner="darkcli.runtime.onnx.runner:OnnxRunner",
        predictor="darkcli.runtime.onnx.predictor:OnnxPredictor",
        ending=".onnx",
        file_kind="an ONNX file",
        takes_provider=True,
    )
)
register(
    Engine(
        "litert",
        predictor="darkcli.runtime.tflite.predictor:TflitePredictor",
        ending=".tflite",
        file_kind="a TFLite file",
    )
)
register(
    Engine(
        "ncnn",
        predictor="darkcli.runtime.ncnn.predictor:NcnnPredictor",
        ending=".param",
        file_kind="an ncnn model",
    )
)


class Settings(NamedTuple):
    """How a model is to be run. None of this changes its results beyond rounding."""

    engine: str = "numpy"
    provider: str | None = None  # onnxruntime's
    threads: int | None = None  # by default, as many as NumPy's BLAS would use
    reuse: bool = True  # it will run many times, so slow preparation pays
    max_memory: int | None = None  # bytes; by default, what the machine has free

    def check(self) -> None:
        check_choice("engine", str(self.engine), tuple(ENGINES))
        check_whole("threads", self.threads, 1, optional=True)
        if self.max_memory not in (None, inf):
            check_number("max_memory", self.max_memory)
        if self.provider is not None and not isinstance(self.provider, str):
            raise wrong("provider", "a name, such as 'CUDA'", self.provider)
        if self.provider is not None and not ENGINES[self.engine].takes_provider:
            hint = f"leave out {option('provider')}"
            if ENGINES[self.engine].runner:  # or else the file has chosen the engine
                hint = f"add {option('engine', 'onnxruntime')}, or {hint}"
            raise DarkcliError(f"the {self.engine} engine takes no provider", hint=hint)

    @property
    def on_cpu(self) -> bool:
        return (self.provider or "CPU").lower().startswith("cpu")
