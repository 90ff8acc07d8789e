"""How `engine="auto"` chooses between NumPy and onnxruntime.

It looks at the network and the size of the job, and never at a clock or the number of cores, so
that the same command always gives the same digits.
"""

from __future__ import annotations

from darkcli.common.machine import fits
from darkcli.darknet.network import Network
from darkcli.darknet.ops import Program, first_jump
from darkcli.errors import DarkcliError, note
from darkcli.runtime.onnx import require_extra, running_bytes

LONG_JOB = 500  # the runs to expect where their number is not known, as of a stream
TILES = 20  # that a picture is expected to have, before it has been opened

# Seconds of one core, fitted to the networks of docs/performance.md.
_SAVED_PER_VALUE = 0.7e-9  # NumPy goes over each output several times, where onnxruntime fuses
_SAVED_PER_OP = 12e-6
_START = 0.4  # to import onnxruntime and build its session
_WORTH_A_NOTE = 3.0
# With more arithmetic for each value, matrix products take the time, and NumPy's need fewer.
_MOST_FLOPS_PER_VALUE = 600


def choose_engine(network: Network, program: Program, runs: int, max_memory: int | None) -> str:
    """onnxruntime if the network suits it, so many runs repay its start, and it is installed."""
    saved = runs * _saved_seconds(network, program)
    if saved < _START or not fits(running_bytes(network, program), max_memory):
        return "numpy"
    try:
        require_extra("a quicker engine")
    except DarkcliError as error:
        if saved > _WORTH_A_NOTE:
            note(f"this job would be quicker on onnxruntime: {error.hint}", topic="onnxruntime")
        return "numpy"
    return "onnxruntime"


def _saved_seconds(network: Network, program: Program) -> float:
    """By onnxruntime, in one run.

    NumPy, the reference, keeps the networks in which a rounding error can grow: from frame to
    frame, or to a whole step.
    """
    values = sum(node.output.shape.size for node in program.nodes)
    errors_grow = program.states or first_jump(program.nodes)
    if errors_grow or network.flops > _MOST_FLOPS_PER_VALUE * values:
        return 0.0
    return values * _SAVED_PER_VALUE + len(program.nodes) * _SAVED_PER_OP
