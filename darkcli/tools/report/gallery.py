"""The pictures on which a model does worst."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from darkcli.darknet.cfg.sidecars import Names
from darkcli.draw.pictures import open_image
from darkcli.errors import DarkcliError, warn
from darkcli.predict.boxes import Found, to_corners
from darkcli.predict.thresholds import Thresholds
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.pictures import Pictures
from darkcli.tools.evaluate.ranking import ModelRun
from darkcli.tools.evaluate.scores import true_classes
from darkcli.tools.evaluate.scoring import Scoring
from darkcli.tools.evaluate.verdicts import COLOURS, by_verdict
from darkcli.tools.report.images import address_within, shrunk
from darkcli.tools.report.page import Facts, FileTitles, class_text, first_within

_DETECTOR_PICTURES, _CLASSIFIER_PICTURES = 12, 24
_BOXES_BYTES = 6000  # of one verdict in one picture, which is some 80 boxes
_NAMED_CLASSES = 5  # of one verdict in a caption


def gallery(
    best: ModelRun, pictures: Pictures, scoring: Scoring, title: FileTitles, room: int
) -> list[Facts]:
    """The images take at most `room` bytes."""
    if isinstance(best.answers, Found):
        worst = list(_most_errors(best, best.answers, pictures, scoring))
    else:
        worst = list(_wrong_answers(best, best.answers, pictures))
    shown = []
    for path, facts in worst:
        try:
            image = shrunk(open_image(path, False))
        except DarkcliError as error:
            warn(f"the gallery lacks a picture: {error}")
            continue
        address = address_within(image, room // len(worst))
        shown.append({"name": title(path), "size": image.size, "image": address, **facts})
    return shown


def _most_errors(
    best: ModelRun, found: Found, pictures: Pictures, scoring: Scoring
) -> Iterator[tuple[str, Facts]]:
    """In `eval`'s order, with the verdicts and colours of `eval --draw`."""
    errors = best.evaluation.errors
    assert errors
    places = {picture.path: place for place, picture in enumerate(pictures.split.pictures)}
    thresh = scoring.thresholds if scoring.thresh_given else Thresholds(errors.thresh)
    groups = by_verdict(Truth.of(pictures.split.pictures), found, scoring.iou, thresh)
    for worst in errors.worst_pictures[:_DETECTOR_PICTURES]:
        verdicts = []
        for verdict, (boxes, rows) in groups.items():
            own = rows[boxes.picture[rows] == places[worst.picture]].tolist()
            drawn = first_within((_box(boxes, row, pictures.names) for row in own), _BOXES_BYTES)
            if isinstance(boxes, Truth):  # detections are in the order of their scores
                drawn.sort(key=lambda box: box["text"])
            classes = Counter(boxes.class_id[own].tolist()).most_common(_NAMED_CLASSES)
            verdicts.append(
                {
                    "name": verdict,
                    "colour": COLOURS[verdict],
                    "count": len(own),
                    "boxes": drawn,
                    "commonest": [(class_text(pictures.names, i), n) for i, n in classes],
                }
            )
        yield worst.picture, {"verdicts": verdicts}


def _box(boxes: Truth | Found, row: int, names: Names) -> Facts:
    corners = np.clip(np.nan_to_num(to_corners(boxes.box[row])), 0, 1).astype(float)
    text = class_text(names, int(boxes.class_id[row]))
    if isinstance(boxes, Found):
        text += f" {boxes.score[row]:.2f}"
    return {"corners": corners.round(4).tolist(), "text": text}


def _wrong_answers(
    best: ModelRun, answers: Array, pictures: Pictures
) -> Iterator[tuple[str, Facts]]:
    """One of each confusion, the commonest first; then a second of each, and so on."""
    truth, first = true_classes(pictures.split), answers[:, 0]
    examples = (
        np.flatnonzero((truth == pair.labelled.class_id) & (first == pair.detected.class_id))
        for pair in (best.evaluation.confusions or [])[:_CLASSIFIER_PICTURES]
    )
    places = (place for place in chain(*zip_longest(*examples)) if place is not None)
    for place in islice(places, _CLASSIFIER_PICTURES):
        labelled, detected = (class_text(pictures.names, int(c[place])) for c in (truth, first))
        yield pictures.split.pictures[place].path, {"labelled": labelled, "detected": detected}
