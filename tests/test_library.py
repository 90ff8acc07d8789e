"""Each command's work is one public call, whose record is the command's JSON."""

import dataclasses
import io
import json
import logging
import re
import typing
import warnings
from pathlib import Path

import numpy as np
import pytest
from contract.surface import set_up
from PIL import Image
from support import SHAPES, needs_onnx

import darkcli as dk
from darkcli.cli.app import SECTIONS
from darkcli.common.wording import in_shell

PICTURE = "0004.png"
LOG = SHAPES.parent / "train.log.gz"
CALLS = {
    "parse odd.cfg --layers net,0,route": lambda: dk.parse("odd.cfg", layers="net,0,route"),
    "parse broken.cfg": lambda: dk.parse("broken.cfg"),
    "summary shapes.weights --top 3": lambda: dk.summarize("shapes.weights", top=3),
    "summary yolov3 --size 64 --layers 1,2": lambda: dk.summarize("yolov3", size=64, layers=[1, 2]),
    "check wrong.cfg cut.weights": lambda: dk.check("wrong.cfg", Path("cut.weights")),
    "check odd.cfg --select K": lambda: dk.check("odd.cfg", select="K"),
    "weights shapes.weights": lambda: dk.inspect_weights("shapes.weights"),
    "weights shapes.cfg cut.weights": lambda: dk.inspect_weights("shapes.cfg", "cut.weights"),
    "diff shapes.cfg odd.cfg": lambda: dk.diff("shapes.cfg", "odd.cfg"),
    "diff shapes.weights early.weights": lambda: dk.diff("shapes.weights", "early.weights"),
    f"forward shapes.cfg {PICTURE} --until 3": lambda: dk.forward("shapes.cfg", PICTURE, until=3),
    f"forward classifier.cfg {PICTURE}": lambda: dk.forward("classifier.cfg", PICTURE),
    f"backward shapes.cfg {PICTURE} --class 1": lambda: dk.backward("shapes.cfg", PICTURE, 1),
    f"detect shapes.cfg {PICTURE} --why disc": lambda: dk.detect("shapes.cfg", PICTURE, why="disc"),
    f"classify classifier.cfg {PICTURE} --random-weights": lambda: dk.classify(
        dk.load("classifier.cfg", random_weights=True, reuse=False), PICTURE
    ),
    f"compare shapes.cfg {PICTURE} --against forward.npz": lambda: dk.compare(
        "shapes.cfg", PICTURE, "forward.npz"
    ),
    "export shapes.cfg -o x.npz": lambda: dk.export("shapes.cfg", "x.npz"),
    "export shapes.weights -o x.conv.3": lambda: dk.export(dk.load("shapes.weights"), "x.conv.3"),
    "export shapes.cfg -o x.onnx": lambda: dk.export("shapes.cfg", "x.onnx"),
    "retarget shapes.cfg --keep 2,disc --set net.batch=4 -o new": lambda: dk.retarget(
        "shapes.cfg", "new", keep=[2, "disc"], set={"net.batch": 4}
    ),
    "dataset shapes.cfg LABELLED": lambda: dk.inspect_dataset(SHAPES / "valid", "shapes.cfg"),
    "anchors shapes.cfg LABELLED": lambda: dk.fit_anchors(SHAPES / "valid", "shapes.cfg"),
    "eval shapes.cfg LABELLED": lambda: dk.evaluate(dk.load("shapes.cfg"), SHAPES / "valid"),
    "inspect PROJECT": lambda: dk.inspect_project(SHAPES),
    "log LOG": lambda: dk.inspect_log(LOG),
    "tensor show x.bin --raw 3x4 --slice 1": lambda: dk.describe_array(
        dk.read_array("x.bin", raw=(3, 4)), "1", name="x.bin"
    ),
}


@pytest.fixture
def model(here):
    set_up()
    return dk.load("shapes.cfg")


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize(
    "line", [pytest.param(line, marks=needs_onnx if "onnx" in line else ()) for line in CALLS]
)
def test_a_record_is_the_commands_json(darkcli, model, capsys, line):
    with in_shell():  # advice names flags there, and parameters here
        record = CALLS[line]()
    paths = {"LABELLED": SHAPES / "valid", "LOG": LOG, "PROJECT": SHAPES}
    words = [paths.get(word, word) for word in line.split()]
    assert capsys.readouterr() == ("", "")
    assert record.to_dict() == json.loads(darkcli(*words, "--json", status=None).stdout)
    assert not any("Any" in str(field.type) for field in dataclasses.fields(record))


def test_every_command_with_json_is_among_those():
    commands = {name for names in SECTIONS.values() for name in names}
    assert commands - {line.split()[0] for line in CALLS} == {"report", "preprocess"}


def test_no_call_returns_an_untyped_dict():
    for name in dk.__all__:
        if name.islower():
            returned = getattr(dk, name).__annotations__["return"]
            assert "Any" not in str(returned) and typing.get_origin(returned) is not dict, name


def test_report_and_preprocess_give_what_the_commands_write(darkcli, model):
    darkcli("report", "shapes.cfg", PICTURE, "-o", "a.html")
    assert dk.report("shapes.cfg", page := io.BytesIO(), PICTURE).bytes == len(page.getvalue())
    assert page.getvalue() == Path("a.html").read_bytes()
    darkcli("preprocess", "shapes.cfg", PICTURE, "-o", "x.npy")
    assert np.array_equal(model.preprocess(PICTURE), np.load("x.npy"))


def test_why_and_drawing_are_calls_of_their_own(darkcli, model):
    result = darkcli("detect", "shapes.cfg", PICTURE, "--why=disc", "--draw=a.png", "--json")
    why = dk.why(dk.load("shapes.cfg", reuse=False), PICTURE, "disc")
    assert why.to_dict() == json.loads(result.stdout)["why"]
    found, rgb = dk.detect("shapes.cfg", PICTURE).detections, np.array(Image.open(PICTURE))
    for picture, bgr in ((PICTURE, False), (rgb[..., ::-1], True), (rgb.transpose(2, 0, 1), False)):
        assert np.array_equal(dk.draw_detections(picture, found, bgr=bgr), Image.open("a.png"))
    assert np.array_equal(rgb, Image.open(PICTURE))


def test_a_loaded_model_serves_every_tool_and_still_runs(model):
    expected = model.detect(PICTURE)
    assert dk.compare(model, PICTURE, "forward.npz").first_divergence is None
    gradients = dk.backward(model, PICTURE)
    assert gradients.target.value == pytest.approx(expected[0].confidence, abs=1e-5)
    assert gradients.at_input.shape == (3, 128, 128)
    written = dk.retarget(model, "new", to=["ring", "disc"]).written
    assert dk.load(written.weights).names == ("ring", "disc")
    assert dk.report(model, "a.html", PICTURE).output == "a.html"
    assert model.detect(PICTURE) == expected


def test_what_is_guessed_is_logged_and_random_weights_are_warned_of(model, caplog):
    with caplog.at_level(logging.INFO, "darkcli"):
        dk.load("shapes.weights")
    assert caplog.messages == ["using shapes.cfg, which is named like the weights"]
    lazy = dk.load("classifier.cfg", lazy=True)
    with pytest.warns(dk.DarkcliWarning, match="random weights"):
        assert dk.forward(lazy, PICTURE).seed == 0
    with pytest.raises(dk.DarkcliError, match="no weights"):
        lazy.classify(PICTURE)


def cut_image():
    return Image.open(io.BytesIO(Path(PICTURE).read_bytes()[:900]))


def closed_image():
    with Image.open(PICTURE) as image:
        return image


WRONG = [
    (lambda m: m.forward(PICTURE, keep=5), "keep must be a list"),
    (lambda m: m.forward(PICTURE, keep=["yolo"]), "each of keep must be a whole number"),
    (lambda m: m.forward(np.zeros((3, 64, 64))), r"x: .*fit='stretch'.*size=\(64, 64\)"),
    (lambda m: m.detect([PICTURE, PICTURE]), "picture must be one input"),
    (lambda m: m.detect(cut_image()), "picture: .*cut short"),
    (lambda m: m.detect(closed_image()), "picture: .*closed"),
    (lambda m: m.detect(None), "picture must be .*imread"),
    (lambda m: m.detect([[1, 2], [3]]), "picture must be"),
    (lambda m: m.detect("shapes.names"), "neither a picture nor an array"),
    (lambda m: m.detect(PICTURE, thresh="0.5"), "thresh must be a number from 0 to 1"),
    (lambda m: m.detect(PICTURE, nms=45), "nms must be a number from 0 to 1"),
    (lambda m: m.detect(PICTURE, fit="pad"), "fit must be 'stretch'"),
    (lambda m: m.detect(np.zeros((3, 9, 3), np.uint8)), "layout='chw' or layout='hwc'"),
    (lambda m: m.classify(PICTURE), r"darkcli.detect\(\)"),
    (lambda m: dk.load(["shapes.cfg"]), "cfg must be a path"),
    (lambda m: dk.load("shapes.cfg", 3), "weights must be a path"),
    (lambda m: dk.load("shapes.cfg", names=["a", "b"]), "names must be a path"),
    (lambda m: dk.load("shapes.cfg", size="64x64"), "size must be"),
    (lambda m: dk.load("shapes.cfg", dialect="yolo"), "dialect must be"),
    (lambda m: dk.load("shapes.cfg", threads=0), "threads must be at least 1"),
    (lambda m: dk.load("shapes.cfg", engine="torch"), "engine must be"),
    (lambda m: dk.load("shapes.cfg", engine="numpy", provider="CUDA"), "engine='onnxruntime'"),
    (lambda m: dk.load("shapes.cfg", max_memory="2GB"), "max_memory must be"),
    (lambda m: dk.load("shapes.cfg", max_memory=1000), "raise max_memory="),
    (lambda m: dk.load("classifier.cfg"), "random_weights=True"),
    (lambda m: dk.summarize("shapes.cfg", layers=5), "layers must be a list"),
    (lambda m: dk.summarize("shapes.cfg", layers=[99]), r"darkcli.summarize\(\)"),
    (lambda m: dk.summarize("shapes.cfg", sort="size"), "sort must be"),
    (lambda m: dk.check(["shapes.cfg"]), "each of paths must be a path"),
    (lambda m: dk.check("x.bin"), "cfg='x.bin'"),
    (lambda m: dk.check("shapes.cfg", target="opencv"), "target must be"),
    (lambda m: dk.diff("shapes.cfg", "shapes.weights"), r"darkcli.check\(\)"),
    (lambda m: dk.forward(m.network, PICTURE), "model must be"),
    (lambda m: dk.forward(m, PICTURE, output="y.npy"), "output= writes one array.*dump="),
    (lambda m: dk.backward(m, PICTURE, "disc", layer=2), "class_= and layer="),
    (lambda m: dk.backward(m, PICTURE, 1.5), "class_ must be"),
    (lambda m: dk.compare(m, PICTURE, "forward.npz", tol=-1), "tol must be"),
    (lambda m: dk.export(m, "x.npz", verify=False), "verify=False is for .onnx"),
    (lambda m: dk.export(m, "x.onnx", batch=0), "batch must be at least 1"),
    (lambda m: dk.export(m, "x.conv.3", until=7), "until=2"),
    (lambda m: dk.retarget(m, "new"), "keep=, to="),
    (lambda m: dk.retarget(m, "new", keep=2), "keep must be a list"),
    (lambda m: dk.retarget(m, "new", to=["a\nb"]), "to must be"),
    (lambda m: dk.retarget(m, "new", set={"net.channels": 1}), "weights=False"),
    (lambda m: dk.evaluate(None, "."), "either a model, or None and results="),
    (lambda m: dk.evaluate(m, ".", metric="voc"), "metric must be"),
    (lambda m: dk.evaluate(m, ".", metric="coco", iou=0.7), "iou= is fixed by metric='coco'"),
    (lambda m: dk.rank_checkpoints(m, ".", sizes=64), "sizes must be a list"),
    (lambda m: dk.draw_detections(PICTURE, [(0, 0, 5, 5)]), "detections must be"),
    (lambda m: dk.inspect_log(["a.log"]), "log must be a path"),
    (lambda m: dk.read_array("x.bin"), "raw="),
    (lambda m: dk.activate([1], "silu"), "activation must be"),
]


@pytest.mark.parametrize("call, says", WRONG, ids=[says for _, says in WRONG])
def test_a_wrong_argument_is_named_as_a_parameter(model, call, says):
    with warnings.catch_warnings(), pytest.raises(dk.DarkcliError, match=says) as caught:
        warnings.simplefilter("error")
        call(model)
    assert not re.search(r"--[a-z]|`darkcli ", str(caught.value))


def test_a_bad_input_can_be_told_from_a_bad_request(model):
    with pytest.raises(dk.InputError, match="missing"):
        model.detect("missing.png")
    with pytest.raises(dk.DarkcliError, match="no class") as caught:
        dk.detect(model, "missing.png", why="dog")
    assert not isinstance(caught.value, dk.InputError)
