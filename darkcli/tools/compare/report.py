"""The whole comparison of a network with a port, as the record that `compare` shows."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from darkcli.common.files import is_missing
from darkcli.common.memory import require_memory
from darkcli.darknet.memory import planned_bytes
from darkcli.darknet.network import Network, lower
from darkcli.darknet.selection import upstream
from darkcli.darknet.shape import dims
from darkcli.errors import DarkcliError
from darkcli.predict.exported import BOXES, CONFS, decoded, output_error
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.runner import WeightsSource, get_weights
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array
from darkcli.tools.compare.causes import explain
from darkcli.tools.compare.matching import Match, Matcher
from darkcli.tools.compare.mistakes import Mistake
from darkcli.tools.compare.port import Port, read_dump
from darkcli.tools.compare.replay import Replay

Record = dict[str, Any]


def compare(
    network: Network,
    source: WeightsSource,
    feed: Feed,
    against: str,
    *,
    tol: float,
    until: int | None,
    settings: Settings,
) -> Record:
    program = lower(network, until)
    needed = (2 + 2 * len(feed)) * planned_bytes(network, program, keep_all=True)
    require_memory(needed, settings.max_memory, "comparing it", network.document.file)
    replay = Replay(program, get_weights(network, source, until), np.stack([x for x, _ in feed]))
    port = _read_port(against, replay.samples, settings)
    reference, matcher = replay.run(), Matcher(network, port, tol)
    input_error, other_input = _own_input(matcher, replay.samples)
    causes, matches, unexplained = explain(replay, matcher, reference, other_input)
    layers = [
        _layer(network, port, i, output, matches.get(i)) for i, output in enumerate(reference)
    ]
    outputs = _decoded_outputs(network, replay, port, reference, tol)
    if not (matches or outputs):
        raise _nothing_matches(port, against)
    used = {match.tensor for match in matches.values()} | {row["name"] for row in outputs}
    used |= set() if input_error is None else {"input"}
    left_over = [name for name in port.results if name not in used]
    heads = [head.index for head in network.heads]  # a port may leave them to its caller
    seen = upstream(network, [*matches, *(heads if outputs else ())]).union(heads)
    unchecked = [index for index in range(len(reference)) if index not in seen]
    over = [row["index"] for row in layers if row["tensor"] is not None and row["error"] > tol]
    if not over:
        over = [row["layer"] for row in outputs if row["error"] > tol]
        if port.is_graph and left_over and any(network.layers[i].params() for i in unchecked):
            over = unchecked  # the graph goes on, in shapes that the network does not have
        causes, unexplained = [], min(over, default=None)
    return {
        "tol": tol,
        "first_divergence": min(over, default=None),
        "causes": [
            {"code": mistake.code, "message": mistake.message, "layer": layer, "from_layer": start}
            for (mistake, start), layer in causes
        ],
        "unexplained": unexplained,
        "input_error": input_error,
        "layers": layers,
        "outputs": outputs,
        "unmatched_layers": [row["index"] for row in layers if row["tensor"] is None],
        "unmatched_tensors": left_over,
        "unchecked_layers": unchecked,
    }


def _read_port(path: str, samples: Array, settings: Settings) -> Port:
    if os.path.isdir(path) or path.lower().endswith(".npz"):
        return read_dump(path, settings.max_memory)
    if is_missing(path):
        raise DarkcliError("there is no such file or folder", file=path)
    if not path.lower().endswith(".onnx"):
        hint = "give an .onnx file, an .npz, or a folder of .npy files"
        raise DarkcliError("the name does not say what kind of port this is", hint=hint, file=path)
    require_extra("comparing against ONNX")
    from darkcli.tools.compare.onnx_port import run_onnx

    return run_onnx(path, samples, settings)


def _own_input(matcher: Matcher, samples: Array) -> tuple[float | None, list[Mistake]]:
    """How far a dump's `input` is from ours, and that as one more cause to try."""
    view = matcher.views.named("input", samples, matcher.tol)
    if view is None:
        return None, []
    if not (error := view.error(samples)):
        return error, []
    message = "the port was fed another input; `darkcli preprocess` saves the one used here"
    return error, [Mistake("input", message, on_input=lambda _: view.values)]


def _layer(network: Network, port: Port, index: int, output: Array, match: Match | None) -> Record:
    layer = network.layers[index]
    return {
        "index": index,
        "type": layer.kind,
        "line": layer.line,
        "output": layer.shape,
        "error": match.error(output) if match else None,
        "tensor": match.tensor if match else None,
        "tensor_shape": port.tensors[match.tensor].shape if match else None,
        "matched_by": match.by if match else None,
        "layout": match.view.layout if match and match.view else None,
    }


def _decoded_outputs(
    network: Network, replay: Replay, port: Port, reference: Sequence[Array], tol: float
) -> list[Record]:
    """`boxes` and `confs`, where a port has them: only they show wrong anchors."""
    heads = network.heads
    undecodable = any(
        next(h.decoding_faults(), None) or h.classes != network.classes for h in heads
    )
    wanted = port.tensors.keys() & {BOXES, CONFS}
    if not (heads and wanted) or undecodable or len(reference) <= heads[-1].index:
        return []
    expected, origins = decoded(network, replay.program.trees, dict(enumerate(reference)))
    return [
        _decoded_output(name, port.tensors, expected[name], origins, tol)
        for name in sorted(wanted)
        if port.tensors[name].size == expected[name].size > 0
    ]


def _decoded_output(
    name: str, tensors: Mapping[str, Array], expected: Array, origins: Array, tol: float
) -> Record:
    shape = (len(expected), len(origins), -1)
    found, wanted = tensors[name].reshape(shape), expected.reshape(shape)
    error = output_error(name, found, wanted)
    if error > tol:  # the port may list the same boxes in another order
        error = min(error, output_error(name, np.sort(found, axis=1), np.sort(wanted, axis=1)))
    heads = np.unique(origins).tolist()
    errors = [output_error(name, found[:, origins == h], wanted[:, origins == h]) for h in heads]
    guilty = next((h for h, e in zip(heads, errors) if e > tol), heads[int(np.argmax(errors))])
    return {"name": name, "error": error, "layer": guilty if error > tol else None}


def _nothing_matches(port: Port, path: str) -> DarkcliError:
    names = [name for name in port.results if name in port.tensors]
    some = ", ".join(f"{name} ({dims(port.tensors[name].shape)})" for name in names[:3])
    message = "none of its tensors matches a layer" + f"; it has {some}" * bool(some)
    hint = "check the cfg and --size against `darkcli summary`, and the number of samples"
    return DarkcliError(message + ", ..." * (len(names) > 3), hint=hint, file=path)
