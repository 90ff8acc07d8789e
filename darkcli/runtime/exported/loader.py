"""An exported file in the place of a cfg, its weights and its names."""

from __future__ import annotations

import os
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from darkcli.common.arguments import check_choice
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.common.hints import option
from darkcli.darknet.about import About
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.dialects import dialect_named
from darkcli.darknet.network.build import Size, as_size
from darkcli.darknet.network.exported import ExportedNetwork, needs_cfg
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.companions import beside, class_names, given_names_file, is_exported
from darkcli.project.locate import ModelFiles, is_weights
from darkcli.runtime.exported.runner import ExportedRunner, StoredGraph
from darkcli.runtime.loader import Loader, random_notice
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.runner import Runner
from darkcli.runtime.settings import ENGINES, Settings


class ExportedFiles(ModelFiles):
    """The file is read at once and whole, so the model does not change if the file does."""

    network: ExportedNetwork

    def __init__(self, path: PathLike, names: PathLike | None, max_memory: int | None) -> None:
        super().__init__(names=names)
        if is_missing(path):
            raise DarkcliError("there is no such file", file=path)
        require_extra("running an ONNX file")
        from darkcli.runtime.exported.reading import read_exported

        description, graph = read_exported(os.fspath(path), max_memory)
        self.graph: StoredGraph = graph
        self.network = ExportedNetwork(os.fspath(path), description)
        self.given_weights = Path(path)

    @cached_property
    def document(self) -> NoReturn:
        raise needs_cfg(self.network.file)

    @cached_property
    def names_path(self) -> Path | None:
        """Names that are given come before the file's own, and those before any beside it."""
        own = any(self.network.description.names)
        nearby = None if own else beside(self.given_weights, ".names")
        return given_names_file(self.given_names) or nearby

    @cached_property
    def names(self) -> Names:
        return self.own_names

    @cached_property
    def own_names(self) -> Names:
        if self.names_path is None:
            return self.network.description.names
        names = class_names(self.network, self.names_path)
        warn_of_order(self.network, names)
        return names

    def about(self, weights: PathLike | None = None, seed: int | None = None) -> About:
        said = self.network.description
        return About(cfg=said.cfg, weights=self.network.file, seed=seed, dialect=said.dialect.name)

    def paths(self) -> list[PathLike | None]:
        return [self.given_weights, self.given_names, self.names_path]


class ExportedLoader(Loader):
    """It runs in onnxruntime, whichever engine the settings name."""

    files: ExportedFiles
    network: ExportedNetwork

    def __init__(self, path: PathLike, names: PathLike | None, settings: Settings) -> None:
        check_choice("engine", str(settings.engine), ENGINES)
        settings = settings._replace(engine="onnxruntime")
        settings.check()
        super().__init__(ExportedFiles(path, names, settings.max_memory), settings)
        if self.seed is not None:
            note(f"{self.network.file} was exported {random_notice(self.seed)}")

    @property
    def seed(self) -> int | None:
        return self.network.description.seed

    def read(self, last: int | None) -> NoReturn:
        raise needs_cfg(self.network.file)

    def runner(self, last: int | None = None) -> Runner:
        if last is not None:
            raise needs_cfg(self.network.file)
        if not self._runners:
            runner = ExportedRunner(self.network, self.files.graph, self.settings)
            runner.engine  # noqa: B018 - prepared now, so that a failure is not blamed on an input
            self._runners[0] = runner
            if (batch := runner.graph.interface.batch) > 1:
                note(
                    f"{self.network.file} takes {batch:,} pictures at once, and is given copies "
                    f"of one; an export with {option('batch', 1)} runs quicker here"
                )
        return self._runners[0]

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


def open_exported(
    cfg: object,
    weights: object,
    names: PathLike | None,
    settings: Settings,
    dialect: str,
    size: Size,
    random_weights: bool,
) -> ExportedLoader:
    """For `load`, where one of `cfg` and `weights` is the path of an exported file."""
    path, other = (cfg, weights) if is_exported(cfg) else (weights, cfg)
    assert isinstance(path, str | os.PathLike)
    if random_weights:
        raise DarkcliError(f"{option('random_weights', True)} contradicts the weights", file=path)
    if other is not None:
        name = path_of(other)
        if not name or is_exported(name) or is_weights(name):
            message = "this file is a whole model, with weights of its own"
            raise DarkcliError(message, hint="give it alone", file=path)
        warn(f"{name} is not used, since {os.fspath(path)} holds the whole model")
    loader = ExportedLoader(path, names, settings)
    loader.require_as_exported(dialect, size)
    return loader


def warn_of_order(network: ExportedNetwork, names: Names) -> None:
    """Other names may be a translation. The same names in another order are a mistake."""
    own = network.description.names
    if own != names and Counter(own) == Counter(names):
        first = next(i for i, pair in enumerate(zip(own, names)) if pair[0] != pair[1])
        warn(
            f"{network.file} has the same class names in another order: its class {first} is "
            f"{own[first]}, and is taken for {names[first]}"
        )
