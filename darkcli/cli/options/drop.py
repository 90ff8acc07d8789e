"""The limit of the verdict by predictions, which `compare` and `export` share."""

from __future__ import annotations

import click

from darkcli.cli.options.shared import Probability

max_drop_option = click.option(
    "--max-drop",
    type=Probability(),
    metavar="X",
    help="The fraction of the model's mAP or top-1 that may be lost, as estimated. Default: 0.1.",
)
