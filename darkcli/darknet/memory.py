"""Refusing work that would not fit in memory, before any of it is allocated."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from darkcli.common.units import bytes_text
from darkcli.darknet import ops
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError


def free_memory() -> int | None:
    """Bytes that this process could still take, as far as the system tells."""
    known = []
    with suppress(OSError, ValueError, IndexError):
        text = Path("/proc/meminfo").read_text()
        known.append(1024 * int(text.partition("MemAvailable:")[2].split()[0]))
    with suppress(OSError, ValueError):  # a container's limit
        known.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    with suppress(OSError, ValueError, AttributeError):
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(known, default=None)


def fits(needed: int, limit: int | None) -> bool:
    available = free_memory() if limit is None else limit
    return available is None or needed <= available


def require_memory(needed: int, limit: int | None, what: str, file: object = None) -> None:
    """`limit` is --max-memory; without it, the limit is what the machine has free."""
    if not fits(needed, limit):
        available = (free_memory() or 0) if limit is None else limit
        source = "the machine has free" if limit is None else "--max-memory allows"
        message = (
            f"{what} needs about {bytes_text(needed)} of memory, "
            f"more than the {bytes_text(available)} that {source}"
        )
        raise DarkcliError(message, hint="check the sizes, or raise --max-memory", file=file)


def planned_bytes(network: Network, program: ops.Program, keep_all: bool = False) -> int:
    """The weights, and the most that activations and scratch space take at any one time."""
    last_use = {value.id: i for i, node in enumerate(program.nodes) for value in node.inputs}
    live = peak = program.input.shape.size + sum(s.old.shape.size for s in program.states)
    for i, node in enumerate(program.nodes):
        live += node.output.shape.size
        peak = max(peak, live + _scratch(node))
        if not keep_all:
            live -= sum(value.shape.size for value in set(node.inputs) if last_use[value.id] == i)
    layers = network.layers[: len(program.layers)]
    return 4 * (peak + sum(param.size for layer in layers for param in layer.params()))


def _scratch(node: ops.Node) -> int:
    op, out = node.op, node.output.shape
    if not isinstance(op, ops.Conv | ops.Deconv | ops.Local | ops.MaxPool | ops.AvgPool):
        return 0
    x, taps = node.inputs[0].shape, op.window.kernel[0] * op.window.kernel[1]
    if isinstance(op, ops.Deconv):
        return out.c * taps * x.h * x.w + out.size
    rows, cols = op.window.extent(out.area)
    columns = {ops.Conv: out.w, ops.Local: 2 * out.h * out.w}.get(type(op), 0)
    return x.c * (rows * cols + taps * columns)
