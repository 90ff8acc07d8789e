"""`darkcli export` to TFLite and ncnn and in Ultralytics' layout, and using those files."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.exported import TREE

from darkcli import DarkcliError, export, load
from darkcli.darknet import ops
from darkcli.runtime import exported
from darkcli.runtime.devices.checksum import with_checksum

WEIGHTS = SHAPES / "backup/shapes_final.weights"
PICTURE = SHAPES / "valid/0004.png"
RUNTIMES = {"m.onnx": "onnxruntime", "m.tflite": "ai_edge_litert", "m.param": "ncnn"}


@pytest.fixture(params=["m.tflite", "m.param"])
def path(request):
    pytest.importorskip(RUNTIMES[request.param])
    return request.param


def run_alone(path, x, bf16=False):
    """The one output for a C x H x W input, from the runtime itself."""
    if path.endswith(".onnx"):
        from onnxruntime import InferenceSession

        return InferenceSession(path).run(["output0"], {"images": x[None]})[0]
    if path.endswith(".tflite"):
        from ai_edge_litert.interpreter import Interpreter

        (y,) = Interpreter(path).get_signature_runner()(images=x.transpose(1, 2, 0)[None]).values()
        return y
    import ncnn

    net = ncnn.Net()
    net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    net.opt.use_bf16_storage, net.opt.num_threads = bf16, 1
    assert net.load_param(path) == net.load_model("m.bin") == 0
    with net.create_extractor() as extractor:
        extractor.input("in0", ncnn.Mat(x).clone())
        return np.array(extractor.extract("out0")[1])


def table(detections):
    return np.array([[own.class_id, own.confidence, *own.xywhn] for own in detections])


def contents():
    return {own.name: own.read_bytes() for own in Path().iterdir()}


@pytest.mark.lowest
@pytest.mark.parametrize("path", RUNTIMES, indirect=True)
def test_ultralytics_layout_follows_darknets_formula(darkcli, detector, path, rng):
    asked = ["--outputs", "ultralytics"] if path == "m.onnx" else []
    result = darkcli("export", detector, "--size", "32x16", *asked, "-o", path, "--json")
    x = rng.random((3, 16, 32), np.float32)

    found = run_alone(path, x)

    columns, heads = [], load(detector, size=(32, 16)).forward(x)
    unit = 1 if path == "m.tflite" else np.array([32, 16, 32, 16])
    for index, rows, anchors in (3, 4, [(12, 10), (20, 24)]), (8, 8, [(4, 5), (6, 8)]):
        grid = np.asarray(heads[index]).reshape(2, 7, rows, 2 * rows)
        for a, row, col in np.ndindex(2, rows, 2 * rows):
            tx, ty, tw, th, objectness, *classes = grid[a, :, row, col]
            centre = (col + tx) / (2 * rows), (row + ty) / rows
            size = np.exp(tw) * anchors[a][0] / 32, np.exp(th) * anchors[a][1] / 16
            columns.append([*np.array([*centre, *size]) * unit, *objectness * np.array(classes)])
    np.testing.assert_allclose(found.reshape(6, 320).T, columns, rtol=1e-4, atol=1e-5)
    record = json.loads(result.stdout)
    assert record["outputs"][0]["shape"] == list(found.shape)
    assert ("fractions" if path == "m.tflite" else "pixels") in record["how_to_read"]
    assert record["bytes"] == sum(map(os.path.getsize, record["files"]))


@pytest.mark.parametrize("outputs", ["ultralytics", "boxes"])
@pytest.mark.parametrize("path", RUNTIMES, indirect=True)
def test_the_file_is_a_whole_model_with_its_names_and_fit(here, path, outputs):
    model = load(WEIGHTS, size=(160, 96), engine="numpy")
    export(model, path, outputs=outputs, fit="letterbox", verify=False)

    found = load(path).detect(PICTURE)

    expected = model.detect(PICTURE, fit="letterbox")
    assert expected and [own.name for own in found] == [own.name for own in expected]
    np.testing.assert_allclose(table(found), table(expected), atol=1e-4)


@pytest.mark.parametrize("path", ["m.param"], indirect=True)
def test_ncnn_can_keep_its_blobs_in_16_bits_as_on_a_phone(here, path):
    export(WEIGHTS, path, verify=False)
    x = load(path).preprocess(PICTURE)

    found, expected = (run_alone(path, x, bf16)[4:] for bf16 in (True, False))

    assert expected.max() > 0.9 and np.abs(found - expected).max() < 0.1


def test_a_classifier_has_one_axis_of_scores(darkcli, detector, path):
    cfg = write_model("c", TINY_CLASSIFIER)
    record = export(cfg, path)

    found, expected = (load(own).classify("picture.png") for own in (path, cfg))

    assert record.outputs[0].shape == ([6] if path == "m.param" else [1, 6])
    assert [own.class_id for own in found] == [own.class_id for own in expected]
    assert found[0].confidence == pytest.approx(expected[0].confidence, abs=1e-5)


def test_a_recurrent_classifier_remembers(here, path, rng):
    cfg = write_model("r", "[net] inputs=5 [lstm] output=4 [softmax]")
    export(cfg, path)
    models = load(path), load(cfg)

    for x in rng.random((3, 5, 1, 1), np.float32):
        found, expected = ([own.confidence for own in model.classify(x)] for model in models)
        assert found == pytest.approx(expected, abs=1e-6)


def test_it_can_be_pickled_and_shared_by_threads_after_its_files_are_gone(here, path):
    export(WEIGHTS, path, verify=False)
    model, pictures = load(path, threads=1), sorted((SHAPES / "valid").glob("*.png"))[:12]
    for name in contents():
        os.remove(name)
    expected = [model.detect(picture) for picture in pictures]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(pickle.loads(pickle.dumps(model)).detect, pictures))

    assert any(expected) and found == expected


def test_fp16_is_judged_by_its_boxes_and_has_about_half_the_size(darkcli, path, monkeypatch):
    monkeypatch.setattr("darkcli.tools.export.verifying._TURN_RUNS", 1)
    pictures = sorted((SHAPES / "valid").glob("*.png"))[:6]

    result = export(load(WEIGHTS, threads=1), path, precision="fp16", calibrate=pictures)

    assert result.agreement.passed and result.agreement.kept >= 5
    assert 0.5 < result.bytes / result.reduction.float_bytes < 0.6
    judged = darkcli("compare", WEIGHTS, *pictures, "--boxes", "--against", path, "--threads", 1)
    assert "passes" in judged.stdout
    by_layers = darkcli("compare", WEIGHTS, PICTURE, "--against", path, "--tol", 0.02)
    assert "no divergence" in by_layers.stdout


def test_weights_that_fp16_cannot_hold_stay_in_float(here, path):
    cfg = write_model("big", "[net] width=4 height=4 channels=1 [convolutional] activation=linear")
    data = Path("big.weights").read_bytes()
    Path("big.weights").write_bytes(data[:-4] + np.float32(1e6).tobytes())

    result = export(cfg, path, precision="fp16", tol=1e-4)

    assert (result.output, result.reduction.float_layers) == (path, [0])


def test_a_wrong_layer_is_named_and_nothing_is_written(darkcli, detector, path, monkeypatch):
    from darkcli.runtime.ncnn.graph import NcnnGraph

    def doubled(g, op, node, x):
        return g.binary("mul", g.upsample(x, node.output.shape), 2)

    graph = NcnnGraph
    if path == "m.tflite":
        from darkcli.runtime.tflite.graph import TfliteGraph as graph
    monkeypatch.setitem(graph.RULES, ops.Upsample, doubled)
    before = contents()

    result = darkcli("export", detector, "-o", path, status=1)

    assert "differs from NumPy at layer 5 ([upsample], line " in result.stdout
    assert contents() == before


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("tiny.cfg --batch 2", "one picture at a time"),
        ("tiny.cfg --batch dynamic", "one picture at a time"),
        ("tiny.cfg --input-name layer_003 --outputs raw", "already has a tensor"),
        ("tiny.cfg nan.weights --no-verify", "layer 0 ([convolutional]) has NaN"),
        ("tree.cfg --dialect alexeyab --outputs ultralytics", "leave out the objectness"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(darkcli, detector, path, args, says):
    Path("x.tree").write_text(TREE)
    write_model(
        "tree", "[net] width=4 height=4 channels=14 [dropout] [region] classes=9 tree=x.tree"
    )
    data = Path("tiny.weights").read_bytes()
    Path("nan.weights").write_bytes(data[:20] + b"\xff" * 4 + data[24:])
    before = contents()

    assert says in darkcli("export", *args.split(), "-o", path, status=2).stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("path", "name"),
    [("m.tflite", "m.tflite"), ("m.param", "m.param"), ("m.param", "m.bin")],
    indirect=["path"],
)
@pytest.mark.parametrize("exported_before", [False, True])
def test_only_an_earlier_export_is_replaced_unasked(darkcli, detector, path, name, exported_before):
    if exported_before:
        export(detector, path, verify=False)
    Path(name).write_bytes(b"someone's work")
    before = contents()

    assert "would be lost" in darkcli("export", detector, "-o", path, status=2).stderr
    assert contents() == before
    darkcli("export", detector, "--no-verify", "-o", path, "--overwrite")
    darkcli("export", detector, "--no-verify", "-o", path, "--size", 64)
    assert load(path).network.input_shape.w == 64


@pytest.mark.parametrize("path", ["m.param"], indirect=True)
def test_ncnns_two_files_are_one_model(darkcli, detector, path):
    os.mkdir("m.bin")
    darkcli("export", detector, "-o", path, status=2)
    assert not os.path.exists(path)
    os.rmdir("m.bin")
    export(detector, path)
    expected = load(path).detect("picture.png")

    Path(path).write_bytes(Path(path).read_bytes().replace(b"\n", b" \r\n") + b"\r\n")
    assert expected and load(path).detect("picture.png") == expected
    assert "m.bin" in load(path).paths()  # which no output may replace
    export(WEIGHTS, "other.param", verify=False)
    shutil.move("other.bin", "m.bin")
    said = " ".join(darkcli("detect", path, PICTURE, status=2).stderr.split())
    assert "its .bin has been" in said and "compare --against" in said
    os.remove("m.bin")
    assert "there is no m.bin" in darkcli("detect", path, PICTURE, status=2).stderr


def test_a_damaged_file_never_reaches_the_runtime(detector, path):
    export(detector, path, verify=False)
    files = {name: data for name, data in contents().items() if name.startswith("m.")}

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(sorted(files)), st.floats(0, 0.999), st.integers(0, 255))
    def check(name, fraction, flipped):
        data = bytearray(files[name])
        place = int(fraction * (len(data) - 1))
        data[place] ^= flipped
        Path(name).write_bytes(data if flipped else data[:place])
        with pytest.raises(DarkcliError) as caught:
            load(path)
        assert caught.value.hint and caught.value.file
        Path(name).write_bytes(files[name])

    check()


def test_a_file_of_a_later_format_or_over_the_limit_is_refused(detector, path, monkeypatch):
    result = export(detector, path, verify=False)
    model = b"".join(Path(name).read_bytes() for name in result.files)
    later = with_checksum(model.replace(b'"format_version": "1"', b'"format_version": "2"'))
    Path(path).write_bytes(later[: os.path.getsize(path)])

    with pytest.raises(DarkcliError, match="format_version as 2"):
        load(path)
    monkeypatch.setattr(exported, "MAX_FILE_BYTES", 100)
    with pytest.raises(DarkcliError, match="2 GiB at most"):
        load(path)


def test_without_the_extra_the_install_command_is_shown(darkcli, detector, path, monkeypatch):
    export(detector, path, verify=False)
    monkeypatch.setitem(sys.modules, RUNTIMES[path], None)

    for args in ("export", detector, "-o", path), ("detect", path, "picture.png"):
        assert "pip install" in darkcli(*args, status=2).stderr


@pytest.mark.parametrize("path", ["m.tflite"], indirect=True)
def test_the_command_shows_no_banner_of_the_runtime(detector, path):
    export(detector, path, verify=False)
    command = [sys.executable, "-m", "darkcli", "detect", path, "picture.png", "--json"]

    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
