"""Joining neighbouring nodes into one step, where nobody asks for the values between them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from darkcli.darknet.ops import Program
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.convolution import Pointwise
from darkcli.runtime.kernels.depthwise import Bottleneck, Depthwise
from darkcli.runtime.numpy.steps import Step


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
