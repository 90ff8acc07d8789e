"""What the page shows of one input: the predictions, a heatmap of each, and the feature maps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from PIL import Image

from darkcli.common.progress import tracked
from darkcli.darknet.cfg.sidecars import Names
from darkcli.draw.boxes import class_colour
from darkcli.draw.pictures import as_image
from darkcli.errors import DarkcliError
from darkcli.media.feed import Feed
from darkcli.model.darknet import DarknetModel
from darkcli.predict.classify import best_classes
from darkcli.predict.decoding import score_gradient
from darkcli.predict.detect import Search, as_detections, find_candidates, survivors
from darkcli.predict.outputs import require_finite
from darkcli.predict.thresholds import above
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.tensor import Array
from darkcli.tools.explain.backward import layer_target, plan, prediction_target, trace
from darkcli.tools.explain.saliency import Heatmap
from darkcli.tools.report.images import address_within, feature_maps, shrunk
from darkcli.tools.report.page import Facts, class_text, line_text

_SCORES = 2000  # above the threshold; untrained weights put a million there
_CLASSES = 5
_LEAST_SCORE = 0.05  # of a class with a heatmap, which is as bright for a score of next to nothing
_CHEAP = 10e9  # FLOPs


class Shown(NamedTuple):
    """One prediction. `seed` is its score's gradient at the output of `layer`."""

    facts: Facts
    layer: int
    seed: Array | None  # None if it gets no heatmap


class PictureRun:
    """One input's run through the network, with every value kept."""

    def __init__(self, model: DarknetModel, feed: Feed, names: Names) -> None:
        program = plan(model.network, None, model.settings.max_memory)
        self.runner, self.tape, self.placed = trace(model, program, feed)
        self.network, self.feed, self.names = model.network, feed, names
        self.outputs = [self.tape.output(index) for index in range(len(program.layers))]
        self.shown: list[Shown] = []
        self.facts: Facts = {
            "size": self.placed.original[::-1],
            "fit": feed.fit,
            "activations": [Statistics(output).figures().to_dict() for output in self.outputs],
        }
        # Each heatmap costs a backward pass, and those of random weights mean nothing.
        cheap = self.network.flops <= _CHEAP
        self._most_boxes = 5 if model.seed is not None else 100 if cheap else 30

    def predict(self, search: Search) -> None:
        """Raises if the scores are NaN, which leaves the feature maps to show where that starts."""
        if self.network.heads or self.network.classes:
            require_finite(self.runner, self.feed, self.tape)
        if self.network.heads:
            self._detect(search)
        elif self.network.classes:
            self._classify()
        else:
            target, seed = layer_target(self.tape, self.network.outputs[0])
            self.shown = [Shown({"name": str(target)}, target.layer, seed)]

    def _detect(self, search: Search) -> None:
        runner, heads = self.runner, {head.index: head for head in self.network.heads}
        outputs = {index: self.outputs[index] for index in runner.outputs}
        thresh, shown_thresh = search.thresh, search.thresholds.text(self.names)
        found = find_candidates(runner, outputs, self.placed, thresh)
        if (passing := found.scores[found.scores > thresh]).size > _SCORES:
            thresh = float(np.partition(passing, -_SCORES)[-_SCORES])
            shown_thresh = f"{thresh:.3g} (a threshold raised because so many scores pass)"
        boxes, classes = survivors(runner, outputs, found, thresh, search.nms, search.agnostic)
        passes = above(found.chosen(boxes, classes), search.thresholds)
        boxes, classes = boxes[passes], classes[passes]
        self.facts |= {"found": len(boxes), "thresh": line_text(shown_thresh)}
        boxes, classes = boxes[: self._most_boxes], classes[: self._most_boxes]
        shown = found.chosen(boxes, classes)
        detections = as_detections(runner, shown, self.placed.original, self.names)
        for box, detection in zip(boxes, detections):
            origin = found.origins[box].tolist()
            layer, tree = origin[0], runner.program.trees.get(origin[0])
            _, seed = score_gradient(heads[layer], tree, outputs[layer], origin, detection.class_id)
            facts = {**self._named(detection.to_dict()), "head": layer}
            self.shown.append(Shown(facts, layer, seed))
        if not self.shown:
            self.facts["closest"] = self._closest()

    def _closest(self) -> Facts | None:
        """The best box of all, unless every score is 0."""
        try:
            target, _ = prediction_target(self.runner, self.tape, self.placed, self.names)
        except DarkcliError:
            return None
        return self._named(target.to_dict())

    def _classify(self) -> None:
        layer = self.runner.outputs[0]
        for best in best_classes(self.runner, self.outputs[layer], self.names, _CLASSES):
            seed = None
            if best.confidence >= _LEAST_SCORE:
                run = self.runner, self.tape, self.placed
                seed = prediction_target(*run, self.names, best.class_id)[1]
            self.shown.append(Shown(self._named(best.to_dict()), layer, seed))

    def _named(self, record: Facts) -> Facts:
        class_id = record["class_id"]
        return record | {"name": class_text(self.names, class_id), "colour": class_colour(class_id)}

    def images(self, room: int) -> Facts:
        """The rest of its facts, in `room` bytes. The feature maps get what the others leave."""
        photo = shrunk(as_image(self.feed.originals[0]))
        copy = address_within(photo, room // 8)
        each = room // 3 // max(len(self.shown), 1)
        predictions = [
            {**own.facts, "too_low": own.seed is None, "heatmap": self._heatmap(own, photo, each)}
            for own in tracked(self.shown, "heatmaps")
        ]
        room -= len(copy) + sum(len(own["heatmap"] or "") for own in predictions)
        return {"photo": copy, "predictions": predictions, "maps": feature_maps(self.outputs, room)}

    def _heatmap(self, shown: Shown, photo: Image.Image, room: int) -> str | None:
        """None also where nothing raises the score."""
        if shown.seed is None:
            return None
        heat = Heatmap(self.network, self.tape, shown.layer, "layercam")
        for index, gradient in self.tape.backward(shown.layer, shown.seed):
            heat.observe(index, gradient)
            if index <= heat.layers[0]:
                break
        return address_within(heat.over(photo, self.placed), room) if heat.values().any() else None
