"""Labelled pictures as the command line gives them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import wraps
from typing import Any, NamedTuple

import click

from darkcli.cli.options.model import ModelArguments
from darkcli.cli.options.shared import FILE, Command, stacked
from darkcli.errors import DarkcliError


class Labelled(NamedTuple):
    listing: str | None
    labels: str | None
    split: str | None

    def source(self, given: ModelArguments) -> str | Sequence[str]:
        """Beside other pictures, a .data file gives only the names."""
        paths = [*given.inputs, *filter(None, [self.listing])]
        if not (paths or given.data):
            hint = "name a .data file, a folder of pictures, or a list with --list"
            raise DarkcliError("no labelled pictures were given", hint=hint)
        return paths if len(paths) > 1 else paths[0] if paths else str(given.data)


def labelled_options(function: Command) -> Command:
    """--list, --labels and --split, passed as `labelled`."""

    @wraps(function)
    def command(listing: str | None, labels: str | None, split: str | None, **rest: Any) -> Any:
        return function(labelled=Labelled(listing, labels, split), **rest)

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
                help="A folder of .txt or Pascal VOC .xml files, or a COCO JSON file.",
            ),
            click.option("--split", metavar="NAME", help="Only this one: train, valid or test."),
        ],
    )
