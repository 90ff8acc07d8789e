"""A model as the command line gives it: files in any order, and flags for those of other names."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

import darkcli
from darkcli.cli.options.shared import (
    PATH,
    Command,
    Decorator,
    dialect_option,
    file_option,
    size_option,
    stacked,
)
from darkcli.cli.options.streams import read_once, text_source
from darkcli.common.files import File, is_missing
from darkcli.common.wording import option
from darkcli.darknet.bundled import DEFAULT_CFG, bundled_cfg, bundled_names
from darkcli.darknet.network.purpose import Signature, needs_cfg
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import is_archive, kind_of
from darkcli.project.locate import cfgs_here

if TYPE_CHECKING:
    from darkcli.model.base import Model

_NOUNS = {"cfg": "cfg", "weights": "weights file", "names": "names file", "data": ".data file"}
_OTHER_MODELS = (".pt", ".pth", ".h5", ".tflite")
_TAKE_EXPORTED = ("detect", "classify", "eval", "preprocess")  # these commands need no layers


@dataclass
class ModelArguments:
    """What was given. With `fallback`, no model at all means the bundled yolov3.cfg."""

    inputs: list[str]
    fallback: bool
    cfg: str | None
    weights: str | None
    names: str | None
    data: str | None
    dialect: str
    size: tuple[int, int] | None = None
    random_weights: bool = False
    seed: int | None = None
    threads: int | None = None
    max_memory: int | None = None
    engine: str = "numpy"
    provider: str | None = None
    all_weights: Sequence[str] = ()  # `weights` is the first of these

    def cfg_source(self) -> File | None:
        """None leaves it to the library to find."""
        if self.cfg:
            read_once(self.cfg, *self.inputs)
            return text_source(self.cfg)
        if self.weights or os.environ.get("DARKCLI_CFG"):
            return None
        here = cfgs_here()
        for name in self.inputs if len(here) > 1 else ():  # it may be the model, misspelt
            if name != "-" and is_missing(name):
                raise DarkcliError("there is no such file", file=name)
        if self.fallback and not here:
            note(f"using the bundled {DEFAULT_CFG.name}, since no cfg was given", DEFAULT_CFG.name)
            return DEFAULT_CFG.name
        return None

    def load(
        self, *, reuse: bool = False, ready_for: Callable[[Signature], None] | None = None
    ) -> Model:
        """`reuse` says that there are many inputs.

        With `ready_for`, which refuses a network of the wrong kind, all is read and prepared now,
        so that nothing is printed for a model that cannot run.
        """

        model = darkcli.load(
            self.cfg_source(),
            self.weights,
            names=self.names or self.data,
            dialect=self.dialect,
            size=self.size,
            random_weights=self.random_weights,
            seed=self.seed or 0,
            engine=self.engine,
            provider=self.provider,
            threads=self.threads,
            reuse=reuse,
            max_memory=self.max_memory,
            lazy=True,
        )
        if self.seed is not None and model.path:
            raise DarkcliError("--seed is for random weights", hint="add --random-weights")
        if ready_for:
            ready_for(model.network)
            model.prepare()
        return model


def model_options(
    *takes: str, fallback: bool = False, size: bool = True, many_weights: bool = False
) -> Decorator:
    """FILES, --cfg, --dialect and so on, passed as `given` together with any `run_options`.

    `takes` lists the kinds of file that the command can use besides a cfg.
    """
    named = ["cfg", *(kind for kind in ("weights", "names") if kind in takes)]

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(files: Sequence[str], **options: Any) -> Any:
            found = sort_files(files)
            for kind in named:
                found[kind] += filter(None, [options.pop(kind)])
            _refuse_unusable(found, takes, many_weights)
            chosen: dict[str, Any] = {kind: next(iter(found[kind]), None) for kind in _NOUNS}
            chosen["all_weights"] = found["weights"]
            for key in options.keys() & {field.name for field in fields(ModelArguments)}:
                chosen[key] = options.pop(key)
            return function(given=ModelArguments(found["input"], fallback, **chosen), **options)

        files = click.argument("files", nargs=-1, type=PATH)
        decorators = [files, *map(file_option, named), dialect_option]
        return stacked(command, [*decorators, size_option] if size else decorators)

    return decorate


def sort_files(names: Iterable[str]) -> dict[str, list[str]]:
    """Arguments by kind: cfg, weights, names, data and input. An .onnx counts as weights."""
    found: dict[str, list[str]] = {kind: [] for kind in (*_NOUNS, "input")}
    for name in names:
        if bundled_cfg(name) and not os.path.isdir(name):
            found["cfg"].append(name)
        elif is_archive(name) or is_exported(name):
            found["weights"].append(name)
        else:
            found[kind_of(name)].append(name)
    return found


def only_one(kind: str, names: Sequence[str]) -> None:
    if len(names) > 1:
        raise DarkcliError(f"one {_NOUNS[kind]} is needed, not {' and '.join(names)}")


def _refuse_unusable(
    found: dict[str, list[str]], takes: Collection[str], many_weights: bool
) -> None:
    command = click.get_current_context().command.name
    for name in filter(is_exported, [*found["cfg"], *found["weights"]]):
        if command not in _TAKE_EXPORTED:
            error = needs_cfg(name, f"`darkcli {command}`")
            if command == "compare":
                error.hint = f"give the cfg and the weights, and this as {option('against', name)}"
            raise error
    for name in found["input"]:
        if name.lower().endswith(_OTHER_MODELS):
            hint = "darkcli reads Darknet's .cfg and .weights, and ONNX files that it exported"
            raise DarkcliError("this is a model of another framework", hint=hint, file=name)
    for kind, names in found.items():
        if names and kind != "cfg" and ("names" if kind == "data" else kind) not in takes:
            raise _unusable(kind, names[0])
        if kind != "input" and not (kind == "weights" and many_weights):
            only_one(kind, names)


def _unusable(kind: str, name: str) -> DarkcliError:
    if kind != "input":
        return DarkcliError(f"this command has no use for a {_NOUNS[kind]}", file=name)
    if name != "-" and is_missing(name):
        hint = f"the bundled cfgs are {', '.join(bundled_names())}"
        return DarkcliError("there is no such file", hint=hint, file=name)
    if os.path.isdir(name):
        return DarkcliError("this is a folder", hint="name the files in it", file=name)
    hint = f"if it is the cfg, give it as {option('cfg', name)}"
    return DarkcliError(
        "this command takes no inputs, and this is not named .cfg", hint=hint, file=name
    )
