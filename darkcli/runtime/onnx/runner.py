"""A cfg with weights in onnxruntime: a session for each set of wanted layers, so the rest fuse."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property, lru_cache

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.darknet.ops import Program
from darkcli.engines import Settings
from darkcli.runtime.npz import layer_key
from darkcli.runtime.onnx import COPIES, require_extra, running_bytes
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.predictor import Outputs, State
from darkcli.runtime.runner import Runner
from darkcli.runtime.translation import INPUT, STATE_IN, STATE_OUT, outputs_of, state_key
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

KEPT_SESSIONS = 2  # each holds its own copy of the weights


class OnnxRunner(Runner):
    """A worker gets the graph for predictions ready made, and so does without the `onnx` package.

    That package can take longer to import than a worker takes for fifty pictures.
    """

    runs_outside_python = True
    _ready_graph: bytes | None = None

    @cached_property
    def engine(self) -> _Sessions:
        require_extra("the onnxruntime engine")
        needed = COPIES * self.weights_bytes
        require_memory(needed, self.settings.max_memory, "loading it into onnxruntime")
        return _Sessions(self.program, self.constants, self.settings)

    @property
    def running_bytes(self) -> int:
        return running_bytes(self.network, self.program)

    def for_worker(self, threads: int) -> OnnxRunner:
        twin = super().for_worker(threads)
        if not self.recurrent:
            twin._ready_graph = self.engine.graph_for(self.checked_layers)
        return twin

    @cached_property
    def _ready_session(self) -> Session:
        assert self._ready_graph
        return Session(self._ready_graph, self.settings)

    def compute(self, x: Array, state: State) -> Outputs:
        if self._ready_graph is None:
            return super().compute(x, state)
        (entry,) = self._ready_session.inputs
        found = self._ready_session.run({entry.name: np.ascontiguousarray(x[None], np.float32)})
        return {index: found[layer_key(index)][0] for index in self.checked_layers}


class _Sessions:
    def __init__(self, program: Program, constants: Constants, settings: Settings) -> None:
        from darkcli.runtime.onnx.rules import translate

        if settings.provider:
            _try_provider(settings)
        graph = translate(program, constants, for_cpu=settings.on_cpu)

        def graph_for(layers: Collection[int]) -> bytes:
            return graph.finish(outputs_of(program, layers))

        self.graph_for, self._states = graph_for, program.states
        self._session = lru_cache(KEPT_SESSIONS)(lambda key: Session(graph_for(key), settings))

    def run(self, x: Array, wanted: Collection[int], memory: State) -> Iterator[tuple[int, Array]]:
        layers, states = tuple(sorted(set(wanted))), self._states
        if not (layers or states):
            return
        arrays = {INPUT: np.ascontiguousarray(x[None], np.float32)}
        for state in states:
            zeros = np.zeros(state.old.shape, np.float32)
            arrays[state_key(state, STATE_IN)] = memory.get(state.old.id, zeros)[None]
        found = self._session(layers).run(arrays)
        for index in layers:
            yield index, found[layer_key(index)][0]
        memory.update({state.old.id: found[state_key(state, STATE_OUT)][0] for state in states})


def _try_provider(settings: Settings) -> None:
    """Real sessions wait until the wanted layers are known, but a bad provider should fail now."""
    from darkcli.runtime.onnx.graph import Graph

    g = Graph({}, batch=1)
    y = g.op("Conv", g.input(INPUT, [4, 8, 8]), np.ones((4, 4, 3, 3)))  # which every provider has
    Session(g.finish({g.named(y, "output"): [4, 6, 6]}), settings)
