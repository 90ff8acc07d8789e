"""What a model predicts."""

from __future__ import annotations

from dataclasses import dataclass

from darkcli.common.records import Record

THRESH, NMS = 0.25, 0.45  # Darknet's defaults
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Detection(Record):
    """One class in one box."""

    class_id: int
    name: str | None
    confidence: float
    xyxy: Box  # corners in pixels, clipped to the picture
    xywhn: Box  # centre and size as fractions of the picture, not clipped


@dataclass(frozen=True)
class Prediction(Record):
    """One of a classifier's best classes."""

    class_id: int
    name: str | None
    confidence: float
