"""Which kernel runs each convolution, and how arrays lie in memory. All of it is chosen at load."""

from __future__ import annotations

from typing import NamedTuple

from darkcli import ops
from darkcli.engine.settings import Settings
from darkcli.kernels.convolution import Columns, Convolution, Pointwise
from darkcli.kernels.depthwise import Depthwise
from darkcli.kernels.threads import default_threads
from darkcli.kernels.winograd import Winograd
from darkcli.shape import Shape, Window

_JUMPS = ("sign", "stair")  # activations that turn a rounding error into a whole step


class Tuning(NamedTuple):
    threads: int = 1
    channels_last: bool = False
    winograd: bool = False


PLAIN = Tuning()


def tune(program: ops.Program, settings: Settings) -> Tuning:
    """Channels last is quicker in every kernel, but needs a rearranged copy of the weights.

    That pays if the model is reused, or if it has depthwise layers, which gain most and whose
    networks are small. Winograd's filters are four times the size, and pay only with reuse.
    """
    nodes = program.nodes
    depthwise = any(
        isinstance(n.op, ops.Conv) and isinstance(n.op.weights, ops.Stored | ops.Scaled)
        and 1 < n.op.groups == n.output.shape.c
        for n in nodes
    )  # fmt: skip
    jumps = any(getattr(n.op, "activation", ops.LINEAR).name in _JUMPS for n in nodes)
    threads = settings.threads or default_threads()
    return Tuning(threads, settings.reuse or depthwise, settings.reuse and not jumps)


def choose_convolution(
    op: ops.Conv, weights: tuple[int, ...], shape: Shape, tuning: Tuning
) -> type[Convolution]:
    filters, depth, *_ = weights
    if 1 < op.groups == filters and depth == 1:
        return Depthwise
    if op.groups > 1:
        return Columns
    if op.window == Window((1, 1)):
        return Pointwise
    plain_3x3 = op.window == Window((3, 3), pad=op.window.pad)
    # Its transforms cost a fixed amount for each channel, and its filters take longer to read.
    wide, large = depth * filters >= 16 * (depth + filters), shape.h * shape.w > 16 * 16
    return Winograd if tuning.winograd and plain_3x3 and wide and large else Columns


def prepared_bytes(program: ops.Program, tuning: Tuning) -> int:
    """The most that the kernels' own copies of the weights take."""
    floats = 0
    for node in program.nodes:
        if isinstance(op := node.op, ops.Conv) and tuning.channels_last:
            (kh, kw), shape = op.window.kernel, node.output.shape
            depth = node.inputs[0].shape.c // op.groups
            kernel = choose_convolution(op, (shape.c, depth, kh, kw), shape, tuning)
            floats += shape.c * depth * {Winograd: 36, Pointwise: 0}.get(kernel, kh * kw)
    return 4 * floats
