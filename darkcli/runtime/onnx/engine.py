"""The onnxruntime engine: a session for each set of wanted layers, so that the rest can fuse."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from darkcli.common.memory import require_memory
from darkcli.darknet.ops import Program
from darkcli.runtime.arrays.dump import layer_key
from darkcli.runtime.numpy.forward import Memory
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.graph import INPUT, Graph
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.onnx.translate import STATE_IN, STATE_OUT, outputs_of, state_key, translate
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

KEPT_SESSIONS = 2  # each holds its own copy of the weights


class OnnxEngine:
    def __init__(self, program: Program, constants: Constants, settings: Settings) -> None:
        needed = COPIES * sum(array.nbytes for array in constants.values())
        require_memory(needed, settings.max_memory, "loading it into onnxruntime")
        _try_provider(settings)
        self._graph = graph = translate(
            program, constants, for_cpu=(settings.provider or "CPU").lower().startswith("cpu")
        )
        self._program = program
        self._session = lru_cache(KEPT_SESSIONS)(
            lambda layers: Session(graph.finish(outputs_of(program, layers)), settings)
        )

    def graph_for(self, layers: Collection[int]) -> bytes:
        return self._graph.finish(outputs_of(self._program, layers))

    def run(self, x: Array, wanted: Collection[int], memory: Memory) -> Iterator[tuple[int, Array]]:
        layers, states = tuple(sorted(set(wanted))), self._program.states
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
    g = Graph({}, batch=1)
    y = g.op("Conv", g.input(INPUT, [4, 8, 8]), np.ones((4, 4, 3, 3)))  # which every provider has
    Session(g.finish({g.named(y, "output"): [4, 6, 6]}), settings)
