"""Which kernel runs each convolution, and how arrays lie in memory. All is chosen at load."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.darknet import ops
from darkcli.darknet.shape import Shape, Window
from darkcli.engines import Settings
from darkcli.runtime.kernels.convolution import Columns, Convolution, Pointwise
from darkcli.runtime.kernels.depthwise import Depthwise
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.kernels.winograd import Winograd, tile_side

_ONE = Window((1, 1))
_PAYS_AT_ONCE = 48 * 48  # positions over which rearranging a filter pays within a single run


class Tuning(NamedTuple):
    threads: int = 1
    channels_last: bool = False
    winograd: bool = False
    from_area: int = 0  # both apply only to outputs with at least this many positions

    def rearranges(self, shape: Shape) -> bool:
        return self.channels_last and shape.h * shape.w >= self.from_area


PLAIN = Tuning()


def tune(program: ops.Program, settings: Settings) -> Tuning:
    """Channels last and Winograd are quicker, but each needs its own copy of the filters.

    For a single run that pays only on large maps, whose filters are few; and in networks with
    depthwise layers, which gain most from channels last and are small.
    """
    convolutions = [(n.op, n.output.shape) for n in program.nodes if isinstance(n.op, ops.Conv)]
    depthwise = any(
        1 < op.groups == shape.c and not isinstance(op.weights, ops.Literal)
        for op, shape in convolutions
    )
    winograd = not ops.first_jump(program.nodes) and (settings.reuse or not depthwise)
    from_area = 0 if settings.reuse or depthwise else _PAYS_AT_ONCE
    return Tuning(settings.threads or default_threads(), True, winograd, from_area)


def tune_nodes(program: ops.Program, tuning: Tuning) -> list[Tuning]:
    """A 1x1 convolution writes either layout as quickly, and a head wants its input in planes."""
    reshaped = {n.inputs[0].id for n in program.nodes if isinstance(n.op, ops.Rearrange)}
    planar = tuning._replace(channels_last=False)
    return [
        planar if n.output.id in reshaped and getattr(n.op, "window", None) == _ONE else tuning
        for n in program.nodes
    ]


def choose_convolution(
    op: ops.Conv, weights: tuple[int, ...], shape: Shape, tuning: Tuning
) -> type[Convolution]:
    filters, depth, *_ = weights
    if 1 < op.groups == filters and depth == 1:
        return Depthwise
    if op.groups > 1:
        return Columns
    if op.window == _ONE:
        return Pointwise
    plain_3x3 = op.window == Window((3, 3), pad=op.window.pad)
    # Its transforms cost a fixed amount for each channel, and its filters take longer to read.
    wide, large = depth * filters >= 16 * (depth + filters), shape.h * shape.w > 10 * 10
    allowed = tuning.winograd and tuning.rearranges(shape)
    return Winograd if allowed and plain_3x3 and wide and large else Columns


def prepared_bytes(program: ops.Program, tuning: Tuning) -> int:
    """The most that the kernels' own copies of the filters take."""
    floats = 0
    for node in program.nodes:
        if isinstance(op := node.op, ops.Conv) and tuning.rearranges(shape := node.output.shape):
            (kh, kw), depth = op.window.kernel, node.inputs[0].shape.c // op.groups
            kernel = choose_convolution(op, (shape.c, depth, kh, kw), shape, tuning)
            taps = {Winograd: (tile_side(shape) + 2) ** 2, Pointwise: 0}.get(kernel, kh * kw)
            floats += shape.c * depth * taps
    return 4 * floats
