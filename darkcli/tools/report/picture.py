"""What the page shows of one input: predictions, a heatmap, and each layer's liveliest channels."""

from __future__ import annotations

import io
from base64 import b64encode
from math import ceil

import numpy as np
from PIL import Image

from darkcli.common.text import printable
from darkcli.darknet.companions import Names
from darkcli.draw.colours import class_colour, coloured, stretched
from darkcli.draw.pictures import as_image
from darkcli.draw.sheets import tile
from darkcli.errors import DarkcliError, warn
from darkcli.predict.classify import best_classes
from darkcli.predict.detect import detections_in, find_candidates
from darkcli.predict.outputs import require_finite
from darkcli.predict.records import NMS, THRESH
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.inputs.fitting import Placement
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.explain.saliency import Heatmap
from darkcli.tools.explain.targets import prediction_target
from darkcli.tools.report.facts import Facts, file_name

MAPS_BYTES = 2_500_000  # of the page, for the feature maps of all layers together
_LEAST_BYTES = 3000  # that one layer's maps need; a very deep network shows every n-th layer
_PHOTO, _CHANNELS, _BOXES, _SCORES = 800, 6, 30, 2000


def picture_facts(runner: Runner, tape: Tape, feed: Feed, placed: Placement, names: Names) -> Facts:
    if runner.network.heads or runner.network.classes:
        require_finite(runner, feed, tape)
    photo = as_image(feed.originals[0])
    photo.thumbnail((_PHOTO, _PHOTO))
    outputs = [tape.output(index) for index in range(len(runner.program.layers))]
    return {
        "name": file_name(feed.name),
        "size": placed.original[::-1],
        "photo": _address(photo, 85),
        **_predictions(runner, tape, placed, names),
        **_heat(runner, tape, photo, placed, names),
        "activations": [Statistics(output).figures().to_dict() for output in outputs],
        "maps": _all_maps(outputs),
    }


def _address(image: Image.Image, quality: int) -> str:
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality, optimize=True)
    return "data:image/jpeg;base64," + b64encode(stream.getvalue()).decode()


def _predictions(runner: Runner, tape: Tape, placed: Placement, names: Names) -> Facts:
    outputs, records = {index: tape.output(index) for index in runner.outputs}, []
    thresh = THRESH
    if runner.network.heads:
        # Untrained weights put a million scores above Darknet's threshold, far too many to list.
        scores = find_candidates(runner, outputs, placed, THRESH).scores
        if (passing := scores[scores > THRESH]).size > _SCORES:
            thresh = float(np.partition(passing, -_SCORES)[-_SCORES])
        records = [d.to_dict() for d in detections_in(runner, outputs, placed, names, thresh, NMS)]
    elif runner.network.classes:
        records = [p.to_dict() for p in best_classes(runner, outputs[runner.outputs[0]], names, 5)]
    shown = [
        record
        | {"name": printable(record["name"] or f"class {record['class_id']}")[:80]}
        | {"colour": class_colour(record["class_id"])}
        for record in records[:_BOXES]
    ]
    return {"predictions": shown, "found": len(records), "thresh": thresh}


def _heat(runner: Runner, tape: Tape, photo: Image.Image, placed: Placement, names: Names) -> Facts:
    try:
        target, seed = prediction_target(runner, tape, placed, names)
    except DarkcliError as error:
        warn(f"the report has no heatmap: {error.message}")
        return {"heatmap": None, "target": printable(error.message)}
    heat = Heatmap(runner.network, tape, target.layer, "layercam")
    for index, gradient in tape.backward(target.layer, seed):
        heat.observe(index, gradient)
        if index <= heat.layers[0]:
            break
    words = printable(str(target))
    return {"heatmap": _address(heat.over(photo, placed), 85), "target": words}


def _all_maps(outputs: list[Array]) -> dict[int, Facts]:
    layers = [index for index, output in enumerate(outputs) if output[0].size > 1]
    layers = layers[:: ceil(len(layers) * _LEAST_BYTES / MAPS_BYTES) or 1]
    return {index: _maps(outputs[index], MAPS_BYTES // len(layers)) for index in layers}


def _maps(output: Array, budget: int) -> Facts:
    """The channels that vary most, side by side, as large as `budget` bytes allow."""
    with np.errstate(all="ignore"):
        channels = np.argsort(-output.std(axis=(1, 2)), kind="stable")[:_CHANNELS].tolist()
    planes = [coloured(stretched(output[channel])) for channel in channels]
    for side in (160, 128, 96, 64, 48, 32, 16):
        strip = np.hstack([np.asarray(tile(plane, side)) for plane in planes])
        address = _address(Image.fromarray(strip), 75)
        if len(address) <= budget:
            break
    return {"channels": channels, "image": address}
