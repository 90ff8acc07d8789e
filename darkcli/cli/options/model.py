"""A model's files in any order, how it is run, and labelled pictures, as options."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

import darkcli
from darkcli.cli.options.shared import (
    FILE,
    PATH,
    Command,
    Decorator,
    dialect_option,
    file_option,
    max_memory_option,
    size_option,
    stacked,
)
from darkcli.cli.options.streams import read_once, text_source
from darkcli.common.files import File, is_missing
from darkcli.common.wording import option
from darkcli.darknet.bundled import DEFAULT_CFG, bundled_names
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.engines import AUTO, ENGINES, is_exported
from darkcli.errors import DarkcliError, note
from darkcli.project.kinds import file_type
from darkcli.project.locate import cfgs_at_hand
from darkcli.project.record import NOUNS, Project, find_project, only_one, sort_files

if TYPE_CHECKING:
    from darkcli.model.base import Model

_TAKE_EXPORTED = ("detect", "classify", "eval", "preprocess")  # these commands need no layers
_OPTIONS = [
    click.option("--random-weights", is_flag=True, help="Use seeded random weights."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Their seed. Default: 0."),
    click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each core."
    ),
    max_memory_option,
]
_ENGINE_OPTIONS = [
    click.option(
        "--engine",
        type=click.Choice(list(ENGINES)),
        default=AUTO,
        help="Default: auto, which finds objects and classes on onnxruntime where that is quicker.",
    ),
    click.option("--provider", metavar="NAME", help="onnxruntime's provider, such as CUDA."),
]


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
    engine: str = AUTO
    provider: str | None = None
    all_weights: Sequence[str] = ()  # `weights` is the first of these

    def cfg_source(self) -> File | None:
        """None leaves it to the library to find."""
        if self.cfg:
            read_once(self.cfg, *self.inputs)
            return text_source(self.cfg)
        if self.weights:
            return None
        here = cfgs_at_hand()
        for name in self.inputs if len(here) > 1 else ():  # it may be the model, misspelt
            if name != "-" and is_missing(name):
                raise DarkcliError("there is no such file", file=name)
        if self.fallback and not here:
            note(f"using the bundled {DEFAULT_CFG.name}, since no cfg was given", DEFAULT_CFG.name)
            return DEFAULT_CFG.name
        return None

    def load(self, *, reuse: bool = False) -> Model:
        """`reuse` says that there are many inputs. The weights are read when they are needed."""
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
            found["input"] = without_ncnn_weights(found["input"], found["weights"])
            _refuse_unusable(found, takes, many_weights)
            chosen: dict[str, Any] = {kind: next(iter(found[kind]), None) for kind in NOUNS}
            chosen["all_weights"] = found["weights"]
            for key in options.keys() & {field.name for field in fields(ModelArguments)}:
                chosen[key] = options.pop(key)
            return function(given=ModelArguments(found["input"], fallback, **chosen), **options)

        files = click.argument("files", nargs=-1, type=PATH)
        decorators = [files, *map(file_option, named), dialect_option]
        return stacked(command, [*decorators, size_option] if size else decorators)

    return decorate


def without_ncnn_weights(inputs: list[str], models: list[str]) -> list[str]:
    """A .param file finds its own .bin, which people will name as well."""
    own = {Path(name).with_suffix(".bin") for name in models if name.lower().endswith(".param")}
    return [name for name in inputs if not own or Path(name) not in own]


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
        if file_type(name) == "other model":
            hint = "darkcli reads Darknet's .cfg and .weights, and files that it exported"
            raise DarkcliError("this is a model of another framework", hint=hint, file=name)
    for kind, names in found.items():
        if names and kind != "cfg" and ("names" if kind == "data" else kind) not in takes:
            raise _unusable(kind, names[0])
        if kind != "input" and not (kind == "weights" and many_weights):
            only_one(kind, names)


def _unusable(kind: str, name: str) -> DarkcliError:
    if kind != "input":
        return DarkcliError(f"this command has no use for a {NOUNS[kind]}", file=name)
    if name != "-" and is_missing(name):
        hint = f"the bundled cfgs are {', '.join(bundled_names())}"
        return DarkcliError("there is no such file", hint=hint, file=name)
    if os.path.isdir(name):
        return DarkcliError("this is a folder", hint="name the files in it", file=name)
    hint = f"if it is the cfg, give it as {option('cfg', name)}"
    return DarkcliError(
        "this command takes no inputs, and this is not named .cfg", hint=hint, file=name
    )


def run_options(engines: bool = False) -> Decorator:
    """--random-weights, --threads and so on, whose values `model_options` gathers."""

    def decorate(function: Command) -> Command:
        return stacked(function, [*_OPTIONS, *_ENGINE_OPTIONS] if engines else _OPTIONS)

    return decorate


class Labelled(NamedTuple):
    listing: str | None
    labels: str | None
    split: str | None
    negatives: bool

    def options(self) -> dict[str, Any]:
        """As the public calls take them."""
        return {"labels": self.labels, "split": self.split, "negatives": self.negatives}

    def source(self, given: ModelArguments) -> str | Sequence[str]:
        """Beside other pictures, a .data file gives only the names."""
        paths = [*given.inputs, *filter(None, [self.listing])]
        if not (paths or given.data):
            hint = "name a .data file, a folder of pictures, or a list with --list"
            raise DarkcliError("no labelled pictures were given", hint=hint)
        return paths if len(paths) > 1 else paths[0] if paths else str(given.data)

    def project(self, given: ModelArguments) -> Project:
        """All the files of the command line, and those that a folder among them stands for."""
        paths = filter(None, [*given.inputs, self.listing, given.data])
        cfg = None if given.cfg == "-" else given.cfg
        return find_project(
            *paths, cfg=cfg, names=given.names, labels=self.labels, dialect=given.dialect
        )


def labelled_options(function: Command) -> Command:
    """--list, --labels, --split and --negatives, passed as `labelled`."""

    @wraps(function)
    def command(
        listing: str | None, labels: str | None, split: str | None, negatives: bool, **rest: Any
    ) -> Any:
        return function(labelled=Labelled(listing, labels, split, negatives), **rest)

    return stacked(
        command,
        [
            click.option(
                "--list", "listing", type=FILE, metavar="FILE", help="The pictures, one a line."
            ),
            click.option(
                "--labels",
                type=FILE,
                metavar="PATH",
                help="A folder of Darknet's, Pascal VOC's, LabelMe's or KITTI's files, or a COCO, "
                "CVAT or Label Studio file. Just .txt, .xml or .json chooses among a folder's.",
            ),
            click.option("--split", metavar="NAME", help="Only this one: train, valid or test."),
            click.option("--negatives", is_flag=True, help="Pictures without labels are empty."),
        ],
    )
