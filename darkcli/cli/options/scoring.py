"""What `eval` and `report --eval` have in common: the rules of scoring, and what is scored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from darkcli.cli.options.checkpoints import Candidates
from darkcli.cli.options.labelled import Labelled
from darkcli.cli.options.model import ModelArguments
from darkcli.cli.options.shared import Command, Probability, stacked
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.model.base import Model

_OPTIONS = [
    click.option(
        "--metric",
        type=click.Choice(["darknet", "coco"]),
        help="Darknet's `detector map`, or COCO's twelve figures. Default: darknet.",
    ),
    click.option(
        "--iou", type=Probability(), metavar="IOU", help="A hit overlaps by more. Default: 0.5."
    ),
    click.option(
        "--points",
        type=click.IntRange(0),
        metavar="N",
        help="Sample the curve at N recalls, such as VOC 2007's 11. Default: 0, its area.",
    ),
    click.option(
        "--thresh", type=Probability(), metavar="P", help="For precision and recall. Default: 0.25."
    ),
    click.option(
        "--top",
        type=click.IntRange(1),
        metavar="K",
        help="A classifier's. Default: the .data file's.",
    ),
]


def scoring_options(function: Command) -> Command:
    return stacked(function, _OPTIONS)


def scored_source(given: ModelArguments, labelled: Labelled) -> str | Sequence[str]:
    """A COCO file names its own pictures, so --labels alone will do."""
    alone = not (given.inputs or given.data or labelled.listing)
    if alone and labelled.labels and labelled.labels.lower().endswith(".json"):
        return labelled.labels
    return labelled.source(given)


def first_candidate(given: ModelArguments, candidates: Candidates) -> Model:
    """The first checkpoint at the first size, which stands for them all."""

    checkpoints, sizes, _ = candidates
    # The others share the first one's cfg, and an exported file has none.
    weights = min(checkpoints, key=is_exported, default=None)
    first = replace(given, weights=weights, size=next(iter(sizes), None))
    model = first.load(reuse=True)
    if not model.has_weights:  # the usual hint offers random ones, which score nothing
        hint = "name a .weights file, or a folder of checkpoints to rank, such as backup/"
        raise DarkcliError(f"there are no weights for {model.network.file}", hint=hint)
    return model
