"""A threshold for each class: as people give it, and as it is written for them to paste."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.arguments import check_number
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names
from darkcli.errors import DarkcliError
from darkcli.predict.boxes import Found
from darkcli.predict.classes import class_label, classes_called, spelling_of
from darkcli.predict.records import THRESH, thresh_text
from darkcli.project.names import name_of
from darkcli.tensor import Array

# One number; or one for each class's name or number, and for None, which stands for the rest;
# or the same as text: dog=0.4,cat=0.6,0.3
Thresh = float | Mapping[Any, float] | str


class Thresholds(NamedTuple):
    rest: float
    own: Mapping[int, float] = {}  # by class

    def of(self, class_id: int) -> float:
        return self.own.get(class_id, self.rest)

    @property
    def lowest(self) -> float:
        return min([self.rest, *self.own.values()])

    def named(self, names: Names) -> dict[str, float] | None:
        """For a record's `class_thresh`."""
        return {spelling_of(names, c): self.own[c] for c in sorted(self.own)} or None

    def text(self, names: Names) -> str:
        return thresh_text(self.rest, self.named(names))


def above(found: Found, thresholds: Thresholds) -> Array:
    """A mask of the detections that score more than their class's threshold."""
    classes = range(int(found.class_id.max(initial=0)) + 1)
    limits = np.array(list(map(thresholds.of, classes)), found.score.dtype)
    return np.asarray(found.score > limits[found.class_id])


def read_thresholds(thresh: Thresh, names: Names, classes: int) -> Thresholds:
    pairs: list[tuple[Any, Any]] = [(None, thresh)]
    if isinstance(thresh, Mapping):
        pairs = list(thresh.items())
    elif isinstance(thresh, str) and "=" in thresh:
        pairs = list(_parse(thresh, names))
    own: dict[int, float] = {}
    rest = []
    for wanted, value in pairs:
        check_number("thresh" if wanted is None else f"the threshold of {wanted}", value, 1)
        if wanted is None:
            rest.append(float(value))
            continue
        for c in classes_called(classes, names, wanted, "each key of thresh"):
            if own.setdefault(c, float(value)) != float(value):
                label = class_label(c, name_of(names, c))
                raise DarkcliError(f"{option('thresh')} has two values for {label}")
    if len(rest) > 1:
        hint = "write a class before each but one, as in dog=0.4,cat=0.6,0.3"
        raise DarkcliError(f"{option('thresh')} has {len(rest)} numbers without a class", hint=hint)
    return Thresholds(rest[0] if rest else THRESH, own)


def _parse(text: str, names: Names) -> Iterator[tuple[str | None, float]]:
    """It is split at commas, except in a class's own name, such as `tench, Tinca tinca`."""
    known = {name.casefold() for name in names if name}
    most = 1 + max((name.count(",") for name in known), default=0)
    parts = text.split(",")
    while parts:
        for length in range(most, 0, -1):
            item = ",".join(parts[:length])
            name, equals, number = map(str.strip, item.rpartition("="))
            if name.casefold() in known and "," not in number:
                break
        del parts[:length]
        try:
            value = float(number)
        except ValueError:
            message = f"{item!r} in {option('thresh')} is neither a number nor CLASS=NUMBER"
            raise DarkcliError(message, hint="write it as in dog=0.4,cat=0.6,0.3") from None
        yield name if equals else None, value
