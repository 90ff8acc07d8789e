"""Carrying trained weights over to an edited network that has the same layers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from darkcli.common.wording import either, numbered, option
from darkcli.darknet.layers import Layer, Param
from darkcli.darknet.layers.head import AnchorHead, Head
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError
from darkcli.runtime.weights.arrays import FLOAT, Weights
from darkcli.runtime.weights.initial import as_built
from darkcli.tensor import Array
from darkcli.tools.retarget.classes import Classes, class_layers

_NEW = -1  # in place of the old row, for one that has none
_CHANNELS_SECOND = ("deconvolutional", "local", "shortcut")  # in their array of weights


class Carried(NamedTuple):
    weights: Weights
    reshaped: list[int]  # layers that an edit gave other arrays, and that must be trained again
    backbone_end: int | None  # of the old weights, if they were a backbone


def carry(old: Weights, network: Network, classes: Classes | None, complete: bool) -> Carried:
    """A backbone gives a backbone of the same layers, or with `complete`, new layers after it."""
    last = old.backbone_end
    if last is not None and classes and not classes.training:
        message = f"these weights end at layer {last}, so there are no trained classes to keep"
        hint = f"give the whole model, or use {option('to')} or {option('classes')} to train"
        raise DarkcliError(message, hint=hint)
    training = bool(classes and classes.training)
    completes = complete and last is not None
    header = old.header._replace(seen=0) if training or completes else old.header
    had = len(network.layers) - 1 if last is None else last
    size = network.floats_through(len(network.layers) - 1 if completes else had)
    new = Weights(network, header, np.empty(size, FLOAT))
    rows = _rows_by_layer(old.network, network, classes) if classes else {}
    before = old.arrays()
    reshaped = {index for index, taken in rows.items() if not training and _NEW in taken}
    for index, group in groupby((s for s in network.slots if s.end <= size), lambda s: s.layer):
        layer, slots = network.layers[index], list(group)
        found = [_taken(before, layer, slot.param, rows.get(index)) for slot in slots]
        if any(a is None and s.param.role == "weights" for s, a in zip(slots, found)):
            found = [None] * len(slots)  # biases mean nothing without their weights
        for slot, array in zip(slots, found):
            new.view(slot)[...] = _initial(layer, slot.param) if array is None else array
            reshaped |= {index} if array is None and index <= had else set()
    reshaped |= {index for index, _ in before.keys() - new.arrays().keys()}
    if reshaped and not training:
        message = f"the edits change the arrays of {numbered('layer', sorted(reshaped))}"
        hint = (
            f"add {option('to')} or {option('classes')} to train those anew, "
            f"or {either(shell='--no-weights', python='weights=False')} for the cfg alone"
        )
        raise DarkcliError(f"{message}, so the weights would not fit", hint=hint)
    return Carried(new, sorted(reshaped), last)


def _initial(layer: Layer, param: Param) -> Array:
    """As Darknet starts a layer, except that batch norm passes values on until it has learnt."""
    return np.ones(param.shape, FLOAT) if param.role == "variance" else as_built(layer, param)


def _taken(
    before: dict[tuple[int, str], Array], layer: Layer, param: Param, rows: Array | None
) -> Array | None:
    """The old array, with its rows rearranged if it has one for each class, if it still fits."""
    array = before.get((layer.index, param.name))
    if array is None:
        return None
    axis = int(param.role == "weights" and layer.kind in _CHANNELS_SECOND)
    if rows is None or (layer.kind == "shortcut" and layer.value("weights_type") != "per_channel"):
        return array if array.shape == param.shape else None
    shape = (*array.shape[:axis], len(rows), *array.shape[axis + 1 :])
    if shape != param.shape or rows.max() >= array.shape[axis]:
        return None
    result, known = _initial(layer, param), rows != _NEW
    np.moveaxis(result, axis, 0)[known] = np.moveaxis(array, axis, 0)[rows[known]]
    return result


def _rows_by_layer(old: Network, new: Network, classes: Classes) -> dict[int, Array]:
    """For each layer that has rows for the classes: the old row that each new one is."""
    for head in old.heads:
        if fault := next(head.faults(), None):
            raise old.error(fault)
        if head.classes != old.classes:
            message = f"this head has {head.classes} classes, and the last has {old.classes}"
            raise old.document.error(head.line_of("classes"), message, "they must be equal")
    origins = np.array([_NEW if i is None else i for i in classes.origins])
    return {
        index: _rows(old.layers[output], new.layers[output], origins)
        for index, output in class_layers(new).items()
    }


def _rows(old: Layer, new: Layer, origins: Array) -> Array:
    if not isinstance(old, Head) or not isinstance(new, Head):
        return origins
    rows = np.full(new.given, _NEW)
    if isinstance(old, AnchorHead) and isinstance(new, AnchorHead):
        if (box := old.box_entries) == new.box_entries:
            entries = np.concatenate([np.arange(box), _shifted(origins, box)])
            carried = _repeated(entries, _anchor_places(old, new), box + old.classes)
            rows[: len(carried)] = carried
    elif (old.grid, old.needed(0)) == (new.grid, new.needed(0)):  # classes of all cells, then boxes
        cells = old.grid[0] * old.grid[1]
        boxes = cells * old.classes + np.arange(old.needed(0))
        rows = np.concatenate([_repeated(origins, range(cells), old.classes), boxes])
    return rows


def _anchor_places(old: AnchorHead, new: AnchorHead) -> Sequence[int]:
    """A mask that picks from the old one takes those anchors' rows. Any other goes by position."""
    if new.anchor_ids != old.anchor_ids and set(new.anchor_ids) <= set(old.anchor_ids):
        return [old.anchor_ids.index(anchor) for anchor in new.anchor_ids]
    return range(min(old.boxes_per_cell, new.boxes_per_cell))


def _shifted(rows: Array, by: int | Array) -> Array:
    return np.where(rows == _NEW, _NEW, rows + by)


def _repeated(rows: Array, places: Sequence[int], step: int) -> Array:
    return _shifted(rows, step * np.array(places)[:, None]).ravel()
