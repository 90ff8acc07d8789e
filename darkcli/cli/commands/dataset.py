from __future__ import annotations

from collections.abc import Sequence
from functools import wraps
from typing import Any

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import Labelled, ModelArguments, labelled_options, model_options
from darkcli.cli.options.shared import (
    FILE,
    FOLDER,
    Command,
    Probability,
    examples,
    format_option,
    overwrite_option,
)
from darkcli.cli.options.streams import text_source
from darkcli.cli.render.dataset import echo_dataset
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last
from darkcli.project.record import sort_files


def _with_sources(function: Command) -> Command:
    """Passes the data sets in their order. Only this command takes several .data files."""

    @wraps(function)
    def command(files: Sequence[str], **options: Any) -> Any:
        found = sort_files(files)
        others = [path for path in files if path not in found["data"]]
        wanted = {*found["data"], *found["input"]}
        return function(files=others, sources=[path for path in files if path in wanted], **options)

    return command


def _renames(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str] | None:
    renames: dict[str, str] = {}
    for pair in pairs:
        old, _sign, new = (word.strip() for word in pair.partition("="))
        if not (old and new) or "=" in new:
            raise click.BadParameter(f"{pair!r} is not OLD=NEW; repeat the option for each class")
        if renames.setdefault(old, new) != new:
            raise click.BadParameter(f"it gives {old} two names")
    return renames or None


@click.command(
    "dataset",
    cls=GroupedCommand,
    epilog=examples(
        "dataset .",
        "dataset obj.data my.cfg",
        "dataset photos/ --draw drawn/",
        "dataset JPEGImages/ --labels Annotations/ --valid 0.2 -o project",
        "dataset obj.data more/ --rename truck=car --keep car,person -o project",
        "dataset obj.data --apply fixes.csv --resplit --valid 0.1 -o project",
        "dataset obj.data --split valid --format coco > instances.json",
    ),
)
@_with_sources
@model_options("names", "input")
@labelled_options
@click.option("--apply", type=FILE, metavar="CSV", help="Make the fixes from `eval --fixes`.")
@click.option(
    "--rename",
    multiple=True,
    callback=_renames,
    metavar="OLD=NEW",
    help="Rename a class. Classes that get one name are merged. May be repeated.",
)
@click.option("--keep", metavar="A,B", help="Keep only these classes, in this order.")
@click.option("--resplit", is_flag=True, help="Pool the splits, and set 0.2 or --valid aside.")
@click.option(
    "--valid", type=Probability(), metavar="FRACTION", help="Set this much aside for validation."
)
@click.option(
    "--draw", type=FOLDER, metavar="DIR", help="Save the pictures with their labels drawn."
)
@click.option(
    "-o", "--output", type=FOLDER, metavar="DIR", help="Write a clean Darknet project here."
)
@overwrite_option
@format_option("coco")
def command(
    sources: list[str], given: ModelArguments, labelled: Labelled, form: str, **options: Any
) -> None:
    """Show what labelled pictures hold, repair or draw them, or make a project of them.

    The pictures are those of a .data, YAML or COCO file, a folder or a list. Several are joined by
    the names of their classes, but a single .data file after other pictures gives only the names. A
    folder with a cfg and a .data file stands for that project. With a cfg, it adds the boxes' sizes
    in pixels of the network's input. The sources are never changed.
    """
    sources += filter(None, [labelled.listing])
    with remarks_last():
        with progress_bars():
            info = darkcli.inspect_dataset(
                sources or labelled.source(given),
                text_source(given.cfg) if given.cfg else None,
                names=given.names,
                dialect=given.dialect,
                size=given.size,
                **labelled.options(),
                **options,
            )
            document = info.dataset.to_coco() if form == "coco" else info
        if form == "table":
            echo_dataset(info)
        else:
            echo_json(document)
