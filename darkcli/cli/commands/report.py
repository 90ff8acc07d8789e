from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

import darkcli
from darkcli.cli.app import FAILED
from darkcli.cli.options.checkpoints import Candidates, candidate_options
from darkcli.cli.options.inputs import single_input
from darkcli.cli.options.labelled import Labelled, labelled_options
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.running import run_options
from darkcli.cli.options.scoring import first_candidate, scored_source, scoring_options
from darkcli.cli.options.shared import (
    HTML,
    examples,
    fit_option,
    layout_option,
    overwrite_option,
    tile_option,
)
from darkcli.cli.options.streams import destination
from darkcli.cli.options.workers import worker_options
from darkcli.cli.render.tracking import progress_bars
from darkcli.errors import DarkcliError


@click.command(
    "report",
    epilog=examples(
        "report yolov4.cfg -o report.html",
        "report my.cfg my_best.weights my.names dog.jpg -o report.html",
        "report --eval obj.data my.cfg backup/ -o report.html",
        "report --eval my.weights val2017/ --labels instances.json dog.jpg -o report.html",
    ),
)
@candidate_options
@model_options("names", "input", size=False)
@click.option("-o", "--output", type=HTML, required=True, metavar="OUT.html", help="The page.")
@fit_option
@layout_option
@click.option(
    "--eval", "scored", is_flag=True, help="Also score it on labelled pictures, as `eval` does."
)
@labelled_options
@tile_option
@scoring_options
@overwrite_option
@run_options(engines=True)
@worker_options
def command(
    given: ModelArguments,
    candidates: Candidates,
    labelled: Labelled,
    output: str,
    scored: bool,
    **options: Any,
) -> None:
    """Write one self-contained HTML page about a model.

    It has the layer graph, the costs, check's findings, the weights, the learning rate and the
    anchors. With a picture, also its predictions, heatmaps and feature maps. Without weights, it
    shows what random ones give.

    With --eval and labelled pictures, it starts with the scores, the threshold to use, the errors
    and the worst pictures. Of several checkpoints it shows the ranking, and then the best one.
    """
    options.update(labels=labelled.labels, split=labelled.split)
    if scored:
        shown, others = _picture_apart(given, labelled)
        options["dataset"] = scored_source(replace(given, inputs=others), labelled)
        model = first_candidate(given, candidates)
        if candidates.several:
            options.update(checkpoints=candidates.checkpoints or None, sizes=candidates.sizes)
    else:
        _refuse_scoring(candidates, labelled)
        shown = given.inputs
        weights = next(iter(candidates.checkpoints), None)
        size = next(reversed(candidates.sizes), None)
        model = replace(given, weights=weights, size=size).load()
    picture = single_input(replace(given, inputs=shown), "report") if shown else None
    with progress_bars():
        written = darkcli.report(model, destination(output), picture, data=given.data, **options)
    if written.failures:
        raise SystemExit(FAILED)


def _picture_apart(given: ModelArguments, labelled: Labelled) -> tuple[list[str], list[str]]:
    """One picture beside a .data file, a list or a folder is to be shown, and not to be scored."""
    from darkcli.tools.report.picture import is_one_input

    single = [name for name in given.inputs if is_one_input(name)]
    others = [name for name in given.inputs if name not in single]
    coco = (labelled.labels or "").lower().endswith(".json")
    if len(single) == 1 and (others or given.data or labelled.listing or coco):
        return single, others
    return [], given.inputs


def _refuse_scoring(candidates: Candidates, labelled: Labelled) -> None:
    if labelled.listing:
        raise DarkcliError("--list is for scoring, which needs --eval", hint="leave it out")
    if len(candidates.checkpoints) > 1:
        hint = "name one, or rank them with --eval and labelled pictures"
        raise DarkcliError(f"{len(candidates.checkpoints)} checkpoints were given", hint=hint)
