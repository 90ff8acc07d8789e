"""Holding a port against its model: layer by layer, or by what the two predict."""

from __future__ import annotations

import os
from typing import Literal, cast, overload

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.common.wording import option
from darkcli.errors import DarkcliError
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.project.kinds import file_type
from darkcli.runtime.relative_error import TOLERANCE
from darkcli.tools.agreement import measure_agreement
from darkcli.tools.agreement.records import Agreement
from darkcli.tools.agreement.samples import SampleSource, open_samples
from darkcli.tools.compare.layers import Comparison, compare_layers
from darkcli.tools.evaluate.scoring import refuse


@overload
def compare(
    model: Model | PathLike,
    picture: Source,
    against: PathLike,
    *,
    tol: float = ...,
    until: int | None = ...,
    fit: str | None = ...,
    layout: str | None = ...,
    bgr: bool = ...,
    boxes: Literal[False] = ...,
) -> Comparison: ...


@overload
def compare(
    model: Model | PathLike,
    picture: SampleSource,
    against: PathLike,
    *,
    fit: str | None = ...,
    layout: str | None = ...,
    bgr: bool = ...,
    boxes: Literal[True],
    max_drop: float | None = ...,
    labels: PathLike | None = ...,
    split: str | None = ...,
    negatives: bool = ...,
) -> Agreement: ...


def compare(
    model: Model | PathLike,
    picture: SampleSource,
    against: PathLike,
    *,
    tol: float = TOLERANCE,
    until: int | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    boxes: bool = False,
    max_drop: float | None = None,
    labels: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
) -> Comparison | Agreement:
    """Hold a port against the model, layer by layer, and try to name the cause of a divergence.

    `against` is an .onnx, .tflite or .param file, an .npz, or a folder of .npy files. A layer
    diverges if max|a-b| / max|reference| is over `tol`.

    With `boxes`, such a file is judged by its predictions instead, and passes if it loses no more
    than `max_drop` (0.05) of them. `picture` may then be a list of inputs, or a data set as for
    `evaluate`, with its `labels`, `split` and `negatives`. Labels are not needed.
    """
    check_path("against", against)
    check_number("tol", tol)
    path, flag = os.fspath(against), option("boxes", True)
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    if not boxes:
        refuse(f"goes with {flag}", max_drop=max_drop, labels=labels, split=split)
        refuse(f"goes with {flag}", negatives=negatives or None)
        if (data := path_of(picture)) and (file_type(data) == "data" or os.path.isdir(data)):
            hint = f"give one picture, or add {flag} to judge the port by its predictions on many"
            raise DarkcliError("a comparison of layers takes one input", hint=hint, file=data)
        model = as_darknet(model)
        feed = model.feed(cast("Source", picture), fit, layout, bgr)
        return compare_layers(model, feed, path, tol, until)

    refuse(f"is for layers, not for {flag}", tol=None if tol == TOLERANCE else tol, until=until)
    if os.path.isdir(path) or file_type(path) != "exported":
        message = f"{flag} runs the port, so it needs an .onnx, .tflite or .param file"
        raise DarkcliError(message, hint="leave it out to compare a dump of layers", file=path)
    model = as_darknet(model, reuse=True)
    model.require_weights()
    samples = open_samples(
        model,
        picture,
        labels=labels,
        split=split,
        negatives=negatives,
        fit=fit,
        layout=layout,
        bgr=bgr,
    )
    return measure_agreement(path, samples, max_drop)
