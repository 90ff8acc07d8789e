"""A detector's anchors as its heads have them, and new ones dealt out to those heads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

import numpy as np

from darkcli.common.arguments import wrong
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.errors import warn
from darkcli.tensor import Array

Anchor = tuple[float, float]


def anchor_heads(network: Network) -> list[AnchorHead]:
    require_detector(network)
    heads = [head for head in network.heads if isinstance(head, AnchorHead)]
    if len(heads) < len(network.heads):
        raise network.document.error(None, "[detection] has no anchors")
    if len({head.anchors_in_cells for head in heads}) > 1 or (
        heads[0].anchors_in_cells and len(heads) > 1
    ):
        message = "[region] has anchors in cells of its own grid, so it must be the only head"
        raise network.document.error(heads[-1].line, message)
    return heads


def pixels_per_unit(network: Network, head: AnchorHead) -> Array:
    """Across and down."""
    if not head.anchors_in_cells:
        return np.ones(2)
    return np.array([network.input_shape.w / head.x.w, network.input_shape.h / head.x.h])


def present_anchors(heads: Sequence[AnchorHead]) -> tuple[list[Anchor], list[list[int]]]:
    """Every listed anchor, whether a head uses it or not, and each head's among them.

    Heads usually repeat one list. If their lists differ, these are joined.
    """
    anchors: list[Anchor] = []
    starts: dict[tuple[Anchor, ...], int] = {}
    masks = []
    for head in heads:
        own = _listed(head)
        if own not in starts:
            starts[own] = len(anchors)
            anchors += own
        masks.append([starts[own] + index for index in head.anchor_ids])
    return anchors, masks


def _listed(head: AnchorHead) -> tuple[Anchor, ...]:
    """As in Darknet, values that are missing are 0.5."""
    values = [*head.anchors, *[0.5] * (2 * head.num)][: 2 * head.num]
    return tuple(zip(values[::2], values[1::2]))


def deal(heads: Sequence[AnchorHead], count: int | None) -> list[list[int]]:
    """Masks that give the smallest anchors to the finest grid.

    Each head keeps its number of anchors, unless `count` is another total.
    """
    wanted = [head.boxes_per_cell for head in heads]
    order = sorted(range(len(heads)), key=lambda place: heads[place].grid, reverse=True)
    if count is not None and count != sum(wanted):
        if count < len(heads):
            raise wrong("count", f"at least {len(heads)}, one for each head", count)
        for rank, place in enumerate(order):
            wanted[place] = len(range(rank, count, len(heads)))
    masks: list[list[int]] = [[] for _ in heads]
    numbers = iter(range(sum(wanted)))
    for place in order:
        masks[place] = list(islice(numbers, wanted[place]))
    return masks


def settings_for(
    heads: Sequence[AnchorHead], anchors: Sequence[Anchor], masks: Sequence[Sequence[int]]
) -> list[str]:
    """Each as `LAYERS.KEY=VALUE`."""
    values = ",".join(f"{side:g}" for anchor in anchors for side in anchor)
    settings = [f"{head.kind}.anchors={values}" for head in heads]
    settings += [f"{head.kind}.num={len(anchors)}" for head in heads if head.num != len(anchors)]
    for head, mask in zip(heads, masks):
        has_mask = head.entry("mask") or len(heads) > 1
        if has_mask and (list(head.anchor_ids) != mask or not head.entry("mask")):
            settings.append(f"{head.index}.mask={','.join(map(str, mask))}")
        if len(mask) != head.boxes_per_cell:
            filters = len(mask) * (head.classes + head.box_entries)
            if head.feeder:
                settings.append(f"{head.feeder.index}.filters={filters}")
            else:
                needs = f"layer {head.index} will need {filters} channels"
                warn(f"{needs}, and no convolution lies just before it; set those yourself")
    return list(dict.fromkeys(settings))
