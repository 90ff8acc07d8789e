"""Exported files scored alone, and ranked beside weights."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import ROOT, SHAPES, TINY_CLASSIFIER, needs_onnx, write_model

import darkcli as library

pytestmark = [needs_onnx, pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")]
DATA, WEIGHTS = SHAPES / "shapes.data", SHAPES / "backup/shapes_final.weights"


@pytest.fixture
def exported(here):
    library.export(WEIGHTS, "m.onnx")
    return "m.onnx"


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("metric", ["darknet", "coco"])
def test_a_file_scores_as_its_weights_do(exported, metric):
    own, weights = (library.evaluate(m, DATA, metric=metric) for m in (exported, WEIGHTS))
    assert own.map == pytest.approx(weights.map, abs=1e-4) and own.map > 0.5
    assert (own.weights, own.iterations, own.bflops) == ("m.onnx", None, weights.bflops)


def test_each_keeps_its_own_size_and_fit_in_a_ranking(darkcli, here):
    small = library.load(WEIGHTS, size=64)
    library.export(small, "small.onnx", fit="letterbox")
    Path("copy.onnx").write_bytes(Path("small.onnx").read_bytes())

    result = darkcli("eval", DATA, "small.onnx", WEIGHTS, "copy.onnx", "--size", 96, "--json")

    first, second, copy = lines(result)
    assert (first["weights"], first["input_shape"], first["fit"]) == (
        str(WEIGHTS), [3, 96, 96], "stretch",
    )  # fmt: skip
    assert (second["input_shape"], copy["same_as"]) == ([3, 64, 64], "small.onnx")
    expected = library.evaluate(small, DATA, fit="letterbox").map
    assert second["map"] == pytest.approx(expected, abs=1e-4)
    assert "only the weights are run at other sizes" in result.stderr


def test_files_are_ranked_without_any_cfg(darkcli, exported):
    library.export(library.load(WEIGHTS, size=64), "small.onnx")
    result = darkcli("eval", DATA, "small.onnx", exported)
    assert result.stdout.index("m.onnx") < result.stdout.index("small.onnx")
    assert "--why" not in result.stdout
    assert [e.weights for e in library.rank_checkpoints(exported, DATA).evaluations] == [exported]


def test_what_cannot_be_ranked_is_refused_before_any_run(darkcli, detector, exported):
    library.export(detector, "tiny.onnx")
    result = darkcli("eval", DATA, WEIGHTS, "tiny.onnx", status=2)
    assert "tiny.onnx: it is a detector of 2 classes" in result.stderr and not result.stdout
    assert "3 names, but 2 classes" in darkcli("eval", DATA, "tiny.onnx", status=2).stderr
    result = darkcli("eval", DATA, exported, "--size", 128, "--size", 96, status=2)
    assert "fixed at 128x128" in result.stderr
    with pytest.raises(library.DarkcliError, match="give their cfg as the model"):
        library.rank_checkpoints(exported, DATA, [WEIGHTS])


@pytest.mark.parametrize(
    "dialect, fit, used",
    [("alexeyab", None, "crop"), ("pjreddie", None, "crop"), ("alexeyab", "stretch", "stretch")],
)
@pytest.mark.parametrize("tree", [False, True])
def test_a_classifier_scores_as_its_weights_do(here, rng, dialect, fit, used, tree):
    cfg = ROOT / "tests/data/recorded_boxes/classifier-tree.cfg"
    cfg = cfg if tree else write_model("c", TINY_CLASSIFIER)
    classes = [f"kind{chr(97 + i)}" for i in range(library.read_network(cfg).classes)]
    Path("c.names").write_text("\n".join(classes))
    Path("p").mkdir()
    for name in classes:
        Image.fromarray(rng.integers(0, 256, (20, 50, 3), np.uint8)).save(f"p/{name}.png")
    model = library.load(cfg, names="c.names", dialect=dialect, random_weights=True)
    library.export(model, "c.onnx", fit=fit)

    own, weights = library.evaluate("c.onnx", "p"), library.evaluate(model, "p", fit=fit)

    assert (own.fit, own.topk, own.confusion_matrix) == (
        used,
        weights.topk,
        weights.confusion_matrix,
    )


def test_it_keeps_its_own_order_of_names(here):
    Path("other.names").write_text("square\ndisc\ntriangle\n")
    library.export(library.load(WEIGHTS, names="other.names"), "m.onnx")
    model = library.load("m.onnx", names=DATA)
    rows = [(row.name, row.objects) for row in library.evaluate(model, DATA).classes]
    assert rows == [("square", 34), ("disc", 50), ("triangle", 23)]
    (failed,) = library.rank_checkpoints(WEIGHTS, DATA, [WEIGHTS, "m.onnx"]).failed
    assert "another order" in failed.error
