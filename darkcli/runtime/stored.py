"""A model in an exported format, in memory: what goes in and comes out, and running it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from darkcli.darknet.network.purpose import Signature
from darkcli.darknet.shape import dims
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.metadata import AGAIN, PIXELS, BuiltInNms, Sizes, damaged
from darkcli.runtime.predictor import BOXES, CONFS, Outputs, Predictor, State
from darkcli.runtime.translation import STATE_IN, STATE_OUT
from darkcli.tensor import Array


class Session(Protocol):
    """A model in its runtime. Several threads may run it at once."""

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        """Every output, by name. Arrays for which the model has no input are left out.

        Whatever the file's own order, inputs and layers are N x C x H x W here.
        """


class OpenSession(Protocol):
    def __call__(
        self, model: bytes, settings: Settings, *, optimized: bool = True, file: object = None
    ) -> Session: ...


class Interface(NamedTuple):
    """The tensors that go in and come out, by name, as a `Session` has them."""

    entry: str  # the input that takes the picture
    inputs: dict[str, Sizes]
    outputs: dict[str, Sizes]  # without the states
    states: dict[str, str]  # for each input that is one, the output with its next value
    box_units: str | None  # if the one output has Ultralytics' layout
    built_in_nms: BuiltInNms | None = None  # if the one output has rows of detections

    @classmethod
    def of(
        cls, inputs: dict[str, Sizes], outputs: dict[str, Sizes], box_units: str | None
    ) -> Interface:
        following = {name: name.removesuffix(STATE_IN) + STATE_OUT for name in inputs}
        states = {a: b for a, b in following.items() if a.endswith(STATE_IN) and b in outputs}
        entries = [name for name in inputs if name not in states]
        if len(entries) != 1 or len(inputs[entries[0]]) != 4:
            raise damaged("it must have one input of N x C x H x W")
        if len({sizes[0] for sizes in inputs.values()}) > 1:
            raise damaged("its inputs differ in their batch size")
        results = {name: sizes for name, sizes in outputs.items() if name not in states.values()}
        return cls(entries[0], inputs, results, states, box_units)

    @property
    def batch(self) -> int:
        return self.inputs[self.entry][0]

    def unpacked(self, outputs: Mapping[str, Array]) -> dict[str, Array]:
        """An output in Ultralytics' layout, or of detections, becomes `boxes` and `confs`."""
        found = dict(outputs)
        if self.built_in_nms:
            rows, (height, width) = found.pop(next(iter(self.outputs))), self.inputs[self.entry][2:]
            found[BOXES] = rows[:, :, None, :4] / np.array([width, height] * 2, np.float32)
            classes = np.arange(len(self.built_in_nms.thresholds))
            found[CONFS] = rows[:, :, 4:5] * (rows[:, :, 5:] == classes)
        if self.box_units:
            rows = found.pop(next(iter(self.outputs))).swapaxes(1, 2)
            height, width = self.inputs[self.entry][2:] if self.box_units == PIXELS else (1, 1)
            boxes = rows[:, :, None, :4] / np.array([width, height] * 2, np.float32)
            centres, halves = boxes[..., :2], boxes[..., 2:] / 2
            with np.errstate(all="ignore"):
                found[BOXES] = np.concatenate([centres - halves, centres + halves], axis=-1)
            found[CONFS] = rows[:, :, 4:]
        return found


class StoredModel(NamedTuple):
    data: bytes  # all that its runtime needs
    open: OpenSession
    interface: Interface
    running_bytes: int


class StoredPredictor(Predictor):
    """The runtime runs the model's own bytes. It is started anew after pickling."""

    def __init__(self, network: Signature, settings: Settings, stored: StoredModel) -> None:
        super().__init__(network, settings)
        self.stored, self.weights_bytes = stored, len(stored.data)

    @property
    def running_bytes(self) -> int:
        return self.stored.running_bytes

    @cached_property
    def _session(self) -> Session:
        return self.stored.open(self.stored.data, self.settings, file=self.network.file)

    def prepare(self) -> None:
        self._session  # noqa: B018

    def compute(self, x: Array, state: State) -> Outputs:
        """A fixed batch is filled with copies of the one sample."""
        interface = self.stored.interface
        entry, inputs, outputs, states = interface[:4]
        arrays = {entry: np.ascontiguousarray(np.broadcast_to(x, inputs[entry]), np.float32)}
        for place, name in enumerate(states):
            arrays[name] = state.get(place, np.zeros(inputs[name], np.float32))
        found = self._session.run(arrays)
        for name, sizes in outputs.items():
            if np.shape(found.get(name, ())) != sizes:
                message = f"its output {name!r:.60} is not the {dims(sizes)} that it declares"
                raise DarkcliError(message, hint=AGAIN, file=self.network.file)
        state.update({place: found.pop(name) for place, name in enumerate(states.values())})
        return {name: array[0] for name, array in interface.unpacked(found).items()}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}
