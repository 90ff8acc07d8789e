"""Typed results, and the JSON that stands for them."""

from __future__ import annotations

import os
from dataclasses import fields
from enum import Enum
from math import isfinite
from typing import Any, ClassVar, TypeVar

# The `metadata` of a field that is not simply in the JSON under its own name.
NOT_IN_JSON = {"hidden": True}
ONLY_IF_SET = {"optional": True}  # left out while it is None


class Record:
    """The base of dataclasses that are results."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints as JSON: lists and dicts, with None for NaN and infinity."""
        document = {}
        for field in fields(self):
            value, rule = getattr(self, field.name), field.metadata
            if not rule.get("hidden") and not (rule.get("optional") and value is None):
                document[field.name.removesuffix("_")] = plain(value)
        return document

    def _repr_html_(self) -> str:
        return _html(self)


R = TypeVar("R", bound=Record)


class RecordList(list[R]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return _html(self)


def _html(value: object) -> str:
    from darkcli.common.notebook import to_html  # only a notebook needs it

    return to_html(plain(value))


def plain(value: object) -> Any:
    """Any value as JSON would give it back."""
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Enum):
        return value.value
    return os.fspath(value) if isinstance(value, os.PathLike) else value
