"""The model of an exported file, which stands for a cfg, its weights and its names."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name

from darkcli.common.arguments import check_choice, check_path
from darkcli.common.files import PathLike, is_missing
from darkcli.common.wording import option
from darkcli.darknet.about import About
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.dialects import dialect_named
from darkcli.darknet.network.build import Size, as_size
from darkcli.darknet.network.purpose import Description
from darkcli.dataset.classes import speaks_against
from darkcli.engines import ENGINES, Settings, engine_for
from darkcli.errors import DarkcliError, note
from darkcli.model.base import Model
from darkcli.predict.classes import Classes
from darkcli.predict.detect import Search
from darkcli.predict.records import NMS, THRESH
from darkcli.predict.thresholds import Thresh, Thresholds
from darkcli.project.kinds import beside
from darkcli.project.names import class_names, given_names_file, one_for_each_class
from darkcli.runtime.metadata import MOST_DETECTIONS
from darkcli.runtime.predictor import FilePredictor
from darkcli.runtime.weights.initial import random_notice


class ExportedModel(Model):
    """The file's ending chooses the engine, whichever the settings name.

    The file is read at once and whole, so the model does not change if the file does.
    """

    network: Description

    def __init__(self, path: PathLike, names: PathLike | None, settings: Settings) -> None:
        engine = engine_for(path)
        assert engine and engine.predictor
        check_choice("engine", str(settings.engine), tuple(ENGINES))
        self.settings = settings._replace(engine=engine.name)
        self.settings.check()
        check_path("names", names, optional=True)
        if is_missing(path):
            raise DarkcliError("there is no such file", file=path)
        read = resolve_name(engine.predictor)
        self._predictor: FilePredictor = read(os.fspath(path), self.settings)
        self._prepared = False
        self.network, self.given_names = self._predictor.network, names
        self.seed = self.network.seed
        if self.seed is not None:
            note(f"{self.network.file} was exported {random_notice(self.seed)}")
        self.built_in_nms = self._predictor.built_in_nms
        if self.built_in_nms:
            note(
                f"{self.network.file} has {self.built_in_nms} built in, and gives at most "
                f"{MOST_DETECTIONS} boxes; its mAP is of those alone, and is not the model's"
            )

    @property
    def path(self) -> Path:
        return Path(self.network.file)

    @cached_property
    def names_path(self) -> Path | None:
        """Names that are given come before the file's own, and those before any beside it."""
        nearby = None if any(self.network.names) else beside(self.path, ".names")
        return given_names_file(self.given_names) or nearby

    @cached_property
    def own_names(self) -> Names:
        own, given = self.network.names, class_names(self.names_path)
        if given and any(own) and (len(given) != len(own) or speaks_against(own, given)):
            file = self.network.file
            note(f"{file} keeps its own class names, which {self.names_path} numbers otherwise")
            return own
        return given or own

    @property
    def names(self) -> Names:
        return one_for_each_class(self.network, self.own_names, self.names_path)

    def check_names(self, names: Names) -> None:
        """Other names may be a translation, but the same in another order are another model's."""
        if speaks_against(self.own_names, names):
            message = "it has its classes in another order than the other models"
            raise DarkcliError(message, hint="score it by itself", file=self.network.file)

    def paths(self) -> list[PathLike | None]:
        return [*self._predictor.paths(), self.given_names, self.names_path]

    def about(self) -> About:
        said = self.network
        return About(cfg=said.cfg, weights=said.file, seed=said.seed, dialect=said.dialect.name)

    def predictor(self) -> FilePredictor:
        if not self._prepared:
            self._predictor.prepare()
            self._prepared = True
        return self._predictor

    def search_for(
        self,
        thresh: Thresh,
        nms: float,
        classes: Classes = None,
        tile: int | None = None,
        agnostic_nms: bool = False,
    ) -> Search:
        """The defaults give way to what is built in. Anything else that it cannot do is refused."""
        search = super().search_for(thresh, nms, classes, tile, agnostic_nms)
        if not (own := self.built_in_nms):
            return search
        pairs = [(search.thresholds.of(c), floor) for c, floor in enumerate(own.thresholds)]
        limits = tuple(max(pair) for pair in pairs)
        too_low = any(limit < floor and limit != THRESH for limit, floor in pairs)
        if too_low or (own.tests_objectness and limits != own.thresholds):
            asked = option("thresh", thresh)
        elif nms not in (NMS, own.iou):
            asked = option("nms", nms)
        elif agnostic_nms and not own.agnostic:
            asked = option("agnostic_nms", True)
        elif tile:
            asked = option("tile")
        else:
            rest = min(limits)
            thresholds = Thresholds(rest, {c: t for c, t in enumerate(limits) if t != rest})
            return search._replace(thresholds=thresholds, nms=own.iou, agnostic=own.agnostic)
        hint = f"export it with {option('outputs', 'boxes')}, which leaves both to the caller"
        message = f"it has {own} built in, so it cannot be run with {asked}"
        raise DarkcliError(message, hint=hint, file=self.network.file)

    def for_worker(self, threads: int) -> ExportedModel:
        twin = super().for_worker(threads)
        twin._predictor = self.predictor().for_worker(threads)
        return twin

    def require_as_exported(self, dialect: str, size: Size) -> None:
        """These were settled by `export`, so they may only repeat what the file has."""
        network = self.network
        shape, own = network.input_shape, network.dialect.name
        if size is not None and as_size(size) != (shape.w, shape.h):
            name, message = "size", f"its input is fixed at {shape.w}x{shape.h}"
        elif dialect != "auto" and dialect_named(dialect).name != own:
            name, message = "dialect", f"it computes as the {own} dialect does"
        else:
            return
        hint = f"leave out {option(name)}, or export it again with that {name}"
        raise DarkcliError(message, hint=hint, file=network.file)
