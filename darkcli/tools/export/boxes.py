"""A detector's decoding in an ONNX graph, with the outputs `boxes` and `confs`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.decoding import lower_decoding
from darkcli.darknet.network import Network
from darkcli.runtime.npz import layer_key
from darkcli.runtime.onnx.graph import Graph
from darkcli.runtime.onnx.rules import translate_fragment
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS


def add_decoding(g: Graph, network: Network, trees: Mapping[int, Tree]) -> dict[str, Sequence[int]]:
    """Returns the names and shapes of the outputs."""
    g.scope = "decode"
    decoding, heads = lower_decoding(network, trees), map(layer_key, network.outputs)
    tensors = dict(zip((BOXES, CONFS, OBJECTNESS), translate_fragment(g, decoding, *heads)))
    _, count, classes = decoding.outputs[1].shape
    shapes: dict[str, Sequence[int]] = {BOXES: (count, 1, 4), CONFS: (count, classes)}
    if not all(head.scores_include_objectness for head in network.heads):
        shapes[OBJECTNESS] = (count, 1)
    for name, shape in shapes.items():
        g.named(g.reshape(tensors[name], *shape), name)
    return shapes
