"""What the page says from the cfg alone: the layers, the anchors and the learning rate."""

from __future__ import annotations

from math import cos, exp, inf, isfinite, nan, pi

from darkcli.common.wording import bytes_text
from darkcli.darknet.cfg.net import Net
from darkcli.darknet.cfg.options import atoi
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.network import Network
from darkcli.project.locate import ModelFiles
from darkcli.tools.report.page import Facts, class_text, file_text, first_within
from darkcli.tools.summary import summary_of

_MOST_NAMES, _NAMES_BYTES = 2000, 100_000

_POINTS = 240


def network_facts(files: ModelFiles, names: Names) -> Facts:
    network, net = files.network, files.network.net
    summary = summary_of(network, files.about()).to_dict()
    for record, layer in zip(summary["layers"], network.layers):
        record["activation"] = getattr(layer, "activation", None)
    for record, head in zip(summary["heads"], network.heads):
        if isinstance(head, AnchorHead):
            down, across = record["stride"] if head.anchors_in_cells else (1, 1)
            record["anchors"] = [(w * across, h * down) for w, h in record["anchors"]]
    sizes = ("weights_bytes", "activation_bytes", "peak_activation_bytes")
    named = min(len(names), _MOST_NAMES) if any(names) else 0
    return {
        **summary,
        **{key: bytes_text(summary[key]) for key in sizes},
        "cfg": file_text(network.document.file),
        "dialect": network.dialect.name,
        "written_size": _written_size(network) if files.size else None,
        "classes": network.classes,
        "names": first_within((class_text(names, i) for i in range(named)), _NAMES_BYTES),
        "training": {
            **{key: net.value(key) for key in ("policy", "max_batches", "burn_in", "batch")},
            "schedule": schedule(net),
        },
    }


def _written_size(network: Network) -> list[int] | None:
    """The width and height in the cfg's text, if the network was built at another size."""
    entries = map(network.net.entry, ("width", "height"))
    size = [atoi(entry.text or "") if entry else 0 for entry in entries]
    return None if size == [network.input_shape.w, network.input_shape.h] else size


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
