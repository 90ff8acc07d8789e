from __future__ import annotations

import os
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
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError
from darkcli.predict.classes import spelling_of
from darkcli.predict.records import THRESH
from darkcli.project.kinds import file_type
from darkcli.project.new_paths import new_file, new_folder
from darkcli.tools.cures import file_words, shell_command

if TYPE_CHECKING:
    from darkcli.model.base import Model
    from darkcli.tools.evaluate.records import Evaluation

_FOR_MODELS = "sizes dialect random_weights seed threads max_memory engine provider jobs cluster"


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
        hints = Hints(*_fixing(best, options["fixes"]), _why(best, model, files, options["fit"]))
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


def _fixing(best: Evaluation, written: str | None) -> tuple[str | None, str | None]:
    """The commands that list the proposed fixes, unless they are `written`, and that apply them."""
    if not (best.errors and best.errors.fixes):
        return None, None
    fixes, words = written or new_file(os.curdir, "fixes.csv"), best.errors.dataset_words
    typed = click.get_current_context().meta["typed"]
    return (
        None if written else shell_command("eval", *typed, "--fixes", fixes),
        shell_command("dataset", *words, "--apply", fixes, "-o", new_folder(words[0], "fixed")),
    )


def _why(best: Evaluation, model: Model | None, files: ScoredFiles, fit: str | None) -> str | None:
    """The command that explains one miss. `--why` takes neither exported files nor tiles."""
    given, errors = files.given, best.errors
    if not (model and best.cfg and best.weights and best.input_shape) or given.cfg == "-":
        return None
    if not (errors and (miss := errors.example_miss) and miss.at):
        return None
    if is_exported(best.weights) or best.tile:
        return None
    words = [*file_words("cfg", best.cfg), *file_words("weights", best.weights)]
    names, class_ = tuple(row.name for row in best.classes), str(miss.labelled.class_id)
    if names == model.own_names:  # or else those that were given are only the labels'
        class_ = spelling_of(names, miss.labelled.class_id)
        if path := given.names or given.data:
            words += file_words("data" if file_type(path) == "data" else "names", path)
    settings = {
        "size": f"{best.input_shape.w}x{best.input_shape.h}" if files.sizes else None,
        "dialect": None if given.dialect == "auto" else given.dialect,
        "fit": fit,
    }
    words += [f"--{key}={value}" for key, value in settings.items() if value is not None]
    words += [*best.detect_flags, *file_words("data", miss.picture)]
    words += ["--why", class_, "--at", "{},{}".format(*miss.at)]
    if errors.thresh_text != str(THRESH):
        words += ["--thresh", errors.thresh_text]
    return shell_command("detect", *words)
