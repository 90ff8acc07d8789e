"""Holding a port's decoded boxes and scores against the network's heads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from darkcli.darknet.network import Network
from darkcli.predict.decoding import decoded, output_error
from darkcli.runtime.predictor import BOXES, CONFS
from darkcli.tensor import Array
from darkcli.tools.compare.port import Port
from darkcli.tools.compare.records import OutputMatch
from darkcli.tools.compare.replay import Replay


def match_outputs(
    network: Network, replay: Replay, port: Port, reference: Sequence[Array], tol: float
) -> list[OutputMatch]:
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
) -> OutputMatch:
    shape = (len(expected), len(origins), -1)
    found, wanted = tensors[name].reshape(shape), expected.reshape(shape)
    error = output_error(name, found, wanted)
    if error > tol:  # the port may list the same boxes in another order
        error = min(error, output_error(name, np.sort(found, axis=1), np.sort(wanted, axis=1)))
    heads = np.unique(origins).tolist()
    errors = [output_error(name, found[:, origins == h], wanted[:, origins == h]) for h in heads]
    guilty = next((h for h, e in zip(heads, errors) if e > tol), heads[int(np.argmax(errors))])
    return OutputMatch(name, error, guilty if error > tol else None)
