"""Anyone's ONNX file as a port: running it, and seeing every tensor inside it.

This is all that `compare` and the verdict by predictions know of ONNX. It needs the `onnx` extra.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import Any

import numpy as np
import onnx

from darkcli.common.files import identify, reading
from darkcli.common.machine import require_memory
from darkcli.common.wording import either
from darkcli.darknet.network import Network
from darkcli.darknet.shape import Shape
from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.metadata import GAINS, SCALED, Metadata
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.predictor import Outputs, Predictor, State
from darkcli.runtime.translation import STATE_IN, STATE_OUT
from darkcli.tensor import Array

_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}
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


class OnnxPort(Predictor):
    """A graph that stands for `network`. Its outputs are by name, and not yet understood.

    States that are named as `export` names them are carried from one sample to the next.
    """

    def __init__(
        self,
        data: bytes,
        network: Network,
        settings: Settings,
        file: str | None,
        optimized: bool = True,
    ) -> None:
        super().__init__(network, settings)
        self._data, self._file, self._optimized = data, file, optimized

    @property
    def running_bytes(self) -> int:
        return COPIES * len(self._data)

    @cached_property
    def _session(self) -> Session:
        return Session(self._data, self.settings, optimized=self._optimized, file=self._file)

    def compute(self, x: Array, state: State) -> Outputs:
        states = [i for i in self._session.inputs if i.name.endswith(STATE_IN)]
        entries = [i for i in self._session.inputs if not i.name.endswith(STATE_IN)]
        if len(entries) != 1:
            names = ", ".join(entry.name for entry in entries) or "none"
            hint = "run it yourself, save its tensors in an .npz, and compare against that"
            message = f"it must have one input, but has {names}"
            raise DarkcliError(message, hint=hint, file=self._file)
        (entry,) = entries
        first = entry.shape[0] if len(entry.shape) in (2, 4) else 1
        batch = first if isinstance(first, int) and first > 0 else 1
        arrays = {entry.name: self._as_declared(x, entry, batch)}
        for place, own in enumerate(states):
            arrays[own.name] = state.get(place, np.zeros([batch, *own.shape[1:]], self._type(own)))
        found = self._session.run(arrays)
        for place, own in enumerate(states):
            if (name := own.name.removesuffix(STATE_IN) + STATE_OUT) not in found:
                message = f"it has the state {own.name}, but no output {name}"
                raise DarkcliError(message, file=self._file)
            state[place] = found.pop(name)
        return {
            name: array[:1] if array.shape[:1] == (batch,) else array
            for name, array in found.items()
            if isinstance(array, np.ndarray)
        }

    def check(self, x: Array, outputs: Outputs) -> Outputs:
        """NaN counts against a port, so it is no error."""
        return outputs

    def _type(self, entry: Any) -> type:
        dtype = _TYPES.get(entry.type.removeprefix("tensor(").removesuffix(")"))
        if dtype is None:
            raise DarkcliError(f"its input is a {entry.type}, not real numbers", file=self._file)
        return dtype

    def _as_declared(self, x: Array, entry: Any, batch: int) -> Array:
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
        raise DarkcliError(message, hint=f"{how} rebuilds the network at its size", file=self._file)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}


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


def trace(
    path: str, network: Network, samples: Array, settings: Settings
) -> tuple[dict[str, Array], tuple[str, ...], bool, dict[str, str]]:
    """Run N x C x H x W samples one by one.

    It gives every tensor in running order and as real numbers, the names of the outputs, whether
    the graph is quantised, and the rounded twins of its tensors.
    """
    model = load_onnx(path, settings.max_memory)
    graph, nodes = model.graph, list(_running_order(model.graph, path))
    outputs, inner = [output.name for output in graph.output], _computed(graph, nodes)
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner if name not in outputs)
    port = OnnxPort(model.SerializeToString(), network, settings, path, optimized=False)
    runs, scales = [port.run(x) for x in samples], _integer_scales(graph, nodes)
    tensors = {}
    for name in filter(runs[0].__contains__, inner):
        parts = [run[name] for run in runs]
        if any(part.shape != parts[0].shape for part in parts):  # as after NMS
            continue
        array = parts[0] if len(parts) == 1 else np.stack(parts)
        if name in scales:
            step, zero = scales[name]
            tensors[name] = (array.astype(np.float32) - zero) * step
        elif array.dtype.kind == "f":
            tensors[name] = array
    results = tuple(name for name in outputs if not name.endswith(STATE_OUT))
    quantised = any(node.op_type.startswith(_QUANTISED + _ON_INTEGERS) for node in nodes)
    twins = _rounded_twins(graph)

    # `export` multiplies the channels of some int8 layers, and this divides them again.
    layers = {}
    for layer, gains in _gains(model, path).items():
        scaled = layer + SCALED
        for name in {scaled, twins.get(scaled, scaled)}:
            if name in tensors and tensors[name].shape[-3:-2] == gains.shape:
                tensors[name], layers[scaled] = tensors[name] / gains[:, None, None], layer
    tensors = {layers.get(name, name): array for name, array in tensors.items()}
    return tensors, results, quantised, {layers.get(n, n): twin for n, twin in twins.items()}


def _gains(model: onnx.ModelProto, path: str) -> dict[str, Array]:
    metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
    try:
        return metadata.gains() if GAINS in metadata and "dialect" in metadata else {}
    except DarkcliError as error:
        raise DarkcliError(error.message, hint=error.hint, file=path) from None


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
