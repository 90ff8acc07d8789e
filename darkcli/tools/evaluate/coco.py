"""COCO's twelve figures, as pycocotools gives them. hotcoco does the matching and the curves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from darkcli.common.progress import tracked
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Split
from darkcli.predict.boxes import Found, to_coco, to_corners
from darkcli.predict.formats import image_id_of
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import rows_by_class
from darkcli.tools.evaluate.records import CocoScores

_MOST_BOXES = 100  # of one class in one picture


class _Objects(NamedTuple):
    image: Array
    box: Array  # COCO's form, in pixels
    area: Array
    crowd: Array


def coco_scores(split: Split, names: Names, found: Found) -> tuple[CocoScores, list[float | None]]:
    """The twelve figures, and each class's AP (None without objects). A difficult one is a crowd.

    Boxes are taken as they are, clipped or not. Sizes come from the COCO file or the pictures.
    """
    pictures = split.pictures
    sizes = np.array([p.labelled_size for p in tracked(pictures, "reading sizes")], float)
    images = _image_numbers(split)
    owners = np.repeat(np.arange(len(pictures)), [len(p.boxes) for p in pictures])
    class_ids = np.concatenate([p.class_ids for p in pictures])
    boxes = _in_pixels(np.concatenate([p.boxes for p in pictures]), sizes[owners])
    areas = np.concatenate([p.areas for p in pictures])
    areas = np.where(np.isnan(areas), boxes[:, 2] * boxes[:, 3], areas)
    crowds = ~np.concatenate([p.counted for p in pictures])

    # Classes do not affect each other, and one at a time needs a fraction of the memory.
    figures = np.full((len(names), 12), np.nan)
    labelled, detected = (rows_by_class(ids, len(names)) for ids in (class_ids, found.class_id))
    for class_id in tracked(np.unique(class_ids[~crowds]).tolist(), "COCO's scores"):
        rows, own = labelled[class_id], _best_of_class(found, detected[class_id])
        objects = _Objects(images[owners[rows]], boxes[rows], areas[rows], crowds[rows])
        pixels = _in_pixels(own.box, sizes[own.picture])
        results = np.column_stack([images[own.picture], pixels, own.score, np.ones(len(pixels))])
        figures[class_id] = _figures(objects, results)
    means = dict(zip(CocoScores.__annotations__, map(_mean, figures.T)))
    return CocoScores(**means), [_mean(row[:1]) for row in figures]


def _best_of_class(found: Found, rows: Array) -> Found:
    """Only those that COCO counts, since hotcoco takes hundreds of bytes for each that it gets."""
    rows = rows[np.lexsort((-found.score[rows], found.picture[rows]))]
    pictures = found.picture[rows]
    ranks = np.arange(len(rows)) - np.searchsorted(pictures, pictures)
    return found.take(rows[ranks < _MOST_BOXES])


def _image_numbers(split: Split) -> Array:
    """From 1, in the order of COCO's image ids, by which pycocotools orders equal scores."""
    ids = [p.coco.id if p.coco else image_id_of(p.path) for p in split.pictures]
    order = sorted(range(len(ids)), key=lambda place: (isinstance(ids[place], str), ids[place]))
    return np.asarray(np.argsort(order) + 1)


def _in_pixels(boxes: Array, sizes: Array) -> Array:
    """Rounding gives back the numbers that a file had, so that an IoU of just 0.5 stays that."""
    pixels = to_coco(to_corners(boxes.astype(float)) * np.tile(sizes, 2))
    return np.asarray(pixels.round(9))


def _figures(objects: _Objects, results: Array) -> Array:
    """One class's, in the order of `CocoScores`, with NaN for pycocotools' -1."""
    from hotcoco import COCO, COCOeval

    images = np.union1d(objects.image, results[:, 0].astype(int)).tolist()
    truth = COCO.from_arrays(
        [{"id": image, "width": 0, "height": 0} for image in images],
        [{"id": 1, "name": "class"}],
        objects.image,
        np.ones_like(objects.image),
        objects.box,
        area=objects.area,
        iscrowd=objects.crowd,
    )
    scorer = COCOeval(truth, truth.load_res(results), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    curves = scorer.eval or {}
    # By IoU (0.5 to 0.95), then size (all, small, medium, large), then boxes kept (1, 10, 100).
    ap = np.asarray(curves["precision"])[:, :, 0].mean(axis=1)
    ar = np.asarray(curves["recall"])[:, 0]
    ap_by_size, ar_by_size = ap[:, :, 2].mean(axis=0), ar[:, :, 2].mean(axis=0)
    at_iou, by_count = ap[[0, 5], 0, 2], ar[:, 0].mean(axis=0)
    figures = np.concatenate([ap_by_size[:1], at_iou, ap_by_size[1:], by_count, ar_by_size[1:]])
    return np.where(figures < 0, np.nan, figures)


def _mean(values: Array) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
