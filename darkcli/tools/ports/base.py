"""What ports in all formats have in common. A format reads its file, and starts its runtime."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.wording import either
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.metadata import GAINS, SCALED, Metadata
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.predictor import Outputs, Predictor, State
from darkcli.runtime.translation import STATE_IN, STATE_OUT
from darkcli.tensor import Array

_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


class Port(NamedTuple):
    """The tensors that a port gives, from a run of its file or from a dump."""

    tensors: dict[str, Array]
    results: tuple[str, ...]  # those that ought to match something: not a graph's inner steps
    is_graph: bool = False  # the tensors are in running order, and most are inner steps
    quantised: bool = False  # the graph says so
    rounded: Mapping[str, str] = {}  # for some tensors, their twins as the next layers read them


class Input(NamedTuple):
    name: str
    shape: Sequence[object]  # a size that is no positive number is free
    type: str  # in ONNX's words: float, float16, double or uint8


class Declared(NamedTuple):
    inputs: Sequence[Input]
    outputs: Sequence[str]
    quantised: bool


class Runtime(NamedTuple):
    """A file that is ready to run. It gives tensors in running order, in the file's own layout."""

    declared: Declared
    run: Callable[[Mapping[str, Array]], dict[str, Any]]
    close: Callable[[], None] = lambda: None


class FilePort(Predictor):
    """A graph that stands for `network`. Its outputs are by name, and not yet understood.

    States that are named as `export` names them are carried from one sample to the next.
    """

    metadata = Metadata({})  # from `export`, or whatever another converter wrote
    channels_last = False  # in the layers of a file from `export`

    def __init__(self, file: str, network: Network, settings: Settings, inside: bool) -> None:
        super().__init__(network, settings)
        self.file, self.inside = file, inside
        try:
            self.read()
        except DarkcliError as error:
            error.file = error.file or file
            raise
        with suppress(DarkcliError):  # another converter's
            self.built_in_nms = self.metadata.built_in_nms()

    @abstractmethod
    def read(self) -> None:
        """Check the file, and set `weights_bytes` and the attributes above."""

    @abstractmethod
    def start(self) -> Runtime: ...

    @cached_property
    def runtime(self) -> Runtime:
        return self.start()

    def close(self) -> None:
        """End the runtime's process, if it has one."""
        if runtime := vars(self).pop("runtime", None):
            runtime.close()

    @property
    def running_bytes(self) -> int:
        return COPIES * self.weights_bytes

    @property
    def names(self) -> Names:
        try:
            return self.metadata.names()
        except DarkcliError:  # another converter's
            return ()

    @property
    def thresholds(self) -> tuple[float, ...]:
        """By class, the scores under which it lists no box; empty unless the file says so."""
        own = self.built_in_nms
        return own.thresholds if own and len(own.thresholds) == self.network.classes else ()

    def compute(self, x: Array, state: State) -> Outputs:
        states = [i for i in self.runtime.declared.inputs if i.name.endswith(STATE_IN)]
        entries = [i for i in self.runtime.declared.inputs if not i.name.endswith(STATE_IN)]
        if len(entries) != 1:
            names = ", ".join(entry.name for entry in entries) or "none"
            hint = "run it yourself, save its tensors in an .npz, and compare against that"
            message = f"it must have one input, but has {names}"
            raise DarkcliError(message, hint=hint, file=self.file)
        (entry,) = entries
        first = entry.shape[0] if len(entry.shape) in (2, 4) else 1
        batch = first if isinstance(first, int) and first > 0 else 1
        arrays = {entry.name: self._as_declared(x, entry, batch)}
        for place, own in enumerate(states):
            sizes = [n if isinstance(n, int) else 1 for n in own.shape[1:]]
            arrays[own.name] = state.get(place, np.zeros([batch, *sizes], self._type(own)))
        found = self.runtime.run(arrays)
        for place, own in enumerate(states):
            if (name := own.name.removesuffix(STATE_IN) + STATE_OUT) not in found:
                message = f"it has the state {own.name}, but no output {name}"
                raise DarkcliError(message, file=self.file)
            state[place] = found.pop(name)
        return {
            name: array[:1] if array.shape[:1] == (batch,) else array
            for name, array in found.items()
            if isinstance(array, np.ndarray)
        }

    def check(self, x: Array, outputs: Outputs) -> Outputs:
        """NaN counts against a port, so it is no error."""
        return outputs

    def trace(self, samples: Array) -> Port:
        """Run N x C x H x W samples one by one."""
        runs, tensors = [self.run(x) for x in samples], {}
        for name, first in runs[0].items():
            if all(run[name].shape == first.shape for run in runs):  # not so after NMS
                tensors[name] = first if len(runs) == 1 else np.stack([run[name] for run in runs])
        _, outputs, quantised = self.runtime.declared
        results = tuple(name for name in outputs if not name.endswith(STATE_OUT))
        return self._without_gains(self.in_real_numbers(Port(tensors, results, True, quantised)))

    def in_real_numbers(self, port: Port) -> Port:
        """A format's own step from what its runtime gives to the values of layers."""
        return port

    def _without_gains(self, port: Port) -> Port:
        """`export` multiplies the channels of some int8 layers, and this divides them again."""
        try:
            ours = GAINS in self.metadata and "dialect" in self.metadata
            by_layer = self.metadata.gains() if ours else {}
        except DarkcliError as error:
            raise DarkcliError(error.message, hint=error.hint, file=self.file) from None
        tensors, layers = dict(port.tensors), {}
        for layer, gains in by_layer.items():
            scaled = layer + SCALED
            divisor = gains if self.channels_last else gains[:, None, None]
            for name in {scaled, port.rounded.get(scaled, scaled)}:
                if name in tensors and tensors[name].shape[-divisor.ndim :][:1] == gains.shape:
                    tensors[name], layers[scaled] = tensors[name] / divisor, layer
        return port._replace(
            tensors={layers.get(name, name): array for name, array in tensors.items()},
            rounded={layers.get(name, name): twin for name, twin in port.rounded.items()},
        )

    def _type(self, entry: Input) -> type:
        if entry.type not in _TYPES:
            raise DarkcliError(f"its input is a {entry.type}, not real numbers", file=self.file)
        return _TYPES[entry.type]

    def _as_declared(self, x: Array, entry: Input, batch: int) -> Array:
        """The sample in the layout, batch size and type that the graph declares."""
        dtype = self._type(entry)
        x = np.rint(np.clip(x, 0, 1) * 255) if dtype is np.uint8 else x
        layouts = [x, x.transpose(1, 2, 0)]
        batches = [np.broadcast_to(one, (batch, *one.shape)) for one in (*layouts, x.ravel())]
        wanted = entry.shape or batches[0].shape
        for array in (*batches, *layouts):
            sizes = (n if isinstance(n, int) and n > 0 else m for n, m in zip(wanted, array.shape))
            if len(wanted) == array.ndim and tuple(sizes) == array.shape:
                return np.ascontiguousarray(array, dtype)
        declared = "x".join(str(n) if isinstance(n, int) else "N" for n in wanted)
        message = f"it takes {declared}, but the network takes {Shape(*x.shape)} (CxHxW)"
        how = either(shell="--size WxH", python="load(size=(width, height))")
        raise DarkcliError(message, hint=f"{how} rebuilds the network at its size", file=self.file)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "runtime"}
