"""`darkcli export --precision` and `--input-name`, as a user runs them."""

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from PIL import Image
from support import ROOT, SHAPES, TINY_CLASSIFIER, write_model

import darkcli as dk
from darkcli.cli.render.export import echo_outcome
from darkcli.tools.agreement import samples
from darkcli.tools.export import model_file, reduction
from darkcli.tools.export.records import Speed

MODEL = SHAPES / "shapes.cfg", SHAPES / "backup/shapes_final.weights"
LSTM = "[net] inputs=6 [lstm] output=5 [connected] output=4 activation=linear [softmax]"


def run_onnx(path, **inputs):
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    return dict(zip((o.name for o in session.get_outputs()), session.run(None, inputs)))


def copy_pictures(split, count, folder, labels=True):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for picture in sorted((SHAPES / split).glob("*.png"))[:count]:
        for path in (picture, picture.with_suffix(".txt")) if labels else (picture,):
            shutil.copy(path, folder)
    return sorted(str(path) for path in Path(folder).glob("*.png"))


def write_project(folder, train, valid):
    for name, paths in ("train", train), ("valid", valid):
        (folder / f"{name}.txt").write_text("".join(f"{path}\n" for path in paths))
    entries = {"train": folder / "train.txt", "valid": folder / "valid.txt", "classes": 3}
    entries["names"] = SHAPES / "shapes.names"
    (folder / "obj.data").write_text("".join(f"{k}={v}\n" for k, v in entries.items()))
    return folder / "obj.data"


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """The example's model in int8: calibrated on 20 pictures, and verified on 16."""
    folder = tmp_path_factory.mktemp("int8")
    train, valid = (copy_pictures(s, n, folder / s) for s, n in (("train", 20), ("valid", 16)))
    data = write_project(folder, train, valid)
    return dk.export(dk.load(*MODEL), folder / "m.onnx", precision="int8", calibrate=data), data


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
def test_int8_is_small_and_scores_as_eval_says(shapes):
    result, data = shapes
    ours, theirs = (dk.evaluate(m, data).map for m in (dk.load(*MODEL), dk.load(result.output)))

    assert result.bytes == os.path.getsize(result.output) < 0.5 * MODEL[1].stat().st_size
    assert (result.agreement.scores.model, result.agreement.scores.port) == pytest.approx(
        (ours, theirs)
    )
    assert theirs > 0.96 * ours > 0.8


def test_a_data_file_calibrates_on_train_and_verifies_on_valid(shapes):
    document = shapes[0].to_dict()

    assert document["reduction"]["calibration"] == {"split": "train", "pictures": 20}
    assert [document["agreement"][key] for key in ("split", "pictures")] == ["valid", 16]
    assert document["verified"]["worst"]["error"] < 1e-4  # of the float model
    json.dumps(document, allow_nan=False)


def test_the_file_is_standard_with_float_input_and_outputs(shapes):
    model = onnx.load(shapes[0].output)
    onnx.checker.check_model(model, full_check=True)

    ends = {t.name: t.type.tensor_type.elem_type for t in (*model.graph.input, *model.graph.output)}
    assert ends == dict.fromkeys(("input", "boxes", "confs"), onnx.TensorProto.FLOAT)
    assert [(o.domain, o.version) for o in model.opset_import] == [("", 13)]
    assert {"QuantizeLinear", "DequantizeLinear"} < {node.op_type for node in model.graph.node}
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert metadata["precision"] == "int8" and not any(key.startswith("onnx") for key in metadata)
    assert model.producer_name == "darkcli"


def test_layers_are_listed_with_their_lines_and_sensitive_ones_are_in_float(shapes):
    layers, lines = shapes[0].reduction.layers, MODEL[0].read_text().splitlines()

    assert {lines[layer.line - 1] for layer in layers} == {"[convolutional]"}
    assert len(layers) == lines.count("[convolutional]")
    assert layers[0].sensitivity == max(layer.sensitivity for layer in layers)
    assert any(layer.in_float for layer in layers[:3]) and not layers[-1].in_float


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
def test_beyond_the_limit_the_status_is_1_and_an_old_file_stays(darkcli):
    copy_pictures("valid", 9, "few")
    Path("m.onnx").write_text("old")
    command = "export", *MODEL, "--precision", "int8", "--calibrate", "few", "-o", "m.onnx"

    result = darkcli(*command, "--max-drop", "0", "--keep-float", "0-2,19", status=1)

    assert Path("m.onnx").read_text() == "old"
    assert "m.onnx was not written, since in int8 it loses more" in result.stderr
    assert "calibrating on only 6 pictures" in result.stderr
    for text in ("cfg line", "4 layers kept in float: 0-2,19", "in 3 pictures:", "int8 fails"):
        assert text in result.stdout


def test_a_broken_quantisation_fails_at_the_default_limit(darkcli, monkeypatch):
    def clipping(steps, samples):
        found = calibrate(steps, samples)
        return found._replace(
            ranges={v: r._replace(scale=r.scale / 4) for v, r in found.ranges.items()}
        )

    calibrate = reduction.calibrate
    monkeypatch.setattr(reduction, "calibrate", clipping)
    copy_pictures("valid", 9, "few", labels=False)
    command = "export", *MODEL, "--precision", "int8", "--calibrate", "few", "-o", "m.onnx"

    document = json.loads(darkcli(*command, "--json", status=1).stdout)

    assert (document["output"], document["bytes"], Path("m.onnx").exists()) == (None, None, False)
    assert document["agreement"]["scores"] is None
    assert document["agreement"]["lost"] > document["agreement"]["kept"]


@pytest.fixture
def sides(monkeypatch):
    """Gives the pixels of the pictures that calibrated, and of those that verified."""
    seen = []

    def spying(function, place):
        def spy(*args):
            seen.append([feed.originals.tobytes() for _, feed in args[place].feeds()])
            return function(*args)

        return spy

    monkeypatch.setattr(reduction, "calibrate", spying(reduction.calibrate, 1))
    monkeypatch.setattr(model_file, "measure_agreement", spying(model_file.measure_agreement, 1))
    return seen


@pytest.fixture
def classifier(here, rng):
    """A quick model, and 9 pictures in all/ with a list of them."""
    Path("all").mkdir()
    for number in range(9):
        Image.fromarray(rng.integers(0, 256, (16, 16, 3), np.uint8)).save(f"all/{number}.png")
    Path("all.txt").write_text("".join(f"all/{number}.png\n" for number in range(9)))
    return "export", write_model("c", TINY_CLASSIFIER), "-o", "m.onnx", "--precision", "int8"


@pytest.mark.parametrize(
    ("data", "args", "counts"),
    [
        ("", "--calibrate all", (6, 3)),
        ("", "--calibrate all.txt", (6, 3)),
        ("", "--list all.txt", (6, 3)),
        ("", "--calibrate all/0.png --calibrate all/1.png", (1, 1)),
        ("train=all.txt", "--calibrate x.data", (6, 3)),
        ("valid=all.txt", "--calibrate x.data", (6, 3)),
        ("train=all.txt\nvalid=all.txt", "--calibrate x.data", (6, 3)),
        ("train=all.txt\nvalid=two.txt", "--calibrate x.data", (6, 3)),
        ("train=two.txt\nvalid=all.txt", "--calibrate x.data", (2, 7)),
        ("train=two.txt\nvalid=all.txt", "--calibrate x.data --split valid", (6, 3)),
    ],
)
def test_no_picture_both_calibrates_and_verifies(darkcli, classifier, sides, data, args, counts):
    Path("x.data").write_text(f"classes=6\n{data}\n")
    Path("two.txt").write_text("all/0.png\nall/1.png\n")

    result = darkcli(*classifier, *args.split())

    assert tuple(map(len, sides)) == counts
    assert set(sides[0]).isdisjoint(sides[1])
    assert f"first answers for {counts[1]} picture" in result.stdout


def test_copies_stay_on_one_side_and_a_bad_picture_is_left_out(darkcli, classifier, sides):
    for path in list(Path("all").iterdir()):
        Image.open(path).save(path.with_suffix(".bmp"))
    Path("all/empty.png").touch()

    result = darkcli(*classifier, "--calibrate", "all")

    assert (len(set(sides[0])), len(set(sides[1])), len({*sides[0], *sides[1]})) == (6, 3, 9)
    assert "empty.png" in result.stderr


def test_a_picture_that_was_saved_again_does_not_verify(darkcli, classifier, sides):
    train, valid = (copy_pictures(own, 4, own, labels=False) for own in ("train", "valid"))
    Image.open(train[0]).resize((200, 200)).save("valid/again.jpg", quality=90)
    Path("train.txt").write_text("\n".join(train))
    Path("valid.txt").write_text("\n".join([*valid, "valid/again.jpg"]))
    Path("x.data").write_text("classes=6\ntrain=train.txt\nvalid=valid.txt\n")

    result = darkcli(*classifier, "--calibrate", "x.data")

    assert tuple(map(len, sides)) == (4, 4)
    assert "not verifying on 1 picture of valid" in result.stderr


def test_of_many_pictures_only_so_many_are_used(darkcli, classifier, sides, monkeypatch):
    monkeypatch.setattr("darkcli.tools.export.precision.MOST_TO_CALIBRATE", 2)
    darkcli(*classifier, "--calibrate", "all")
    assert tuple(map(len, sides)) == (2, 4)


def test_a_video_is_sampled_evenly_and_its_end_is_held_out(darkcli, classifier, sides, monkeypatch):
    from support.clips import number_on, write_clip

    monkeypatch.setattr(samples, "MOST_FRAMES", 9)
    write_clip("clip.mp4", 27)

    result = darkcli(*classifier, "--calibrate", "clip.mp4")

    shown = [[np.frombuffer(x, np.uint8).reshape(48, 64, 3) for x in side] for side in sides]
    assert [list(map(number_on, side)) for side in shown] == [[0, 3, 6, 9, 12, 15], [18, 21, 24]]
    assert "first answers for 3 pictures" in result.stdout


def test_a_video_that_is_cut_short_gives_the_frames_that_it_has(darkcli, classifier):
    from support.clips import write_clip

    clip = write_clip("clip.mkv", 30)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    Path("none.mp4").write_bytes(b"\0\0\0\x18ftypisom")

    result = darkcli(*classifier, "--calibrate", "clip.mkv")
    refused = darkcli(*classifier, "--calibrate", "none.mp4", status=2)

    assert "warning: clip.mkv" in result.stderr and "wrote m.onnx" in result.stdout
    assert "error: none.mp4" in refused.stderr


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_region_tree_keeps_its_objectness(here, rng, precision):
    model = dk.load(ROOT / "tests/data/recorded_boxes/region-tree.cfg", random_weights=True)
    x = rng.random((8, *model.network.input_shape), np.float32)

    dk.export(model, "float.onnx")
    dk.export(model, "m.onnx", precision=precision, calibrate=x, layout="chw", verify=False)

    expected, found = (run_onnx(path, input=x[:1]) for path in ("float.onnx", "m.onnx"))
    assert list(found) == ["boxes", "confs", "objectness"]
    np.testing.assert_allclose(found["objectness"], expected["objectness"], atol=0.02)
    assert len(dk.load("m.onnx").detect(x[0], layout="chw")) > 0


def test_a_model_without_names_gets_those_of_the_data_file(darkcli, classifier):
    Path("things.txt").write_text("\n".join("uvwxyz"))
    Path("x.data").write_text("classes=6\ntrain=all.txt\nnames=things.txt\n")
    darkcli(*classifier, "--calibrate", "x.data")
    assert list(dk.load("m.onnx").names) == list("uvwxyz")


def test_one_picture_can_calibrate_but_not_also_verify(darkcli, classifier):
    refused = darkcli(*classifier, "--calibrate", "all/0.png", status=2)
    result = darkcli(*classifier, "--calibrate", "all/0.png", "--no-verify")

    assert "at least 2 different pictures" in refused.stderr
    assert "not verified" in result.stdout and "speed" not in result.stdout


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize(("outputs", "batch"), [("raw", 3), ("boxes", "dynamic")])
def test_every_form_works_in_every_precision(here, precision, outputs, batch):
    model, paths = dk.load(*MODEL), copy_pictures("valid", 12, "few")
    form = {"outputs": outputs, "batch": batch}
    smaller = {} if precision == "fp32" else {"calibrate": [Image.open(path) for path in paths]}
    x = np.stack([model.preprocess(path) for path in paths[4:7]])

    dk.export(model, "float.onnx", **form)
    dk.export(model, "m.onnx", precision=precision, input_name="frame", **form, **smaller)

    expected, found = run_onnx("float.onnx", input=x), run_onnx("m.onnx", frame=x)
    assert list(found) == list(expected)
    for name in found.keys() - {"boxes"}:
        assert np.linalg.norm(found[name] - expected[name]) < 0.15 * np.linalg.norm(expected[name])


def test_fp16_halves_the_file_and_keeps_the_boxes(darkcli):
    copy_pictures("valid", 8, "few")
    command = "export", *MODEL, "--precision", "fp16", "-o", "m.onnx", "--json"

    document = json.loads(darkcli(*command, "--calibrate", "few").stdout)

    agreement, reduction = document["agreement"], document["reduction"]
    assert (agreement["pictures"], agreement["lost"], agreement["new"]) == (8, 0, 0)
    assert agreement["scores"]["port"] > 0.99 * agreement["scores"]["model"] > 0
    assert document["bytes"] < 0.55 * reduction["float_bytes"]


def test_fp16_without_pictures_is_held_to_numpy_and_says_so(darkcli, detector):
    command = "export", detector, "--precision", "fp16", "-o", "m.onnx"

    darkcli(*command, "--tol", "1e-5", status=1)
    assert not Path("m.onnx").exists()
    result = darkcli(*command)

    assert "(tolerance 0.2)" in result.stdout
    assert "its predictions were not compared" in result.stdout


def test_fp16_takes_a_recurrent_network_and_a_cut_one(darkcli, detector):
    darkcli("export", write_model("r", LSTM), "--precision", "fp16", "-o", "r.onnx")
    darkcli("export", detector, "--until", "1", "--precision", "fp16", "-o", "cut.onnx")

    inputs = {t.name: t.type.tensor_type.elem_type for t in onnx.load("r.onnx").graph.input}
    assert inputs == dict.fromkeys(("input", "layer_000_h_in", "layer_000_c_in"), 1)


@pytest.mark.parametrize(
    ("ms", "says"),
    [(3.0, "1.5 times SLOWER"), (2.0, "no faster than float"), (1.0, "2.0 times as fast")],
)
def test_the_speed_is_said_plainly(shapes, capsys, monkeypatch, ms, says):
    result, _ = shapes
    monkeypatch.setattr(result.reduction, "speed", Speed(ms=ms, float_ms=2.0, threads=1))

    echo_outcome(result, result.reduction)

    text = capsys.readouterr().out
    assert says in text
    assert ("int8 still pays" in text) == (ms >= 2)


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("tiny.cfg --precision int8", "int8 needs pictures"),
        ("tiny.cfg --calibrate picture.png", "--calibrate is for --precision fp16 or"),
        ("tiny.cfg --keep-float 0", "--keep-float is for --precision"),
        ("tiny.cfg --precision fp16 --max-drop 0.1", "--max-drop is for the pictures of"),
        ("tiny.cfg --precision fp16 --calibrate . --max-drop 0 --no-verify", "--no-verify skips"),
        ("tiny.cfg --precision int8 --calibrate . --until 1", "with --until there are no boxes"),
        ("tiny.cfg --precision int8 --calibrate . --keep-float 99", "there is no layer 99"),
        ("tiny.cfg --precision int8 --calibrate . --keep-float conv", "no layer to quantise"),
        ("tiny.cfg --precision int8 --calibrate nowhere", "nowhere"),
        ("tiny.cfg --precision int8 --calibrate . -o no/m.onnx", "no/m.onnx"),
        ("tiny.cfg . --precision int8", "only --calibrate takes several pictures"),
        ("tiny.cfg --precision fp16 -o m.npz", "--precision is for .onnx"),
        ("tiny.cfg --input-name boxes", "already has a tensor named 'boxes'"),
        ("tiny.cfg --input-name=", "--input-name must be a name"),
        ("r.cfg --precision int8 --calibrate .", "layer 0 is recurrent"),
        ("x.cfg --precision int8 --calibrate .", "layer 0 jumps between values"),
        ("f.cfg --precision int8 --calibrate .", "gives no boxes or classes"),
    ],
)
def test_what_cannot_be_done_is_refused_with_the_reason(darkcli, detector, args, says):
    write_model("r", LSTM)
    write_model("x", TINY_CLASSIFIER.replace("batch_normalize=1", "xnor=1"))
    write_model("f", "[net] width=8 height=8 channels=3 [convolutional] filters=2 size=1")

    result = darkcli("export", "-o", "m.onnx", *args.split(), status=2)

    assert says in result.stderr
    assert not Path("m.onnx").exists()


def test_the_library_stays_quiet_and_leaves_the_process_alone(classifier):
    code = """
import logging, os, sys, tempfile, warnings
import darkcli
warnings.simplefilter("ignore", darkcli.DarkcliWarning)
tempfile.tempdir = "no such folder"
before = list(sys.path), sorted([*os.listdir(), "m.onnx"])
for precision in ("int8", "fp16"):
    assert darkcli.export("c.cfg", "m.onnx", precision=precision, calibrate="all").output
assert (sys.path, sorted(os.listdir())) == before
assert not logging.root.handlers
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
