"""How well a detector's anchors fit the labelled boxes, and anchors that fit better."""

from __future__ import annotations

import numpy as np

from darkcli.common.arguments import check_whole, wrong
from darkcli.common.files import File, PathLike
from darkcli.common.hints import option
from darkcli.common.units import plural
from darkcli.darknet.network.build import Size, as_size
from darkcli.darknet.shape import Shape
from darkcli.dataset.model_labels import dataset_for
from darkcli.dataset.reading import DatasetSource
from darkcli.dataset.records import Dataset, Split
from darkcli.dataset.sizes import network_sizes
from darkcli.errors import DarkcliError, note
from darkcli.project.locate import ModelFiles
from darkcli.tensor import Array
from darkcli.tools.anchors.heads import (
    Anchor,
    anchor_heads,
    deal,
    pixels_per_unit,
    present_anchors,
    settings_for,
)
from darkcli.tools.anchors.records import AnchorSet, FittedAnchors
from darkcli.tools.anchors.search import nearest, search

MOST_ANCHORS = 64


def fit_anchors(
    dataset: DatasetSource | Dataset,
    cfg: File | None = None,
    *,
    count: int | None = None,
    size: Size = None,
    labels: PathLike | None = None,
    names: PathLike | None = None,
    split: str | None = None,
    dialect: str = "auto",
) -> FittedAnchors:
    """Fit anchors to the training split. The same boxes always give the same anchors.

    `dataset`, `labels`, `names` and `split` are as for `read_dataset`. The cfg is found as for
    `load`, unless `count` and `size` are both given, which make do without one.
    """
    check_whole("count", count, 1, optional=True)
    if count and count > MOST_ANCHORS:
        raise wrong("count", f"at most {MOST_ANCHORS}", count)
    if cfg is None and count and size is not None:
        files, heads, unit = None, [], np.ones(2)
        (width, height), fit, masks = as_size(size), "stretch", [list(range(count))]
        check_whole("size", min(width, height), 1)
        shape = Shape(3, height, width)
    else:
        files = ModelFiles(cfg, dialect=dialect, size=size)
        heads, shape = anchor_heads(files.network), files.network.input_shape
        unit, fit = pixels_per_unit(files.network, heads[0]), files.network.default_fit
        masks = deal(heads, count)
    (own,) = dataset_for(files, dataset, labels, names, split, prefer="train").splits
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
