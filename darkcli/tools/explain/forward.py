"""Running one input through a network, keeping only figures and what was asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike
from darkcli.common.outputs import Outputs, note_written
from darkcli.common.records import ONLY_IF_SET
from darkcli.common.wording import numbered, option, plural
from darkcli.darknet.about import AboutLayer, AboutModel
from darkcli.darknet.layers import INPUT, Layer
from darkcli.darknet.selection import Layers, layer_index, select_layers
from darkcli.errors import DarkcliError, blaming_the_input, note, warn
from darkcli.media.feed import AboutInput, Feed
from darkcli.media.npy import write_npy
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.runtime.kernels.statistics import Figures, Statistics
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.npz import dumping, layer_key
from darkcli.runtime.numpy.forward import Memory, NumpyEngine
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array


@dataclass(kw_only=True)
class LayerActivations(Figures, AboutLayer):
    ms: float | None = field(default=None, metadata=ONLY_IF_SET)
    time_share: float | None = field(default=None, metadata=ONLY_IF_SET)
    gflops_per_second: float | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass(kw_only=True)
class Activations(AboutModel, AboutInput):
    """The figures are taken over all of the input's samples."""

    samples: int
    first_nonfinite: int | None  # the first layer with NaN or infinity, whether shown or not
    ms: float | None = field(metadata=ONLY_IF_SET)
    layers: list[LayerActivations]


def forward(
    model: Model | PathLike,
    x: Source,
    *,
    layers: Layers | None = None,
    until: int | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    dump: PathLike | None = None,
    output: File | None = None,
    maps: PathLike | None = None,
    time: bool = False,
    overwrite: bool = False,
) -> Activations:
    """The figures of each layer's output. `Model.forward` gives the outputs themselves.

    `x` may be a batch, or a recurrent network's sequence, which starts from a state of zero.
    `dump` is an .npz for the input and the `layers`, `output` an .npy for the network's output or
    the one layer chosen, and `maps` a folder for pictures of their channels.
    """
    check_path("dump", dump, optional=True)
    check_path("output", output, optional=True, stream=True)
    check_path("maps", maps, optional=True)
    model = as_darknet(model) if dump or output else as_darknet(model).or_random()
    network = model.network
    last = model.last if until is None else layer_index(network, until, "until")
    shown = [index for index in select_layers(network, layers) if index <= last]
    if not shown:
        raise DarkcliError(f"{option('layers', layers)} chooses nothing up to layer {last}")
    ends = network.outputs if until is None else [last]
    saved = _only(ends if layers is None else shown) if output else None
    if time and model.for_job(0).engine != "numpy":
        message = f"{option('time', True)} times the numpy engine only"
        raise DarkcliError(message, hint=f"leave out {option('engine')}")
    sheets = {index: Path(maps, f"{layer_key(index)}.png") for index in shown} if maps else {}
    model.require_weights()
    outputs = Outputs([*model.paths(), x], overwrite)
    outputs.claim(dump, output, *sheets.values())
    runner = model.runner(last)
    feed = model.feed(x, fit, layout, bgr, parameter="x")

    meter, kept, wanted = _Meter(runner, time), [], {INPUT, *shown}
    with blaming_the_input(), ExitStack() as stack:
        meta = {"input": feed.file, **AboutModel(**model.about()).to_dict()}
        archive = None
        if dump:
            archive = stack.enter_context(
                dumping(stack.enter_context(outputs.open(dump)), meta, feed.leading)
            )
        file = stack.enter_context(outputs.open(output)) if output else None
        for index, array in meter.run(feed):
            if archive and index in wanted:
                archive.add_layer(index, array)
            if index == saved:
                kept.append(array)
            if index in sheets:  # only the first sample is drawn
                _draw_maps(network.layers[index], array, sheets.pop(index), outputs)
        if file:
            write_npy(file, np.stack(kept) if feed.leading else kept[0])
    note_written(dump, output)
    if maps:
        which = f", of the first of {len(feed)} samples" if len(feed) > 1 else ""
        note(f"wrote {plural(len(shown), 'picture')} to {maps}{which}")
    if (broken := meter.first_nonfinite) is not None:
        warn(f"{feed.name}: the first layer with NaN or infinity is {network.title(broken)}")
    return Activations(
        input=feed.file,
        **model.about(),
        samples=len(feed),
        first_nonfinite=broken,
        ms=1e3 * sum(meter.seconds) if time else None,
        layers=[meter.record(network.layers[index]) for index in shown],
    )


def _only(layers: Sequence[int]) -> int:
    if len(layers) > 1:
        one = option("layers", str(layers[-1]))
        hint = f"pick one, as in {one}, or save them all with {option('dump')}"
        output = option("output", flag="-o")
        message = f"{output} writes one array, but there are {numbered('layer', layers)}"
        raise DarkcliError(message, hint=hint)
    return layers[0]


def _draw_maps(layer: Layer, output: Array, path: Path, outputs: Outputs) -> None:
    from darkcli.draw.maps import feature_maps
    from darkcli.draw.pictures import save_picture  # arrays do without Pillow

    outputs.make_folder(path.parent)
    save_picture(feature_maps(layer, output), path, outputs)


class _Meter:
    """Takes the figures, and perhaps the time, of every layer of a run."""

    def __init__(self, runner: Runner, timed: bool) -> None:
        self._runner, self._timed = runner, timed
        self._statistics = [Statistics() for _ in runner.program.layers]
        self.seconds = [0.0] * len(self._statistics)  # for one sample

    def run(self, feed: Feed) -> Iterator[tuple[int, Array]]:
        """For each sample in turn: the input, then every layer's output."""
        runner, threads = self._runner, self._runner.settings.threads or default_threads()
        memory: Memory = {}
        for x, _ in feed:
            yield INPUT, x
            for index, output in runner.run_layers(x, range(len(self._statistics)), memory):
                self._statistics[index].add(output, threads)
                yield index, output
            if isinstance(runner.engine, NumpyEngine):
                taken = zip(self.seconds, runner.engine.seconds)
                self.seconds = [total + seconds / len(feed) for total, seconds in taken]

    @property
    def first_nonfinite(self) -> int | None:
        return next((i for i, found in enumerate(self._statistics) if found.nan or found.inf), None)

    def record(self, layer: Layer) -> LayerActivations:
        figures, seconds = self._statistics[layer.index].figures(), self.seconds[layer.index]
        record = LayerActivations(
            index=layer.index, type=layer.kind, output=layer.shape, **vars(figures)
        )
        if not self._timed:
            return record
        return replace(
            record,
            ms=1e3 * seconds,
            time_share=seconds / sum(self.seconds),
            gflops_per_second=layer.flops() / seconds / 1e9 if seconds else 0.0,
        )
