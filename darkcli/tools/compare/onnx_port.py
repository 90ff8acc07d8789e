"""Running anyone's ONNX file so that every tensor inside it can be seen."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush
from typing import Any

import numpy as np
import onnx

from darkcli.common.files import identify, reading
from darkcli.common.hints import either
from darkcli.common.memory import require_memory
from darkcli.darknet.shape import Shape, dims
from darkcli.errors import DarkcliError
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.onnx.translate import STATE_IN, STATE_OUT
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array
from darkcli.tools.compare.port import Port

_TYPES = {"float": np.float32, "float16": np.float16, "double": np.float64, "uint8": np.uint8}


def run_onnx(path: str, samples: Array, settings: Settings) -> Port:
    """Run N x C x H x W samples one by one. States named as `export` names them are carried on."""
    model = _load(path, settings.max_memory)
    outputs = [output.name for output in model.graph.output]
    inner = _computed(model.graph, path)
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in inner if n not in outputs)
    session = Session(model.SerializeToString(), settings, optimized=False, file=path)
    states = [i for i in session.inputs if i.name.endswith(STATE_IN) and _next(i.name) in outputs]
    entry = _only_input([i for i in session.inputs if i not in states], path)
    batch, runs = _batch(entry), []
    arrays = {state.name: np.zeros([batch, *state.shape[1:]], np.float32) for state in states}
    for x in samples:
        found = session.run(arrays | {entry.name: _as_input(x, entry, path)})
        arrays = {state.name: found[_next(state.name)] for state in states}
        runs.append({n: _first(found[n], batch) for n in inner if _is_real(found[n])})
    tensors = {}
    for name in runs[0]:
        parts = [run[name] for run in runs]
        if all(part.shape == parts[0].shape for part in parts):  # not so after NMS
            tensors[name] = parts[0] if len(parts) == 1 else np.stack(parts)
    carried = {_next(state.name) for state in states}
    return Port(tensors, tuple(name for name in outputs if name not in carried), is_graph=True)


def _load(path: str, max_memory: int | None) -> onnx.ModelProto:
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


def _computed(graph: onnx.GraphProto, path: str) -> list[str]:
    """The tensors that depend on an input, in running order."""
    given = {i.name for i in graph.input} - {array.name for array in graph.initializer}
    known = set(given)
    names: list[str] = []
    for node in _running_order(graph, path):
        if known.intersection(node.input) or any(a.HasField("g") for a in node.attribute):
            names += filter(None, node.output)
            known.update(filter(None, node.output))
    return names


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


def _next(state: str) -> str:
    return state.removesuffix(STATE_IN) + STATE_OUT


def _only_input(inputs: Sequence[Any], path: str) -> Any:
    if len(inputs) != 1:
        message = f"it must have one input, but has {', '.join(i.name for i in inputs) or 'none'}"
        hint = "run it yourself, save its tensors in an .npz, and compare against that"
        raise DarkcliError(message, hint=hint, file=path)
    return inputs[0]


def _batch(entry: Any) -> int:
    first = entry.shape[0] if len(entry.shape) in (2, 4) else 1
    return first if isinstance(first, int) and first > 0 else 1


def _as_input(x: Array, entry: Any, path: str) -> Array:
    """The sample in the layout, batch size and type that the graph declares."""
    dtype = _TYPES.get(entry.type.removeprefix("tensor(").removesuffix(")"))
    if dtype is None:
        raise DarkcliError(f"its input is a {entry.type}, not real numbers", file=path)
    x = np.rint(np.clip(x, 0, 1) * 255) if dtype is np.uint8 else x
    layouts = [x, x.transpose(1, 2, 0)]
    batches = [np.stack([one] * _batch(entry)) for one in (*layouts, x.ravel())]
    for array in (*batches, *layouts):
        wanted = entry.shape or batches[0].shape
        sizes = (n if isinstance(n, int) and n > 0 else m for n, m in zip(wanted, array.shape))
        if len(wanted) == array.ndim and tuple(sizes) == array.shape:
            return np.ascontiguousarray(array, dtype)
    declared = dims(tuple(n if isinstance(n, int) else "N" for n in entry.shape))  # type: ignore[misc]
    message = f"it takes {declared}, but the network takes {Shape(*x.shape)} (CxHxW)"
    how = either(shell="--size WxH", python="load(size=(width, height))")
    raise DarkcliError(message, hint=f"{how} rebuilds the network at its size", file=path)


def _is_real(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _first(array: Array, batch: int) -> Array:
    return array[:1] if array.shape[:1] == (batch,) else array
