"""A forward pass that keeps every value, so that gradients can be taken."""

from __future__ import annotations

from math import prod

from darkcli.common.machine import require_memory
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.ops import Conv, Program
from darkcli.media.feed import Feed
from darkcli.media.fitting import Placement
from darkcli.model.darknet import DarknetModel
from darkcli.predict.decoding import decoding_bytes
from darkcli.runtime.numpy.backward import Tape, unfused
from darkcli.runtime.runner import Runner


def plan(network: Network, until: int | None, max_memory: int | None) -> Program:
    """The program for a `Tape`, if there is memory for its values and for the way back."""
    if until is None and network.heads:
        require_detector(network)
    program = lower(network, until, distinct=True)
    columns = (
        node.inputs[0].shape.c * prod([*node.op.window.kernel, *node.output.shape.area])
        for node in program.nodes
        if isinstance(node.op, Conv)
    )
    deltas = 3 * max(value.shape.size for value in (program.input, *program.layers))
    needed = planned_bytes(network, unfused(program), keep_all=True)
    needed += 4 * (deltas + max(columns, default=0))
    if until is None:
        needed += decoding_bytes(network, {}, None)
    require_memory(needed, max_memory, "a backward pass", network.document.file)
    return program


def trace(model: DarknetModel, program: Program, feed: Feed) -> tuple[Runner, Tape, Placement]:
    """Run the only sample of `feed` through a program from `plan`."""
    x, placed = feed.single()
    runner = Runner(model.network, program, model.constants(program), model.settings)
    return runner, Tape(program, runner.constants, x, model.settings.threads), placed
