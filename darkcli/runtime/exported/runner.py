"""Running an exported file's own bytes in onnxruntime."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network.exported import ExportedNetwork, needs_cfg
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.runtime.exported.faults import AGAIN
from darkcli.runtime.numpy.forward import Engine, Memory
from darkcli.runtime.onnx import require_runtime
from darkcli.runtime.runner import Runner
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array

Sizes = tuple[int, ...]  # the batch first


class Interface(NamedTuple):
    """The tensors that go in and come out, by name."""

    entry: str  # the input that takes the picture
    inputs: dict[str, Sizes]
    outputs: dict[str, Sizes]  # without the states
    states: dict[str, str]  # for each input that is one, the output with its next value

    @property
    def batch(self) -> int:
        return self.inputs[self.entry][0]


class StoredGraph(NamedTuple):
    data: bytes  # the whole file
    interface: Interface
    running_bytes: int


class ExportedRunner(Runner):
    """It has no layers, so its results are numbered in the order of the file's outputs."""

    network: ExportedNetwork

    def __init__(self, network: ExportedNetwork, graph: StoredGraph, settings: Settings) -> None:
        self.network, self.graph, self.settings = network, graph, settings
        self.memory: Memory = {}

    def for_worker(self, threads: int) -> Runner:
        return ExportedRunner(self.network, self.graph, self.settings._replace(threads=threads))

    @property
    def program(self) -> NoReturn:  # type: ignore[override]
        raise needs_cfg(self.network.file)

    @cached_property
    def engine(self) -> Engine:
        return _FileEngine(self.graph, self.settings, self.network.file)

    @cached_property
    def weights_bytes(self) -> int:
        return len(self.graph.data)

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(range(len(self.graph.interface.outputs)))

    @property
    def output_names(self) -> list[str]:
        return list(self.graph.interface.outputs)

    @property
    def recurrent(self) -> bool:
        return self.network.description.recurrent

    @property
    def running_bytes(self) -> int:
        return self.graph.running_bytes

    @property
    def tree(self) -> Tree | None:
        return self.network.description.tree


class _FileEngine:
    """A fixed batch is filled with copies of the one sample."""

    def __init__(self, graph: StoredGraph, settings: Settings, file: str) -> None:
        require_runtime("running an ONNX file")
        from darkcli.runtime.onnx.session import Session

        self._interface, self._file = graph.interface, file
        self._session = Session(graph.data, settings, file=file)

    def run(self, x: Array, wanted: Collection[int], memory: Memory) -> Iterator[tuple[int, Array]]:
        entry, inputs, outputs, states = self._interface
        arrays = {entry: np.ascontiguousarray(np.broadcast_to(x, inputs[entry]), np.float32)}
        for place, name in enumerate(states):
            arrays[name] = memory.get(place, np.zeros(inputs[name], np.float32))
        found = self._session.run(arrays)
        for place, (name, sizes) in enumerate(outputs.items()):
            if found[name].shape != sizes:
                message = f"its output {name!r:.60} is not the {dims(sizes)} that it declares"
                raise DarkcliError(message, hint=AGAIN, file=self._file)
            if place in wanted:
                yield place, found[name][0]
        memory.update({place: found[name] for place, name in enumerate(states.values())})
