"""NaN and infinity fail an input, wherever they start and whatever would hide them."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, needs_onnx, write_model

import darkcli as library

ENGINES = ["numpy", pytest.param("onnxruntime", marks=needs_onnx)]
NET = "[net] width=8 height=8 channels=3 [conv] filters=4 activation=relu [maxpool] size=2 stride=2"
HEADS = {
    "yolo": "[conv] filters=6 activation=linear [yolo] classes=1",
    "new_coords": "[conv] filters=6 activation=logistic [yolo] classes=1 new_coords=1",
    "region": "[conv] filters=6 activation=linear [region] classes=1 softmax=1",
    "softmax": "[conv] filters=6 activation=linear [avgpool] [softmax]",
}
ONES = np.ones((3, 8, 8), np.float32)


def weights_of(head):
    return library.read_weights(write_model("m", f"{NET} {HEADS[head]}"))


def predict(model, x):
    return (model.detect if model.network.heads else model.classify)(x)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("layer", [0, 2])
def test_broken_weights_are_named(here, engine, head, layer):
    weights = weights_of(head)
    for value in (np.nan, np.inf, -np.inf):
        weights[layer]["biases"][-1] = value
        with pytest.raises(library.InputError, match=f"weights of layer {layer}"):
            predict(library.load(weights, engine=engine), ONES)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "head, layer", [(head, 0) for head in HEADS] + [("yolo", 2), ("softmax", 2)]
)
def test_an_overflow_is_found_behind_a_sigmoid_or_softmax(here, engine, head, layer):
    weights = weights_of(head)
    weights[0]["weights"][:] = 1e30 if layer == 0 else 1
    weights[2]["weights"][:] = 1e-30 if layer == 0 else 0
    weights[2]["weights"][4] = -1e30 if layer == 2 else -1e-30  # the objectness alone
    model = library.load(weights, engine=engine)
    predict(model, ONES)
    with pytest.raises(library.InputError, match=f"starts in layer {layer}"):
        predict(model, 1e20 * ONES)


@pytest.mark.parametrize("engine", ENGINES)
def test_one_bad_value_of_an_input_fails_only_that_input(darkcli, engine):
    weights_of("yolo")
    bad = ONES.copy()
    bad[0, 3, 3] = np.nan
    np.save("bad.npy", bad)
    np.save("good.npy", ONES)
    args = ("detect", "bad.npy", "good.npy", "--engine", engine)
    first, second = map(json.loads, darkcli(*args, "--json", status=2).stdout.splitlines())
    assert "the input itself" in first["error"] and "detections" in second
    darkcli(*args, "--format", "yolo", "-o", "labels", status=2)
    assert [path.name for path in Path("labels").iterdir()] == ["good.txt"]


@pytest.mark.parametrize("command", ["detect --draw out.png", "detect --why dog", "backward"])
def test_no_command_predicts_from_one_broken_head(darkcli, detector, command):
    weights = library.read_weights(detector)
    weights[7]["biases"][0] = np.nan
    weights.save("tiny.weights", overwrite=True)
    result = darkcli(*command.split(), "picture.png", status=2)
    assert "picture.png: the scores are NaN" in result.stderr and "layer 7" in result.stderr
    assert not result.stdout and not list(Path().glob("out.*"))
    with pytest.raises(library.InputError, match="layer 7"):
        library.why(detector, "picture.png", "dog")


def test_classify_gives_no_classes(darkcli):
    write_model("c", TINY_CLASSIFIER)
    np.save("x.npy", np.full((3, 16, 16), np.inf, np.float32))
    assert not darkcli("classify", "x.npy", status=2).stdout


def test_a_branch_that_leads_nowhere_does_not_count(here):
    weights = library.read_weights(
        write_model("m", f"{NET} [conv] filters=1 [route] layers=1 {HEADS['yolo']}")
    )
    expected = library.load(weights).detect(ONES, thresh=0)
    weights[2]["biases"][:] = np.nan
    assert library.load(weights).detect(ONES, thresh=0) == expected != []


def test_a_failed_frame_leaves_the_state_as_it_was(here):
    cfg = write_model("m", "[net] inputs=2 [lstm] output=3 [softmax]")
    troubled, plain, frame = library.load(cfg), library.load(cfg), np.float32([1, 2])
    first = troubled.classify(frame)
    with pytest.raises(library.InputError):
        troubled.classify(np.float32([np.nan, 0]))
    assert plain.classify(frame) == first != troubled.classify(frame) == plain.classify(frame)
