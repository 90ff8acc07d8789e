"""`darkcli compare` against a port that prepared the picture itself."""

import json

import numpy as np
import pytest
from PIL import Image
from support.port import IMAGENET, codes, port_layers

from darkcli.tools.compare.resizing import METHODS

# From cv2.resize of OpenCV 5.1.0, on the pixels of the last test.
RECORDED = {
    "bilinear": [119, 157, 210, 85, 162, 168],
    "nearest-neighbour": [0, 28, 112, 92, 0, 220],
    "area": [65, 107, 198, 103, 112, 170],
    "bicubic": [147, 155, 227, 78, 160, 174],
}


@pytest.fixture
def picture(net, rng):
    """48 x 32, smooth but for some grain."""
    smooth = Image.fromarray(rng.integers(30, 220, (6, 9, 3), np.uint8)).resize((48, 32))
    grain = rng.integers(0, 30, (32, 48, 3))
    image = Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))
    image.save("picture.png")
    return image


@pytest.fixture
def explain(darkcli, net):
    def run(pixels, with_input=False, only=range(7), **mistakes):
        x = np.asarray(pixels, np.float32).transpose(2, 0, 1) / 255
        np.save("x.npy", x)
        layers = port_layers(net, **mistakes)
        arrays = {f"layer_{i}": layers[i] for i in only}
        if with_input:
            arrays["input"] = x[mistakes.get("order", [0, 1, 2])]
        np.savez("p.npz", **arrays)
        args = "compare", "picture.png", "--against", "p.npz", "--json"
        record = json.loads(darkcli(*args, status=1).stdout)
        messages = {cause["code"]: cause["message"] for cause in record["causes"]}
        return sorted(codes(record)), messages.get("resize"), record["unexplained"]

    return run


@pytest.mark.parametrize(
    ("resample", "says"),
    [
        (Image.Resampling.BILINEAR, "with Pillow's bilinear"),
        (Image.Resampling.BICUBIC, "with Pillow's bicubic"),
        (Image.Resampling.NEAREST, "with Pillow's nearest"),
        (Image.Resampling.HAMMING, "with something like"),  # which compare does not have
    ],
)
@pytest.mark.parametrize(
    ("mistakes", "others"),
    [
        ({}, []),
        ({"order": [2, 1, 0]}, ["bgr"]),
        (
            {"order": [2, 1, 0], "scale": 255, "zeros": True},
            ["bgr", "input-range", "maxpool-padding"],
        ),
        (IMAGENET | {"slope": 0.3}, ["input-mean", "leaky-slope"]),
    ],
)
def test_a_resize_is_named_and_looked_past(explain, picture, resample, says, mistakes, others):
    found, message, unexplained = explain(picture.resize((16, 16), resample), **mistakes)
    assert (found, unexplained) == ([*others, "resize"], None)
    assert says in message


def test_a_letterbox_is_named(explain, picture):
    canvas = Image.new("RGB", (16, 16), (114, 114, 114))
    canvas.paste(picture.resize((16, 11)), (0, 2))
    found, message, unexplained = explain(canvas, order=[2, 1, 0])
    assert (found, unexplained) == (["bgr", "resize"], None)
    assert "letterboxes the picture on grey 114" in message and "--fit letterbox" in message


@pytest.mark.parametrize(("how", "extra"), [({"only": [6]}, []), ({"with_input": True}, ["input"])])
def test_from_the_output_alone_or_with_the_ports_input(explain, picture, how, extra):
    found, _, unexplained = explain(picture.resize((16, 16)), order=[2, 1, 0], **how)
    assert (found, unexplained) == (["bgr", *extra, "resize"], None)


def test_a_resize_that_explains_the_ports_input_is_said_only_once(darkcli, explain, picture):
    explain(picture.resize((16, 16)), with_input=True)

    text = darkcli("compare", "picture.png", "--against", "p.npz", status=1).stdout

    assert "Pillow's bicubic" in text and "another input" not in text


def test_another_picture_is_not_blamed_on_resizing(explain, picture):
    assert explain(picture.rotate(180).resize((16, 16))) == ([], None, 0)


@pytest.mark.parametrize("method", RECORDED)
def test_opencvs_resizes_give_what_it_gives(method):
    pixels = (np.arange(35).reshape(5, 7, 1) ** 2 * 7 % 256).astype(np.uint8)
    assert METHODS[f"OpenCV's {method} resize"](pixels, (2, 3)).ravel().tolist() == RECORDED[method]
