"""`load`, which is the one way to load a model, and the `Model` that it returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np

from darkcli.batch import spread
from darkcli.batch.planning import Spreading
from darkcli.batch.results import Results, many_sources
from darkcli.batch.tasks import Task, Work
from darkcli.common.arguments import as_list, check_whole, wrong
from darkcli.common.files import File, PathLike
from darkcli.common.hints import option
from darkcli.common.memory import require_memory
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import require_classifier, source_of
from darkcli.darknet.selection import layer_index
from darkcli.errors import DarkcliError, note
from darkcli.media.sources import Source
from darkcli.predict.classes import Classes
from darkcli.predict.classify import best_classes
from darkcli.predict.objects import detect_source, search_for
from darkcli.predict.outputs import run_feed
from darkcli.predict.records import NMS, THRESH, Detection, Prediction
from darkcli.project.companions import is_exported
from darkcli.project.locate import ModelFiles
from darkcli.runtime.exported.loader import open_exported
from darkcli.runtime.loader import Loader, random_notice
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.arrays import Weights
from darkcli.tensor import Array, Tensor


class Model:
    """A network with its weights and class names, as `load` returns it. It can be pickled.

    An input is a path, a file or its bytes, a Pillow image, a Tensor or an array. Pictures and
    uint8 arrays are scaled to 0..1 and fitted; `fit` is "stretch", "letterbox" or "crop", by
    default as Darknet would. Other arrays must have the network's size unless `fit` is given.
    `layout` names an array's axes where they are ambiguous, and `bgr` is for OpenCV's arrays.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    @property
    def network(self) -> Network:
        return self._loader.network

    @property
    def names(self) -> Names:
        """By class; empty if no names were found."""
        return self._loader.files.names

    def preprocess(
        self,
        picture: Source,
        *,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
    ) -> Array:
        """Exactly what the network would see: float32, C x H x W, RGB, from 0 to 1.

        A batch keeps its leading axis.
        """
        feed = self._loader.feed(picture, fit, layout, bgr)
        needed, limit = 8 * len(feed) * feed.shape.size, self._loader.settings.max_memory
        require_memory(needed, limit, f"an input of {feed.shape}", source_of(self.network))
        samples = np.stack([x for x, _ in feed])
        return samples if feed.leading else samples[0]

    def forward(
        self,
        x: Source,
        keep: Iterable[int] | None = None,
        *,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
    ) -> dict[int, Tensor]:
        """The outputs of the layers in `keep`, by number; by default the network's outputs."""
        keep = self.network.outputs if keep is None else keep
        numbers = as_list("keep", keep, "a list of layer numbers, such as [5]")
        wanted = [layer_index(self.network, number, "each of keep") for number in numbers]
        runner = self._loader.runner()
        sample, _ = self._loader.feed(x, fit, layout, bgr, parameter="x").single()
        results = list(runner.run(sample, wanted))
        # Layers may share memory with each other or with a state, and tensors can be changed.
        return {index: Tensor._wrap(np.array(array, order="C")) for index, array in results}

    def detect(
        self,
        picture: Source,
        *,
        thresh: float = THRESH,
        nms: float = NMS,
        classes: Classes = None,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
        tile: int | None = None,
    ) -> list[Detection]:
        """One detection for each box and class, best first. An `nms` of 0 keeps every box.

        `classes` keeps only those with these names or numbers. `tile` also looks at a large
        picture in overlapping squares of so many pixels.
        """
        search = search_for(self._loader, thresh, nms, classes, tile)
        return detect_source(search, fit, layout, bgr, self._loader, picture)

    def detect_many(
        self,
        sources: Iterable[Source] | PathLike,
        jobs: int | None = None,
        executor: Executor | None = None,
        *,
        thresh: float = THRESH,
        nms: float = NMS,
        classes: Classes = None,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
        tile: int | None = None,
        return_errors: bool = False,
    ) -> Iterator[Any]:
        """What `detect` gives for each of the `sources`, or a folder's pictures; lazily, in order.

        `jobs` is the number of processes; by default one for each core, where that pays and fits
        in memory. Or `executor` does the work: any of concurrent.futures, or a Dask Client.
        A bad picture raises `InputError` at its turn, and the next can still be taken. With
        `return_errors`, the error takes the place of its detections instead.
        """
        spreading = Spreading(jobs, executor).checked()
        search = search_for(self._loader, thresh, nms, classes, tile)
        inputs, count = many_sources(sources)
        self._loader.prepare()
        work = partial(detect_source, search, fit, layout, bgr)
        tasks = (Task(work, source) for source in inputs)
        return Results(spread(self._loader, tasks, count, spreading), return_errors)

    def classify(
        self,
        picture: Source,
        *,
        top: int = 5,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
    ) -> list[Prediction]:
        """The `top` classes, best first."""
        require_classifier(self.network)
        check_whole("top", top, 1)
        runner = self._loader.runner()
        feed = self._loader.feed(picture, fit, layout, bgr)
        outputs, _ = run_feed(runner, feed)
        return best_classes(runner, outputs[runner.outputs[0]], self.names, top)

    def reset(self) -> None:
        """Zero the state of recurrent layers, which otherwise lasts from call to call."""
        self._loader.runner().memory.clear()

    def __getstate__(self) -> dict[str, Any]:
        self._loader.prepare()
        return vars(self)

    def __repr__(self) -> str:
        return f"<Model of {self.network!r}>"


def load(
    cfg: File | Weights | None = None,
    weights: PathLike | Weights | None = None,
    *,
    names: PathLike | None = None,
    dialect: str = "auto",
    size: Size = None,
    random_weights: bool = False,
    seed: int = 0,
    engine: str = "numpy",
    provider: str | None = None,
    threads: int | None = None,
    reuse: bool = True,
    max_memory: int | None = None,
    lazy: bool = False,
) -> Model:
    """Load a model from a cfg, from weights, or from both; the other files are found.

    `weights` is a weights file, an .npz of parameters, or what `read_weights` returned. `names`
    is a names or .data file. `dialect` and `size` are as for `read_network`. `random_weights`
    uses seeded random ones instead. `engine` is "numpy" or "onnxruntime", which takes a
    `provider`. `reuse=False` skips preparation that pays only from the second run on, and the
    memory that it takes. `max_memory` is in bytes; by default, what the machine has free. A
    `lazy` model reads weights only when they are needed, and only as far, so a backbone will do.

    An .onnx file that `export` wrote stands for both the cfg and the weights. It always runs in
    onnxruntime, and can detect or classify, but not show its layers.
    """
    settings = Settings(engine, provider, threads, reuse, max_memory)
    check_whole("seed", seed, 0)
    if is_exported(cfg) or is_exported(weights):
        exported = open_exported(cfg, weights, names, settings, dialect, size, random_weights)
        if not lazy:
            exported.prepare()
        return Model(exported)
    settings.check()
    given = None
    if isinstance(cfg, Weights):
        if weights is not None:
            raise wrong("cfg", "a path where weights are given too", cfg)
        given, network = cfg, cfg.network
        dialect = network.dialect.name if dialect == "auto" else dialect
        if size is None and network.net.channels:
            size = network.input_shape.w, network.input_shape.h
        files = ModelFiles(network.document, None, names, dialect=dialect, size=size)
    elif isinstance(weights, Weights):
        given, files = weights, ModelFiles(cfg, None, names, dialect=dialect, size=size)
    else:
        files = ModelFiles(cfg, weights, names, dialect=dialect, size=size)
    if random_weights and (given is not None or files.given_weights):
        message = f"{option('random_weights', True)} contradicts the weights"
        raise DarkcliError(message, file=files.given_weights)
    if given is not None:  # later edits must not reach the model
        given = Weights(given.network, given.header, given.buffer.copy())
    loader = Loader(files, settings, given, random_weights, seed)
    if random_weights:
        note(random_notice(seed))
    if not lazy:
        loader.prepare()
    return Model(loader)


def read_weights(
    cfg: File | None = None,
    weights: PathLike | None = None,
    *,
    dialect: str = "auto",
    size: Size = None,
    max_memory: int | None = None,
) -> Weights:
    """A model's arrays as they are stored, to edit, save or `load`. The files are as for `load`.

    A backbone gives the layers that it has.
    """
    model = load(cfg, weights, dialect=dialect, size=size, max_memory=max_memory, lazy=True)
    return loader_of(model).read(None)


def loader_of(model: Model | PathLike) -> Loader:
    """Where a tool gets the parts of its `model`, which may also be the path of one."""
    if isinstance(model, str | os.PathLike):
        model = load(model, reuse=False, lazy=True)
    if not isinstance(model, Model):
        raise wrong("model", "what load() returns, or the path of a cfg, weights or .onnx", model)
    return model._loader


def as_work(function: Callable[..., Any], **options: object) -> Work[Any]:
    """A public function of a model and an input, as the work of a `Task`."""
    return partial(_call, function, options)


def _call(
    function: Callable[..., Any], options: dict[str, object], loader: Loader, source: Source
) -> Any:
    return function(Model(loader), source, **options)
