"""Running anyone's ONNX file so that every tensor inside it can be seen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

import numpy as np
import onnx

from darkcli.engines import Settings
from darkcli.errors import DarkcliError
from darkcli.runtime.onnx.metadata import GAINS, SCALED, Metadata
from darkcli.tensor import Array
from darkcli.tools.agreement.session import PortSession, load_onnx
from darkcli.tools.compare.port import Port
from darkcli.tools.compare.quantised import Scale, integer_scales, is_quantised, rounded_twins


def run_onnx(path: str, samples: Array, settings: Settings) -> Port:
    """Run N x C x H x W samples one by one."""
    model = load_onnx(path, settings.max_memory)
    outputs = [output.name for output in model.graph.output]
    inner = _computed(model.graph, path)
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in inner if n not in outputs)
    session = PortSession(model, settings, path, optimized=False)
    scales = integer_scales(model.graph, _running_order(model.graph, path))
    runs = [_real_tensors(session.run(x), inner, scales) for x in samples]
    tensors = {}
    for name in runs[0]:
        parts = [run[name] for run in runs]
        if all(part.shape == parts[0].shape for part in parts):  # not so after NMS
            tensors[name] = parts[0] if len(parts) == 1 else np.stack(parts)
    results = tuple(name for name in outputs if name not in session.carried)
    quantised, rounded = is_quantised(model.graph), rounded_twins(model.graph)
    port = Port(tensors, results, is_graph=True, quantised=quantised, rounded=rounded)
    return _without_gains(port, _gains(model, path))


def _gains(model: onnx.ModelProto, path: str) -> dict[str, Array]:
    metadata = Metadata({entry.key: entry.value for entry in model.metadata_props})
    try:
        return metadata.gains() if GAINS in metadata and "dialect" in metadata else {}
    except DarkcliError as error:
        raise DarkcliError(error.message, hint=error.hint, file=path) from None


def _without_gains(port: Port, by_layer: Mapping[str, Array]) -> Port:
    """`export` multiplies the channels of some int8 layers, and this divides them again."""
    tensors, names = dict(port.tensors), {}
    for layer, gains in by_layer.items():
        scaled = layer + SCALED
        for name in {scaled, port.rounded.get(scaled, scaled)}:
            if name in tensors and tensors[name].shape[-3:-2] == gains.shape:
                tensors[name], names[scaled] = tensors[name] / gains[:, None, None], layer
    return port._replace(
        tensors={names.get(name, name): array for name, array in tensors.items()},
        rounded={names.get(name, name): twin for name, twin in port.rounded.items()},
    )


def _real_tensors(
    found: Mapping[str, Array], names: Sequence[str], scales: Mapping[str, Scale]
) -> dict[str, Array]:
    return {
        name: scales[name].real(found[name]) if name in scales else found[name]
        for name in names
        if name in found and (name in scales or found[name].dtype.kind == "f")
    }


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
