"""NMS against plain loops, and how its work and memory grow."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import loops, write_model

import darkcli
from darkcli.predict import nms
from darkcli.predict.boxes import overlap


def scattered(rng, count, least, most, dtype=np.float32):
    sizes = np.exp(rng.uniform(np.log(least), np.log(most), (count, 2)))
    return np.hstack([rng.random((count, 2)), sizes]).astype(dtype)


@pytest.fixture(params=["few", "many", "many in small steps"])
def way(request, monkeypatch):
    """Few boxes take each way through the code."""
    if request.param != "few":
        monkeypatch.setattr(nms, "FEW", 0)
    if request.param == "many in small steps":
        monkeypatch.setattr(nms, "PAIRS", 64)
        monkeypatch.setattr(nms, "_MOST_CHILDREN", 8)
        monkeypatch.setattr(nms, "_BATCH", 50)
        monkeypatch.setattr(nms, "_REMEMBERED", 1)


@pytest.mark.parametrize("penalty", [None, 0.6, 1.5])
@pytest.mark.parametrize(
    "count, sizes, limit",
    [(0, (1, 1), 0.4), (1, (1, 1), 0.4), (2, (2, 2), 0.1), (300, (0.3, 0.7), 0.4)]
    + [(150, (0.01, 2), limit) for limit in (0.01, 0.3, 1)],
)
def test_nms_equals_the_plain_loop(rng, way, penalty, count, sizes, limit):
    boxes = scattered(rng, count, *sizes, np.float64)
    scores = rng.random((count, 2)).round(2)  # with ties
    box, cls = nms.suppress(boxes, scores, 0.3, limit, penalty)
    assert sorted(zip(box, cls)) == sorted(loops.nms(boxes.tolist(), scores, 0.3, limit, penalty))
    assert (np.diff(scores[box, cls]) <= 0).all()


def test_an_overlap_that_equals_the_limit_is_not_too_much(way):
    boxes = np.float32([[2, 2, 4, 4], [1, 2, 2, 4], [2, 2, 4, 4]])
    assert nms.suppress(boxes, np.float32([[3], [2], [1]]), 0, 0.5, None)[0].tolist() == [0, 1]


@pytest.mark.parametrize("limit", [0.001, 0.45, 0.9])
def test_the_search_misses_no_overlap_however_odd_the_boxes(rng, limit):
    boxes = np.vstack([scattered(rng, 1200, 1e-3, 3), scattered(rng, 300, 1e-8, 1e-6)])
    boxes[1200:, :2] = 0.5 + 1e-7 * boxes[1200:, :2]  # their corners are mostly rounding
    boxes[:100] = boxes[100:200]
    odd = np.float32([0, -0.2, np.inf, np.nan, 3e38, 1e20])
    boxes[rng.integers(0, 1200, 200), rng.integers(0, 4, 200)] = rng.choice(odd, 200)
    found = []
    with np.errstate(all="ignore"):
        every_pair = overlap(boxes.T[:, :, None], boxes.T[:, None], None) > limit
        tree = nms.OverlapIndex(boxes, limit, None)
        while len(found) < len(boxes):
            found += tree.overlapping(np.arange(len(found), len(boxes)))
    assert list(map(set, found)) == [set(np.flatnonzero(row)) for row in every_pair]


@pytest.mark.parametrize("sizes", [(0.002, 0.004), (0.02, 0.04), (0.3, 0.6), (900, 900)])
def test_work_and_memory_follow_the_boxes_not_their_pairs(rng, monkeypatch, sizes):
    pairs, count = [], 16384

    def counted(function):
        def call(*args):
            result = function(*args)
            pairs.append(result.size)
            return result

        return call

    for name in ("overlap", "_may_overlap"):
        monkeypatch.setattr(nms, name, counted(getattr(nms, name)))
    boxes, scores = scattered(rng, count, *sizes), rng.random((count, 2), np.float32)
    tracemalloc.start()
    nms.suppress(boxes, scores, 0, 0.45, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < sum(pairs) < 400 * count
    assert peak < nms.nms_bytes(scores, scores.size) < count**2 / 8


@pytest.mark.parametrize(
    "megabytes, step", [(5, "decoding"), (20, "NMS"), (100, "listing"), (400, None)]
)
def test_max_memory_counts_what_follows_the_network(here, megabytes, step):
    head = "[yolo] classes=60 num=1 anchors=0.5,0.5"
    cfg = write_model("m", f"[net] width=64 height=64 channels=65 {head}")
    np.save("x.npy", np.zeros((65, 64, 64), np.float32))
    model = darkcli.load(cfg, max_memory=megabytes * 10**6)
    assert model.detect(Path("x.npy"), thresh=0.6) == []
    if step is None:
        assert len(model.detect("x.npy", thresh=0.1)) == 60 * 64 * 64
        return
    with pytest.raises(darkcli.InputError, match=f"x.npy: {step}.*max_memory.*thresh"):
        model.detect("x.npy", thresh=0.1)
