"""From a float model and its pictures to a smaller model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from darkcli.common.machine import require_memory
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.shape import Shape
from darkcli.media.feed import Feed
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array
from darkcli.tools.agreement.samples import Samples
from darkcli.tools.export.model import Form
from darkcli.tools.export.precision import Precision
from darkcli.tools.export.records import CalibrationPictures, Reduction
from darkcli.tools.export.smaller import pictures
from darkcli.tools.export.smaller.fp16 import to_fp16
from darkcli.tools.export.smaller.int8 import require_int8, to_int8
from darkcli.tools.export.smaller.steps import Steps

_ACTIVATION_COPIES = 6  # with sums and gradients, and for a moment two pictures' worth


class Reduced(NamedTuple):
    model: bytes
    record: Reduction
    to_verify_on: Samples | None


def reduce(
    runner: Runner,
    precision: Precision,
    form: Form,
    float_bytes: int,
    feed: Feed | None,
    verify: bool,
) -> Reduced:
    """Without pictures, fp16 looks for overflow on the `feed` and on stand-ins."""
    needed = _ACTIVATION_COPIES * planned_bytes(runner.network, runner.program, keep_all=True)
    needed += COPIES * runner.weights_bytes
    what = f"converting it to {precision.name}"
    require_memory(needed, runner.settings.max_memory, what, runner.network.document.file)
    steps, kept, seen, unseen = Steps(runner), precision.keep_float, None, None
    if precision.name == "int8":
        require_int8(steps, kept)
        seen, unseen = pictures.divide(*precision.train_and_valid(verify))
        model, layers = to_int8(steps, seen, kept, form, float_bytes)
    else:
        inputs: Iterable[Array]
        if precision.pictures is None:
            inputs = _stand_ins(runner.network.input_shape, feed)
        else:  # nothing is fitted to them, so all can verify
            unseen, _ = pictures.readable(precision.samples("valid"), pictures.MOST_TO_VERIFY)
            seen = pictures.at_most(unseen, pictures.MOST_TO_CALIBRATE)
            inputs = pictures.inputs_of(seen, "looking for overflow")
        model, layers = to_fp16(steps, inputs, kept or (), form)
    record = Reduction(
        bytes=len(model),
        float_bytes=float_bytes,
        calibration=CalibrationPictures(seen.split, len(seen)) if seen else None,
        float_layers=sorted(layer.layer for layer in layers if layer.in_float),
        layers=layers,
    )
    return Reduced(model, record, unseen if verify else None)


def _stand_ins(shape: Shape, feed: Feed | None) -> Iterator[Array]:
    """Noise, black and white try the early layers hard. Late ones answer only to objects."""
    yield from (x for x, _ in islice(feed or (), pictures.MOST_TO_CALIBRATE))
    yield np.random.default_rng(0).random(shape, np.float32)
    yield np.zeros(shape, np.float32)
    yield np.ones(shape, np.float32)
