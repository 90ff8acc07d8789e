"""Running one input through a network, keeping only statistics and what was asked for."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from darkcli.darknet.layers import INPUT
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.numpy.forward import NumpyEngine
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array

Observer = Callable[[int, Array], None]  # of each sample's input and of each layer's output


def measure(
    runner: Runner, feed: Feed, shown: Collection[int], observe: Observer, timed: bool = False
) -> dict[str, Any]:
    """Statistics of the shown layers over all samples, which a recurrent network takes in turn.

    Every layer is searched for NaN and infinity, shown or not.
    """
    layers = runner.network.layers[: len(runner.program.layers)]
    statistics, seconds = [Statistics() for _ in layers], [0.0] * len(layers)
    threads = runner.settings.threads or default_threads()
    runner.memory.clear()
    for x, _ in feed:
        observe(INPUT, x)
        for index, output in runner.run(x, range(len(layers))):
            statistics[index].add(output, threads)
            observe(index, output)
        if timed:
            assert isinstance(runner.engine, NumpyEngine)
            seconds = [a + b / len(feed) for a, b in zip(seconds, runner.engine.seconds)]
    records = []
    for index in shown:
        layer = layers[index]
        record = {"index": index, "type": layer.kind, "output": layer.shape}
        record |= statistics[index].record()
        if timed:
            rate = layer.flops() / seconds[index] / 1e9 if seconds[index] else 0.0
            share = seconds[index] / sum(seconds)
            record |= {"ms": 1e3 * seconds[index], "time_share": share, "gflops_per_second": rate}
        records.append(record)
    broken = (i for i, found in enumerate(statistics) if found.nan or found.inf)
    total = {"ms": 1e3 * sum(seconds)} if timed else {}
    return {"samples": len(feed), "first_nonfinite": next(broken, None), **total, "layers": records}
