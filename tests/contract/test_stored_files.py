"""What each release stored for examples/shapes and valid/0004.png opens whole, and is right."""

import json
import pickle
from importlib.util import find_spec

import numpy as np
import pytest
from contract.surface import HERE, SHAPES

import darkcli as library

pytestmark = pytest.mark.lowest
needs_onnx = pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the onnx extra")
MODEL = [SHAPES / "shapes.cfg", SHAPES / "backup/shapes_final.weights"]
PICTURE = SHAPES / "valid/0004.png"
DARKNETS_SCORES = json.loads((SHAPES / "scores.json").read_text())[2]
# How far each precision may move a confidence or the mAP, and a corner in pixels
TOLERANCES = {"model": (1e-3, 1e-2), "fp16": (1e-2, 0.2), "int8": (0.05, 2)}


def each(pattern):
    """Runs a test on every release's files of that name."""
    paths = sorted(HERE.glob(f"*/{pattern}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name} {p.name}")


def assert_finds_the_pickled(found, release, score=1e-3, pixels=1e-2):
    stored = pickle.loads((release / "records.pickle").read_bytes())["detections"]
    assert len(found) == len(stored) == 4
    for old, new in zip(stored, found):
        assert type(old) is library.Detection
        assert (new.class_id, new.name) == (old.class_id, old.name)
        assert new.confidence == pytest.approx(old.confidence, abs=score)
        assert new.xyxy == pytest.approx(old.xyxy, abs=pixels)
        assert new.xywhn == pytest.approx(old.xywhn, abs=pixels / 100)


@each("*.npz")
def test_every_array_of_an_archive_opens(path):
    with np.load(path) as archive:
        arrays = {key: archive[key] for key in archive.files if key != "meta"}
    assert arrays
    for key, array in arrays.items():
        np.testing.assert_array_equal(library.read_array(path, layer=key), array, strict=True)


@each("*.npz")
def test_an_archive_is_still_written_with_the_same_members(darkcli, path):
    if path.stem == "parameters":
        darkcli("export", *MODEL, "-o", "new.npz")
    else:
        darkcli(path.stem, *MODEL, PICTURE, "--dump", "new.npz")
    with np.load(path) as old, np.load("new.npz") as new:
        assert json.loads(new["meta"].item()).keys() >= json.loads(old["meta"].item()).keys()
        for key in set(old.files) - {"meta"}:
            np.testing.assert_allclose(new[key], old[key], atol=1e-4 * np.abs(old[key]).max())


@each("parameters.npz")
def test_stored_parameters_are_the_weights_they_came_from(darkcli, here, path):
    darkcli("export", MODEL[0], path, "-o", "back.weights")
    assert (here / "back.weights").read_bytes() == MODEL[1].read_bytes()


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")  # that some layers are not in it
@each("forward.npz")
def test_a_stored_dump_agrees_with_its_model(path):
    with np.load(path) as archive:
        stored = set(archive.files) - {"input", "meta"}
    result = library.compare(library.load(*MODEL), PICTURE, path)
    assert result.first_divergence is None
    assert {layer.tensor for layer in result.layers} >= stored


@needs_onnx
@each("*.onnx")
def test_a_stored_export_finds_the_same_objects(path):
    score, pixels = TOLERANCES[path.stem]
    model = library.load(path)
    assert model.names == ("disc", "square", "triangle")
    assert_finds_the_pickled(model.detect(PICTURE), path.parent, score, pixels)
    scored = library.evaluate(model, SHAPES / "shapes.data", jobs=1)
    assert scored.map == pytest.approx(DARKNETS_SCORES["map"], abs=min(score, 0.01))


@needs_onnx
@each("*.onnx")
def test_a_stored_export_compares_layer_by_layer(darkcli, path):
    """For int8, that takes the `gains` of its metadata."""
    tol = {"model": 1e-4, "fp16": 0.02, "int8": 0.3}[path.stem]
    result = darkcli("compare", *MODEL, PICTURE, "--against", path, "--tol", tol, "--json")
    matched = [row["index"] for row in json.loads(result.stdout)["layers"] if row["tensor"]]
    assert {0, 12, 13} <= set(matched)


@needs_onnx
@each("model.onnx")
def test_onnx_files_keep_their_tensors_and_metadata(darkcli, path):
    import onnx

    darkcli("export", *MODEL, "-o", "model.onnx")
    old, new = onnx.load(path), onnx.load("model.onnx")
    for was, now in [(old.graph.input, new.graph.input), (old.graph.output, new.graph.output)]:
        assert [(t.name, t.type) for t in now] == [(t.name, t.type) for t in was]
    before, after = ({p.key: p.value for p in model.metadata_props} for model in (old, new))
    assert before and before.items() <= after.items()


@each("records.pickle")
def test_pickled_records_open(path):
    records = pickle.loads(path.read_bytes())
    assert records["tensor"] == library.Tensor([[1, 2, 3], [4, 5, 6]])
    assert records["tensor"].raw_shape == (2, 3)
    assert all(type(p) is library.Prediction for p in records["predictions"])
    best = records["predictions"][0]
    assert (best.class_id, best.name, best.confidence) == (0, "airplane", 0.9061465263366699)
    assert_finds_the_pickled(library.load(*MODEL).detect(PICTURE), path.parent)
