"""What the page says about a model without running it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import PurePath
from typing import Any

import numpy as np

from darkcli.common.text import printable
from darkcli.common.units import bytes_text
from darkcli.common.wording import short
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.locate import ModelFiles
from darkcli.darknet.network import Network
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.weights.arrays import Weights
from darkcli.tensor import Array
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.report.schedule import schedule
from darkcli.tools.summary import summary_of

Facts = dict[str, Any]  # JSON for the page's scripts
_BINS = 32
_MOST_LINES, _LONGEST_LINE, _MOST_FINDINGS, _MOST_NAMES = 20_000, 300, 500, 2000


def file_name(path: object) -> str:
    """Without its folders, which are nobody's business once the page is handed over."""
    return printable(PurePath(str(path)).name)


def network_facts(files: ModelFiles) -> Facts:
    network, net, names = files.network, files.network.net, files.names
    summary = summary_of(network, files.about()).to_dict()
    for record, layer in zip(summary["layers"], network.layers):
        record["activation"] = getattr(layer, "activation", None)
    for record, head in zip(summary["heads"], network.heads):
        if isinstance(head, AnchorHead):
            down, across = record["stride"] if head.anchors_in_cells else (1, 1)
            record["anchors"] = [(w * across, h * down) for w, h in record["anchors"]]
    sizes = ("weights_bytes", "activation_bytes", "peak_activation_bytes")
    return {
        **summary,
        **{key: bytes_text(summary[key]) for key in sizes},
        "cfg": file_name(network.document.file),
        "dialect": network.dialect.name,
        "classes": network.classes,
        "names": [_cut(name or "") for name in names[:_MOST_NAMES]],
        "training": {
            **{key: net.value(key) for key in ("policy", "max_batches", "burn_in", "batch")},
            "schedule": schedule(net),
        },
    }


def _cut(text: str) -> str:
    return printable(short(text, _LONGEST_LINE).expandtabs(4))


def cfg_facts(network: Network, diagnostics: Sequence[Diagnostic]) -> Facts:
    """The cfg's lines, and the findings; the gravest ones if there are too many."""
    document, ranks = network.document, ["error", "warning", "note"]
    gravest = sorted(diagnostics, key=lambda found: ranks.index(found.severity.value))
    findings = [
        {
            "file": file_name(found.file),
            "line": found.line,
            "in_cfg": found.file == document.file,
            "severity": found.severity.value,
            "code": found.code,
            "message": _cut(found.message.replace(document.file, file_name(document.file))),
            "hint": _cut(found.hint),
        }
        for found in gravest[:_MOST_FINDINGS]
    ]
    return {
        "lines": [_cut(line.rstrip("\r\n")) for line in document.lines[:_MOST_LINES]],
        "line_count": len(document.lines),
        "findings": findings,
        "finding_counts": {rank: sum(d.severity == rank for d in diagnostics) for rank in ranks},
    }


def distributions(weights: Weights) -> dict[int, Facts]:
    """By layer: its weights taken together, without biases and batch norm."""
    slots = (slot for slot in weights.network.slots if slot.param.role == "weights")
    return {
        index: _distribution([weights.buffer[slot.offset : slot.end] for slot in own])
        for index, own in groupby(slots, lambda slot: slot.layer)
    }


def _distribution(arrays: Sequence[Array]) -> Facts:
    found = Statistics(*arrays).figures()
    counts = np.zeros(_BINS + 1, np.int64)
    scale = _BINS / (found.max - found.min or 1)
    for array in arrays:
        for start in range(0, array.size, 1 << 16):
            block = array[start : start + (1 << 16)]
            places = (block[np.isfinite(block)].astype(np.float64) - found.min) * scale
            counts += np.bincount(places.astype(np.intp), minlength=_BINS + 1)
    counts[-2] += counts[-1]  # the largest value
    return {**found.to_dict(), "histogram": counts[:-1].tolist()}
