"""The likeliest classes of one picture, with all that is needed to store or pass them on."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli.common.files import PathLike
from darkcli.darknet.about import AboutModel
from darkcli.media.feed import AboutFrame, frame_and_time
from darkcli.media.sources import Source, file_of
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.predict.records import Prediction


@dataclass(kw_only=True)
class Classification(AboutModel, AboutFrame):
    engine: str
    predictions: list[Prediction]


def classify(
    model: Model | PathLike,
    picture: Source,
    *,
    top: int = 5,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
) -> Classification:
    """`Model.classify`, with the picture's and the model's files."""
    model = as_model(model)
    best = model.classify(picture, top=top, fit=fit, layout=layout, bgr=bgr)
    frame, time = frame_and_time(picture)
    return Classification(
        input=file_of(picture),
        frame=frame,
        time=time,
        **model.about(),
        engine=model.engine,
        predictions=best,
    )
