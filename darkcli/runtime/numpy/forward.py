"""The NumPy engine: runs the nodes that the wanted layers need, and frees each value after use.

Neighbouring nodes are fused into one step where nobody asks for the values between them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from time import perf_counter
from typing import Protocol

import numpy as np

from darkcli.darknet.memory import last_uses
from darkcli.darknet.ops import Program
from darkcli.engines import Settings
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.convolution import Pointwise
from darkcli.runtime.kernels.depthwise import Bottleneck, Depthwise
from darkcli.runtime.kernels.threads import run_parallel, serial_blas
from darkcli.runtime.numpy.steps import Step, prepare
from darkcli.runtime.numpy.tuning import tune, tune_nodes
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

Memory = dict[int, Array]  # what recurrent layers remember, by the id of each `State.old`
Schedule = list[tuple[int, list[int], list[int]]]


class Engine(Protocol):
    def run(self, x: Array, wanted: Collection[int], memory: Memory) -> Iterator[tuple[int, Array]]:
        """Each wanted layer's number and output, in order. The arrays must not be changed.

        A state that `memory` lacks is zero. `memory` is updated when the iterator is used up.
        """


class NumpyEngine:
    def __init__(self, program: Program, constants: Constants, settings: Settings) -> None:
        self._program = program
        tuning = tune(program, settings)
        tunings = tune_nodes(program, tuning)
        steps: dict[int, Step] = {}
        if settings.reuse:
            _keep_freed_memory()

        def build(position: int) -> None:
            steps[position] = prepare(program.nodes[position], constants, tunings[position])

        with serial_blas():
            run_parallel(build, range(len(program.nodes)), tuning.threads if tuning.winograd else 1)
        self._steps, self._threads = [steps[i] for i in range(len(steps))], tuning.threads
        self._plans: dict[frozenset[int], tuple[Program, list[Step], Schedule]] = {}
        self.seconds = [0.0] * len(program.layers)  # that each layer took in the last run

    def run(self, x: Array, wanted: Collection[int], memory: Memory) -> Iterator[tuple[int, Array]]:
        with serial_blas():
            yield from self._run(x, frozenset(wanted), memory)

    def _run(self, x: Array, wanted: frozenset[int], memory: Memory) -> Iterator[tuple[int, Array]]:
        if (plan := self._plans.get(wanted)) is None:
            program, steps = fuse(self._program, self._steps, wanted, self._threads)
            plan = program, steps, schedule(program, wanted)
            self._plans = {wanted: plan}  # callers seldom change what they want
        program, steps, layers = plan
        values = {program.input.id: x}
        for state in program.states:
            values[state.old.id] = memory.get(state.old.id, np.zeros(state.old.shape, x.dtype))
        self.seconds = [0.0] * len(program.layers)
        remaining = iter(layers)

        def next_wanted() -> tuple[int, Array] | None:
            for layer, nodes, done in remaining:
                start = perf_counter()
                for position in nodes:
                    _, inputs, output, _ = program.nodes[position]
                    values[output.id] = steps[position](*[values[value.id] for value in inputs])
                self.seconds[layer] = perf_counter() - start
                found = (layer, values[program.layers[layer].id]) if layer in wanted else None
                for value in done:
                    del values[value]
                if found:
                    return found
            return None

        while True:
            with np.errstate(all="ignore"):  # NaN and infinity are results, reported as such
                found = next_wanted()
            if not found:
                break
            yield found
        memory.update({state.old.id: values[state.new.id] for state in program.states})


def _keep_freed_memory() -> None:
    """glibc gives freed memory back to the system at once, until it has seen one large block freed.

    Each pass would then fault its activations in again, which is a tenth of yolov4-tiny's time.
    The block is never written to, so it takes no memory.
    """
    np.empty(31 * 2**20, np.uint8)  # glibc heeds blocks of up to 32 MiB


def schedule(program: Program, wanted: Collection[int]) -> Schedule:
    """For each layer with work: the nodes to run, by position, and the values then done with."""
    remembered = {state.new.id for state in program.states}
    uses = {layer: {program.layers[layer].id} for layer in wanted}
    needed = remembered.union(*uses.values())
    positions: dict[int, list[int]] = {}
    for position, node in reversed(list(enumerate(program.nodes))):
        if node.output.id in needed:
            inputs = {value.id for value in node.inputs}
            needed |= inputs
            uses.setdefault(node.layer, set()).update(inputs)
            positions.setdefault(node.layer, []).insert(0, position)
    layers = sorted(uses)
    ending = last_uses([uses[layer] for layer in layers], kept=remembered)
    return [(layer, positions.get(layer, []), done) for layer, done in zip(layers, ending)]


def fuse(
    program: Program, steps: Sequence[Step], wanted: Collection[int], threads: int
) -> tuple[Program, list[Step]]:
    """A shorter program and its steps. A joined node has the layer and the op of its last part."""
    uses = Counter(value.id for node in program.nodes for value in node.inputs)
    uses.update(program.layers[layer].id for layer in wanted)
    uses.update(state.new.id for state in program.states)
    nodes, joined = [], []
    for node, step in zip(program.nodes, steps):
        nodes.append(node)
        joined.append(step)
        match joined[-3:], nodes[-3:]:
            case [Pointwise() as widen, Depthwise() as depthwise, Pointwise() as narrow], [a, b, c]:
                chained = b.inputs == (a.output,) and c.inputs == (b.output,)
                private = uses[a.output.id] == uses[b.output.id] == 1
                if chained and private and _keeps_zero(widen):
                    nodes[-3:] = [c._replace(inputs=a.inputs)]
                    joined[-3:] = [Bottleneck(widen, depthwise, narrow, threads)]
    return program._replace(nodes=tuple(nodes)), joined


def _keeps_zero(kernel: Pointwise) -> bool:
    with np.errstate(all="ignore"):
        return not activate(np.zeros(1), kernel.op.activation).any()
