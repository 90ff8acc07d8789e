"""`export --outputs detections`, `--for frigate` and `--for tensorrt`."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from support import SHAPES
from support.exported import NET, TREE, editing, head, set_metadata

from darkcli import DarkcliError, export, load

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")

WEIGHTS = SHAPES / "backup/shapes_final.weights"
PICTURES = sorted((SHAPES / "valid").glob("*.png"))[:12]
YOLO = "[yolo] classes=2 num=2 anchors=3,3,4,3"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def random_model(text, **options):
    Path("x.tree").write_text(TREE)
    Path("m.cfg").write_text("\n".join(text.split()))
    return load("m.cfg", random_weights=True, engine="numpy", **options)


def table(detections):
    return np.array([[*d.xyxy, d.confidence, d.class_id] for d in detections]).reshape(-1, 6)


def rows_of(x):
    return onnxruntime.InferenceSession("m.onnx").run(["output0"], {"images": x})[0]


@pytest.mark.parametrize(
    "asked",
    [
        {"thresh": 0.3},
        {"nms": 0.1, "thresh": "disc=0.95,square=0.1"},
        {"nms": 0},
        {"agnostic_nms": True, "thresh": {"triangle": 0.6}},
    ],
)
def test_each_sample_of_a_batch_gets_its_own_detections(asked):
    model = load(WEIGHTS, engine="numpy")
    export(model, "m.onnx", outputs="detections", batch="dynamic", **asked)
    x = np.stack([*map(model.preprocess, PICTURES[2:6]), np.full((3, 128, 128), 0.5, "f4")])
    counts = []
    for sample, rows in zip(x, rows_of(x), strict=True):
        wanted = table(model.detect(sample, **asked))
        np.testing.assert_allclose(rows[: len(wanted)], wanted, atol=1e-3)
        assert rows.shape == (300, 6) and not rows[len(wanted) :].any()
        counts.append(len(wanted))
    assert max(counts) > 1 and min(counts) == 0


@pytest.mark.parametrize(
    "text",
    [
        head(14, YOLO),
        head(14, "[yolo] classes=2 num=2 anchors=9,9,14,12"),  # boxes that are alike once clipped
        head(14, f"{YOLO} new_coords=1"),  # probabilities over 1
        head(28, "[region] classes=9 num=2 anchors=3,3,4,3 softmax=1 tree=x.tree"),
        NET + "[connected] output=52 [detection] classes=3 num=2 side=2 coords=4",
        f"{NET} [crnn] output=14 hidden=4 size=1 pad=0 activation=linear {YOLO}",
    ],
)
def test_the_file_is_a_model_that_finds_the_same(text):
    model = random_model(text)
    assert export(model, "m.onnx", outputs="detections", thresh=0.02, nms=0.6).output
    x = np.random.default_rng(1).random((3, 5, 7), np.float32)
    wanted = table(model.detect(x, thresh=0.02, nms=0.6))
    assert len(wanted)
    found = table(load("m.onnx").detect(x, thresh=0.02, nms=0.6))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_score_must_be_above_the_threshold_and_nan_is_not_hidden():
    from darkcli.darknet.shape import Shape
    from darkcli.runtime.metadata import BuiltInNms
    from darkcli.tools.export.onnx_nms import build_nms

    shapes = {"boxes": (3, 1, 4), "confs": (3, 1), "objectness": (3, 1)}
    graph = build_nms(BuiltInNms((0.5,), 0.45, False, True), shapes, Shape(3, 10, 20), 1)
    given = {
        "boxes": [[0, 0, 0.1, 0.1], [0.2, 0.2, 0.3, 0.3], [0.5, -1, 2, 0.5]],
        "confs": [0.5, 0.9, 0.75],
        "objectness": [0.9, 0.5, 0.6],
    }
    given = {name: np.float32(own).reshape(1, *shapes[name]) for name, own in given.items()}
    session = onnxruntime.InferenceSession(graph)
    assert session.run(None, given)[0][0, :2].tolist() == [[10, 0, 20, 5, 0.75, 0], [0] * 6]
    given["confs"][0, 0] = np.nan
    assert np.isnan(session.run(None, given)[0]).all()


def test_a_wrong_nms_is_not_written_though_noise_has_no_objects(monkeypatch):
    from darkcli.tools.export import detections

    build = detections.build_nms
    monkeypatch.setattr(detections, "build_nms", lambda own, *a: build(own._replace(iou=0.7), *a))
    with pytest.warns(Warning, match="was not written"):
        result = export(WEIGHTS, "m.onnx", outputs="detections")
    assert result.difference.tensor == "output0" and not Path("m.onnx").exists()


def test_what_plain_iou_changes_is_counted():
    x = np.random.default_rng(1).random((3, 5, 7), np.float32)
    plain = set(random_model(head(14, YOLO)).detect(x, thresh=0.2))
    model = random_model(head(14, f"{YOLO} nms_kind=greedynms"))
    own = set(model.detect(x, thresh=0.2))
    nms = export(model, "m.onnx", x, outputs="detections", thresh=0.2).nms
    counts = nms.change.kept, nms.change.lost, nms.change.new
    assert counts == (len(own & plain), len(own - plain), len(plain - own))
    assert nms.change.lost and not nms.as_in_cfg


def test_it_refuses_what_is_not_built_in():
    export(WEIGHTS, "m.onnx", outputs="detections", thresh=0.3)
    model, original = load("m.onnx"), load(WEIGHTS)
    for asked, meant in (({}, 0.3), ({"thresh": 0.6}, 0.6)):
        wanted = table(original.detect(PICTURES[4], thresh=meant))
        np.testing.assert_allclose(table(model.detect(PICTURES[4], **asked)), wanted, atol=1e-3)
    for asked in ({"thresh": 0.1}, {"nms": 0.6}, {"nms": 0}, {"tile": 64}, {"agnostic_nms": True}):
        with pytest.raises(DarkcliError, match=r"threshold of 0\.3 and NMS at an IoU of 0\.45"):
            model.detect(PICTURES[4], **asked)


@pytest.mark.parametrize("said", [None, "[]", "{}", '{"thresholds": [0.3, 2], "iou": 0.4}'])
def test_damaged_metadata_is_refused(said):
    export(random_model(head(14, YOLO)), "m.onnx", outputs="detections", verify=False)
    with editing("m.onnx") as model:
        set_metadata(model, built_in_nms=said)
    with pytest.raises(DarkcliError, match="built_in_nms"):
        load("m.onnx")


def test_fp16_is_judged_before_its_threshold():
    options = {"outputs": "detections", "thresh": 0.9, "calibrate": PICTURES}
    result = export(load(WEIGHTS, threads=1), "m.onnx", precision="fp16", **options)
    assert result.agreement.drop < 1e-3 and result.nms.change.pictures == len(PICTURES)
    assert result.nms.change.kept == sum(len(load("m.onnx").detect(own)) for own in PICTURES)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.tflite", {"outputs": "detections"}, "for .onnx files only"),
        ("m.param", {"outputs": "detections"}, "for .onnx files only"),
        ("m.onnx", {"thresh": 0.3}, "is for outputs='detections'"),
        ("m.npz", {"nms": 0.3}, "is for outputs='detections'"),
        ("m.onnx", {"outputs": "detections", "thresh": 30}, "thresh"),
        ("m.onnx", {"outputs": "detections", "input_name": "output0"}, "already has a tensor"),
        ("m.tflite", {"target": "tensorrt"}, "writes ONNX"),
        ("m.weights", {"target": "frigate"}, "writes ONNX"),
        ("m.onnx", {"target": "frigate", "outputs": "boxes"}, "needs outputs='ultralytics'"),
        ("m.onnx", {"target": "frigate", "batch": 2}, "needs batch=1"),
        ("m.onnx", {"target": "frigate", "fit": "letterbox"}, "needs fit='stretch'"),
        ("m.onnx", {"target": "frigate", "until": 0}, "whole network"),
    ],
)
def test_contradictions(name, options, message):
    with pytest.raises(DarkcliError, match=message):
        export(random_model(head(14, YOLO)), name, **options)
    assert not list(Path().glob(f"{name}*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (head(14, YOLO).replace("channels=3", "channels=1"), "RGB"),
        (head(36, "[yolo] classes=31 num=1 anchors=3,3"), "more than 35 boxes"),
        (head(14, YOLO).replace("channels=3", "channels=3 letter_box=1"), "square"),
        (f"{NET} [crnn] output=14 hidden=4 size=1 pad=0 {YOLO}", "recurrent"),
        (f"{NET} [connected] output=3 [softmax]", "classifier"),
    ],
)
def test_what_frigate_would_misread_is_refused(text, message):
    with pytest.raises(DarkcliError, match=message):
        export(random_model(text), "m.onnx", target="frigate")


def test_frigate_gets_its_config_and_labels():
    names = ["7 up", "no", 'é: "x" #y']
    Path("own.names").write_text("\n".join(names), "utf-8")
    model = load(WEIGHTS, names="own.names", size=(160, 96))
    result = export(model, "a: b.onnx", target="frigate")
    assert result.files == ["a: b.onnx", "a: b-labels.txt"]
    assert Path(result.files[1]).read_text("utf-8") == '0 7 up\n1 no\n2 é: "x" #y\n'
    config = yaml.safe_load(result.config)
    assert config["objects"] == {"track": names}
    assert config["model"]["path"] == "/config/model_cache/a: b.onnx"
    assert (config["model"]["width"], config["model"]["height"]) == (160, 96)
    assert [own.shape for own in result.outputs] == [[1, 7, 900]]

    assert export(model, "a: b.onnx", target="frigate", verify=False).output  # the same labels
    Path("m-labels.txt").write_text("0 edited\n")
    with pytest.raises(DarkcliError, match="would be lost"):
        export(model, "m.onnx", target="frigate")
    assert not Path("m.onnx").exists()


@pytest.mark.filterwarnings("ignore:calibrating on only", "ignore:the verdict rests on only")
def test_tensorrt_gets_only_symmetric_int8_and_float_biases():
    model = load(WEIGHTS, threads=1)
    result = export(model, "m.onnx", target="tensorrt", precision="int8", calibrate=PICTURES)
    assert result.agreement.passed
    graph = onnx.load("m.onnx").graph
    arrays = {own.name: onnx.numpy_helper.to_array(own) for own in graph.initializer}
    rounding = [node for node in graph.node if node.op_type.endswith("uantizeLinear")]
    assert rounding
    for node in rounding:
        scale, zero = arrays[node.input[1]], arrays[node.input[2]]
        assert zero.dtype == np.int8 and not zero.any() and (scale > 0).all()
        if (weights := arrays.get(node.input[0])) is None:
            assert scale.size == 1
        else:
            assert weights.dtype == np.int8 and scale.size == len(weights)
    biases = [arrays[node.input[2]] for node in graph.node if node.op_type == "Conv"]
    assert all(own.dtype == np.float32 for own in biases)
