import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import TINY_CLASSIFIER, TINY_DETECTOR, write_cfg, write_model

from darkcli import load, read_network
from darkcli.darknet.network import lower
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.weights.initial import random_weights
from darkcli.tools.explain.saliency import Heatmap


def backward(darkcli, *args):
    return json.loads(darkcli("backward", *args, "--json").stdout)


def test_the_default_target_is_the_top_detection(darkcli, detector):
    found = json.loads(darkcli("detect", "picture.png", "--json").stdout)["detections"]
    for options, best in [([], found[0])] + [
        (["--class", name], next(d for d in found if d["class_id"] == class_id))
        for name, class_id in [("cat", 0), ("DOG", 1), ("1", 1)]
    ]:
        target = backward(darkcli, "picture.png", *options)["target"]
        assert (target["kind"], target["name"]) == ("box", best["name"])
        assert [target["value"], *target["xyxy"]] == pytest.approx(
            [best["confidence"], *best["xyxy"]], abs=1e-3
        )


def test_the_saved_gradient_predicts_what_classify_does(darkcli, rng):
    model = load(write_model("c", TINY_CLASSIFIER))
    x = rng.random((3, 16, 16), np.float32)
    np.save("x.npy", x)
    darkcli("backward", "x.npy", "--class", 4, "-o", "g.npy")
    gradient = np.load("g.npy")
    step = 0.01 * gradient / np.linalg.norm(gradient)
    ahead, behind = (np.asarray(model.forward(x + s)[4]).ravel()[4] for s in (step, -step))
    assert (ahead - behind) / 0.02 == pytest.approx(np.linalg.norm(gradient), rel=0.02)


def test_the_dump_and_the_statistics_agree(darkcli, detector):
    result = backward(darkcli, "picture.png", "--layer", 5, "--channel", 2, "--dump", "g.npz")
    dump = np.load("g.npz")
    assert json.loads(str(dump["meta"]))["target"] == result["target"]
    assert [row["reached"] for row in result["layers"]] == [True, True, False, False, True, True]
    for key, row in [("input", result["input_gradient"])] + [
        (f"layer_00{row['index']}", row) for row in result["layers"]
    ]:
        array = dump[key]
        assert (list(array.shape), array.dtype) == (row["output"], np.float32)
        expected = [array.min(), array.max(), np.linalg.norm(array)]
        assert [row["min"], row["max"], row["norm"]] == pytest.approx(expected, rel=1e-4)
    assert (dump["layer_005"][2] == 1 / 256).all()  # a mean over 16 x 16
    assert dump["layer_004"][2] == pytest.approx(4 / 256)
    assert dump["layer_004"].sum() == pytest.approx(1)


def test_the_table_and_a_pipe(darkcli, detector):
    text = darkcli("backward", "picture.png", "--layer", 5, "--layers", "1-4").stdout
    assert [line.split()[0] for line in text.splitlines()[2:5]] == ["input", "1", "4"]
    assert "Left out: 2 layers" in text
    np.save("x.npy", np.ones((1, 3, 32, 32), np.float32))
    piped = darkcli("backward", "x.npy", "-o", "-").stdout_bytes
    assert np.load(io.BytesIO(piped)).shape == (1, 3, 32, 32)


def test_random_weights_are_for_looking_only(darkcli, detector):
    Path("tiny.weights").unlink()
    assert "random weights" in darkcli("backward", "picture.png").stderr
    assert "no weights" in darkcli("backward", "picture.png", "-o", "g.npy", status=2).stderr


def test_nan_is_reported(darkcli, detector):
    np.save("x.npy", np.full((3, 32, 32), np.nan, np.float32))
    assert "scores are NaN" in darkcli("backward", "x.npy", status=2).stderr
    write_model("m", TINY_DETECTOR.replace("leaky", "mish"))
    result = darkcli("backward", "m.cfg", "x.npy", "--layer", 2, "--heatmap", "h.png", "--json")
    assert "NaN or infinity is at layer 0" in result.stderr
    assert "blank" in result.stderr
    assert json.loads(result.stdout)["target"]["value"] is None


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--class dgo", "did you mean dog?"),
        ("--class 2", "from 0 to 1"),
        ("--class dog --layer 1", "give one"),
        ("--channel 1", "needs --layer"),
        ("--layer 1 --channel 8", "channels 0 to 7"),
        ("--layer 9", "no layer 9"),
        ("--method gradcam", "need --heatmap"),
        ("--heatmap h.txt", "what kind of picture"),
        ("--heatmap picture.png", "never overwritten"),
        ("--dump tiny.weights", "it writes .npz"),
        ("--layer 1 --heatmap h.png --heatmap-layers 5", "layer 5 gives no heatmap"),
        ("--max-memory 10kB", "a backward pass needs"),
        ("picture.png", "single input"),
    ],
)
def test_refusals(darkcli, detector, options, says):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert says in darkcli("backward", "picture.png", *options.split(), status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("method", "expected"),
    [("gradient", [0.5, 1, 0.25]), ("gradcam", [0, 2 / 3, 1]), ("layercam", [0.25, 1, 0.375])],
)
def test_the_formulas_of_the_methods(here, method, expected):
    network = read_network(write_cfg("a.cfg", "[net] width=3 height=1 channels=2 [dropout]"))
    tape = Tape(lower(network, distinct=True), {}, np.float32([[[1, 2, 3]], [[9, 2, 3]]]))
    heat = Heatmap(network, tape, 0, method, [0])
    heat.observe(0, np.float32([[[2, 4, 0]], [[-1, -3, 1]]]))  # the means are 2 and -1
    assert heat.values()[0] == pytest.approx(expected)


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("upright", [False, True])
def test_the_heat_lies_on_what_caused_it(darkcli, fit, upright):
    short = "[net] width=40 height=40 channels=1 [convolutional] size=1 activation=relu [avgpool]"
    weights = random_weights(read_network(write_cfg("a.cfg", short)))
    weights.buffer[:] = -0.7, 1  # so only white passes, and not the letterbox's grey
    with open("a.weights", "wb") as file:
        weights.write(file)
    pixels = np.zeros((100, 240), np.uint8)
    pixels[10:40, 140:165] = 255
    pixels = pixels.T if upright else pixels
    Image.fromarray(pixels).save("p.png")
    darkcli("backward", "p.png", "--fit", fit, "--heatmap", "h.png")

    red = np.asarray(Image.open("h.png"), float)[..., 0]
    heat = np.maximum(red - 0.6 * pixels - 10, 0)  # what is not the dimmed picture
    centres = [np.average(np.indices(p.shape).reshape(2, -1), 1, p.ravel()) for p in (heat, pixels)]
    assert centres[0] == pytest.approx(centres[1], abs=4)


@pytest.mark.parametrize(
    ("name", "box"), [("dog", (122, 222, 330, 540)), ("car", (454, 70, 690, 180))]
)
def test_the_default_heatmap_lights_up_the_object(darkcli, shared, name, box):
    cfg, picture = shared / "trained/yolo-fastest/yolo-fastest.cfg", shared / "pictures/dog.png"
    darkcli("backward", cfg, picture, "--class", name, "--heatmap", "h.png")
    drawn, plain = (np.asarray(Image.open(p).convert("RGB"), float) for p in ("h.png", picture))
    warm = (drawn[..., 0] - drawn[..., 2] > 80) & (drawn[..., 0] - 0.6 * plain[..., 0] > 60)
    x1, y1, x2, y2 = box
    assert warm[y1:y2, x1:x2].sum() > max(0.9 * warm.sum(), 1000)
