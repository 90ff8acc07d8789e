"""The learning rate over the training run that a cfg sets."""

from __future__ import annotations

from collections.abc import Iterator
from math import cos, exp, inf, isfinite, nan, pi

from darkcli.darknet.cfg.net import Net
from darkcli.tools.report.page import Facts

_POINTS, _POINTS_OF_A_CYCLE = 240, 24
_MOST_CYCLES = 60  # that a chart can show side by side


def schedule_facts(net: Net) -> Facts:
    keys = ("learning_rate", "policy", "max_batches", "burn_in", "batch")
    return {
        **{key: net.value(key) for key in keys},
        "last_rate": learning_rate(net, net.max_batches),
        "points": schedule(net),
        "short_cycles": short_cycles(net),
    }


def learning_rate(net: Net, iteration: int) -> float:
    """NaN where Darknet would divide by zero or never finish. For `random`, the mean rate."""
    try:
        rate = _rate(net, iteration)
    except (ArithmeticError, ValueError):
        return nan
    return rate if isinstance(rate, float) and isfinite(rate) else nan


def _rate(net: Net, t: int) -> float:
    rate = float(net.learning_rate)
    if t < net.burn_in:
        return float(rate * (t / net.burn_in) ** net.power)
    match net.policy:
        case "step":
            return rate * float(net.scale) ** (t // net.step)
        case "steps":
            for step, scale in zip(net.steps, net.scales):
                if step > t:
                    break
                rate *= scale
        case "exp":
            return rate * float(net.gamma) ** t
        case "poly":
            return float(rate * max(1 - t / net.max_batches, 0.0) ** net.power)
        case "sigmoid":
            exponent = net.gamma * (t - net.step)
            return rate / (1 + (exp(exponent) if exponent < 700 else inf))
        case "random":
            return rate / (1 + net.power)
        case "sgdr":
            low = net.learning_rate_min
            return low + (rate - low) * (1 + cos(pi * _phase(t, net.sgdr_cycle, net.sgdr_mult))) / 2
    return rate


def _phase(t: int, cycle: int, growth: int) -> float:
    """How far `t` is through its cycle."""
    if cycle < 1 or (growth < 1 and t > cycle):
        return nan
    if growth == 1 and t:
        t = (t - 1) % cycle + 1
    while t > cycle:
        t, cycle = t - cycle, cycle * growth
    return t / cycle


def _cycles(net: Net) -> Iterator[tuple[int, int]]:
    """The start and length of each of sgdr's cycles that is long enough to draw."""
    start, length, end = 0, net.sgdr_cycle, net.max_batches
    while start < end and length > 0:
        if length * _MOST_CYCLES >= end:
            yield start, length
        elif net.sgdr_mult == 1:
            return
        start, length = start + length, length * net.sgdr_mult


def short_cycles(net: Net) -> Facts | None:
    """The iterations in which sgdr restarts too often for a line, and the rates that it spans."""
    if net.policy != "sgdr" or net.sgdr_cycle < 1 or net.sgdr_mult < 1:
        return None
    first = max(net.burn_in, 0)
    last, _ = next(_cycles(net), (net.max_batches, 0))
    rates = sorted([net.learning_rate_min, net.learning_rate])
    return {"iterations": [first, last], "rates": rates} if first < last else None


def schedule(net: Net) -> list[tuple[int, float]]:
    """Iterations and their rates: evenly spread, along each cycle, and on both sides of a jump."""
    end = net.max_batches
    if end < 1:
        return []
    marks = {end * i // _POINTS for i in range(_POINTS + 1)}
    marks |= {net.burn_in * i // 16 for i in range(17)}
    jumps = [net.burn_in]
    if net.policy == "steps":
        jumps += net.steps[:_POINTS]
    elif net.policy == "step" and net.step > 0:
        jumps += range(net.step, end + 1, net.step)[:_POINTS]
    elif net.policy == "sgdr":
        for start, length in _cycles(net):
            jumps.append(start + 1)
            marks |= {start + length * i // _POINTS_OF_A_CYCLE for i in range(_POINTS_OF_A_CYCLE)}
    marks |= {jump - before for jump in jumps for before in (0, 1)}
    if band := short_cycles(net):
        first, last = band["iterations"]
        marks = {t for t in marks if not max(first, 1) <= t <= last}
    points = ((t, learning_rate(net, t)) for t in sorted(marks) if 0 <= t <= end)
    return [(t, rate) for t, rate in points if isfinite(rate)]
