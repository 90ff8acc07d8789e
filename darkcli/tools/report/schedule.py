"""The learning rate over a training run, as `[net]` sets it."""

from __future__ import annotations

from math import cos, exp, inf, isfinite, nan, pi

from darkcli.darknet.cfg.net import Net

_POINTS = 240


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


def schedule(net: Net) -> list[tuple[int, float]]:
    """Iterations and their rates, evenly spread and on both sides of each of `steps`."""
    end = net.max_batches
    if end < 1:
        return []
    marks = {end * i // _POINTS for i in range(_POINTS + 1)}
    marks |= {net.burn_in * i // 16 for i in range(17)} | {net.burn_in - 1}
    if net.policy == "steps":
        marks |= {step - before for step in net.steps[:_POINTS] for before in (0, 1)}
    points = ((t, learning_rate(net, t)) for t in sorted(marks) if 0 <= t <= end)
    return [(t, rate) for t, rate in points if isfinite(rate)]
