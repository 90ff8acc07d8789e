"""An exported file as a model. Its boxes are held against Darknet's in test_recorded_boxes.py."""

import json
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, SHAPES, TINY_CLASSIFIER, TINY_DETECTOR, needs_onnx, write_model
from support.exported import as_first_release, editing

import darkcli as library

pytestmark = needs_onnx
STORED = ROOT / "tests/contract/45e6cdf"
RECORDED = ROOT / "tests/data/recorded_boxes"
RECURRENT = """
[net] width=8 height=8 channels=3 time_steps=1
[crnn] size=3 pad=1 output=4 hidden=4 activation=leaky
[convolutional] filters=7 size=1 activation=linear
[yolo] mask=0 anchors=2,2 classes=2 num=1
"""


@pytest.fixture
def exported(detector):
    library.export(detector, "m.onnx")
    return "m.onnx"


def assert_same(found, expected):
    assert expected
    assert [(d.class_id, d.name) for d in found] == [(d.class_id, d.name) for d in expected]
    numbers = [[[d.confidence, *d.xywhn] for d in own] for own in (found, expected)]
    np.testing.assert_allclose(*numbers, atol=1e-4)


def test_the_file_alone_is_enough_and_is_named_in_the_result(darkcli, detector, exported):
    expected = library.load(detector).detect("picture.png")
    for suffix in ("cfg", "weights", "names"):
        Path(f"tiny.{suffix}").unlink()

    result = darkcli("detect", "picture.png", exported, "--json")

    found = json.loads(result.stdout)
    assert (found["cfg"], found["weights"], result.stderr) == ("tiny.cfg", "m.onnx", "")
    assert_same([library.Detection(**d) for d in found["detections"]], expected)


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
def test_the_fit_is_the_files_unless_another_is_asked_for(detector, fit):
    library.export(detector, "m.onnx", fit="letterbox")
    own, weights = library.load("m.onnx"), library.load(detector)
    assert_same(own.detect("picture.png"), weights.detect("picture.png", fit="letterbox"))
    assert_same(own.detect("picture.png", fit=fit), weights.detect("picture.png", fit=fit))
    assert (
        own.preprocess("picture.png", fit=fit) == weights.preprocess("picture.png", fit=fit)
    ).all()


def test_the_options_of_detect_work(darkcli, exported):
    Path("fr.names").write_text("chat\nchien\n")
    options = "--class chien --draw out.png --provider cpu --threads 1 --max-memory 1GB --json"
    result = darkcli("detect", exported, "fr.names", "picture.png", *options.split())
    assert {d["name"] for d in json.loads(result.stdout)["detections"]} == {"chien"}
    assert Path("out.png").exists() and "warning" not in result.stderr


def test_the_same_names_in_another_order_rename_nothing(darkcli, exported):
    Path("other.names").write_text("dog\ncat\n")
    result = darkcli("detect", exported, "other.names", "picture.png")
    assert "keeps its own class names" in result.stderr
    assert library.load(exported, names="other.names").names == ("cat", "dog")


def test_a_file_without_names_takes_those_named_like_it(detector):
    Path("tiny.names").unlink()
    library.export(detector, "m.onnx")
    assert library.load("m.onnx").names == ()
    Path("m.names").write_text("a\nb\n")
    assert library.load("m.onnx").names == ("a", "b")


def test_random_weights_are_pointed_out(darkcli, detector):
    darkcli("export", detector, "--random-weights", "--seed", 7, "-o", "m.onnx")
    result = darkcli("detect", "m.onnx", "picture.png", "--json")
    assert json.loads(result.stdout)["seed"] == 7 and "values mean nothing" in result.stderr


def test_a_cfg_beside_it_is_said_to_be_unused(darkcli, detector, exported):
    assert "tiny.cfg is not used" in darkcli("detect", detector, exported, "picture.png").stderr


def test_the_input_may_have_any_name(detector, exported):
    with editing(exported) as model:
        model.graph.input[0].name = model.graph.node[0].input[0] = "frame"
    assert_same(*(library.load(m).detect("picture.png") for m in (exported, detector)))


@pytest.mark.parametrize("precision, tolerance", [("fp16", 0.01), ("int8", 0.1)])
def test_a_file_converted_by_onnxruntime_still_works(here, precision, tolerance):
    import onnx
    from onnxruntime.quantization import quantize_static
    from onnxruntime.transformers.float16 import convert_float_to_float16

    weights, picture = (
        library.load(SHAPES / "backup/shapes_final.weights"),
        SHAPES / "valid/0004.png",
    )
    library.export(weights, "m.onnx")
    if precision == "fp16":
        onnx.save(convert_float_to_float16(onnx.load("m.onnx"), keep_io_types=True), "small.onnx")
    else:
        samples = iter([{"input": weights.preprocess(picture)[None]}, None])
        reader = SimpleNamespace(get_next=samples.__next__)
        quantize_static(
            "m.onnx", "small.onnx", reader, op_types_to_quantize=["Conv"], reduce_range=True
        )

    found, expected = library.load("small.onnx").detect(picture)[0], weights.detect(picture)[0]

    assert found.name == expected.name and found.confidence != expected.confidence
    assert found.xywhn == pytest.approx(expected.xywhn, abs=tolerance)


def test_without_the_extra_the_install_command_is_shown(darkcli, exported, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnx" in darkcli("detect", exported, "picture.png", status=2).stderr


@pytest.mark.parametrize("batch", [1, 2, "dynamic"])
def test_a_recurrent_file_remembers_until_it_is_reset(here, rng, batch):
    cfg = write_model("r", RECURRENT)
    library.export(cfg, "r.onnx", batch=batch)
    own, weights = library.load("r.onnx"), library.load(cfg)
    frame = rng.random((3, 8, 8), np.float32)
    steps = [own.detect(frame, thresh=0.01) for _ in range(3)]
    for step in steps:
        assert_same(step, weights.detect(frame, thresh=0.01))
    own.reset()
    assert own.detect(frame, thresh=0.01) == steps[0] != steps[1]


def test_a_pickle_holds_the_model_once_and_needs_no_file(exported):
    model, size = library.load(exported, lazy=True), Path(exported).stat().st_size
    expected = model.detect("picture.png")
    Path(exported).unlink()
    for stored in map(pickle.dumps, (model, model.for_worker(1))):
        assert size < len(stored) < 2 * size
        assert_same(pickle.loads(stored).detect("picture.png"), expected)


def test_threads_and_processes_share_a_model(exported, rng):
    model, frames = library.load(exported), list(rng.integers(0, 256, (8, 20, 30, 3), np.uint8))
    expected = list(map(model.detect, frames))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.detect, frames)) == expected
    for found, own in zip(model.detect_many(frames, jobs=2), expected, strict=True):
        assert_same(found, own)


def test_a_box_of_infinite_size_covers_the_picture_as_it_does_with_weights(detector):
    weights = library.read_weights(detector)
    weights[2]["biases"][2:7] = 200, 200, 20, 20, -20
    library.export(library.load(weights), "m.onnx", verify=False)
    best = library.load("m.onnx").detect("picture.png")[0]
    assert best.xyxy == library.load(weights).detect("picture.png")[0].xyxy == (0, 0, 60, 40)


def test_nan_is_an_error_and_not_an_empty_picture(detector, exported):
    with pytest.raises(library.InputError, match="starts in the input itself"):
        library.load(exported).detect(np.full((3, 32, 32), np.nan, np.float32))
    weights = library.read_weights(detector)
    for layer in (0, 1):
        weights[layer]["weights"][:] *= 1e30
    library.export(library.load(weights), "huge.onnx", verify=False)
    with pytest.raises(library.InputError, match=r"starts in huge\.onnx"):
        library.load("huge.onnx").detect("picture.png")
    weights[1]["weights"][0] = np.nan
    library.export(library.load(weights), "nan.onnx", verify=False)
    with pytest.raises(library.DarkcliError, match=r"weights have NaN.*layer_001"):
        library.load("nan.onnx")


def test_the_first_releases_own_file_works_with_a_note(darkcli):
    (file,) = STORED.rglob("model.onnx")
    picture = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    np.save("x.npy", picture)
    result = darkcli("detect", file, "x.npy", "--thresh", 0.001, "--json")
    assert json.loads(result.stdout)["detections"] and "plain IoU is used" in result.stderr


def test_a_first_releases_file_has_plain_nms_and_counted_flops(detector):
    greedy = write_model("g", TINY_DETECTOR.replace("[yolo]", "[yolo] nms_kind=greedynms"))
    shutil.copy("tiny.names", "g.names")
    library.export(greedy, "g.onnx")
    as_first_release("g.onnx")
    old, plain = library.load("g.onnx"), library.load(detector)
    assert_same(old.detect("picture.png"), plain.detect("picture.png"))
    assert old.detect("picture.png") != library.load(greedy).detect("picture.png")
    assert old.network.flops == plain.network.flops


def test_a_first_releases_classifier_works(detector):
    cfg = write_model("c", TINY_CLASSIFIER)
    library.export(cfg, "c.onnx")
    as_first_release("c.onnx")
    found, expected = (library.classify(m, "picture.png").predictions for m in ("c.onnx", cfg))
    assert [p.class_id for p in found] == [p.class_id for p in expected]


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize(
    "name, options, new, old",
    [
        ("yolo", {"outputs": "raw"}, "raw heads.*outputs='boxes'", "raw layers"),
        ("yolo", {"until": 0}, "a layer's values.*without until=", "raw layers"),
        ("detection", {"outputs": "raw"}, "raw heads", "whether its output is a classifier's"),
        ("region-tree", {}, None, "does not store the objectness.*export it again"),
        ("classifier-tree", {}, None, "does not store the class tree.*export it again"),
    ],
)
def test_a_file_that_cannot_predict_rightly_is_refused(here, name, options, new, old):
    library.export(library.load(RECORDED / f"{name}.cfg", random_weights=True), "m.onnx", **options)
    if new:
        with pytest.raises(library.DarkcliError, match=new):
            library.load("m.onnx")
    as_first_release("m.onnx")
    with pytest.raises(library.DarkcliError, match=old):
        library.load("m.onnx")


@pytest.mark.parametrize(
    "command, message",
    [
        ("detect picture.png --why cat", "--why needs a network's cfg and layers"),
        ("detect picture.png --size 64", "its input is fixed at 32x32"),
        ("detect picture.png --dialect pjreddie", "it computes as the alexeyab dialect does"),
        ("detect picture.png --random-weights", "contradicts the weights"),
        ("detect picture.png tiny.weights", "one weights file is needed"),
        ("detect picture.png --max-memory 1kB", "that --max-memory allows"),
        ("detect picture.png --provider Nowhere", "no provider 'Nowhere'"),
        ("classify picture.png", "m.onnx: this network is a detector"),
        ("forward picture.png", "`darkcli forward` needs a network's cfg"),
        ("backward picture.png", "`darkcli backward` needs a network's cfg"),
        ("summary", "`darkcli summary` needs a network's cfg"),
        ("check", "`darkcli check` needs a network's cfg"),
        ("export -o again.onnx", "`darkcli export` needs a network's cfg"),
        ("diff tiny.weights", "m.onnx: this needs a network's cfg"),
    ],
)
def test_commands_say_what_a_file_cannot_do(darkcli, exported, command, message):
    result = darkcli(*command.split(), exported, status=2)
    assert message in " ".join(result.stderr.split()) and not result.stdout


@pytest.mark.parametrize(
    "call",
    [
        lambda path: library.load(path).forward("picture.png"),
        lambda path: library.load(path).network.layers,
        lambda path: library.forward(path, "picture.png"),
        lambda path: library.backward(path, "picture.png"),
        lambda path: library.why(path, "picture.png", "cat"),
        lambda path: library.compare(path, "picture.png", path),
        lambda path: library.export(path, "x.npz"),
        lambda path: library.report(path, "x.html"),
        lambda path: library.retarget(path, "x.cfg", classes=3),
        library.read_weights,
        library.inspect_weights,
        library.summarize,
        library.parse,
    ],
)
def test_functions_that_need_layers_say_so(exported, call):
    with pytest.raises(library.DarkcliError, match=r"m\.onnx: this needs a network's cfg"):
        call(exported)
