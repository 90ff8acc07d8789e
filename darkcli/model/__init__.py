"""`load`, which is the one way to load a model: a cfg with weights, or an exported file."""

from __future__ import annotations

import os

from darkcli.common.arguments import check_whole, wrong
from darkcli.common.files import File, PathLike, path_of
from darkcli.common.wording import option
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.engines import Settings, is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.model.exported import ExportedModel
from darkcli.project.kinds import is_weights
from darkcli.project.locate import ModelFiles
from darkcli.runtime.weights.arrays import Weights
from darkcli.runtime.weights.initial import random_notice


def load(
    cfg: File | Weights | None = None,
    weights: PathLike | Weights | None = None,
    *,
    names: PathLike | None = None,
    dialect: str = "auto",
    size: Size = None,
    random_weights: bool = False,
    seed: int = 0,
    engine: str = "auto",
    provider: str | None = None,
    threads: int | None = None,
    reuse: bool = True,
    max_memory: int | None = None,
    lazy: bool = False,
) -> Model:
    """Load a model from a cfg, from weights, or from both; the other files are found.

    `weights` is a weights file, an .npz of parameters, or what `read_weights` returned. `names`
    is a names or .data file. `dialect` and `size` are as for `read_network`. `random_weights`
    uses seeded random ones instead. `engine` is "numpy", or "onnxruntime", which takes a
    `provider`; "auto" takes the quicker for each job. `reuse=False` skips preparation that pays
    only from the second run on, and the memory that it takes. `max_memory` is in bytes; by default,
    what the machine has free. A `lazy` model reads weights only when they are needed, and only as
    far, so a backbone will do.

    A file that `export` wrote stands for both the cfg and the weights. It always runs in its own
    format's runtime, and can detect or classify, but not show its layers.
    """
    settings = Settings(engine, provider, threads, reuse, max_memory)
    check_whole("seed", seed, 0)
    model: Model
    if is_exported(cfg) or is_exported(weights):
        model = exported = ExportedModel(_only_file(cfg, weights, random_weights), names, settings)
        exported.require_as_exported(dialect, size)
    else:
        settings.check()
        files, given = _files_and_arrays(cfg, weights, names, dialect, size)
        if random_weights and (given is not None or files.given_weights):
            raise _contradiction(files.given_weights)
        model = DarknetModel(files, settings, given, random_weights, seed)
        if random_weights:
            note(random_notice(seed))
    if not lazy:
        model.prepare()
    return model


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
    return as_darknet(model).read(None)


def as_model(model: Model | PathLike, *, reuse: bool = False) -> Model:
    """A tool's `model`, which may also be a path. `reuse` says that it will run many times."""
    if isinstance(model, str | os.PathLike):
        return load(model, reuse=reuse, lazy=True)
    if not isinstance(model, Model):
        raise wrong(
            "model", "what load() returns, or the path of a cfg, weights or an export", model
        )
    return model


def as_darknet(model: Model | PathLike, what: str = "this", *, reuse: bool = False) -> DarknetModel:
    """The same for a tool that looks inside the network, and so refuses an exported file."""
    model = as_model(model, reuse=reuse)
    if not isinstance(model, DarknetModel):
        raise needs_cfg(model.network.file, what)
    return model


def _files_and_arrays(
    cfg: File | Weights | None,
    weights: PathLike | Weights | None,
    names: PathLike | None,
    dialect: str,
    size: Size,
) -> tuple[ModelFiles, Weights | None]:
    """The arrays are a copy of those that were given, if any."""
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
    if given is not None:  # later edits must not reach the model
        given = Weights(given.network, given.header, given.buffer.copy())
    return files, given


def _only_file(cfg: object, weights: object, random_weights: bool) -> PathLike:
    """Whichever of `cfg` and `weights` is an exported file, which leaves no room for the other."""
    path, other = (cfg, weights) if is_exported(cfg) else (weights, cfg)
    assert isinstance(path, str | os.PathLike)
    if random_weights:
        raise _contradiction(path)
    if other is not None:
        name = path_of(other)
        if not name or is_exported(name) or is_weights(name):
            message = "this file is a whole model, with weights of its own"
            raise DarkcliError(message, hint="give it alone", file=path)
        warn(f"{name} is not used, since {os.fspath(path)} holds the whole model")
    return path


def _contradiction(weights: PathLike | None) -> DarkcliError:
    return DarkcliError(f"{option('random_weights', True)} contradicts the weights", file=weights)
