"""What a model predicts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from darkcli.common.records import Record, RecordList

if TYPE_CHECKING:
    from darkcli.tensor import Array

THRESH, NMS = 0.25, 0.45  # Darknet's defaults
Box = tuple[float, float, float, float]


def thresh_text(rest: float, by_class: Mapping[str, float] | None = None) -> str:
    """As --thresh takes it, with enough digits to keep exactly the same scores."""
    items = [f"{name}={value:.10g}" for name, value in (by_class or {}).items()]
    return ",".join([*items, f"{rest:.10g}"])


@dataclass(frozen=True)
class Detection(Record):
    """One class in one box."""

    class_id: int
    name: str | None
    confidence: float
    xyxy: Box  # corners in pixels, clipped to the picture
    xywhn: Box  # centre and size as fractions of the picture, not clipped


class DetectionList(RecordList[Detection]):
    """A list whose fields also come as arrays, with a row for each detection."""

    @property
    def xyxy(self) -> Array:
        return self._column("xyxy", float).reshape(-1, 4)

    @property
    def confidence(self) -> Array:
        return self._column("confidence", float)

    @property
    def class_id(self) -> Array:
        return self._column("class_id", int)

    def _column(self, field: str, dtype: type) -> Array:
        import numpy as np  # commands import this module for its defaults

        return np.array([getattr(detection, field) for detection in self], dtype)


@dataclass(frozen=True)
class Prediction(Record):
    """One of a classifier's best classes."""

    class_id: int
    name: str | None
    confidence: float
