"""Holding a port's decoded boxes against the heads'. Only they show wrong anchors or scale_x_y."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from darkcli.common.records import Record
from darkcli.darknet.cfg.sidecars import Tree
from darkcli.darknet.network import Network
from darkcli.predict.decoding import decoded, output_error
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS, Outputs
from darkcli.tensor import Array
from darkcli.tools.agreement.pairing import pair_boxes
from darkcli.tools.agreement.readings import box_readings
from darkcli.tools.ports.base import Port


@dataclass
class OutputMatch(Record):
    """Of decoded `boxes` or `confs`."""

    name: str
    error: float
    layer: int | None  # the head at fault


def match_outputs(
    network: Network,
    trees: Mapping[int, Tree],
    port: Port,
    free: Sequence[str],
    reference: Sequence[Array],
    tol: float,
) -> tuple[list[OutputMatch], set[str]]:
    """And the tensors that were read. `free` are the port's results that no layer has taken."""
    heads = network.heads
    undecodable = any(
        next(h.decoding_faults(), None) or h.classes != network.classes for h in heads
    )
    named = port.tensors.keys() & {BOXES, CONFS}
    if not (heads and (named or free)) or undecodable or len(reference) <= heads[-1].index:
        return [], set()
    expected, origins = decoded(network, trees, dict(enumerate(reference)))
    named = {name for name in named if port.tensors[name].size == expected[name].size > 0}
    if port.is_graph and len(named.intersection(port.results)) < 2:
        several = len(reference[0]) > 1  # of which the first is looked at
        tensors = {n: port.tensors[n] for n in free if n in port.tensors}
        tensors = {name: array[0] if several else array for name, array in tensors.items()}
        first = {name: array[0] for name, array in expected.items()}
        if found := _in_any_form(network, tensors, first, origins, tol):
            return found
    rows = [_match(n, port.tensors[n], expected[n], origins, tol) for n in sorted(named)]
    return rows, named | {OBJECTNESS} if rows else set()


def _in_any_form(
    network: Network, tensors: Outputs, ours: Outputs, origins: Array, tol: float
) -> tuple[list[OutputMatch], set[str]] | None:
    """None unless some reading has the model's boxes, or their centres and scores."""
    canvas, classes, options = network.input_shape, network.classes or 0, []
    for reading in box_readings(tensors, canvas, classes, bounded=False):
        theirs = reading.decoded(tensors, canvas, classes)
        pairs = pair_boxes(theirs, ours)
        if len(theirs[BOXES]) == len(origins) and not reading.class_ids:
            rows = [_match(n, theirs[n], ours[n][None], origins, tol) for n in (BOXES, CONFS)]
            understood = pairs.are_near or rows[0].layer is None
        elif understood := pairs.are_near:
            boxes, wanted = theirs[BOXES][pairs.rows], ours[BOXES][pairs.partners]
            if boxes.min() >= 0 and boxes.max() <= 1:  # a list may be cut to the picture
                wanted = np.clip(wanted, 0, 1)
            scores = theirs[CONFS][pairs.rows, pairs.class_ids]
            own_scores, heads = (
                ours[CONFS][pairs.partners, pairs.class_ids],
                origins[pairs.partners],
            )
            rows = [
                _match(BOXES, boxes, wanted[None], heads, tol),
                _match(CONFS, scores, own_scores[None], heads, tol),
            ]
        if understood:
            # One output may be right alone, and must not hide another head's that is wrong.
            rank = -len(theirs[BOXES]), sum(row.error for row in rows)
            options.append((rank, (rows, reading.names)))
    return min(options, key=lambda own: own[0])[1] if options else None


def _match(name: str, found: Array, expected: Array, origins: Array, tol: float) -> OutputMatch:
    """`expected` has the samples first, and `origins` the head of each box."""
    shape = (len(expected), len(origins), -1)
    found, wanted = found.reshape(shape), expected.reshape(shape)
    error = output_error(name, found, wanted)
    if error > tol:  # the port may list the same boxes in another order
        error = min(error, output_error(name, np.sort(found, axis=1), np.sort(wanted, axis=1)))
    heads = np.unique(origins).tolist()
    errors = [output_error(name, found[:, origins == h], wanted[:, origins == h]) for h in heads]
    guilty = next((h for h, e in zip(heads, errors) if e > tol), heads[int(np.argmax(errors))])
    return OutputMatch(name, error, guilty if error > tol else None)
