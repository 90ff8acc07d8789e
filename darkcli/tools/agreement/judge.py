"""What the verdict needs of a detector, and of a classifier: reading a port, and scoring both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from darkcli.common.wording import listed
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.media.fitting import Placement
from darkcli.tensor import Array
from darkcli.tools.agreement.differences import Difference
from darkcli.tools.evaluate.pictures import Pictures


class Pair(NamedTuple):
    """The outputs for one sample."""

    model: Mapping[int, Array]
    port: Mapping[str, Array]
    placed: Placement


class Judge(ABC):
    kind: str  # of what is kept and lost
    metric: str

    @abstractmethod
    def choose_reading(self, pairs: Iterable[Pair]) -> str:
        """Settle how the port's outputs are read, from as few pairs as that takes, and say how."""

    @abstractmethod
    def difference(self, pair: Pair, scored: bool) -> Difference:
        """If `scored`, the predictions of both are kept for `scores`."""

    @abstractmethod
    def scores(self, pictures: Pictures) -> tuple[float, float]:
        """The model's and the port's, as `evaluate` gives them."""

    @abstractmethod
    def sure_loss(self, pictures: Pictures) -> float:
        """The part of the model's lead in that score that is more than chance."""


def unreadable(outputs: Mapping[str, Array], what: str, hint: str, file: object) -> DarkcliError:
    held = [f"{name} ({dims(array.shape)})" for name, array in outputs.items()]
    message = f"its outputs cannot be read as {what}; it has {listed(held, limit=4) or 'no arrays'}"
    return DarkcliError(message, hint=hint, file=file)
