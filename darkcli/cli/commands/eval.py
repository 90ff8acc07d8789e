from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import darkcli
from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import worker_options
from darkcli.cli.options.model import (
    Labelled,
    ModelArguments,
    labelled_options,
    model_options,
    run_options,
)
from darkcli.cli.options.scoring import (
    ScoredFiles,
    checkpoint_options,
    nms_options,
    scored_files,
    scoring_options,
)
from darkcli.cli.options.shared import (
    FILE,
    FOLDER,
    Probability,
    examples,
    fit_option,
    format_option,
    overwrite_option,
    tile_option,
)
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import remarks_last, show_error
from darkcli.common.files import path_of
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError
from darkcli.project.kinds import file_type

if TYPE_CHECKING:
    from darkcli.tools.evaluate.records import Evaluation

_FOR_MODELS = "sizes dialect random_weights seed threads max_memory engine provider jobs cluster"
_FIXES, _FIXED = "fixes.csv", "fixed"  # the names that hints suggest


class _Repeatable(GroupedCommand):
    """Keeps its arguments as they were typed, so that a hint can add to them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)
        return super().parse_args(ctx, args)


@click.command(
    "eval",
    cls=_Repeatable,
    epilog=examples(
        "eval .",
        "eval obj.data my.cfg my_best.weights",
        "eval obj.data my.cfg backup/ --size 320 --size 416",
        "eval obj.data my.weights small.onnx",
        "eval . --thresh dog=0.4,cat=0.6 --nms 0.6 --agnostic-nms",
        "eval . --fixes fixes.csv",
        "eval obj.data my_best.weights --min-map 0.8",
        "eval my.weights JPEGImages/ --labels Annotations/ --points 11",
        "eval my.weights val2017/ --labels instances_val2017.json --metric coco",
        "eval obj.data --results result.json",
    ),
)
@checkpoint_options
@model_options("names", "input", size=False)
@labelled_options
@click.option(
    "--results",
    type=FILE,
    metavar="PATH",
    help="Score stored detections instead: COCO's, Darknet's result.json, `detect --json`, "
    "or a folder of text files.",
)
@fit_option
@tile_option
@scoring_options
@nms_options
@click.option(
    "--min-map", type=Probability(), metavar="X", help="End with status 1 if the best mAP is less."
)
@click.option(
    "--draw",
    type=FOLDER,
    metavar="DIR",
    help="Save the pictures with hits, false alarms and misses.",
)
@click.option(
    "--fixes",
    type=FILE,
    metavar="FILE",
    help="Write proposed corrections of the labels as CSV, for `dataset --apply`.",
)
@overwrite_option
@run_options(engines=True)
@worker_options
@format_option("csv")
def command(
    given: ModelArguments,
    checkpoints: list[str],
    sizes: list[tuple[int, int]],
    labelled: Labelled,
    results: str | None,
    min_map: float | None,
    form: str,
    **options: Any,
) -> None:
    """Score models on labelled pictures, and show where they err.

    A detector gets the mAP of Darknet's `detector map`, and a classifier its top-1 and top-k.
    Several checkpoints or exported files, a folder of checkpoints, or sizes are ranked.
    A project's folder stands for its cfg, its .data file and all its checkpoints.
    """
    from darkcli.cli.render.evaluation import echo_evaluations
    from darkcli.cli.render.mistakes import Hints
    from darkcli.tools.evaluate.records import Ranking

    with remarks_last():
        with progress_bars():
            files = scored_files(given, checkpoints, sizes, labelled)
            source, names = files.source(labelled), files.given.names or files.given.data
            options.update(labelled.options(), names=names)
            if results:
                _refuse_a_model(given.cfg, *(checkpoints if files.project else files.checkpoints))
            model = None if results else files.first_model()
            if model and min_map is not None and not model.network.finds_boxes:
                raise DarkcliError("--min-map is for a detector", hint="leave it out")
            if model and files.several:
                paths = files.checkpoints or None
                ranking = darkcli.rank_checkpoints(model, source, paths, sizes=sizes, **options)
            else:
                scores = darkcli.evaluate(model, source, results=results, **options)
                ranking = Ranking(evaluations=[scores], failed=[])
        best = ranking.evaluations[0]
        fixes, typed = options["fixes"], click.get_current_context().meta["typed"]
        labels = _as_for_dataset(best, files.given, labelled, model and model.names_path)
        hints = Hints(
            model=_as_for_detect(best, files, options),
            propose=[] if fixes else [*typed, "--fixes", _FIXES],
            apply=[*labels, "--apply", fixes or _FIXES, "-o", _FIXED],
        )
        echo_evaluations(ranking, form, hints)
    too_low = min_map is not None and best.score < min_map
    if too_low:
        what = "the mAP without the leaked pictures" if best.without_leaked else "the mAP"
        show_error(DarkcliError(f"{what} is {best.score:.6g}, under --min-map {min_map:g}"))
    elif min_map is not None and best.leaked and not best.without_leaked and not labelled.split:
        message = "--min-map has only training pictures to judge by"
        raise DarkcliError(message, hint="score other pictures, or name the --split that you mean")
    if ranking.failed or best.failed:
        raise SystemExit(FAILED)
    if too_low:
        raise SystemExit(FOUND)


def _refuse_a_model(*paths: str | None) -> None:
    for path in filter(None, paths):
        raise DarkcliError("--results needs no model", hint="leave out one of the two", file=path)
    context = click.get_current_context()
    for param in context.command.params:
        typed = context.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE
        if param.name in _FOR_MODELS.split() and typed:
            message = f"{param.opts[0]} is for running a model, and stored results need none"
            raise DarkcliError(message, hint="leave it out")


def _as_for_dataset(
    best: Evaluation, given: ModelArguments, labelled: Labelled, model_names: object
) -> list[str]:
    """The arguments with which `dataset` reads the same labels by the same names, in all splits."""
    words = [*given.inputs, *filter(None, [given.data])]
    if not (words or labelled.listing):  # a COCO file alone
        return [str(labelled.labels)]
    faults = best.errors.label_faults if best.errors else []
    kinds = set(map(file_type, [*words, *(fault.label_file for fault in faults)]))
    has_names = kinds & {"data", "yaml", "json", "xml"}
    names = given.names or (None if has_names else path_of(model_names))
    settings = {"--names": names, "--list": labelled.listing, "--labels": labelled.labels}
    for flag, value in settings.items():
        words += [flag, value] if value else []
    return [*words, "--negatives"] if labelled.negatives else words


def _as_for_detect(best: Evaluation, files: ScoredFiles, options: dict[str, Any]) -> list[str]:
    """The arguments with which `detect` runs the same model in the same way."""
    from darkcli.cli.render.evaluation import nms_flags

    given = files.given
    if not (best.cfg and best.weights and best.input_shape) or given.cfg == "-":
        return []
    if is_exported(best.weights) or best.tile:  # with which it cannot explain a miss
        return []
    paths = {"cfg": best.cfg, "weights": best.weights, "names": given.names or given.data}
    words = []
    for kind, path in paths.items():
        if path:
            words += [path] if file_type(path) in (kind, "data", "archive") else [f"--{kind}", path]
    settings = {
        "size": f"{best.input_shape.w}x{best.input_shape.h}" if files.sizes else None,
        "dialect": None if given.dialect == "auto" else given.dialect,
        "fit": options["fit"],
    }
    words += [f"--{key}={value}" for key, value in settings.items() if value is not None]
    return [*words, *nms_flags(best)]
