"""From a picture to boxes or class scores, against what real Darknet gave."""

import json
from math import prod

import numpy as np
import pytest
from PIL import Image
from support import ROOT, needs_onnx, synthetic

import darkcli
from darkcli.darknet.layers import layer_types
from darkcli.darknet.layers.head import Head

FOLDER = ROOT / "tests" / "data" / "recorded_boxes"
CASES = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
DETECTORS = [name for name, case in CASES.items() if "boxes" in case]
CLASSIFIERS = [name for name, case in CASES.items() if "scores" in case]
pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")


def model_and_picture(name, folder, reuse):
    case, weights, picture = CASES[name], folder / "w.weights", folder / "noise.png"
    synthetic.write_weights(weights, case["arrays"])
    shape = (*case["picture"], 3)
    pixels = synthetic.uniform(99, prod(shape), 0, 256).astype(np.uint8).reshape(shape)
    Image.fromarray(pixels).save(picture)
    model = darkcli.load(FOLDER / f"{name}.cfg", weights, dialect=case["dialect"], reuse=reuse)
    return model, picture


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("name", DETECTORS)
def test_boxes(name, reuse, tmp_path):
    case = CASES[name]
    model, picture = model_and_picture(name, tmp_path, reuse)

    found = model.detect(picture, thresh=case["thresh"], nms=case["nms"])

    rows = [[box.class_id, box.confidence, *box.xywhn] for box in found]
    np.testing.assert_allclose(rows, case["boxes"], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("reuse", [False, True])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_class_scores(name, reuse, tmp_path):
    expected = dict(enumerate(CASES[name]["scores"]))
    model, picture = model_and_picture(name, tmp_path, reuse)

    found = model.classify(picture, top=len(expected))

    assert {p.class_id: p.confidence for p in found} == pytest.approx(expected, abs=1e-4)


def exported_and_picture(name, folder, **options):
    model, picture = model_and_picture(name, folder, reuse=False)
    assert darkcli.export(model, folder / "m.onnx", **options).output
    return darkcli.load(folder / "m.onnx"), picture


@needs_onnx
@pytest.mark.parametrize("batch", [1, 3, "dynamic"])
@pytest.mark.parametrize("name", DETECTORS)
def test_boxes_of_an_exported_file(name, batch, tmp_path):
    case = CASES[name]
    model, picture = exported_and_picture(name, tmp_path, batch=batch)

    found = model.detect(picture, thresh=case["thresh"], nms=case["nms"])

    rows = [[box.class_id, box.confidence, *box.xywhn] for box in found]
    np.testing.assert_allclose(rows, case["boxes"], rtol=1e-4, atol=1e-4)


@needs_onnx
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_class_scores_of_an_exported_file(name, tmp_path):
    expected = dict(enumerate(CASES[name]["scores"]))
    model, picture = exported_and_picture(name, tmp_path)

    found = model.classify(picture, top=len(expected))

    assert {p.class_id: p.confidence for p in found} == pytest.approx(expected, abs=1e-4)


def test_every_kind_of_head_has_a_case():
    networks = (darkcli.read_network(FOLDER / f"{name}.cfg") for name in DETECTORS)
    seen = {head.kind for network in networks for head in network.heads}
    assert seen == {cls.kind for cls in layer_types() if issubclass(cls, Head)}
