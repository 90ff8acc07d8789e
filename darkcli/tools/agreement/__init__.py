"""Whether a port still predicts what its model does: the verdict of `compare` and `export`.

The two go through the batch loop as two predictors, and each picture gives a `Difference`.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from darkcli.batch import Workers
from darkcli.common.arguments import check_number
from darkcli.common.files import PathLike
from darkcli.common.wording import command, listed, option, plural, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import speaks_against
from darkcli.dataset.records import Split
from darkcli.errors import DarkcliError, InputError, warn
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.model.exported import ExportedModel
from darkcli.predict.boxes import Collector
from darkcli.predict.outputs import run_feed
from darkcli.predict.records import THRESH
from darkcli.project.names import name_of
from darkcli.runtime.metadata import Metadata
from darkcli.runtime.npz import layer_key
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.predictor import Outputs, Predictor
from darkcli.runtime.stored import StoredModel, StoredPredictor
from darkcli.tensor import Array
from darkcli.tools.agreement.classes import judge_classes
from darkcli.tools.agreement.differences import (
    ClassLoss,
    Difference,
    answer_difference,
    box_difference,
    boxes_in,
    probabilities,
)
from darkcli.tools.agreement.readings import PortReading, Run, choose_reading, unreadable
from darkcli.tools.agreement.records import Agreement, LabelledScores, PictureAgreement
from darkcli.tools.agreement.samples import Sample, Samples, SampleSource
from darkcli.tools.evaluate.bootstrap import lead, lead_of_hits
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.records import FailedPicture
from darkcli.tools.evaluate.scores import score_detections, true_classes
from darkcli.tools.evaluate.scoring import Scoring

__all__ = ["MAX_DROP", "Agreement", "SampleSource", "measure_agreement"]

MAX_DROP = 0.05  # a good int8 file has up to 0.03, and one that keeps 0.8 of the mAP about 0.2
FEW = 10  # boxes or answers; with fewer, the loss of one is a tenth or more
_WORST = 5  # pictures that are named
_NAMED = 5  # pictures that failed, each of which gets a warning of its own
_ROUNDING = 1e-6  # a loss that is no difference: a score that is off by 0.001


def measure_agreement(
    port: StoredModel | PathLike, samples: Samples, max_drop: float | None = None
) -> Agreement:
    """Run the samples' model and a port, in memory or in a file, on those samples.

    It is an error if the port would pass only because the model finds nothing in them.
    """
    max_drop = MAX_DROP if max_drop is None else max_drop
    check_number("max_drop", max_drop, 1)
    samples = replace(samples, failed={})
    model = samples.model
    if isinstance(port, StoredModel):
        return _judge(_StoredPort(model.network, model.settings, port), None, samples, max_drop)
    file = os.fspath(port)
    names, predictor = _open_port(file, model)
    _require_same_order(names, _names(samples), file)
    return _judge(predictor, file, samples, max_drop)


class _StoredPort(StoredPredictor):
    def check(self, x: Array, outputs: Outputs) -> Outputs:
        """NaN counts against a port, so it is no error."""
        return outputs


def _open_port(file: str, model: DarknetModel) -> tuple[Names, Predictor]:
    """With its class names, if it has any. An ONNX file may be anyone's."""
    network, settings = model.network, model.settings
    if not file.lower().endswith(".onnx"):
        own = ExportedModel(file, None, settings._replace(provider=None)).predictor()
        assert isinstance(own, StoredPredictor)
        if (shape := own.network.input_shape) != network.input_shape:
            message = f"it takes {shape}, but the network takes {network.input_shape} (CxHxW)"
            hint = f"{option('size')} rebuilds the network at its size"
            raise DarkcliError(message, hint=hint, file=file)
        return own.network.names, _StoredPort(network, settings, own.stored)
    require_extra("running an ONNX file")
    from darkcli.tools.onnx_port import OnnxPort, load_onnx

    graph = load_onnx(file, settings.max_memory)
    try:
        names = Metadata({entry.key: entry.value for entry in graph.metadata_props}).names()
    except DarkcliError:  # another converter's
        names = ()
    return names, OnnxPort(graph.SerializeToString(), network, settings, file)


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


def _judge(port: Predictor, file: str | None, samples: Samples, max_drop: float) -> Agreement:
    model, finds_boxes = samples.model, samples.model.network.finds_boxes
    # A recurrent network starts from nothing, and afterwards remembers what it did before.
    with model.predictor().remembering({}), port.remembering({}):
        runs = (_run_both(feed, model, port) for _, feed in samples.feeds())
        reading, text = choose_reading(model.predictor(), port, file, runs)
    sums, work = _Sums(samples), partial(_compare, reading, file)
    with model.predictor().remembering({}):
        for sample, (difference, has_nan) in samples.run(work, [port], "comparing", Workers()):
            sums.add(sample, difference, has_nan)
    _report_failures(samples, sums.pictures)

    drop, drop_from = sums.loss / sums.weight if sums.weight else 0.0, "predictions"
    scores = sums.scores()
    if scores and scores.model - scores.port > drop * scores.model:
        sure = min(sums.sure_loss() / scores.model, 1.0)
        drop, drop_from = (sure, "labels") if sure > drop else (drop, drop_from)
    drop = round(drop, 6)  # so that float32's rounding passes a limit of 0
    classes = judge_classes(sums.by_class, sums.names, max_drop)
    passed = drop <= max_drop and all(own.passed for own in classes)
    if passed:
        _require_evidence(sums.tally["kept"] + sums.tally["lost"], sums.pictures, finds_boxes)
    if sums.with_nan:
        count = plural(len(sums.with_nan), "picture")
        warn(f"the port gives NaN for {count}, such as {sums.with_nan[0]}")
    return Agreement(
        **model.about(),
        **sums.tally,
        against=file,
        kind="boxes" if finds_boxes else "answers",
        reading=text,
        fit=samples.fit,
        split=samples.split,
        pictures=sums.pictures,
        failed=[FailedPicture(input=name, error=e.message) for name, e in samples.failed.items()],
        thresh=THRESH if finds_boxes else None,
        scores=scores,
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
    reading: PortReading, file: str | None, feed: Feed, model: DarknetModel, port: Predictor
) -> tuple[Difference, bool]:
    """And whether the port gave NaN."""
    run = _run_both(feed, model, port)
    has_nan = any(y.dtype.kind == "f" and np.isnan(y).any() for y in run[1].values())
    try:
        return _difference(reading, model.predictor(), port, run), has_nan
    except ValueError:
        hint = "their shapes change from picture to picture in a way that is not known here"
        raise unreadable(file, run[1], str(reading), hint) from None


def _difference(reading: PortReading, model: Predictor, port: Predictor, run: Run) -> Difference:
    ours, theirs, placed = run
    if isinstance(reading, str):
        own = next(iter(ours.values()))
        return answer_difference(probabilities(model, own), probabilities(model, theirs[reading]))
    if reading:
        theirs = reading.decoded(theirs, model.network.input_shape, model.network.classes or 0)
    else:
        theirs = {i: theirs[layer_key(i)].astype("f4").reshape(y.shape) for i, y in ours.items()}
    return box_difference(boxes_in(model, ours, placed), boxes_in(port, theirs, placed), THRESH)


class _Sums:
    """Of the pictures so far. The predictions for those with labels are kept, to be scored."""

    def __init__(self, samples: Samples) -> None:
        self._samples, self._network = samples, samples.model.network
        self.names = _names(samples)
        self.tally: Counter[str] = Counter()
        self.pictures, self.loss, self.weight = 0, 0.0, 0.0
        self.by_class: defaultdict[int, list[ClassLoss]] = defaultdict(list)
        self.worst: list[tuple[float, PictureAgreement]] = []
        self.with_nan: list[str] = []
        self._split = Split(samples.split, [])
        self._found, self._answers = (Collector(), Collector()), list[tuple[int, int]]()

    def add(self, sample: Sample, difference: Difference, has_nan: bool) -> None:
        tally, by_class, largest, ours, theirs = difference
        loss = difference.loss
        self.pictures += 1
        self.loss += loss
        self.weight += difference.weight
        for class_id, own in by_class.items():
            self.by_class[class_id].append(own)
        self.tally.update(vars(tally))
        if has_nan:
            self.with_nan.append(sample.name)
        if largest and loss > _ROUNDING:
            largest.name = name_of(self.names, largest.class_id)
            picture = PictureAgreement(**vars(tally), input=sample.name, change=largest)
            self.worst = sorted([*self.worst, (loss, picture)], key=lambda own: -own[0])[:_WORST]
        if sample.labels:
            self._split.pictures.append(sample.labels)
            if self._network.finds_boxes:
                self._found[0].add(ours)
                self._found[1].add(theirs)
            else:
                self._answers.append((ours, theirs))

    def scores(self) -> LabelledScores | None:
        """As `evaluate` gives them."""
        pictures = Pictures(self._samples.names, self._split, 0)
        if not pictures.objects:
            return None
        if self._network.finds_boxes:
            metric, scoring = "map", Scoring("darknet", self._samples.fit)
            ours, theirs = (
                score_detections(pictures, f.found(), scoring).score for f in self._found
            )
        else:
            metric, (ours, theirs) = "top1", self._hits().mean(axis=1).tolist()
        return LabelledScores(metric=metric, objects=pictures.objects, model=ours, port=theirs)

    def sure_loss(self) -> float:
        """The part of the model's lead in that score that is more than chance."""
        if self._network.finds_boxes:
            own, (ours, theirs) = self._split.pictures, (each.found() for each in self._found)
            found = lead(
                Truth.of(own), ours, theirs, len(self._samples.names), len(own), iou=0.5, points=0
            )
        else:
            found = lead_of_hits(*self._hits())
        return found.low if found.significant else 0.0

    def _hits(self) -> Array:
        """A row for the model, and one for the port."""
        return np.asarray(true_classes(self._split) == np.array(self._answers).T)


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
