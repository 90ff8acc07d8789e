"""Whether a port still predicts what its model does: the verdict of `compare` and `export`.

The two go through the batch loop as two predictors, and each picture gives a `Difference`.
"""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import floor

import numpy as np

from darkcli.batch import Workers
from darkcli.common.arguments import check_number
from darkcli.common.files import PathLike
from darkcli.common.wording import command, listed, option, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import speaks_against
from darkcli.errors import DarkcliError, InputError, warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.predict.outputs import run_feed
from darkcli.runtime.predictor import Outputs, Predictor
from darkcli.runtime.stored import StoredModel, StoredPredictor
from darkcli.tensor import Array
from darkcli.tools.agreement.choosing import (
    PortReading,
    Run,
    choose_reading,
    port_boxes,
    reading_text,
    unreadable,
)
from darkcli.tools.agreement.differences import (
    FAINT,
    Cutoffs,
    Difference,
    answer_difference,
    box_difference,
    boxes_in,
    counted_from,
    probabilities,
)
from darkcli.tools.agreement.records import Agreement
from darkcli.tools.agreement.samples import Samples, SampleSource
from darkcli.tools.agreement.sums import Sums
from darkcli.tools.evaluate.records import FailedPicture
from darkcli.tools.ports import open_port

__all__ = ["MAX_DROP", "Agreement", "SampleSource", "measure_agreement"]

MAX_DROP = 0.05  # a good int8 file has up to 0.03, and one that keeps 0.8 of the mAP about 0.2
FEW = 10  # boxes or answers; with fewer, the loss of one is a tenth or more
_HIGHEST_CUTOFF = 0.5  # that is assumed of a port which does not state its threshold


def measure_agreement(
    port: StoredModel | PathLike, samples: Samples, max_drop: float | None = None
) -> Agreement:
    """Run the samples' model and a port, in memory or in a file, on those samples.

    It is an error if the port would pass only because the model finds nothing in them.
    """
    max_drop = MAX_DROP if max_drop is None else max_drop
    check_number("max_drop", max_drop, 1)
    # `export` proves its files against NumPy.
    model = samples.model.for_job(0 if isinstance(port, StoredModel) else len(samples))
    samples = replace(samples, model=model, failed={})
    if isinstance(port, StoredModel):
        return _judge(_StoredPort(model.network, model.settings, port), None, samples, max_drop)
    with closing(open_port(os.fspath(port), model.network, model.settings)) as opened:
        _require_same_order(opened.names, _names(samples), opened.file)
        return _judge(opened, opened.file, samples, max_drop, opened.thresholds)


class _StoredPort(StoredPredictor):
    def check(self, x: Array, outputs: Outputs) -> Outputs:
        """NaN counts against a port, so it is no error."""
        return outputs


def _names(samples: Samples) -> Names:
    names = samples.names if any(samples.names) else samples.model.names
    # Another model's .data file may have given the pictures, and with them its names.
    return names if len(names) == samples.model.network.classes else ()


def _require_same_order(names: Names, wanted: Names, file: str) -> None:
    """Scores are compared by their places, while the port's users go by its names."""
    if len(names) == len(wanted) and speaks_against(wanted, names):
        theirs, ours = (listed([short(n or "") for n in own]) for own in (names, wanted))
        message = f"it has the classes {theirs}, but the model's order is {ours}"
        hint = (
            f"export it again if its names are wrong, or give the model's as {option('names')}; "
            f"{command('eval')} scores it by its own"
        )
        raise DarkcliError(message, hint=hint, file=file)


def _judge(
    port: Predictor,
    file: str | None,
    samples: Samples,
    max_drop: float,
    cutoffs: Cutoffs = (),
) -> Agreement:
    """`cutoffs` are the thresholds that the port says it has."""
    model, finds_boxes = samples.model, samples.model.network.finds_boxes
    # A recurrent network starts from nothing, and afterwards remembers what it did before.
    with model.predictor().remembering({}), port.remembering({}):
        runs = (_run_both(feed, model, port) for _, feed in samples.feeds())
        reading, is_list = choose_reading(model.predictor(), port, file, runs, cutoffs)

    def measure(cutoffs: Cutoffs) -> Sums:
        sums, work = Sums(samples, _names(samples)), partial(_compare, reading, cutoffs, file)
        with model.predictor().remembering({}), port.remembering({}):
            for sample, (difference, has_nan) in samples.run(work, [port], "comparing", Workers()):
                sums.add(sample, difference, has_nan)
        return sums

    sums, text = measure(cutoffs), reading_text(reading)
    samples.report_failures()
    drop, drop_from, classes, passed = sums.verdict(max_drop)
    if cutoffs:
        own = listed([f"{limit:g}" for limit in sorted(set(cutoffs))], limit=4)
        text += f"; from its own threshold of {own} up"
    elif is_list and not passed and FAINT < sums.lowest <= 1:
        lowest = min(floor(sums.lowest * 100) / 100, _HIGHEST_CUTOFF)
        cutoffs = (lowest,) * (model.network.classes or 0)
        sums = measure(cutoffs)
        drop, drop_from, classes, passed = sums.verdict(max_drop)
        text += f"; from {lowest:g} up, since it lists no lower score"
    if passed:
        _require_evidence(sums.tally["kept"] + sums.tally["lost"], sums.pictures, finds_boxes)
    if sums.with_nan:
        count = plural(len(sums.with_nan), "picture")
        warn(f"the port gives NaN for {count}, such as {sums.with_nan[0]}")
    return Agreement(
        **model.about(),
        **sums.tally,
        engine=model.engine,
        against=file,
        kind="boxes" if finds_boxes else "answers",
        reading=text,
        fit=samples.fit,
        split=samples.split,
        pictures=sums.pictures,
        failed=[FailedPicture(input=name, error=e.message) for name, e in samples.failed.items()],
        thresh=counted_from(cutoffs) if finds_boxes else None,
        scores=sums.scores,
        worst=[picture for _, picture in sums.worst],
        drop=drop,
        drop_from=drop_from,
        classes=classes,
        max_drop=float(max_drop),
        passed=passed,
    )


def _run_both(feed: Feed, model: DarknetModel, port: Predictor) -> Run:
    if model.network.finds_boxes:  # so that the model's mAP is that of `eval`
        feed = replace(feed, stretches_bytes=model.network.dialect.map_stretches_bytes)
    x, placed = feed.single()
    fitted = replace(feed, originals=x.transpose(1, 2, 0)[None])  # it is resized only once
    try:
        return run_feed(model.predictor(), fitted)[0], port.run(x), placed
    except InputError as error:  # the model's own fault stops the run, as in `eval`
        raise DarkcliError(error.message, hint=error.hint, file=error.file) from None


def _compare(
    reading: PortReading,
    cutoffs: Cutoffs,
    file: str | None,
    feed: Feed,
    model: DarknetModel,
    port: Predictor,
) -> tuple[Difference, bool]:
    """And whether the port gave NaN."""
    run = _run_both(feed, model, port)
    has_nan = any(y.dtype.kind == "f" and np.isnan(y).any() for y in run[1].values())
    try:
        return _difference(reading, cutoffs, model.predictor(), port, run), has_nan
    except ValueError:
        hint = "their shapes change from picture to picture in a way that is not known here"
        raise unreadable(file, run[1], str(reading), hint) from None


def _difference(
    reading: PortReading, cutoffs: Cutoffs, model: Predictor, port: Predictor, run: Run
) -> Difference:
    ours, theirs, placed = run
    if isinstance(reading, str):
        own = next(iter(ours.values()))
        return answer_difference(probabilities(model, own), probabilities(model, theirs[reading]))
    found = port_boxes(reading, model, port, theirs, placed)
    wanted = boxes_in(model, ours, placed, port.built_in_nms)
    return box_difference(wanted, found, counted_from(cutoffs), cutoffs)


def _require_evidence(count: int, pictures: int, finds_boxes: bool) -> None:
    """That two models agree on finding nothing says nothing about either."""
    if not count:
        where = "the picture" if pictures == 1 else f"any of the {pictures:,} pictures"
        message = f"the model finds nothing in {where}, so the port cannot be judged"
        hint = f"give pictures with its objects in them, and check {option('fit')}"
        raise DarkcliError(message, hint=hint)
    if count < FEW:
        things = plural(count, "box", "boxes") if finds_boxes else plural(count, "answer")
        warn(f"the verdict rests on only {things}; more pictures make it surer")
