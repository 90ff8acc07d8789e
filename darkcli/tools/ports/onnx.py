"""An ONNX file as a port. It needs the `onnx` extra."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

import numpy as np
import onnx

from darkcli.common.files import identify, reading
from darkcli.common.machine import require_memory
from darkcli.errors import DarkcliError
from darkcli.runtime.metadata import Metadata
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.session import Session
from darkcli.tools.ports.base import Declared, FilePort, Input, Port, Runtime

_QUANTISED = ("Quantize", "Dequantize", "DynamicQuantize", "QLinear", "QGemm")
_ON_INTEGERS = ("ConvInteger", "MatMulInteger")
# The place among an operator's inputs of its result's scale, which the zero point follows.
_SCALE_AT = {
    "QLinearConv": 6,
    "QLinearMatMul": 6,
    "QLinearAdd": 6,
    "QLinearMul": 6,
    "QGemm": 7,
    "QLinearLeakyRelu": 3,
    "QLinearSigmoid": 3,
    "QLinearSoftmax": 3,
    "QLinearAveragePool": 3,
    "QLinearGlobalAveragePool": 3,
    "QLinearConcat": 0,
}
_SAME_SCALE = ("MaxPool", "Resize", "Reshape", "Transpose", "Slice", "Split", "Pad")


class OnnxPort(FilePort):
    def read(self) -> None:
        model = load_onnx(self.file, self.settings.max_memory)
        graph, self._quantised = model.graph, False
        self.metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
        self._outputs = [output.name for output in graph.output]
        if self.inside:
            nodes = list(_running_order(graph, self.file))
            self._inner, self._twins = _computed(graph, nodes), _rounded_twins(graph)
            self._scales = _integer_scales(graph, nodes)
            self._quantised = any(n.op_type.startswith(_QUANTISED + _ON_INTEGERS) for n in nodes)
            added = (name for name in self._inner if name not in self._outputs)
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in added)
        self._data = model.SerializeToString()
        self.weights_bytes = len(self._data)

    def start(self) -> Runtime:
        session = Session(self._data, self.settings, optimized=not self.inside, file=self.file)
        inputs = [
            Input(own.name, own.shape, own.type.removeprefix("tensor(").removesuffix(")"))
            for own in session.inputs
        ]
        return Runtime(Declared(inputs, self._outputs, self._quantised), session.run)

    def in_real_numbers(self, port: Port) -> Port:
        tensors = {}
        for name in filter(port.tensors.__contains__, self._inner):
            array = port.tensors[name]
            if name in self._scales:
                step, zero = self._scales[name]
                tensors[name] = (array.astype(np.float32) - zero) * step
            elif array.dtype.kind == "f" or name in port.results:
                tensors[name] = array
        return port._replace(tensors=tensors, rounded=self._twins)


def load_onnx(path: str, max_memory: int | None) -> onnx.ModelProto:
    with reading(path) as file:
        require_memory(COPIES * os.path.getsize(path), max_memory, "running it", path)
        if found := identify(file.read(512)):
            raise DarkcliError(f"this is {found[0]}, not ONNX", hint=found[1], file=path)
    try:
        model = onnx.load(path, format="protobuf")
    except MemoryError:
        raise
    except Exception as error:  # protobuf's, the system's, or onnx's own about external data
        raise DarkcliError(f"it cannot be read as ONNX: {error}", file=path) from None
    if not model.graph.node:
        raise DarkcliError("it holds no ONNX graph", hint="export it again", file=path)
    return model


def _running_order(graph: onnx.GraphProto, path: str) -> Iterator[onnx.NodeProto]:
    """The file's order, except that a node waits for its inputs. Converters append their casts."""
    makers = {name: i for i, node in enumerate(graph.node) for name in node.output if name}
    sorter = TopologicalSorter(
        {i: [makers[n] for n in node.input if n in makers] for i, node in enumerate(graph.node)}
    )
    try:
        sorter.prepare()
    except CycleError:
        raise DarkcliError("its graph has a cycle", hint="export it again", file=path) from None
    ready: list[int] = []
    while sorter.is_active():
        for i in sorter.get_ready():
            heappush(ready, i)
        first = heappop(ready)
        yield graph.node[first]
        sorter.done(first)


def _computed(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]) -> list[str]:
    """The tensors that depend on an input."""
    known = {i.name for i in graph.input} - {array.name for array in graph.initializer}
    names: list[str] = []
    for node in nodes:
        if known.intersection(node.input) or any(a.HasField("g") for a in node.attribute):
            names += filter(None, node.output)
            known.update(filter(None, node.output))
    return names


def _rounded_twins(graph: onnx.GraphProto) -> dict[str, str]:
    """For each tensor that is only read after it has been quantised, the dequantised one."""
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)

    def after(name: str, operator: str) -> str:
        nodes = readers.get(name, [])
        return nodes[0].output[0] if nodes and all(n.op_type == operator for n in nodes) else ""

    twins = {name: after(name, "QuantizeLinear") for name in readers}
    twins = {name: after(twin, "DequantizeLinear") for name, twin in twins.items() if twin}
    return {name: twin for name, twin in twins.items() if twin}


def _integer_scales(
    graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]
) -> dict[str, tuple[float, float]]:
    """The step and the zero point of each result of an operator that works on integers."""
    numbers = {
        array.name: float(onnx.numpy_helper.to_array(array).item())
        for array in graph.initializer
        if np.prod(array.dims) == 1 and array.data_type != onnx.TensorProto.STRING
    }
    scales: dict[str, tuple[float, float]] = {}
    for node in nodes:
        if node.op_type in _SCALE_AT:
            names = node.input[_SCALE_AT[node.op_type] :][:2]
            if len(names) == 2 and all(name in numbers for name in names):
                scales[node.output[0]] = numbers[names[0]], numbers[names[1]]
        elif node.op_type in _SAME_SCALE and node.input[0] in scales:
            scales |= dict.fromkeys(node.output, scales[node.input[0]])
    return scales
