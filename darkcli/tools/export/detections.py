"""`--outputs detections`: adding NMS to a model that is proved without it, and proving that too.

A score beside the threshold may fall either way in two runtimes. So the file's rows are held
against darkcli's NMS of the boxes that the same model gives without it.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np

from darkcli.darknet.shape import Shape
from darkcli.media.feed import Feed
from darkcli.predict.boxes import in_pixels, on_picture
from darkcli.predict.decoding import Candidates, already_decoded
from darkcli.predict.nms import suppress
from darkcli.runtime.metadata import MOST_DETECTIONS, BuiltInNms
from darkcli.runtime.predictor import CONFS, OBJECTNESS
from darkcli.runtime.stored import StoredModel, StoredPredictor
from darkcli.tensor import Array
from darkcli.tools.export.onnx_nms import OUTPUT, build_nms, joined
from darkcli.tools.export.records import Check, NmsChange, NmsInside
from darkcli.tools.export.writer import Writer

_ROUNDING = 1e-5  # an overlap so near the limit may be taken for more or for less
_MADE_UP = 1000  # scores, spread evenly from 0 to 1


def add_nms(
    writer: Writer, model: bytes, built_in: BuiltInNms, feeds: Iterable[Feed] | None
) -> tuple[bytes, NmsInside]:
    """It is verified on made-up scores and on the `feeds`, unless those are None."""
    network, form, settings = writer.runner.network, writer.form, writer.runner.settings
    assert form.decoding
    shapes, canvas, penalty = form.decoding.shapes, network.input_shape, network.nms_penalty
    whole = joined(model, build_nms(built_in, shapes, canvas, form.batch))
    as_in_cfg = penalty is None or not built_in.iou
    record = NmsInside(list(built_in.thresholds), built_in.iou, built_in.agnostic, as_in_cfg)
    if feeds is None:
        return whole, record

    interface, rng = form.interface(writer.runner), np.random.default_rng(0)
    plain = StoredPredictor(network, settings, StoredModel(model, writer.session, interface, 0))
    session = writer.session(whole, settings)

    def run(x: Array) -> tuple[Mapping[str, Array], float]:
        arrays = {name: np.zeros(sizes, np.float32) for name, sizes in interface.inputs.items()}
        arrays[interface.entry][:] = x
        decoded = plain.compute(x, {})
        return decoded, _error(session.run(arrays)[OUTPUT][-1], decoded, built_in, canvas)

    decoded, worst = run(rng.random(canvas, np.float32))
    # A trained model finds nothing in noise, so its boxes are also given scores.
    made_up = dict(decoded) | {CONFS: rng.random(shapes[CONFS], np.float32)}
    made_up[CONFS] *= rng.random(shapes[CONFS]) < _MADE_UP / made_up[CONFS].size
    if OBJECTNESS in shapes:
        made_up[OBJECTNESS] = rng.random(shapes[OBJECTNESS], np.float32)
    alone = writer.session(build_nms(built_in, shapes, canvas, 1), settings)
    rows = alone.run({name: array[None] for name, array in made_up.items()})[OUTPUT][0]
    worst = max(worst, _error(rows, made_up, built_in, canvas))

    change = NmsChange()
    for x, placed in (sample for feed in feeds for sample in islice(feed, 2)):
        decoded, error = run(x)
        worst, found = max(worst, error), already_decoded(decoded, min(built_in.thresholds))
        found = found._replace(boxes=on_picture(found.boxes, placed))
        wanted, given = (list(zip(*_kept(found, built_in, kind))) for kind in (penalty, None))
        kept = len(set(wanted) & set(given[:MOST_DETECTIONS]))
        change.pictures += 1
        change.kept += kept
        change.lost += len(wanted) - kept
        change.new += len(given[:MOST_DETECTIONS]) - kept
    record.check, record.change = Check(OUTPUT, None, worst), change if change.pictures else None
    return whole, record


def _kept(found: Candidates, built_in: BuiltInNms, penalty: float | None) -> tuple[Array, Array]:
    """The box and the class of each detection, best first."""
    limits = np.array(built_in.thresholds, np.float32)
    scores = found.scores.max(axis=1, keepdims=True) if built_in.agnostic else found.scores
    box, class_id = suppress(found.boxes, scores, limits.min(), built_in.iou, penalty)
    if built_in.agnostic:
        class_id = found.scores[box].argmax(axis=1)
    passing = found.scores[box, class_id] > limits[class_id]
    return box[passing], class_id[passing]


def _error(rows: Array, decoded: Mapping[str, Array], built_in: BuiltInNms, canvas: Shape) -> float:
    """The largest difference from darkcli's detections, with corners as fractions of the input."""
    found, errors = already_decoded(decoded, min(built_in.thresholds)), []
    for iou in built_in.iou * (1 + _ROUNDING * np.array([0, -1, 1])):
        kept = found.chosen(*_kept(found, built_in._replace(iou=iou), None))
        corners = in_pixels(kept.box, (canvas.h, canvas.w))
        expected = np.column_stack([corners, kept.score, kept.class_id])[:MOST_DETECTIONS]
        expected = np.pad(expected, ((0, MOST_DETECTIONS - len(expected)), (0, 0)))
        errors.append(np.abs((rows - expected) / [*[canvas.w, canvas.h] * 2, 1, 1]).max())
    return float(np.nan_to_num(errors, nan=np.inf).min())
