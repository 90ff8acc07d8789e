"""Holding a port's boxes against a detector's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import inf

import numpy as np

from darkcli.common.wording import either, plural
from darkcli.errors import DarkcliError, warn
from darkcli.media.fitting import Placement
from darkcli.predict.boxes import on_picture
from darkcli.predict.decoding import Candidates, decode
from darkcli.predict.detect import find_candidates, survivors
from darkcli.runtime.npz import layer_key
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.agreement.differences import Boxes, Difference, box_difference
from darkcli.tools.agreement.judge import Judge, Pair, unreadable
from darkcli.tools.agreement.readings import Reading, readings
from darkcli.tools.agreement.session import PortSession
from darkcli.tools.evaluate.bootstrap import lead
from darkcli.tools.evaluate.boxes import Found, Truth
from darkcli.tools.evaluate.detectors import score_detections
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.scoring import PROTOCOLS, Scoring

_WITNESSES = 4  # pictures with objects, on which the readings are tried
_HOPELESS = 0.9  # a drop under which no reading stands out
_CLEARLY, _TIE = 1.25, 1e-6


class DetectorJudge(Judge):
    kind, metric = "boxes", "map"

    def __init__(self, runner: Runner, port: PortSession, scoring: Scoring) -> None:
        self._runner, self._port, self._scoring = runner, port, scoring
        self._classes, self._protocol = runner.network.heads[0].classes, PROTOCOLS[scoring.metric]
        self._reading: Reading | None = None  # None for the raw heads that `export` can write
        self._kept = _Kept(), _Kept()

    def choose_reading(self, pairs: Iterable[Pair]) -> str:
        losses: dict[Reading, float] = {}
        weight, witnesses = 0.0, 0
        for pair in pairs:
            if _has_raw_heads(pair):
                return "the raw outputs of the heads"
            losses = losses or dict.fromkeys(self._possible_readings(pair), 0.0)
            ours = self._from_heads(pair.model, pair.placed)
            if not len(ours.above(self._scoring.thresh).score):
                continue
            weight += box_difference(ours, ours, self._scoring.thresh).weight
            losses = {
                reading: loss + self._loss(reading, pair, ours) for reading, loss in losses.items()
            }
            if (witnesses := witnesses + 1) == _WITNESSES:
                break
        least = min(losses.values(), default=0)
        # The readings come with the commonest first, and a rarer one has to be clearly better.
        self._reading = next((r for r in losses if losses[r] <= _CLEARLY * least + _TIE), None)
        if least > _HOPELESS * weight:
            warn("under no reading of its outputs does the port find what the model finds")
        return str(self._reading)

    def _loss(self, reading: Reading, pair: Pair, ours: Boxes) -> float:
        try:
            theirs = self._from_reading(reading, pair)
        except DarkcliError:  # a list of detections had this shape only by chance
            return inf
        return box_difference(ours, theirs, self._scoring.thresh).loss

    def _possible_readings(self, pair: Pair) -> list[Reading]:
        scores = decode(self._runner.network, pair.model, self._runner.program.trees, None).scores
        bounded = bool(scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1)
        if found := readings(pair.port, self._classes, bounded, self._protocol.floor):
            return found
        without = either(shell="without --boxes", python="without boxes=True")
        hint = (
            f"the graph has to decode its boxes, and give scores from 0 to 1: as N x 4 and "
            f"N x {self._classes}, as N x {5 + self._classes} or as N x {4 + self._classes}; "
            f"{without}, any graph is compared layer by layer"
        )
        what = f"boxes of {plural(self._classes, 'class', 'classes')}"
        raise unreadable(pair.port, what, hint, self._port.file)

    def difference(self, pair: Pair, scored: bool) -> Difference:
        ours = self._from_heads(pair.model, pair.placed)
        if self._reading:
            theirs = self._from_reading(self._reading, pair)
        else:
            heads = {
                index: pair.port[layer_key(index)].astype(np.float32).reshape(output.shape)
                for index, output in pair.model.items()
            }
            theirs = self._from_heads(heads, pair.placed)
        if scored:
            self._kept[0].add(ours)
            self._kept[1].add(theirs)
        return box_difference(ours, theirs, self._scoring.thresh)

    def _from_heads(self, heads: Mapping[int, Array], placed: Placement) -> Boxes:
        return self._after_nms(find_candidates(self._runner, heads, placed, self._protocol.floor))

    def _from_reading(self, reading: Reading, pair: Pair) -> Boxes:
        try:
            boxes, scores = reading.read(pair.port, self._runner.network.input_shape)
        except ValueError:
            hint = "their shapes change from picture to picture in a way that is not known here"
            raise unreadable(pair.port, reading.layout.text, hint, self._port.file) from None
        rows = np.flatnonzero((scores > self._protocol.floor).any(axis=1))
        boxes, scores = on_picture(boxes[rows], pair.placed), scores[rows]
        return self._after_nms(Candidates(rows, boxes, scores.max(axis=1), scores))

    def _after_nms(self, found: Candidates) -> Boxes:
        """A score that is NaN or infinite is no detection."""
        found = found._replace(scores=np.nan_to_num(found.scores, posinf=0, neginf=0))
        box, cls = survivors(self._runner, {}, found, self._protocol.floor, self._protocol.nms)
        return Boxes(found, cls.astype(np.int32), found.boxes[box], found.scores[box, cls])

    def scores(self, pictures: Pictures) -> tuple[float, float]:
        ours, theirs = (score_detections(pictures, k.found(), self._scoring) for k in self._kept)
        return ours.score, theirs.score

    def sure_loss(self, pictures: Pictures) -> float:
        own, (ours, theirs) = pictures.split.pictures, (kept.found() for kept in self._kept)
        iou, points = self._scoring.iou, self._scoring.points
        found = lead(Truth.of(own), ours, theirs, self._classes, len(own), iou=iou, points=points)
        return found.low if found.significant else 0.0


def _has_raw_heads(pair: Pair) -> bool:
    """As `export` names them."""
    sizes = {name: array.size for name, array in pair.port.items()}
    return all(sizes.get(layer_key(index)) == head.size for index, head in pair.model.items())


class _Kept:
    """The detections of every picture so far, at 24 bytes each."""

    def __init__(self) -> None:
        self._counts: list[int] = []
        self._class_ids, self._boxes, self._scores = bytearray(), bytearray(), bytearray()

    def add(self, boxes: Boxes) -> None:
        self._counts.append(len(boxes.score))
        self._class_ids += boxes.class_id.tobytes()
        self._boxes += boxes.box.astype(np.float32).tobytes()
        self._scores += boxes.score.astype(np.float32).tobytes()

    def found(self) -> Found:
        return Found(
            np.repeat(np.arange(len(self._counts), dtype=np.int32), self._counts),
            np.frombuffer(self._class_ids, np.int32),
            np.frombuffer(self._boxes, np.float32).reshape(-1, 4),
            np.frombuffer(self._scores, np.float32),
        )
