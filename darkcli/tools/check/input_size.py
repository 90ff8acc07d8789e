"""Which input sizes a network accepts, found by building it at other sizes."""

from __future__ import annotations

from bisect import bisect_left
from typing import NamedTuple

from darkcli.darknet.network import draft_network
from darkcli.tools.check.subject import Cfg

CLASHES = ("sizes-differ", "size-indivisible")
_LARGEST = 2**16


class Blame(NamedTuple):
    lines: frozenset[int | None]  # of the clashes that another size removes
    sides: list[tuple[str, int, str]]  # width or height, its stride, and sizes that work


def strides(cfg: Cfg) -> dict[str, int]:
    """The most input cells, along each side, between neighbouring cells of any layer."""
    steps = {-1: (1.0, 1.0)}
    for layer in cfg.layers:
        down, across = steps[layer.sources[0]] if layer.sources else (1.0, 1.0)
        if layer.index not in cfg.draft.broken:
            reach = layer.reach()
            down, across = (down * reach.step[0], across * reach.step[1]) if reach else (1.0, 1.0)
        steps[layer.index] = min(down, _LARGEST), min(across, _LARGEST)
    rows, cols = zip(*steps.values())
    return {"width": round(max(cols)), "height": round(max(rows))}


def multiples_around(size: int, stride: int) -> list[int]:
    below = size // stride * stride
    return [size] if below == size else [n for n in (below, below + stride) if n]


def fault_lines(cfg: Cfg, size: tuple[int, int], *kinds: str) -> frozenset[int | None]:
    draft = draft_network(cfg.document, cfg.draft.dialect, size)
    return frozenset(f.line for f in (*draft.shape_faults, *draft.run_faults) if f.kind in kinds)


def has_size(cfg: Cfg) -> bool:
    return min(cfg.net.width, cfg.net.height, cfg.net.channels) > 0


def size_to_blame(cfg: Cfg) -> Blame | None:
    """The clashes that go away if the input size is a multiple of the network's stride."""
    stride = strides(cfg)
    odd = [key for key in stride if cfg.net.value(key) % stride[key]]
    if not (odd and has_size(cfg)):
        return None
    widths, heights = (multiples_around(cfg.net.value(key), stride[key]) for key in stride)
    now = frozenset(finding.line for finding in cfg.faults(*CLASHES))
    sizes = dict.fromkeys([(widths[0], heights[0]), (widths[-1], heights[-1])])
    left = {size: fault_lines(cfg, size, *CLASHES, "too-small") for size in sizes}
    fewest = min(left.values(), key=len)
    if not now - fewest:
        return None
    good = dict(zip(stride, zip(*(size for size in sizes if left[size] == fewest))))
    sides = [(key, stride[key], " or ".join(map(str, sorted({*good[key]})))) for key in odd]
    return Blame(now - fewest, sides)


def larger_size(cfg: Cfg) -> tuple[int, int] | None:
    """The least size, no smaller than the cfg's, at which every window fits."""

    def at_least(side: int) -> tuple[int, int]:
        return max(side, cfg.net.width), max(side, cfg.net.height)

    def fits(side: int) -> bool:
        return not fault_lines(cfg, at_least(side), "too-small")

    if not has_size(cfg) or not fits(_LARGEST):
        return None
    return at_least(bisect_left(range(_LARGEST), True, key=fits))
