"""How well a detector's anchors fit the labelled boxes, and anchors that fit better.

Darknet's k-means moves each anchor to the mean of its boxes, which is not where their IoU is best.
This clusters by medians from many starts, and then climbs the mean IoU itself, in whole pixels.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product

import numpy as np

from darkcli.common.arguments import check_whole, wrong
from darkcli.common.files import File, PathLike
from darkcli.common.records import Record
from darkcli.common.wording import option, plural
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size, as_size
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.shape import Shape
from darkcli.dataset.geometry import network_sizes
from darkcli.dataset.reading import dataset_for, dataset_source
from darkcli.dataset.records import Dataset, Split
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.boxes import size_overlap
from darkcli.project.locate import ModelFiles
from darkcli.project.record import DatasetSource
from darkcli.tensor import Array

MOST_ANCHORS = 64
_STARTS, _CLIMBED, _ROUNDS = 24, 4, 30
_FOR_STARTS, _FOR_CLIMBING = 4000, 20_000  # boxes, at the most
_MOVES = np.array([move for move in product((-1, 0, 1), repeat=2) if any(move)])

Anchor = tuple[float, float]


@dataclass(kw_only=True)
class AnchorSet(Record):
    """The lists go by anchor, except `masks`, which has each head's anchors."""

    anchors: list[tuple[float, float]]  # width and height, in the heads' unit
    masks: list[list[int]]
    objects: list[int]  # that fit each anchor best
    mean_iou: float


@dataclass(kw_only=True)
class FittedAnchors(AnchorSet):
    current: AnchorSet | None  # the cfg's
    cfg: str | None
    input_shape: Shape
    fit: str
    split: str
    unit: str  # pixels, or cells for [region]
    heads: list[int]  # their layers
    settings: list[str]  # for `retarget`'s `set`, which apply the new anchors


def fit_anchors(
    dataset: DatasetSource | Dataset,
    cfg: File | None = None,
    *,
    count: int | None = None,
    size: Size = None,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    negatives: bool = False,
    dialect: str = "auto",
) -> FittedAnchors:
    """Fit anchors to the training split. The same boxes always give the same anchors.

    `dataset`, and `labels` to `negatives`, are as for `read_dataset`. The cfg is that of the
    project in a folder, or is found as for `load`, unless `count` and `size` are both given,
    which make do without one.
    """
    check_whole("count", count, 1, optional=True)
    if count and count > MOST_ANCHORS:
        raise wrong("count", f"at most {MOST_ANCHORS}", count)
    source = dataset_source(dataset, cfg, labels, names, negatives, dialect)
    project = source.project if isinstance(source, Dataset) else source
    given = project.names_source if source is project else None
    if cfg is None and count and size is not None:
        files, heads, unit = None, [], np.ones(2)
        (width, height), fit, masks = as_size(size), "stretch", [list(range(count))]
        check_whole("size", min(width, height), 1)
        shape = Shape(3, height, width)
    else:
        if cfg is None and not isinstance(dataset, Dataset) and (cfg := project.cfg()):
            note(f"using {cfg}, the project's cfg")
        files = ModelFiles(cfg, names=given, dialect=dialect, size=size)
        heads, shape = anchor_heads(files.network), files.network.input_shape
        unit, fit = pixels_per_unit(files.network, heads[0]), files.network.default_fit
        masks = masks_for(heads, count)
    (own,) = dataset_for(files, source, split=split, prefer="train").splits
    wanted = sum(map(len, masks))
    sizes = _box_sizes(own, shape, fit, wanted)

    current, known = None, None
    if heads:
        current = _measured(sizes, unit, *present_anchors(heads))
        if len(current.anchors) == wanted and np.isfinite(current.anchors).all():
            known = np.array(current.anchors) * unit
    best = np.round(search(sizes, wanted, known) / unit, 3).tolist()
    new = _measured(sizes, unit, [(_tidy(w), _tidy(h)) for w, h in best], masks)
    return FittedAnchors(
        **vars(new),
        current=current,
        cfg=files.document.file if files else None,
        input_shape=shape,
        fit=fit,
        split=own.name,
        unit="cells" if heads and heads[0].anchors_in_cells else "pixels",
        heads=[head.index for head in heads],
        settings=settings_for(heads, new.anchors, masks),
    )


def _box_sizes(split: Split, shape: Shape, fit: str, anchors: int) -> Array:
    sizes = network_sizes(split, shape.area, fit)[1]
    usable = sizes[(sizes >= 1).all(axis=1)]
    if tiny := len(sizes) - len(usable):
        note(f"left out, as in training: {plural(tiny, 'box', 'boxes')} under one network pixel")
    if (distinct := len(np.unique(np.rint(usable) @ [1, 2**20]))) < anchors:
        has = f"{split.name} has boxes of {plural(distinct, 'size')}"
        hint = f"label more objects, or lower {option('count')}" if distinct else ""
        raise DarkcliError(f"{has}, too few for {plural(anchors, 'anchor')}", hint=hint)
    return np.asarray(usable)


def _tidy(side: float) -> float:
    return int(side) if side.is_integer() else side


def _measured(
    sizes: Array, unit: Array, anchors: list[Anchor], masks: list[list[int]]
) -> AnchorSet:
    in_pixels = np.clip(np.nan_to_num(np.array(anchors, float) * unit), 0, 1e9)
    owners, overlaps = nearest(sizes, in_pixels)
    objects = np.bincount(owners, minlength=len(anchors)).tolist()
    return AnchorSet(anchors=anchors, masks=masks, objects=objects, mean_iou=float(overlaps.mean()))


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


def masks_for(heads: Sequence[AnchorHead], count: int | None) -> list[list[int]]:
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


def nearest(sizes: Array, anchors: Array) -> tuple[Array, Array]:
    """For each box, the anchor that it overlaps most, and that IoU."""
    parts = np.array_split(sizes, len(sizes) * len(anchors) // 2**20 + 1)
    tables = (size_overlap(part, anchors) for part in parts)
    found = [(table.argmax(axis=1), table.max(axis=1)) for table in tables]
    owners, overlaps = map(np.concatenate, zip(*found))
    return owners, overlaps


def mean_iou(sizes: Array, anchors: Array) -> float:
    return float(nearest(sizes, anchors)[1].mean())


def search(sizes: Array, count: int, known: Array | None = None) -> Array:
    """`count` whole sizes, the smallest first. The order of the boxes makes no difference.

    `known` anchors are one more start.
    """
    rng, ordered = np.random.default_rng(0), sizes[np.lexsort(sizes.T)]
    many, few = (_sample(ordered, most, rng) for most in (_FOR_CLIMBING, _FOR_STARTS))
    starts = [_medians(few, _spread(few, count, rng)) for _ in range(_STARTS)]
    starts.sort(key=lambda anchors: -mean_iou(many, anchors))
    chosen = starts[:_CLIMBED] if known is None else [*starts[:_CLIMBED], known]
    best = max((_climb(many, anchors) for anchors in chosen), key=lambda a: mean_iou(many, a))
    return np.asarray(best[np.lexsort((best[:, 0], best.prod(axis=1)))])


def _sample(sizes: Array, most: int, rng: np.random.Generator) -> Array:
    return sizes if len(sizes) <= most else sizes[rng.choice(len(sizes), most, replace=False)]


def _spread(sizes: Array, count: int, rng: np.random.Generator) -> Array:
    """As in k-means++, a box that fits badly is the likelier to become the next anchor."""
    anchors = [sizes[rng.integers(len(sizes))]]
    misfit = np.ones(len(sizes))
    while len(anchors) < count:
        misfit = np.minimum(misfit, 1 - size_overlap(sizes, anchors[-1][None])[:, 0])
        odds = misfit**2 + 1e-12
        anchors.append(sizes[rng.choice(len(sizes), p=odds / odds.sum())])
    return np.array(anchors)


def _medians(sizes: Array, anchors: Array) -> Array:
    for _ in range(_ROUNDS):
        before, (owners, _) = anchors.copy(), nearest(sizes, anchors)
        for index in np.unique(owners):
            anchors[index] = np.median(sizes[owners == index], axis=0)
        if np.array_equal(before, anchors):
            break
    return anchors


def _climb(sizes: Array, anchors: Array) -> Array:
    """Move one anchor at a time while that helps, in steps that shrink to a single pixel."""
    anchors = np.maximum(np.rint(anchors), 1)
    overlaps = size_overlap(sizes, anchors)
    for fraction in (0.2, 0.08, 0.03, 0.01):
        for _ in range(_ROUNDS):
            if not sum(_move(sizes, anchors, overlaps, i, fraction) for i in range(len(anchors))):
                break
    return np.asarray(anchors)


def _move(sizes: Array, anchors: Array, overlaps: Array, index: int, fraction: float) -> bool:
    """Changes `anchors` and `overlaps` in place, if a step in some direction is a gain."""
    others = np.delete(overlaps, index, axis=1).max(axis=1, initial=0)
    step = np.maximum(np.rint(fraction * anchors[index]), 1)
    tries = np.maximum(np.vstack([anchors[index], anchors[index] + _MOVES * step]), 1)
    tried = size_overlap(sizes, tries)
    best = int(np.maximum(tried, others[:, None]).sum(axis=0).argmax())
    anchors[index], overlaps[:, index] = tries[best], tried[:, best]
    return best > 0
