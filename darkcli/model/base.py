"""`Model`: what every kind of model does for its users, and what the tools may ask of any."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from darkcli.batch import Values, Workers, run_batch
from darkcli.batch.inputs import inputs_in
from darkcli.common.arguments import check_number, check_whole, is_stream, wrong
from darkcli.common.files import PathLike
from darkcli.common.machine import require_memory
from darkcli.common.wording import option
from darkcli.darknet.about import About
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import (
    Signature,
    needs_cfg,
    require_classifier,
    require_detector,
)
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed, read_feed
from darkcli.media.sources import Source
from darkcli.predict.classes import Classes, find_classes
from darkcli.predict.classify import best_classes
from darkcli.predict.detect import Search
from darkcli.predict.objects import objects_in
from darkcli.predict.outputs import run_feed
from darkcli.predict.records import NMS, THRESH, DetectionList, Prediction
from darkcli.predict.thresholds import Thresh, read_thresholds
from darkcli.predict.tiles import check_tile
from darkcli.runtime.predictor import Predictor
from darkcli.tensor import Array, Tensor

M = TypeVar("M", bound="Model")


class Model(ABC):
    """A network with its weights and class names, as `load` returns it. It can be pickled.

    An input is a path, a file or its bytes, a Pillow image, a Tensor or an array. Pictures and
    uint8 arrays are scaled to 0..1 and fitted; `fit` is "stretch", "letterbox" or "crop", by
    default as Darknet would. Other arrays must have the network's size unless `fit` is given.
    `layout` names an array's axes where they are ambiguous, and `bgr` is for OpenCV's arrays.
    """

    network: Signature
    settings: Settings
    _is_for_worker = False

    @property
    @abstractmethod
    def names(self) -> Names:
        """By class; empty if no names were found. A file of another length is refused."""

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
        feed = self.feed(picture, fit, layout, bgr)
        needed, limit = 8 * len(feed) * feed.shape.size, self.settings.max_memory
        require_memory(needed, limit, f"an input of {feed.shape}", self.network.file)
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
        raise needs_cfg(self.network.file)

    def detect(
        self,
        picture: Source,
        *,
        thresh: Thresh = THRESH,
        nms: float = NMS,
        agnostic_nms: bool = False,
        classes: Classes = None,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
        tile: int | None = None,
    ) -> DetectionList:
        """One detection for each box and class, best first. An `nms` of 0 keeps every box.

        The list also has the arrays `xyxy`, `confidence` and `class_id`.
        `thresh` may be by class, as in `{"dog": 0.4, None: 0.3}`, where None stands for the rest.
        `agnostic_nms` gives each box only its best class, and lets it suppress those of any class.
        `classes` keeps only those with these names or numbers. `tile` also looks at a large
        picture in overlapping squares of so many pixels.
        """
        search = self.search_for(thresh, nms, classes, tile, agnostic_nms)
        return _detect(search, fit, layout, bgr, self, picture)

    def detect_many(
        self,
        sources: Iterable[Source] | PathLike,
        jobs: int | None = None,
        executor: Executor | None = None,
        *,
        thresh: Thresh = THRESH,
        nms: float = NMS,
        agnostic_nms: bool = False,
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
        workers = Workers(jobs, executor)
        inputs = _many_sources(sources)
        model = self.for_job(len(inputs) if isinstance(inputs, Sized) else None, executor, tile)
        search = model.search_for(thresh, nms, classes, tile, agnostic_nms)
        model.prepare()
        work = partial(_detect, search, fit, layout, bgr)
        return Values(run_batch([model], work, inputs, workers), return_errors)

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
        predictor = self.predictor()
        feed = self.feed(picture, fit, layout, bgr, to_predict=True)
        (scores,) = run_feed(predictor, feed)[0].values()
        return best_classes(predictor, scores, self.names, top)

    def reset(self) -> None:
        """Zero the state of recurrent layers, which otherwise lasts from call to call."""
        self.predictor().state.clear()

    def __repr__(self) -> str:
        return f"<Model of {self.network!r}>"

    # The rest is for darkcli's own tools, and is not part of the public interface.

    given_names: PathLike | None
    seed: int | None  # of the weights, if they are random

    @property
    @abstractmethod
    def path(self) -> Path | None:
        """Of the weights, if they come from a file."""

    @property
    @abstractmethod
    def names_path(self) -> Path | None: ...

    @property
    @abstractmethod
    def own_names(self) -> Names:
        """`names`, for a caller that has another source of them: of any length, without advice."""

    def check_names(self, names: Names) -> None:  # noqa: B027 - a cfg has no names of its own
        """Warn if the model itself speaks against these names for its classes."""

    @abstractmethod
    def paths(self) -> list[PathLike | None]:
        """Its files, which no output may replace."""

    @abstractmethod
    def about(self) -> About: ...

    @abstractmethod
    def predictor(self) -> Predictor:
        """It is prepared once, when it is first asked for."""

    @property
    def engine(self) -> str:
        """The name of the one that makes its predictions."""
        return self.settings.engine

    def for_job(
        self: M, pictures: int | None, executor: Executor | None = None, tile: int | None = None
    ) -> M:
        """The same model, on the engine that `auto` takes for so many pictures, if that is known.

        For none it takes NumPy.
        """
        return self

    @property
    def has_weights(self) -> bool:
        return True

    def require_weights(self) -> None:
        if not self.has_weights:
            hint = f"name a .weights file, or pass {option('random_weights', True)} to do without"
            raise DarkcliError(f"there are no weights for {self.network.file}", hint=hint)

    def prepare(self) -> None:
        """Read all that it runs on, so that it no longer depends on its files."""
        self.require_weights()
        self.own_names  # noqa: B018
        self.predictor()

    def feed(
        self,
        source: Source,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
        *,
        parameter: str = "picture",
        to_predict: bool = False,
    ) -> Feed:
        """One input for this network, refused before it is decoded if memory would not hold it.

        Floats from 0 to 255 get a warning; or `to_predict` none, since `run_feed` refuses them.
        """
        limit = self.settings.max_memory
        feed = read_feed(
            source, self.network, fit, layout, bgr, parameter=parameter, max_memory=limit
        )
        if not to_predict and feed.looks_like_bytes():
            reach = f"values reach {feed.originals.max():g}"
            warn(f"{feed.name}: {reach}; this looks like 0..255, but 0..1 is expected")
        return feed

    def search_for(
        self,
        thresh: Thresh,
        nms: float,
        classes: Classes = None,
        tile: int | None = None,
        agnostic_nms: bool = False,
    ) -> Search:
        """Check that it can find boxes with these settings, and get ready to."""
        check_tile(tile)
        require_detector(self.network)
        thresholds = read_thresholds(thresh, self.names, self.network.classes or 0)
        check_number("nms", nms, 1)
        self.predictor()
        wanted = find_classes(self.network, self.names, classes)
        return Search(thresholds, nms, wanted, tile, bool(agnostic_nms))

    def for_worker(self: M, threads: int) -> M:
        """A copy to send to another process, with only what has been read so far."""
        twin = self._copy()
        twin.settings, twin._is_for_worker = self.settings._replace(threads=threads), True
        return twin

    def _copy(self: M) -> M:
        twin = object.__new__(type(self))  # `copy` would prepare it, as pickling does
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        if not self._is_for_worker:
            self.prepare()
        return vars(self)


def _detect(
    search: Search, fit: str | None, layout: str | None, bgr: bool, model: Model, picture: Source
) -> DetectionList:
    feed = model.feed(picture, fit, layout, bgr, to_predict=True)
    return objects_in(model.predictor(), feed, model.names, search)


def _many_sources(sources: Iterable[Source] | PathLike) -> Iterable[Source]:
    """A folder stands for its pictures."""
    if isinstance(sources, str | os.PathLike) and os.path.isdir(sources):
        return inputs_in(sources)
    single = isinstance(sources, str | bytes) or is_stream(sources)
    if single or getattr(sources, "ndim", 4) < 4 or not isinstance(sources, Iterable):
        hint = "put a single one in a list"
        raise wrong("sources", "a folder, or an iterable of inputs", sources, hint)
    return sources
