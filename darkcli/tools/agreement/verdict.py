"""Running a model and a port over the same pictures, and summing up how they differ."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx

from darkcli.common.files import PathLike
from darkcli.common.wording import option, plural
from darkcli.dataset.records import LabelledPicture, Split
from darkcli.errors import DarkcliError, warn
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import in_pixels
from darkcli.predict.outputs import run_feed
from darkcli.project.names import name_of
from darkcli.runtime.numpy.forward import Memory
from darkcli.runtime.runner import Runner
from darkcli.tools.agreement.classifiers import ClassifierJudge
from darkcli.tools.agreement.detectors import DetectorJudge
from darkcli.tools.agreement.differences import Difference
from darkcli.tools.agreement.judge import Judge, Pair
from darkcli.tools.agreement.records import (
    Agreement,
    Change,
    LabelledScores,
    PictureAgreement,
    Tally,
)
from darkcli.tools.agreement.samples import Sample, Samples
from darkcli.tools.agreement.session import PortSession, load_onnx
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.records import FailedPicture

FEW = 10  # boxes or answers; with fewer, the loss of one is a tenth or more
_WORST = 5  # pictures that are named
_NAMED = 5  # pictures that failed, each of which gets a warning of its own
_ROUNDING = 1e-6  # a loss that is no difference: a score that is off by 0.001


def judge_port(port: bytes | PathLike, samples: Samples, max_drop: float) -> Agreement:
    darknet, scoring = samples.model, samples.scoring
    runner, file = darknet.runner(), None if isinstance(port, bytes) else os.fspath(port)
    if isinstance(port, bytes):
        model = onnx.load_from_string(port)
    else:
        model = load_onnx(os.fspath(port), darknet.settings.max_memory)
    session = PortSession(model, darknet.settings, file)
    judge: Judge = (
        DetectorJudge(runner, session, scoring)
        if runner.network.heads
        else ClassifierJudge(runner, session)
    )
    reading = judge.choose_reading(pair for _, pair in _pairs(runner, session, samples, None))

    sums, scored = _Sums(samples), _scored(samples)
    labelled: list[LabelledPicture] = []
    for sample, pair in _pairs(runner, session, samples, "comparing"):
        labelled += [sample.labels] if sample.labels and sample.name in scored else []
        sums.add(sample, pair, judge.difference(pair, sample.name in scored))
    _report_failures(samples, sums.pictures)

    drop, drop_from, scores = sums.drop, "predictions", None
    pictures = Pictures(samples.names, Split(samples.split, labelled), 0)
    if pictures.objects:
        ours, theirs = judge.scores(pictures)
        scores = LabelledScores(
            metric=judge.metric, objects=pictures.objects, model=ours, port=theirs
        )
        if ours - theirs > drop * ours and (sure := judge.sure_loss(pictures) / ours) > drop:
            drop, drop_from = min(sure, 1.0), "labels"
    drop = round(drop, 6)  # so that float32's rounding passes a limit of 0
    if drop <= max_drop:
        _require_evidence(sums, judge.kind)
    if sums.broken:
        count = plural(len(sums.broken), "picture")
        warn(f"the port gives NaN for {count}, such as {sums.broken[0]}")
    return Agreement(
        **darknet.about(),
        **vars(sums.tally),
        against=file,
        kind=judge.kind,
        reading=reading,
        fit=scoring.fit or "",
        split=samples.split,
        pictures=sums.pictures,
        failed=[FailedPicture(input=name, error=e.message) for name, e in samples.failed.items()],
        thresh=scoring.thresh if judge.kind == "boxes" else None,
        scores=scores,
        worst=[picture for _, picture in sums.worst],
        drop=drop,
        drop_from=drop_from,
        max_drop=float(max_drop),
        passed=drop <= max_drop,
    )


def _pairs(
    runner: Runner, session: PortSession, samples: Samples, title: str | None
) -> Iterator[tuple[Sample, Pair]]:
    """A recurrent network starts from nothing, and afterwards remembers what it did before."""
    session.reset()
    memory: Memory = {}
    for sample, feed in samples.feeds(title):
        x, placed = feed.single()
        fitted = replace(feed, originals=x.transpose(1, 2, 0)[None])  # it is resized only once
        with runner.remembering(memory):
            outputs, _ = run_feed(runner, fitted)
        found = {name: y for name, y in session.run(x).items() if name not in session.carried}
        yield sample, Pair(outputs, found, placed)


def _scored(samples: Samples) -> set[str]:
    """A COCO file lists its negatives too, so `evaluate` leaves out the pictures that it lacks."""
    labels = [sample.labels for sample in samples.pictures if sample.labels]
    in_coco = {picture.path for picture in labels if picture.coco and picture.label_file}
    return in_coco or {picture.path for picture in labels}


class _Sums:
    def __init__(self, samples: Samples) -> None:
        names = samples.names if any(samples.names) else samples.model.names
        # Another model's .data file may have given the pictures, and with them its names.
        self._names = names if len(names) == samples.model.network.classes else ()
        self.tally, self.pictures = Tally(), 0
        self._loss = self._weight = 0.0
        self.worst: list[tuple[float, PictureAgreement]] = []
        self.broken: list[str] = []

    @property
    def drop(self) -> float:
        return self._loss / self._weight if self._weight else 0.0

    def add(self, sample: Sample, pair: Pair, difference: Difference) -> None:
        self.pictures += 1
        self._loss += difference.loss
        self._weight += difference.weight
        for key, count in vars(difference.tally).items():
            setattr(self.tally, key, getattr(self.tally, key) + count)
        if any(y.dtype.kind == "f" and np.isnan(y).any() for y in pair.port.values()):
            self.broken.append(sample.name)
        if difference.loss > _ROUNDING:
            self.worst.append((difference.loss, self._picture(sample, pair.placed, difference)))
            self.worst = sorted(self.worst, key=lambda entry: -entry[0])[:_WORST]

    def _picture(self, sample: Sample, placed: Placement, found: Difference) -> PictureAgreement:
        assert found.largest
        class_id, model, port, box = found.largest
        change = Change(
            class_id=class_id,
            name=name_of(self._names, class_id),
            model=float(model),
            port=float(port),
            xyxy=None if box is None else tuple(in_pixels(box, placed.original).tolist()),
        )
        return PictureAgreement(**vars(found.tally), input=sample.name, change=change)


def _report_failures(samples: Samples, run: int) -> None:
    errors = list(samples.failed.values())
    if not run:
        raise errors[0] if errors else DarkcliError("no pictures were given")
    for error in errors[:_NAMED]:
        warn(str(error))
    if errors:
        warn(
            f"{len(samples) - run:,} of {plural(len(samples), 'picture')} failed, and are left out"
        )


def _require_evidence(sums: _Sums, kind: str) -> None:
    """That two models agree on finding nothing says nothing about either."""
    count = sums.tally.kept + sums.tally.lost
    if not count:
        where = "the picture" if sums.pictures == 1 else f"any of the {sums.pictures:,} pictures"
        message = f"the model finds nothing in {where}, so the port cannot be judged"
        hint = f"give pictures with its objects in them, and check {option('fit')}"
        raise DarkcliError(message, hint=hint)
    if count < FEW:
        things = plural(count, "box", "boxes") if kind == "boxes" else plural(count, "answer")
        warn(f"the verdict rests on only {things}; more pictures make it surer")
