"""What the labels hold, as `dataset` counts it; and how the anchors fit, as `anchors` finds."""

from __future__ import annotations

from contextlib import suppress
from typing import cast

import numpy as np

from darkcli.common.files import File
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.geometry import finest_cell, network_sizes
from darkcli.dataset.records import Dataset, Split
from darkcli.errors import DarkcliError
from darkcli.model.darknet import DarknetModel
from darkcli.tools.anchors import fit_anchors
from darkcli.tools.dataset.counts import count_split
from darkcli.tools.report.page import Facts, class_text, first_within

MOST_CLASSES = 1000
_DOTS = 2500
_CLASSES_BYTES = 200_000


def split_text(split: Split) -> str | None:
    """Any other name is that of a folder or a list."""
    return split.name if split.name in ("train", "valid", "test") else None


def label_facts(model: DarknetModel, names: Names, splits: list[Split]) -> Facts:
    """Every split is counted, and the boxes of the first are measured."""
    counted = [count_split(split, names, None) for split in splits]
    objects = np.array([[row.objects for row in counts.classes] for counts in counted]).T
    commonest = np.argsort(-objects.sum(axis=1), kind="stable")[:MOST_CLASSES].tolist()
    classes = (
        {"class_id": i, "name": class_text(names, i), "objects": objects[i].tolist()}
        for i in commonest
    )
    facts = {
        "splits": [
            counts.to_dict() | {"name": split_text(split), "classes": None}
            for split, counts in zip(splits, counted)
        ],
        "classes": first_within(classes, _CLASSES_BYTES),
    }
    for split in splits if model.network.heads else []:
        with suppress(DarkcliError):  # a letterbox needs the pictures' sizes, and so their files
            return facts | {"boxes": _box_facts(model, names, split)}
    return facts


def _box_facts(model: DarknetModel, names: Names, split: Split) -> Facts:
    network, files = model.network, model.files
    sizes = network_sizes(split, network.input_shape.area, network.default_fit)[1]
    sample = sizes[np.linspace(0, len(sizes) - 1, min(len(sizes), _DOTS)).astype(int)]
    facts = {
        "split": split_text(split),
        "count": len(sizes),
        "sizes": sample.round(1).tolist(),
        "cell": finest_cell(network),
        "too_small": count_split(split, names, network).too_small,
    }
    with suppress(DarkcliError):  # there may be no anchors, or too few boxes to fit them to
        cfg = cast(File, files.document)  # as it was read, since a stream cannot be read again
        fitted = fit_anchors(
            Dataset(names, [split]), cfg, split=split.name, size=files.size, dialect=files.dialect
        )
        assert fitted.current
        facts |= {"mean_iou": fitted.current.mean_iou, "fitted_iou": fitted.mean_iou}
    return facts
