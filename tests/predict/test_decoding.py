"""The heads' one description of their boxes, in NumPy and in ONNX, against plain loops."""

from itertools import groupby, product
from math import exp, prod

import numpy as np
import pytest
from support import needs_onnx, write_model

import darkcli
from darkcli.darknet.layers import REGISTRY
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.network import lower
from darkcli.predict import decoding
from darkcli.predict.boxes import to_corners

PARENTS = [-1, -1, 0, 0, 1, 0, 0, 5, 5, -1, 2, 7]  # the roots and class 0 have two runs each
ROWS, COLS, ANCHORS = 6, 7, [(2, 3), (5, 4)]
TREE = f"[region] classes={len(PARENTS)} tree=x.tree"
HEADS = [  # the section, its dialect, and the channels of an anchor
    ("[yolo] classes=3", "alexeyab", 8),
    ("[yolo] classes=3 new_coords=1", "alexeyab", 8),
    ("[Gaussian_yolo] classes=3", "alexeyab", 12),
    ("[Gaussian_yolo] classes=3 yolo_point=left_top", "alexeyab", 12),
    ("[Gaussian_yolo] classes=3 yolo_point=right_bottom", "alexeyab", 12),
    ("[region] classes=3", "alexeyab", 8),
    ("[region] classes=3 softmax=1 coords=5 classfix=-1", "alexeyab", 9),
    ("[region] classes=3 softmax=1 background=1", "pjreddie", 8),
    (TREE, "alexeyab", 17),
    (TREE, "pjreddie", 17),
]


def tree_scores(conditional, objectness, dialect):
    def absolute(c):
        return 1 if c < 0 else conditional[c] * absolute(PARENTS[c])

    scores = [0.0] * len(PARENTS)
    if dialect == "alexeyab":
        for c in [c for c in range(len(PARENTS)) if absolute(c) > 0.5][-1:]:
            scores[c] = absolute(c)
        return scores
    runs = [list(run) for _, run in groupby(range(len(PARENTS)), PARENTS.__getitem__)]
    children = {PARENTS[run[0]]: run for run in runs}
    path = [max(runs[0], key=absolute)]
    while path[-1] in children:
        best = max(children[path[-1]], key=absolute)
        if prod(map(absolute, [*path, best])) <= 0.5:
            break
        path.append(best)
    scores[path[-1]] = objectness
    return scores


def by_loops(text, dialect, output):
    """Each box's centre, size and scores."""
    grid, rows = output.astype(float).reshape(len(ANCHORS), -1, ROWS, COLS), []
    for anchor, row, col in product(range(len(ANCHORS)), range(ROWS), range(COLS)):
        entries, certainty = grid[anchor, :, row, col], 1
        x, y, w, h = entries[:4]
        if "Gaussian" in text:
            (x, y, w, h), certainty = entries[0:8:2], 1 - entries[1:8:2].mean()
        objectness, *classes = entries[-1 - (len(PARENTS) if "tree" in text else 3) :]
        if "background" in text:
            objectness = 1
        if "classfix" in text and objectness < 0.5:
            objectness = 0
        w, h = (4 * w * w, 4 * h * h) if "new_coords" in text else (exp(w), exp(h))
        w, h = w * ANCHORS[anchor][0] / COLS, h * ANCHORS[anchor][1] / ROWS
        shift = 0.5 if "left_top" in text else -0.5 if "right_bottom" in text else 0
        x, y = (x + col) / COLS + shift * w, (y + row) / ROWS + shift * h
        scores = [c * objectness * certainty for c in classes]
        if "tree" in text:
            scores = tree_scores(classes, objectness, dialect)
        rows.append([x, y, w, h, *scores])
    return np.array(rows)


@pytest.fixture(params=HEADS, ids=lambda case: f"{case[1]} {case[0]}")
def case(request, here, rng):
    """A model that is only a head, an input, the head's output, and the boxes in that."""
    text, dialect, entries = request.param
    (here / "x.tree").write_text("".join(f"c{i} {parent}\n" for i, parent in enumerate(PARENTS)))
    net = f"[net] width={COLS} height={ROWS} channels={2 * entries}"
    model = darkcli.load(write_model("m", f"{net} {text} num=2 anchors=2,3,5,4"), dialect=dialect)
    x = rng.normal(0, 2 if "tree" in text else 1, (2 * entries, ROWS, COLS)).astype(np.float32)
    x[:, 0, 0] = 0  # ties, and values that are exactly on a threshold
    output = np.asarray(model.forward(x)[0])
    return model, x, output, by_loops(text, dialect, output)


@pytest.mark.parametrize("block", [50, 10**6])
def test_every_box_in_numpy(case, block, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK", block)
    model, _, output, expected = case

    found = decoding.decode(model.network, {0: output}, lower(model.network).trees, None)

    assert np.hstack([found.boxes, found.scores]) == pytest.approx(expected, rel=1e-5, abs=1e-6)
    assert found.origins.tolist() == [[0, *place] for place in np.ndindex(2, ROWS, COLS)]


@needs_onnx
def test_every_box_in_an_exported_file(case):
    from darkcli.engines import Settings
    from darkcli.runtime.onnx.session import Session

    model, x, _, expected = case
    darkcli.export(model, "m.onnx", batch="dynamic")

    with open("m.onnx", "rb") as file:
        found = Session(file.read(), Settings()).run({"input": np.stack([-x, x])})

    assert found["boxes"][1, :, 0] == pytest.approx(to_corners(expected[:, :4]), rel=1e-4, abs=1e-4)
    assert found["confs"][1] == pytest.approx(expected[:, 4:], abs=1e-5)


@pytest.fixture
def toy(here, monkeypatch):
    """A head that no other code knows, and an input that holds one box."""

    class Toy(AnchorHead):
        """Sizes are plain multiples of the anchor, and the objectness counts twice."""

        kind, names, forks, box_entries = "toy", ("toy",), REGISTRY["yolo"].forks, 5

        def lower(self, g, xs):
            return g.activate(xs[0], "relu")

        def decode_size(self, g, size):
            return size

        def decode_scores(self, g, raw, classes):
            return g.mul(classes, g.mul(raw.objectness, raw.objectness))

    monkeypatch.setitem(REGISTRY, "toy", Toy)
    cfg = write_model("m", "[net] width=4 height=2 channels=7 [toy] classes=2 anchors=2,1")
    x = np.zeros((7, 2, 4), np.float32)
    x[:, 1, 2] = [0.5, 0.25, 0.5, 0.75, 0.8, 0.1, 0.9]
    return darkcli.load(cfg), x


def assert_finds_the_toy_box(model, x):
    (found,) = model.detect(x)
    assert (found.class_id, found.confidence) == (1, pytest.approx(0.9 * 0.8**2))
    assert found.xywhn == pytest.approx((2.5 / 4, 1.25 / 2, 0.5 * 2 / 4, 0.75 / 2))


def test_a_new_head_detects(toy):
    assert_finds_the_toy_box(*toy)


@needs_onnx
def test_a_new_head_exports(toy):
    model, x = toy
    assert darkcli.export(model, "m.onnx").output
    assert_finds_the_toy_box(darkcli.load("m.onnx"), x)


def test_a_new_head_has_gradients_and_reasons(toy):
    model, x = toy
    expected = np.zeros_like(x)
    expected[4, 1, 2], expected[6, 1, 2] = 2 * 0.9 * 0.8, 0.8**2

    darkcli.backward(model, x, output="gradient.npy")
    best = darkcli.why(model, x, 1).candidates[0]

    assert np.load("gradient.npy") == pytest.approx(expected)
    assert (best.cell, best.objectness, best.class_score) == ((1, 2), *np.float32([0.8, 0.9]))
