"""What can go wrong in a training run. An error means that it failed, or learnt nothing."""

from __future__ import annotations

import re
from statistics import median

from darkcli.common.wording import command, plural, short
from darkcli.darknet.dialects import PJ
from darkcli.darknet.findings import ERROR, NOTE, RULES, WARNING, Finding, Findings, Rule, rule
from darkcli.darknet.logs.reading import (
    BAD_LABEL,
    BAD_PICTURE,
    BLANK_PATH,
    MISSING_LABEL,
    OUT_OF_MEMORY,
)
from darkcli.darknet.logs.runs import Message, Run
from darkcli.tools.log.history import History

_BATCH_OF_ONE = re.compile(r"batch=1 for Training|should not be set to 1")
_NO_LABEL_FILE = re.compile(r"failed to open annotation|corresponding \.txt|open file: .*labels/")
_ZERO_MAP, _RISE, _FALL = 0.001, 0.02, 0.04


def log_rules() -> list[Rule]:
    return [RULES[code] for code in sorted(RULES) if code.startswith("R")]


def _error(run: Run, pattern: re.Pattern[str]) -> Message | None:
    return next((error for error in run.errors if pattern.search(error.text)), None)


def _when(run: Run) -> str:
    if not run.loss:
        return "before its first iteration"
    return f"after iteration {run.loss[-1].iteration:,}"


def _use_check() -> str:
    return f"{command('check')} on the project's folder"


@rule("R001", ERROR)
def diverged(history: History) -> Findings:
    """The loss became NaN or infinite.

    Darknet goes on, and saves weights that find nothing. Usual causes are a learning rate that is
    too high, too short a `burn_in`, and bad labels. If the loss is a number again at the end, this
    is a warning. A `nan` in the line of a head is harmless: no object fell to that head.
    """
    if history.first_nan is None:
        return
    run = [run for run in history.joined if run.loss[0].iteration <= history.first_nan][-1]
    line = run.first_nan.line if run.first_nan else None
    message = f"the loss became NaN at iteration {history.first_nan:,}"
    if history.first_nan == history.loss[0].iteration > 1:
        message = f"the loss was NaN already at iteration {history.first_nan:,}, the log's first"
    labels = f"{_use_check()} finds bad labels"
    if history.recovered:
        yield Finding(line, f"{message}, and recovered", labels, WARNING)
        return
    sound = history.sound_checkpoints()
    restart = f"resume from {sound[-1].path}" if sound else "train again from the start"
    hint = f"lower learning_rate or lengthen burn_in, and {restart}; {labels}"
    yield Finding(line, f"{message}, so weights saved since then are useless", hint)


@rule("R002", ERROR)
def missing_labels(history: History) -> Findings:
    """Darknet did not find label files.

    AlexeyAB's fork takes such a picture for background. With no labels at all, the loss falls
    towards zero while the network learns to find nothing. If only some are missing, this is a
    warning. The other forks stop.
    """
    hint = f"{_use_check()} says where Darknet looks for them"
    if error := _error(history.last, _NO_LABEL_FILE):
        message = f"Darknet stopped {_when(history.last)}, since a label file is missing"
        yield Finding(error.line, message, hint)
    run = history.latest
    if not (missing := run.complaints.get(MISSING_LABEL)):
        return
    # A mosaic opens four files for one image, so the count alone does not prove it.
    most = missing.count >= 0.9 * len(run.loss) * (run.batch or 1)
    saw_objects = run.head_lines_with_objects > 0.1 * run.head_lines
    learnt = history.best is not None and history.best.map > 0.1
    if run.loss and most and not saw_objects and not learnt:
        message = "the label files are missing, so the falling loss means nothing"
        yield Finding(missing.first.line, message, f"{hint}; then train again from the start")
    else:
        message = (
            f"a label file was missing {plural(missing.count, 'time')}, "
            "and its picture was taken for background"
        )
        yield Finding(missing.first.line, message, hint, WARNING)


@rule("R003", ERROR)
def out_of_memory(history: History) -> Findings:
    """Darknet ran out of memory.

    It holds `batch` / `subdivisions` pictures at once. With `random=1` it also trains at up to 1.4
    times the width and height. A failure that a later run in the log got past is not reported.
    """
    if error := _error(history.last, OUT_OF_MEMORY):
        memory = "GPU memory" if re.search("CUDA|cuDNN", error.text) else "memory"
        hint = (
            "double subdivisions, or if it equals batch, lower width and height; "
            f"{command('summary')} says how much the cfg needs"
        )
        yield Finding(error.line, f"Darknet ran out of {memory} {_when(history.last)}", hint)


@rule("R004", ERROR)
def nothing_trained(history: History) -> Findings:
    """The weights were already at `max_batches`.

    A weights file holds the count of images that it has seen, and Darknet goes on from there. It
    trains nothing, and still saves `_final`. This is usual with a published model's weights.
    """
    run = history.last
    if run.began and run.finished and not run.loss:
        message = "the weights were already at max_batches, so nothing was trained"
        yield Finding(None, message, "add -clear to Darknet's command, or raise max_batches")


@rule("R005", ERROR)
def batch_of_one(history: History) -> Findings:
    """Training was started with `batch=1`.

    That is the setting for testing, with which many cfgs are published. Batch norm cannot learn
    from one picture at a time. Newer forks refuse it.
    """
    error = _error(history.last, _BATCH_OF_ONE)
    if error or history.last.batch == 1:
        hint = "set batch=64 and subdivisions=16 in [net], and train again from the start"
        yield Finding(error and error.line, "the cfg has batch=1, which is for testing", hint)


@rule("R006", ERROR)
def stopped(history: History) -> Findings:
    """Darknet stopped with an error that has no rule of its own.

    A run that was interrupted, or is still going, has no error and is only unfinished.
    """
    run = history.last
    if any(_error(run, known) for known in (_NO_LABEL_FILE, OUT_OF_MEMORY, _BATCH_OF_ONE)):
        return
    errors = list(run.errors)
    if run.fork is PJ and not run.finished and BAD_PICTURE in run.complaints:
        errors.append(run.complaints[BAD_PICTURE].first)
    if errors:
        reason = short(errors[0].text.rpartition("Error message:")[2].strip(), 200)
        hint = f"{_use_check()} finds most causes"
        if re.search("CUDA|cuDNN", reason):
            hint = "try more subdivisions, and a Darknet built for this card and its CUDA version"
        yield Finding(errors[0].line, f"Darknet stopped {_when(run)}: {reason}", hint)


@rule("R007", ERROR)
def map_stayed_zero(history: History) -> Findings:
    """The mAP is still under 0.1% after half of the training.

    The network learnt nothing, or the validation pictures lack labels or number their classes in
    another way.
    """
    if not history.scores or not history.best or history.best.map >= _ZERO_MAP:
        return
    run, at = history.latest, history.scores[-1].iteration
    is_late = run.finished or (run.max_batches and 2 * at >= run.max_batches)
    if is_late and history.recovered:
        hint = f"{_use_check()} finds faults in the labels and the cfg"
        yield Finding(None, f"the mAP is still 0 at iteration {at:,}", hint)


@rule("R101", WARNING)
def bad_files(history: History) -> Findings:
    """Darknet went on past a picture that it could not load, a wrong label, or a blank path."""
    run = history.latest
    what = {
        BAD_PICTURE: "a picture could not be loaded",
        BAD_LABEL: "a box had a class or place out of range",
        BLANK_PATH: "a blank line of the list was taken for a picture",
    }
    if run.fork is PJ and not run.finished:
        del what[BAD_PICTURE]  # at which it stops
    for words, message in what.items():
        if found := run.complaints.get(words):
            message += f", {plural(found.count, 'time')}"
            yield Finding(found.first.line, message, f"{_use_check()} lists them all")


@rule("R102", WARNING)
def map_falling(history: History) -> Findings:
    """The mAP has long been falling, which is the sign of overfitting.

    The best came before the last quarter of the iterations, and the median of the latest scores is
    4 points or more below that of the best stretch. A stretch is a fifth of the scores, and at
    least three.
    """
    best, scores = history.best, [point.map for point in history.scores]
    width = max(3, len(scores) // 5)
    if not best or not best.iteration or not history.recovered:
        return
    since = [point for point in history.scores if point.iteration > best.iteration]
    if len(since) < width or best.iteration > 0.75 * since[-1].iteration:
        return
    medians = [median(scores[at : at + width]) for at in range(len(scores) - width + 1)]
    if max(medians) - medians[-1] >= _FALL:
        message = (
            f"the mAP has fallen from {best.map:.1%} at iteration {best.iteration:,} "
            f"to {since[-1].map:.1%} at {since[-1].iteration:,}"
        )
        weights = best.checkpoint.path if best.checkpoint else "the checkpoint nearest to the best"
        yield Finding(None, message, f"use {weights}; more pictures help, more iterations do not")


@rule("R103", NOTE)
def map_still_rising(history: History) -> Findings:
    """The mAP was still rising when training ended.

    The last tenth of the iterations beat every earlier score by 2 points or more.
    """
    scores, best = history.scores, history.best
    if not history.last.finished or len(scores) < 3 or not best or not best.iteration:
        return
    end = history.loss[-1].iteration
    earlier = [point.map for point in scores if point.iteration <= 0.9 * end]
    if earlier and min(best.map, scores[-1].map) - max(earlier) >= _RISE:
        message = f"the mAP was still rising at the end, from {max(earlier):.1%} to {best.map:.1%}"
        yield Finding(
            None, message, "raise max_batches and steps, and resume from the last weights"
        )


@rule("R104", WARNING)
def best_overwritten(history: History) -> Findings:
    """A restart replaced the `_best` weights with worse ones.

    Darknet forgets its best mAP when it is started again, so the first score of the new run counts
    as the best.
    """
    model = history.latest.model
    runs = [run for run in history.trained if run.model in (None, model)]
    bests = list(filter(None, (run.best() for run in runs)))
    if len(bests) < 2:
        return
    (now, _), (lost, at) = bests[-1], max(bests, key=lambda best: best[0])
    if round(lost, 3) > round(now, 3):
        where = f" at iteration {at:,}" if at else ""
        message = f"after a restart, _best with {lost:.1%}{where} was overwritten with {now:.1%}"
        hint = f"{command('eval')} ranks the checkpoints that are left; copy _best before a restart"
        yield Finding(None, message, hint)
