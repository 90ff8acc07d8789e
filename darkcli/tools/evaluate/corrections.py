"""The ways in which all boxes or all labels go wrong at once, each with what undoes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from darkcli.common.wording import listed, option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.shape import Pair
from darkcli.predict.boxes import Found, to_centres, to_coco, to_corners
from darkcli.tensor import Array
from darkcli.tools.evaluate.matching import Truth, nearest_objects
from darkcli.tools.evaluate.records import ClassName

_PROGRAM = "the program that stored them is likelier at fault than the labels"
_LABELS = "the labels are likelier at fault than the model"
_USUAL_SHAPES = ((1, 1), (3, 4), (3, 5), (9, 16))  # height and width of a network's input
_USUAL_SIDES = range(64, 1281, 32)


class Sample(NamedTuple):
    truth: Truth
    found: Found
    sizes: Array  # width and height of each of the split's pictures
    orientations: Array  # EXIF's, likewise
    stored: bool

    def with_boxes(self, boxes: Array) -> Sample:
        return self._replace(found=self.found._replace(box=boxes))

    def with_labels(self, boxes: Array) -> Sample:
        return self._replace(truth=self.truth._replace(box=boxes))

    def box_units(self) -> Array:
        """For each box, what turns its fractions into pixels."""
        return np.tile(self.sizes[self.found.picture], 2)


class Correction(NamedTuple):
    kind: str
    sample: Sample  # as corrected
    fault: str
    hint: str
    least_gain: int = 8  # in hits; fewer come about by chance when so many corrections are tried


def corrections(
    sample: Sample, names: Names, canvas: Pair | None, iou: float
) -> Iterator[Correction]:
    """The exact ones come before those that are fitted to the boxes, and could mimic them."""
    yield from _forms(sample)
    yield from _swapped_axes(sample)
    yield from _letterboxes(sample, canvas)
    if sample.stored:
        yield from _units(sample)
    yield from _sizes(sample)
    yield from _classes(sample, names, iou)


def rotations(sample: Sample) -> Iterator[Correction]:
    """For a sample whose pictures all have the same EXIF orientation."""
    truth, found = sample.truth, sample.found
    tag = int(sample.orientations[found.picture[0]])
    fault = "the labels fit the pictures that have an EXIF rotation only without it"
    hint = (
        "they were drawn in a tool that ignores the tag, "
        "so remove it from those pictures, as `exiftool -Orientation= FOLDER` does"
    )
    if sample.stored and tag not in (6, 8):  # the other turns are their own inverse
        hint += ", unless it is the program that stored the boxes that ignores it"
    for boxes in _upright(truth.box, sample.sizes[truth.picture], tag):
        yield Correction("rotation", sample.with_labels(boxes), fault, hint, least_gain=1)
    if sample.stored:
        fault = "the stored boxes fit the labels only after the pictures' EXIF rotation"
        hint = f"{_PROGRAM}: have it turn each picture upright first"
        for boxes in _upright(found.box, sample.sizes[found.picture], tag):
            yield Correction("rotation", sample.with_boxes(boxes), fault, hint, least_gain=1)


def _upright(boxes: Array, sizes: Array, tag: int) -> Iterator[Array]:
    """Boxes on the pixels as they are stored: in fractions, or in pixels over the upright size."""
    for x, y, w, h in boxes.T, (boxes * np.tile(sizes / sizes[:, ::-1], 2)).T:
        if tag >= 5:
            x, y, w, h = y, x, h, w
        across, down = tag in (2, 3, 6, 7), tag in (3, 4, 7, 8)
        yield np.column_stack([1 - x if across else x, 1 - y if down else y, w, h])
        if tag < 5:
            return


def _as_written_for_coco(boxes: Array) -> Array:
    return to_coco(to_corners(boxes))


def _from_top_left(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])


# What was written, what belongs there, and the box that was meant.
_FORMS: tuple[tuple[str, str, Callable[[Array], Array]], ...] = (
    ("the top left corner", "the centre", _from_top_left),
    ("the centre", "the top left corner", _as_written_for_coco),
    ("two corners", "the centre and size", to_centres),
    ("two corners", "a corner and the size", lambda own: to_centres(_as_written_for_coco(own))),
)


def _forms(sample: Sample) -> Iterator[Correction]:
    """Shifted boxes look like labels shifted the other way, but those cross the picture's edge."""
    of_boxes, of_labels = [], []
    for written, wanted, meant in _FORMS:
        fault, cure = f"give {written} in place of {wanted}", f"write {wanted} instead"
        corrected = sample.with_labels(meant(sample.truth.box))
        hint = f"the labels are at fault, so convert them again, and {cure}"
        of_labels.append(Correction("box_form", corrected, f"the labels {fault}", hint))
        if sample.stored:
            corrected, hint = sample.with_boxes(meant(sample.found.box)), f"{_PROGRAM}: {cure}"
            of_boxes.append(Correction("box_form", corrected, f"the stored boxes {fault}", hint))
    over_the_edge = (np.abs(to_corners(sample.truth.box) - 0.5) > 0.51).any(axis=1)
    yield from of_labels + of_boxes if over_the_edge.mean() > 0.05 else of_boxes + of_labels


def _swapped_axes(sample: Sample) -> Iterator[Correction]:
    """Programs that follow TensorFlow put y first."""
    swapped = sample.found.box[:, [1, 0, 3, 2]]
    if not sample.stored:
        fault, hint = "the labels have x and y swapped", f"{_LABELS}: write x first"
        yield Correction("box_form", sample.with_boxes(swapped), fault, hint)
        return
    units = sample.box_units()
    for boxes in swapped, swapped * units[:, ::-1] / units:  # in fractions, or in pixels
        fault, hint = "the stored boxes have x and y swapped", f"{_PROGRAM}: write x first"
        yield Correction("box_form", sample.with_boxes(boxes), fault, hint)
        corrected = sample.with_boxes(to_centres(_as_written_for_coco(boxes)))
        fault, hint = f"{fault}, and give two corners", f"{hint}, and a corner and the size"
        yield Correction("box_form", corrected, fault, hint)


def _letterboxed(sample: Sample, canvas: Pair) -> tuple[Array, Array]:
    """For each box, the scale and offset that take it from its picture to a letterboxed input."""
    sides = sample.sizes[sample.found.picture] / canvas[::-1]
    covered = sides / sides.max(axis=1, keepdims=True)
    return np.tile(covered, 2), np.hstack([(1 - covered) / 2, np.zeros_like(covered)])


def _letterboxes(sample: Sample, canvas: Pair | None) -> Iterator[Correction]:
    boxes = sample.found.box
    for shape in [canvas] if canvas else _USUAL_SHAPES:
        scale, offset = _letterboxed(sample, shape)
        undone, redone = (boxes - offset) / scale, boxes * scale + offset
        if sample.stored:
            fault = "the stored boxes lie on a letterboxed input, not on the picture"
            hint = f"{_PROGRAM}: have it take off the letterbox's margins and scale"
            yield Correction("letterbox", sample.with_boxes(undone), fault, hint)
            fault = "a letterbox was undone on the stored boxes, though there was none"
            hint = f"{_PROGRAM}: if it stretches the pictures, have it only scale the boxes back"
            yield Correction("letterbox", sample.with_boxes(redone), fault, hint)
        else:
            fault = "the labels lie on letterboxed copies of the pictures"
            hint = f"{_LABELS}: score those copies, or take the margins off the labels"
            yield Correction("letterbox", sample.with_boxes(redone), fault, hint)


def _units(sample: Sample) -> Iterator[Correction]:
    boxes, units = sample.found.box, sample.box_units()
    wants_fractions = np.median(boxes[:, :2]) > 4  # as no box that was read as pixels is so far out
    wanted = "fractions of the picture" if wants_fractions else "the picture's pixels"
    written = boxes if wants_fractions else boxes * units

    def correction(meant: Array, unit: str, cure: str = "") -> Correction:
        fault = f"the stored boxes are in {unit}, not in {wanted}"
        hint = f"{_PROGRAM}: have it {cure}scale them to {wanted}"
        return Correction("unit", sample.with_boxes(meant), fault, hint)

    meant, unit = (written / units, "pixels") if wants_fractions else (written, "fractions")
    yield correction(meant, unit)._replace(least_gain=1)  # no box is so far off by chance
    # Whatever the unit, a box is as many of its own widths and heights from the picture's corner.
    ratios = _ratios(sample.with_boxes(written), lambda own: np.log(own[:, :2] / own[:, 2:]))
    width, height = ratios[:2]
    if np.isfinite(ratios).all():
        unit = f"pixels of about {width:.0f}x{height:.0f}, such as the network's input"
        yield correction(written / [width, height, width, height], unit)
    scale, offset = _letterboxed(sample, (1, 1))
    for side in _USUAL_SIDES:
        unit = f"pixels of a letterboxed input of about {side}x{side}"
        yield correction((written / side - offset) / scale, unit, "take off the margins, and ")


def _sizes(sample: Sample) -> Iterator[Correction]:
    ratios = _ratios(sample, lambda boxes: boxes[:, :2])[2:]
    if not np.abs(np.log(ratios)).max() > np.log(1.15):  # which labellers may differ by
        return
    boxes = sample.found.box
    corrected = sample.with_boxes(np.hstack([boxes[:, :2], boxes[:, 2:] / ratios]))
    fault = (
        f"the {'stored ' if sample.stored else ''}boxes are in the right places, but too "
        f"{'large' if ratios.prod() > 1 else 'small'}: {ratios[0]:.2g} times as wide as the "
        f"labels, and {ratios[1]:.2g} times as high"
    )
    if sample.stored:
        hint = f"{_PROGRAM}: check the anchors and the input size that it decodes them with"
    else:
        hint = "check that the anchors, masks and way of labelling are those used in training"
    yield Correction("size", corrected, fault, hint)


def _ratios(sample: Sample, traits: Callable[[Array], Array]) -> Array:
    """The median of each box over the object of its picture and class with the nearest traits."""
    truth, found = sample.truth, sample.found
    theirs, ratios = traits(truth.box), []
    for picture, class_id, box, own in zip(*found[:3], traits(found.box)):
        rows = np.flatnonzero((truth.picture == picture) & (truth.class_id == class_id))
        if len(rows):
            distances = np.nan_to_num(np.abs(theirs[rows] - own).sum(axis=1), nan=np.inf)
            ratios.append(box / truth.box[rows[distances.argmin()]])
    return np.median(np.nan_to_num(ratios), axis=0) if ratios else np.full(4, np.nan)


def _classes(sample: Sample, names: Names, iou: float) -> Iterator[Correction]:
    """Pairs the classes one to one, by the objects that their boxes lie on."""
    truth, found = sample.truth, sample.found
    rows, overlaps = nearest_objects(truth, found, truth.counted, any_class=True)
    placed = overlaps > iou
    pairs = Counter(zip(found.class_id[placed].tolist(), truth.class_id[rows[placed]].tolist()))
    meant: dict[int, int] = {}
    for (detected, labelled), _ in pairs.most_common():
        if detected not in meant and labelled not in meant.values():
            meant[detected] = labelled
    moved = {pair: pairs[pair] for pair in meant.items() if pair[0] != pair[1]}
    # A model that merely confuses classes spreads its boxes over them.
    if not moved or sum(pairs[pair] for pair in meant.items()) < 0.8 * placed.sum():
        return
    examples = [f"{ClassName.of(names, b)} as {ClassName.of(names, a)}" for a, b in moved]
    shifts = Counter[int]()
    for detected, labelled in meant.items():
        shifts[(detected - labelled + 1) % len(names) - 1] += pairs[detected, labelled]
    shift, count = shifts.most_common(1)[0]
    how = f"shifted by {shift:+}" if count > 0.9 * shifts.total() else "in another order"
    fault = f"the classes are {how}: the boxes find {listed(examples, limit=3)}"
    if sample.stored:
        hint = f"{_PROGRAM}: have it number the classes as the labels do, or store their names"
    else:
        hint = (
            "the names or the labels are at fault, not the model: put a classes.txt with the "
            f"labels' order beside them, and give the order of training as {option('names')} "
            "(for an exported file, when you export it)"
        )
    class_ids = np.array([meant.get(own, own) for own in found.class_id.tolist()])
    corrected = sample._replace(found=found._replace(class_id=class_ids))
    yield Correction("classes", corrected, fault, hint)
