"""`darkcli export`, as a user runs it."""

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import json
import struct
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from support import TINY_CLASSIFIER, TINY_DETECTOR, write_cfg, write_model

from darkcli import load
from darkcli.darknet import ops
from darkcli.runtime.onnx import graph, rules
from darkcli.tools.export import onnx_graph


def run_onnx(path, **inputs):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return dict(zip((o.name for o in session.get_outputs()), session.run(None, inputs)))


def test_boxes_and_confs_follow_darknets_formula(darkcli, detector, rng):
    result = darkcli("export", detector, "-o", "m.onnx")
    x = rng.random((1, 3, 32, 32), np.float32)

    found = run_onnx("m.onnx", input=x)

    corners, scores = [], []
    heads = load(detector).forward(x[0])
    for index, side, anchors in (3, 8, [(12, 10), (20, 24)]), (8, 16, [(4, 5), (6, 8)]):
        grid = np.asarray(heads[index]).reshape(2, 7, side, side)
        for a, row, col in np.ndindex(2, side, side):
            tx, ty, tw, th, objectness, *classes = grid[a, :, row, col]
            cx, cy = (col + tx) / side, (row + ty) / side
            w, h = np.exp(tw) * anchors[a][0] / 32, np.exp(th) * anchors[a][1] / 32
            corners.append([[cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2]])
            scores.append(objectness * np.array(classes))
    assert list(found) == ["boxes", "confs"]
    np.testing.assert_allclose(found["boxes"], [corners], atol=1e-4)
    np.testing.assert_allclose(found["confs"], [scores], atol=1e-5)
    assert "verified 9 layers and 2 outputs on random input\nworst error" in result.stdout


def test_the_file_is_standard_and_describes_itself(darkcli, detector):
    darkcli("export", Path(detector).resolve(), "--fit", "letterbox", "-o", "m.onnx")

    model = onnx.load("m.onnx")

    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert [(o.domain, o.version) for o in model.opset_import] == [("", 13)]
    assert "BatchNormalization" not in {node.op_type for node in model.graph.node}
    assert {f"layer_{i:03}" for i in range(9)} <= {node.output[0] for node in model.graph.node}
    assert (metadata["cfg"], json.loads(metadata["names"])) == ("tiny.cfg", ["cat", "dog"])
    assert json.loads(metadata["preprocessing"]) == {
        "layout": "NCHW", "color": "RGB", "range": [0, 1], "fit": "letterbox", "fill": 0.5,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("args", "shape", "outputs"),
    [
        ("--outputs raw", (1, 3, 32, 32), {"layer_003": (14, 8, 8), "layer_008": (14, 16, 16)}),
        ("--until 1 --batch 3", (3, 3, 32, 32), {"layer_001": (8, 8, 8)}),
        ("--size 16x8 --batch dynamic", (5, 3, 8, 16), {"boxes": (80, 1, 4), "confs": (80, 2)}),
    ],
)
def test_options_shape_the_file(darkcli, detector, rng, args, shape, outputs):
    result = darkcli("export", detector, "picture.png", *args.split(), "-o", "m.onnx", "--json")

    found = run_onnx("m.onnx", input=rng.random(shape, np.float32))

    assert {n: a.shape for n, a in found.items()} == {n: (shape[0], *s) for n, s in outputs.items()}
    record = json.loads(result.stdout)
    assert {o["name"]: tuple(o["shape"][1:]) for o in record["outputs"]} == outputs
    assert (record["verified"]["input"], record["difference"]) == ("picture.png", None)


def test_a_recurrent_networks_state_goes_out_and_comes_back_in(darkcli, rng):
    cfg = write_model("r", "[net] inputs=5 [lstm] output=4")
    darkcli("export", cfg, "-o", "m.onnx")
    model, h, c = load(cfg), *np.zeros((2, 1, 4, 1, 1), np.float32)

    for x in rng.random((3, 1, 5, 1, 1), np.float32):
        found = run_onnx("m.onnx", input=x, layer_000_h_in=h, layer_000_c_in=c)
        h, c = found["layer_000_h_out"], found["layer_000_c_out"]

        expected = np.ravel(model.forward(x[0])[0])
        np.testing.assert_allclose(found["layer_000"].ravel(), expected, atol=1e-6)


def test_a_wrong_layer_is_named_and_the_old_file_is_kept(darkcli, detector, monkeypatch):
    monkeypatch.setitem(rules.RULES, ops.Upsample, bilinear)
    Path("m.onnx").write_text("old")
    before = sorted(Path().iterdir())

    result = darkcli("export", detector, "-o", "m.onnx", status=1)

    assert "differs from NumPy at layer 5 ([upsample], line " in result.stdout
    assert (sorted(Path().iterdir()), Path("m.onnx").read_text()) == (before, "old")
    assert "not verified" in darkcli("export", detector, "-o", "m.onnx", "--no-verify").stdout


def bilinear(g, op, node, x):
    return g.op("Resize", x, "", np.array([1.0, 1.0, *op.stride]), mode="linear")


def test_wrong_decoding_is_caught_in_the_files_own_outputs(darkcli, detector, monkeypatch):
    def reversed_constants(fragment):
        return {const: array[..., ::-1] for const, array in right(fragment).items()}

    right = rules.literals
    monkeypatch.setattr(rules, "literals", reversed_constants)

    record = json.loads(darkcli("export", detector, "-o", "m.onnx", "--json", status=1).stdout)

    assert (record["difference"]["tensor"], record["output"]) == ("boxes", None)
    assert not Path("m.onnx").exists()


XNOR = """
[net] width=32 height=32 channels=3
[convolutional] filters=32 size=3 pad=1 activation=linear
[convolutional] filters=8 size=3 pad=1 xnor=1 activation=linear
[convolutional] filters=8 size=1 activation=leaky
"""


def test_values_that_rounding_flips_before_an_xnor_layer_are_no_difference(darkcli, monkeypatch):
    def nudged(g, op, node, x):
        return g.op("Add", conv(g, op, node, x), 2e-3 * (node.layer == 0))

    conv = rules.RULES[ops.Conv]
    monkeypatch.setitem(rules.RULES, ops.Conv, nudged)
    args = "export", write_model("x", XNOR), "--tol", "5e-3", "-o", "m.onnx", "--json"

    assert json.loads(darkcli(*args).stdout)["verified"]["fed_from"] == 1
    monkeypatch.setattr("darkcli.darknet.ops.DISCONTINUOUS", ())
    assert json.loads(darkcli(*args, status=1).stdout)["difference"]["layer"] == 1


def test_a_wrong_layer_after_an_xnor_layer_is_still_caught(darkcli, monkeypatch):
    monkeypatch.setitem(rules.FUNCTIONS, "leaky", rules.FUNCTIONS["relu"])
    result = darkcli("export", write_model("x", XNOR), "-o", "m.onnx", status=1)
    assert "at layer 2 " in result.stdout


def test_the_written_file_is_checked_after_an_xnor_layer_too(darkcli, monkeypatch):
    def other(program, *args, **options):
        last = program.nodes[-1]
        last = last._replace(op=replace(last.op, activation=ops.LINEAR))
        return translate(program._replace(nodes=(*program.nodes[:-1], last)), *args, **options)

    translate = onnx_graph.translate
    monkeypatch.setattr(onnx_graph, "translate", other)
    darkcli("export", write_model("x", XNOR), "-o", "m.onnx", status=1)


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("bare.cfg . -o m.onnx", "name a .weights file"),
        ("tiny.cfg -o m.bin", ".onnx, .tflite, .param, .npz, .weights"),
        ("tiny.cfg -o -", ".onnx, .tflite, .param, .npz, .weights"),
        ("tiny.cfg -o tiny.weights", "also an input"),
        ("tiny.cfg --until 3 -o b.conv.3", "end it in .conv.4, or use --until 2"),
        ("tiny.cfg -o b.conv.99", "end it in .conv.9"),
        ("tiny.cfg --batch 2 -o p.npz", "--batch is for .onnx"),
        ("tiny.cfg --clear-seen -o m.onnx", "--clear-seen is for .weights"),
        ("tiny.cfg picture.png --no-verify -o m.onnx", "only to verify"),
        ("tiny.cfg --batch 0 -o m.onnx", "dynamic or a number"),
        ("tiny.cfg --tol nan -o m.onnx", "from 0 up"),
        ("tiny.cfg --until 2 --outputs boxes -o m.onnx", "whole network"),
        ("tiny.cfg --max-memory 100kB -o m.onnx", "--max-memory"),
        ("tiny.cfg -o missing/m.onnx", "cannot write"),
        ("bare.cfg -o m.onnx", "--random-weights"),
        ("classifier.cfg --outputs boxes -o m.onnx", "is a classifier"),
        ("tiny.cfg nan.weights -o m.onnx", "layer 0 gives NaN"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(darkcli, detector, args, says):
    write_cfg("bare.cfg", TINY_DETECTOR)
    write_model("classifier", TINY_CLASSIFIER)
    data = Path("tiny.weights").read_bytes()
    Path("nan.weights").write_bytes(data[:20] + b"\xff" * 4 + data[24:])
    before = {path: path.read_bytes() for path in Path().iterdir()}

    assert says in darkcli("export", *args.split(), status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_too_large_for_one_file_is_refused(darkcli, detector, monkeypatch):
    monkeypatch.setattr(graph, "MAX_BYTES", 1000)
    assert "2 GiB" in darkcli("export", detector, "-o", "m.onnx", status=2).stderr


@pytest.mark.parametrize("package", ["onnx", "onnxruntime"])
def test_without_the_extra_the_install_command_is_shown(darkcli, detector, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    Path("port.onnx").touch()

    for args in (
        "export -o m.onnx",
        "detect picture.png --engine onnxruntime",
        "compare picture.png --against port.onnx",
    ):
        assert "pip install onnx onnxruntime" in darkcli(*args.split(), status=2).stderr
    darkcli("export", "-o", "p.npz")


def test_a_model_that_sees_nothing_is_not_refused_for_rounding(darkcli, detector, rng):
    write_cfg("blind.cfg", """
        [net] width=32 height=32 channels=3 [convolutional] filters=6 size=1 activation=linear
        [yolo] mask=0 anchors=4,5 classes=1 num=1
    """)  # fmt: skip
    values = np.float32([0, 0, 0, 0, -12, 0, *rng.uniform(-0.5, 0.5, 18)])  # objectness near 6e-6
    Path("blind.weights").write_bytes(struct.pack("<3iq", 0, 2, 5, 0) + values.tobytes())

    darkcli("export", "blind.weights", "-o", "m.onnx")

    darkcli("compare", "blind.weights", "picture.png", "--against", "m.onnx")
    assert 0 < run_onnx("m.onnx", input=np.ones((1, 3, 32, 32), np.float32))["confs"].max() < 1e-4
