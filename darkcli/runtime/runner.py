"""A network with its weights, ready to run. The commands and the public `Model` both use one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from darkcli.common.files import PathLike
from darkcli.common.memory import fits, require_memory
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.ops import Program
from darkcli.errors import DarkcliError
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.numpy.forward import Engine, Memory, NumpyEngine
from darkcli.runtime.numpy.tuning import prepared_bytes, tune
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.constants import Constants, evaluate
from darkcli.runtime.weights.file import Weights, read_weights
from darkcli.runtime.weights.initial import random_weights
from darkcli.tensor import Array

WeightsSource = PathLike | int  # a file, or the seed of random weights


class Runner:
    """`program` may stop short of the network's end. Pickling keeps all but the prepared engine."""

    def __init__(
        self, network: Network, program: Program, constants: Constants, settings: Settings
    ) -> None:
        self.network, self.program = network, program
        self.constants, self.settings = constants, settings
        self.memory: Memory = {}

    @cached_property
    def engine(self) -> Engine:
        if self.settings.engine == "onnxruntime":
            require_extra("the onnxruntime engine")
            from darkcli.runtime.onnx.engine import OnnxEngine

            return OnnxEngine(self.program, self.constants, self.settings)
        if self.settings.engine != "numpy":
            hint = "use numpy or onnxruntime"
            raise DarkcliError(f"there is no engine {self.settings.engine!r}", hint=hint)
        if self.settings.provider is not None:
            hint = "choose the onnxruntime engine, or no provider"
            raise DarkcliError("the numpy engine takes no provider", hint=hint)
        return NumpyEngine(self.program, self.constants, self.settings)

    @property
    def outputs(self) -> tuple[int, ...]:
        """The network's outputs, or the last layer if it was cut short."""
        count = len(self.program.layers)
        return self.network.outputs if count == len(self.network.layers) else (count - 1,)

    def run(self, x: Array, wanted: Collection[int]) -> Iterator[tuple[int, Array]]:
        """One sample's outputs as they are computed. Recurrent layers remember it."""
        return self.engine.run(x, wanted, self.memory)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "engine"}


def get_weights(
    network: Network, source: WeightsSource, until: int | None = None, threads: int = 1
) -> Weights:
    if isinstance(source, int):
        return random_weights(network, source, until)
    return read_weights(source, network, until, threads)


def open_runner(
    network: Network,
    source: WeightsSource,
    settings: Settings,
    *,
    until: int | None = None,
) -> Runner:
    program = lower(network, until)
    needed = planned_bytes(network, program)
    if settings.engine == "numpy":
        if not fits(needed + prepared_bytes(program, tune(program, settings)), settings.max_memory):
            settings = settings._replace(reuse=False)  # which is only slower
        needed += prepared_bytes(program, tune(program, settings))
    require_memory(needed, settings.max_memory, "running it", network.document.file)
    threads = settings.threads or default_threads()
    weights = get_weights(network, source, until, threads)
    constants = evaluate(program, weights, consume=True, threads=threads)
    runner = Runner(network, program, constants, settings)
    runner.engine  # noqa: B018 - prepared now, so that a failure is not blamed on an input
    return runner
