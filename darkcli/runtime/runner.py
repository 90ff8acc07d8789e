"""A program with its constants and its engine, ready to run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from copy import copy
from functools import cached_property
from typing import Any

from darkcli.common.memory import fits, require_memory
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network
from darkcli.darknet.ops import Program
from darkcli.runtime.finite import first_broken_weights, telltale_layers
from darkcli.runtime.numpy.forward import Engine, Memory, NumpyEngine
from darkcli.runtime.numpy.tuning import prepared_bytes, tune
from darkcli.runtime.onnx import COPIES, require_extra
from darkcli.runtime.onnx.translated import Translated
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array


class Runner:
    """`program` may stop short of the network's end. Pickling keeps all but the prepared engine."""

    _translated: Translated | None = None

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
        return NumpyEngine(self.program, self.constants, self.settings)

    @cached_property
    def weights_bytes(self) -> int:
        return sum(array.nbytes for array in self.constants.values())

    @property
    def outputs(self) -> tuple[int, ...]:
        """The network's outputs, or the last layer if it was cut short."""
        count = len(self.program.layers)
        return self.network.outputs if count == len(self.network.layers) else (count - 1,)

    @property
    def recurrent(self) -> bool:
        """Whether a result depends on the inputs before it."""
        return bool(self.program.states)

    @property
    def running_bytes(self) -> int:
        """What a process takes to run it: weights, activations, and the engine's own copies."""
        planned = planned_bytes(self.network, self.program)
        if self.settings.engine == "numpy":
            return planned + prepared_bytes(self.program, tune(self.program, self.settings))
        return planned + COPIES * self.weights_bytes

    @property
    def tree(self) -> Tree | None:
        """A classifier's class tree."""
        return self.program.trees.get(self.outputs[0])

    @cached_property
    def telltales(self) -> list[int]:
        """The layers in which to look for NaN and infinity; the outputs are among them."""
        return telltale_layers(self.network, self.program, self.outputs)

    @cached_property
    def broken_weights(self) -> int | None:
        """The first layer whose weights have NaN or infinity."""
        return first_broken_weights(self.network, self.program, self.constants, self.outputs)

    def run(
        self, x: Array, wanted: Collection[int], memory: Memory | None = None
    ) -> Iterator[tuple[int, Array]]:
        """One sample's outputs as they are computed.

        Recurrent layers remember it in `memory`, or else in the runner's own.
        """
        if self._translated and wanted == self._translated.layers:
            return self._translated.run(x)
        return self.engine.run(x, wanted, self.memory if memory is None else memory)

    def for_worker(self, threads: int) -> Runner:
        """A copy to send to another process. It comes with the graph that predictions need."""
        twin = copy(self)
        twin.settings = self.settings._replace(threads=threads)
        if hasattr(self.engine, "graph_for") and not self.recurrent:
            graph = self.engine.graph_for(self.telltales)
            twin._translated = Translated(graph, self.telltales, twin.settings)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "engine"}


def open_runner(
    network: Network,
    program: Program,
    constants_of: Callable[[Program], Constants],
    settings: Settings,
) -> Runner:
    """The constants are asked for only once it is clear that there is memory for the run."""
    needed = planned_bytes(network, program)
    if settings.engine == "numpy":
        if not fits(needed + prepared_bytes(program, tune(program, settings)), settings.max_memory):
            settings = settings._replace(reuse=False)  # which is only slower
        needed += prepared_bytes(program, tune(program, settings))
    require_memory(needed, settings.max_memory, "running it", network.document.file)
    runner = Runner(network, program, constants_of(program), settings)
    runner.engine  # noqa: B018 - prepared now, so that a failure is not blamed on an input
    return runner
