"""Several checkpoints and sizes, where other commands take one of each."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from darkcli.cli.options.model import sort_files
from darkcli.cli.options.shared import FILE, Command, parse_size, stacked
from darkcli.common.files import is_missing
from darkcli.errors import DarkcliError


class Candidates(NamedTuple):
    checkpoints: list[str]
    sizes: list[tuple[int, int]]
    several: bool  # were asked for, though a folder may turn out to hold only one


def candidate_options(function: Command) -> Command:
    """Goes above `model_options`, and takes the checkpoints out of its FILES, as `candidates`."""

    @wraps(function)
    def command(
        files: Sequence[str], named: Sequence[str], sizes: list[tuple[int, int]], **rest: Any
    ) -> Any:
        from darkcli.tools.evaluate.checkpoints import find_checkpoints

        found = sort_files(files)
        has_pictures = bool(found["data"] or rest["listing"] or rest.get("results"))
        folders = _checkpoint_folders(found["input"], has_pictures)
        own = [name for name in files if name in found["weights"] or name in folders]
        checkpoints = find_checkpoints([*own, *named]) if own or named else []
        several = bool(folders) or len(checkpoints) > 1 or len(sizes) > 1
        others = [name for name in files if name not in own]
        return function(files=others, candidates=Candidates(checkpoints, sizes, several), **rest)

    weights = click.option(
        "--weights",
        "named",
        type=FILE,
        multiple=True,
        metavar="PATH",
        help="Weights under any name, or a folder of them. Repeat it for more.",
    )
    sizes = click.option(
        "--size",
        "sizes",
        multiple=True,
        metavar="WxH",
        callback=lambda ctx, param, texts: [parse_size(ctx, param, text) for text in texts],
        help="Rebuild the network at this input size. Repeat it to rank several.",
    )
    return stacked(command, [sizes, weights])


def _checkpoint_folders(inputs: Sequence[str], has_pictures: bool) -> list[str]:
    """Those that hold weights; but a project's own folder may be there for its pictures."""
    from darkcli.project.pictures import pictures_in
    from darkcli.tools.evaluate.checkpoints import NAME_EACH, checkpoints_in

    for name in inputs:
        if name != "-" and is_missing(name):  # it may be the checkpoints' folder, misspelt
            raise DarkcliError("there is no such file or folder", file=name)
    folders = list(filter(os.path.isdir, inputs))
    found = [folder for folder in folders if checkpoints_in(folder)]
    for folder in folders:
        if folder not in found and not pictures_in(folder, recursive=True):
            message = "this folder holds neither checkpoints nor pictures"
            raise DarkcliError(message, hint=NAME_EACH, file=folder)
    if has_pictures or len(found) < len(inputs):
        return found
    return [folder for folder in found if not pictures_in(folder, recursive=True)]
