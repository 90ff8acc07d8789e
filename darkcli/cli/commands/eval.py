from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

import darkcli
from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.options.checkpoints import Candidates, candidate_options
from darkcli.cli.options.labelled import Labelled, labelled_options
from darkcli.cli.options.model import ModelArguments, model_options, sort_files
from darkcli.cli.options.running import run_options
from darkcli.cli.options.shared import FOLDER, Probability, examples, fit_option, format_option
from darkcli.cli.render.remarks import remarks_last, show_error
from darkcli.cli.render.tracking import progress_bars
from darkcli.errors import DarkcliError

if TYPE_CHECKING:
    from darkcli.tools.evaluate.records import Evaluation


@click.command(
    "eval",
    epilog=examples(
        "eval obj.data my.cfg my_best.weights",
        "eval obj.data my.cfg backup/ --size 320 --size 416",
        "eval obj.data my_best.weights --min-map 0.8",
        "eval my.weights JPEGImages/ --labels Annotations/ --points 11",
    ),
)
@candidate_options
@model_options("names", "input", size=False)
@labelled_options
@fit_option
@click.option(
    "--metric",
    type=click.Choice(["darknet", "coco"]),
    help="Darknet's `detector map`, or COCO's twelve figures. Default: darknet.",
)
@click.option(
    "--iou", type=Probability(), metavar="IOU", help="A hit overlaps by more. Default: 0.5."
)
@click.option(
    "--points",
    type=click.IntRange(0),
    metavar="N",
    help="Sample the curve at N recalls, such as VOC 2007's 11. Default: 0, its area.",
)
@click.option(
    "--thresh", type=Probability(), metavar="P", help="For precision and recall. Default: 0.25."
)
@click.option(
    "--top", type=click.IntRange(1), metavar="K", help="A classifier's. Default: the .data file's."
)
@click.option(
    "--min-map", type=Probability(), metavar="X", help="End with status 1 if the best mAP is less."
)
@click.option(
    "--draw",
    type=FOLDER,
    metavar="DIR",
    help="Save the pictures with hits, false alarms and misses.",
)
@run_options(engines=True)
@format_option("csv")
def command(
    given: ModelArguments,
    candidates: Candidates,
    labelled: Labelled,
    min_map: float | None,
    form: str,
    **options: Any,
) -> None:
    """Score models on labelled pictures, and show where they err.

    A detector gets the mAP of Darknet's `detector map`, and a classifier its top-1 and top-k.
    Several checkpoints, a folder of them, or several sizes are ranked.
    """
    from darkcli.cli.render.evaluation import echo_evaluations

    options.update(labels=labelled.labels, names=given.names or given.data, split=labelled.split)
    with remarks_last():
        with progress_bars():
            source = labelled.source(given)
            first = next(iter(candidates.checkpoints), None), next(iter(candidates.sizes), None)
            model = replace(given, weights=first[0], size=first[1]).load(reuse=True)
            if min_map is not None and not model.network.heads:
                raise DarkcliError("--min-map is for a detector", hint="leave it out")
            if candidates.several:
                ranking = darkcli.rank_checkpoints(
                    model, source, candidates.checkpoints or None, sizes=candidates.sizes, **options
                )
                evaluations, failed = ranking.evaluations, ranking.failed
            else:
                evaluations, failed = [darkcli.evaluate(model, source, **options)], []
        best = evaluations[0]
        echo_evaluations(
            evaluations, failed, form, _as_for_detect(best, given, candidates, options)
        )
    too_low = min_map is not None and best.score < min_map
    if too_low:
        show_error(DarkcliError(f"the mAP is {best.score:.6g}, under --min-map {min_map:g}"))
    if failed or best.failed:
        raise SystemExit(FAILED)
    if too_low:
        raise SystemExit(FOUND)


def _as_for_detect(
    best: Evaluation, given: ModelArguments, candidates: Candidates, options: dict[str, Any]
) -> list[str]:
    """The arguments with which `detect` runs the same model in the same way."""
    if not (best.cfg and best.weights and best.input_shape) or given.cfg == "-":
        return []
    files = {"cfg": best.cfg, "weights": best.weights, "names": given.names or given.data}
    words = []
    for kind, path in files.items():
        if path:
            words += [f"--{kind}", path] if sort_files([path])["input"] else [path]
    settings = {
        "size": f"{best.input_shape.w}x{best.input_shape.h}" if candidates.sizes else None,
        "dialect": None if given.dialect == "auto" else given.dialect,
        "fit": options["fit"],
        "thresh": options["thresh"],
    }
    return words + [f"--{key}={value}" for key, value in settings.items() if value is not None]
