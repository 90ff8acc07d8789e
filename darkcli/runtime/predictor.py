"""The predictor: all that prediction asks of a model, whichever engine runs it.

A cfg with weights is one (`Runner`), and so is each kind of exported file (`FilePredictor`).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any, NamedTuple, TypeVar

import numpy as np

from darkcli.common.wording import command
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import Description, Signature
from darkcli.engines import Settings
from darkcli.errors import InputError
from darkcli.runtime.metadata import BuiltInNms
from darkcli.tensor import Array

# Decoded boxes: B x 1 x 4 corners as fractions of the input, B x classes, and optionally B x 1.
BOXES, CONFS, OBJECTNESS = "boxes", "confs", "objectness"

# For one sample: decoded boxes by those names, raw heads by layer, or a classifier's one array.
Outputs = Mapping[Any, Array]
State = dict[int, Array]  # what recurrent layers remember; one that is missing is zero
P = TypeVar("P", bound="Predictor")

_BLOCK = 1 << 18  # values that are looked at together


class RawHeads(NamedTuple):
    """What it takes to decode the outputs of a detector's heads."""

    network: Network
    trees: Mapping[int, Tree]


class Predictor(ABC):
    """It can be pickled, and run by several threads at once.

    `network` gives its input shape, classes and fit, whether it finds boxes, and its kind of NMS.
    """

    raw_heads: RawHeads | None = None  # None if it decodes its boxes itself
    tree: Tree | None = None  # a classifier's class tree
    built_in_nms: BuiltInNms | None = None  # of a file that gives finished detections
    weights_bytes = 0
    runs_outside_python = False  # in one call, so that threads do not wait for one another

    def __init__(self, network: Signature, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.state: State = {}

    @abstractmethod
    def compute(self, x: Array, state: State) -> Outputs:
        """The engine's part of `run`. It leaves the next state in `state`."""

    @property
    @abstractmethod
    def running_bytes(self) -> int:
        """What a process takes to run it: weights, activations, and the engine's own copies."""

    @property
    def recurrent(self) -> bool:
        """Whether a result depends on the inputs before it."""
        return self.network.recurrent

    def prepare(self) -> None:  # noqa: B027 - not every engine has something to start
        """Start the engine now, so that a failure is not blamed on an input."""

    def run(self, x: Array) -> Outputs:
        """The outputs for one C x H x W sample. One that fails leaves no trace in the state."""
        state = dict(self.state)
        outputs = self.check(x, self.compute(x, state))
        self.state.update(state)
        return outputs

    def check(self, x: Array, outputs: Outputs) -> Outputs:
        """Refuse NaN and infinity, which would otherwise pass for a picture with nothing in it."""
        for name, values in outputs.items():
            # A box's size is e^t, which may well overflow.
            if np.isnan(values).any() if name == BOXES else not is_finite(values):
                hint = f"{command('forward')} on its cfg and weights shows the range of each layer"
                raise not_finite(self.network.file, hint)
        return outputs

    @contextmanager
    def remembering(self, state: State) -> Iterator[None]:
        """Runs within use this state. Afterwards it remembers what it did before."""
        before, self.state = self.state, state
        try:
            yield
        finally:
            self.state = before

    def for_worker(self: P, threads: int) -> P:
        """A copy to send to another process."""
        twin = copy(self)
        twin.settings = self.settings._replace(threads=threads)
        return twin

    def predictor(self: P) -> P:
        """Itself, so that the batch loop takes a predictor as it takes a `Model`."""
        return self


class FilePredictor(Predictor):
    """An exported file. It is made of `(path, settings)`, and reads the file at once and whole."""

    network: Description

    def paths(self) -> list[str]:
        """All the files that it was read from."""
        return [self.network.file]


def is_finite(array: Array) -> bool:
    flat = array.ravel(order="K")
    return all(np.isfinite(flat[i : i + _BLOCK]).all() for i in range(0, flat.size, _BLOCK))


def not_finite(where: str, hint: str) -> InputError:
    message = f"the scores are NaN or infinite, or come from such values; that starts in {where}"
    return InputError(message, hint=hint)
