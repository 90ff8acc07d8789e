"""The fields that results about a model, or about one of its layers, have in common."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypedDict

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.shape import Shape


@dataclass(kw_only=True)
class AboutModel(Record):
    """What every result about one model starts with."""

    cfg: str
    weights: str | None
    seed: int | None = field(default=None, metadata=ONLY_IF_SET)  # of random weights
    dialect: str


class About(TypedDict):
    """The same, as the arguments of such a result."""

    cfg: str
    weights: str | None
    seed: int | None
    dialect: str


@dataclass(kw_only=True)
class AboutLayer(Record):
    index: int
    type: str
    output: Shape
