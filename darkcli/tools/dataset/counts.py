"""The pictures and objects of a split, counted, and measured as a network sees them."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

import numpy as np

from darkcli.common.records import ONLY_IF_SET, Record
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network
from darkcli.dataset.geometry import finest_cell, network_sizes
from darkcli.dataset.records import Split
from darkcli.tensor import Array


@dataclass(kw_only=True)
class ClassCounts(Record):
    class_id: int
    name: str | None
    objects: int
    pictures: int
    median_size: tuple[float, float] | None = field(default=None, metadata=ONLY_IF_SET)
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)


@dataclass
class SizeBand(Record):
    """The objects whose longer side is at least `least`, and under the next band's."""

    least: int
    objects: int


@dataclass(kw_only=True)
class SplitCounts(Record):
    name: str
    pictures: int
    negatives: int  # whose labels hold no object
    unlabelled: int  # that have no labels at all
    missing: int  # whose file is not there
    objects: int
    ignored: int  # difficult objects and crowds, which are not among the objects
    classes: list[ClassCounts]
    too_small: int | None = field(default=None, metadata=ONLY_IF_SET)  # that fit inside one cell
    sizes: list[SizeBand] | None = field(default=None, metadata=ONLY_IF_SET)


def count_split(split: Split, names: Names, network: Network | None) -> SplitCounts:
    """`network` is a detector, or None."""
    pictures, (owners, class_ids, _) = split.pictures, split.objects()
    objects = np.bincount(class_ids, minlength=len(names))
    pairs = np.unique(owners * len(names) + class_ids)  # each picture once for each of its classes
    holders = np.bincount(pairs % max(len(names), 1), minlength=len(names))
    labelled = [picture for picture in pictures if not picture.unlabelled]
    counts = SplitCounts(
        name=split.name,
        pictures=len(pictures),
        negatives=sum(not len(picture.class_ids) for picture in labelled),
        unlabelled=len(pictures) - len(labelled),
        missing=sum(not os.path.isfile(picture.path) for picture in pictures),
        objects=len(class_ids),
        ignored=sum(picture.ignored for picture in labelled if not picture.counted.all()),
        classes=[
            ClassCounts(class_id=i, name=name, objects=int(objects[i]), pictures=int(holders[i]))
            for i, name in enumerate(names)
        ],
    )
    if network:
        _add_sizes(counts, split, network)
    return counts


def _add_sizes(counts: SplitCounts, split: Split, network: Network) -> None:
    class_ids, sizes = network_sizes(split, network.input_shape.area, network.default_fit)
    small = np.asarray((sizes < finest_cell(network)).all(axis=1))
    counts.too_small, counts.sizes = int(small.sum()), _bands(sizes.max(axis=1))
    by_class = np.argsort(class_ids, kind="stable")
    ends = np.cumsum([row.objects for row in counts.classes])
    for row, own in zip(counts.classes, np.split(by_class, ends)):
        row.too_small = int(small[own].sum())
        if len(own):
            width, height = np.median(sizes[own], axis=0).tolist()
            row.median_size = width, height


def _bands(lengths: Array) -> list[SizeBand]:
    """Each twice as wide as the one before, from the first to the last that has an object."""
    if not len(lengths):
        return []
    starts = [0, *(2**power for power in range(1, 32))]
    places = np.searchsorted(starts, lengths, "right") - 1
    counts = np.bincount(places).tolist()
    return [SizeBand(starts[i], counts[i]) for i in range(int(places.min()), len(counts))]
