"""Files that release 45e6cdf wrote for examples/shapes and its valid/0004.png still open, whole."""

import json
import pickle
from dataclasses import astuple

import numpy as np
import pytest
from contract.surface import HERE, SHAPES
from support import needs_onnx

import darkcli as library

STORED = HERE / "45e6cdf"
MODEL = [SHAPES / "shapes.cfg", SHAPES / "backup/shapes_final.weights"]
PICTURE = SHAPES / "valid/0004.png"


@pytest.mark.parametrize("name", ["forward.npz", "backward.npz", "parameters.npz"])
def test_every_array_of_an_archive_opens(darkcli, name):
    with np.load(STORED / name) as archive:
        arrays = {key: archive[key] for key in archive.files if key != "meta"}
    assert arrays
    for key, array in arrays.items():
        shown = darkcli("tensor", "show", STORED / name, "--layer", key, "--slice", ":", "--json")
        assert json.loads(shown.stdout)["values"] == array.tolist()


@pytest.mark.parametrize(
    "name, command",
    [
        ("forward.npz", ["forward", PICTURE, "--layers", "12,13", "--dump"]),
        ("backward.npz", ["backward", PICTURE, "--layers", "19", "--dump"]),
        ("parameters.npz", ["export", "-o"]),
    ],
)
def test_an_archive_is_still_written_with_the_same_members(darkcli, name, command):
    darkcli(*command, name, *MODEL)
    with np.load(STORED / name) as old, np.load(name) as new:
        assert json.loads(new["meta"].item()).keys() >= json.loads(old["meta"].item()).keys()
        for key in set(old.files) - {"meta"}:
            np.testing.assert_allclose(new[key], old[key], atol=1e-4 * np.abs(old[key]).max())


@pytest.mark.parametrize("name", ["forward.npz", pytest.param("model.onnx", marks=needs_onnx)])
def test_a_stored_port_still_agrees_with_its_model(darkcli, name):
    result = darkcli("compare", *MODEL, PICTURE, "--against", STORED / name, "--json")
    matched = [row["index"] for row in json.loads(result.stdout)["layers"] if row["tensor"]]
    assert {12, 13} <= set(matched)


@needs_onnx
def test_onnx_files_keep_their_tensors_and_metadata(darkcli):
    import onnx

    darkcli("export", *MODEL, "-o", "model.onnx")
    old, new = onnx.load(STORED / "model.onnx"), onnx.load("model.onnx")
    assert (new.graph.input, new.graph.output) == (old.graph.input, old.graph.output)
    before, after = ({p.key: p.value for p in model.metadata_props} for model in (old, new))
    assert before and before.items() <= after.items()


def test_pickled_records_open():
    records = pickle.loads((STORED / "records.pickle").read_bytes())
    assert records["tensor"] == library.Tensor([[1, 2, 3], [4, 5, 6]])
    assert records["tensor"].raw_shape == (2, 3)
    assert records["predictions"] == [library.Prediction(0, "airplane", 0.9061465263366699)]
    found = library.load(*MODEL).detect(PICTURE)
    assert len(found) == len(records["detections"]) == 4
    for old, new in zip(records["detections"], found):
        assert type(old) is library.Detection and (old.class_id, old.name) == astuple(new)[:2]
        numbers = [(d.confidence, *d.xyxy, *d.xywhn) for d in (old, new)]
        assert numbers[0] == pytest.approx(numbers[1], abs=1e-3)
