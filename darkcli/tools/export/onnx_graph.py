"""The ONNX model that `export` writes, and changes to it that leave what it computes alone."""

from __future__ import annotations

import re
from collections.abc import Mapping

import onnx

from darkcli.darknet.ops import Program
from darkcli.runtime.metadata import SCALED
from darkcli.runtime.npz import layer_key
from darkcli.runtime.onnx.graph import Graph
from darkcli.runtime.onnx.rules import translate, translate_fragment
from darkcli.runtime.runner import Runner
from darkcli.runtime.translation import DECODE, Shapes
from darkcli.runtime.weights.constants import Constants
from darkcli.tools.export.writer import Form

LAYER = re.compile(r"layer_(\d+)")  # a layer's output, and the start of its other tensors' names


def build_graph(
    runner: Runner, form: Form, program: Program, constants: Constants
) -> tuple[Graph, Shapes]:
    """The graph and its outputs. The program is the runner's, or one with the same layers."""
    g = translate(program, constants, form.batch, input_name=form.input_name)
    if form.decoding:
        g.scope = DECODE
        tensors = translate_fragment(g, form.decoding.fragment, *map(layer_key, runner.outputs))
        for tensor, (name, shape) in zip(tensors, form.decoding.shapes.items()):
            g.named(g.reshape(tensor, *shape), name)
    return g, form.outputs(runner)


def layer_of(node: onnx.NodeProto) -> int | None:
    """None for a node that decodes boxes."""
    found = LAYER.match(node.name)
    return int(found[1]) if found else None


def tidy(model: onnx.ModelProto) -> dict[str, str]:
    """Drop the nodes that lead nowhere, and those that only give a tensor a second name.

    Returns the first name for each of those second names.
    """
    graph, originals = model.graph, dict[str, str]()
    for node in graph.node:
        node.input[:] = [originals.get(name, name) for name in node.input]
        if node.op_type == "Identity":
            originals[node.output[0]] = node.input[0]
    needed = {output.name for output in graph.output}
    for place in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[place].output):
            del graph.node[place]
        else:
            needed.update(graph.node[place].input)
    return originals


def serialised(model: onnx.ModelProto) -> bytes:
    """As small as it gets. Names can be a fifth of a small file, so only those in use are kept."""
    tidy(model)
    graph = model.graph
    del graph.value_info[:]
    public = {"", *(tensor.name for tensor in (*graph.input, *graph.output))}
    public |= {name for name in _tensors(graph) if LAYER.fullmatch(name.removesuffix(SCALED))}
    inner = (name for name in _tensors(graph) if name not in public)
    letter = "u" if graph.input[0].name.startswith("t") else "t"
    rename(model, {name: f"{letter}{number}" for number, name in enumerate(inner)})
    for number, node in enumerate(graph.node):
        node.name = f"n{number}"
    return bytes(model.SerializeToString())


def _tensors(graph: onnx.GraphProto) -> dict[str, None]:
    """Their names, in order."""
    return dict.fromkeys(name for node in graph.node for name in (*node.input, *node.output))


def rename(model: onnx.ModelProto, names: Mapping[str, str]) -> None:
    graph = model.graph
    for tensor in (*graph.input, *graph.output, *graph.initializer):
        tensor.name = names.get(tensor.name, tensor.name)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
