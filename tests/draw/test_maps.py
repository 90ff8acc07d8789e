from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import TINY_CLASSIFIER, write_cfg, write_model

from darkcli import read_network
from darkcli.draw.maps import NOT_FINITE
from darkcli.runtime.weights.initial import random_weights

BRIGHTEST = (255, 245, 160)


def where(path, colour):
    """The rows and columns of the pixels of one colour."""
    return np.nonzero((np.asarray(Image.open(path)) == colour).all(axis=2))


def test_each_chosen_layer_gets_a_picture(darkcli, detector):
    result = darkcli("forward", "picture.png", "--layers", "0,yolo", "--maps", "maps")
    assert sorted(p.stem for p in Path("maps").iterdir()) == ["layer_000", "layer_003", "layer_008"]
    assert "3 pictures" in result.stderr
    assert result.stdout == darkcli("forward", "picture.png", "--layers", "0,yolo").stdout


def test_channels_run_across_each_on_its_own_scale(darkcli):
    write_cfg("a.cfg", "[net] width=4 height=4 channels=2 [dropout]")
    x = np.zeros((2, 4, 4), np.float32)
    x[0, 0, 3], x[1, 3, 3], x[1, 0, 0] = 1, 0.001, np.nan
    np.save("x.npy", x)
    darkcli("forward", "x.npy", "--maps", "maps")

    (rows, cols), (top, left) = (where("maps/layer_000.png", c) for c in (BRIGHTEST, NOT_FINITE))
    assert (len(rows), len(top)) == (2 * 80 * 80, 80 * 80)  # a cell is 80 pixels long
    assert (rows[0], rows[-1]) == (top[0], top[0] + 319)
    assert cols[0] + 80 <= left[0] == cols[-1] - 319


def test_flat_layers_and_batches(darkcli, rng):
    write_model("c", TINY_CLASSIFIER)
    x = rng.random((2, 3, 16, 16), np.float32)
    np.save("both.npy", x)
    np.save("first.npy", x[0])
    assert "first of 2" in darkcli("forward", "both.npy", "--maps", "both").stderr
    darkcli("forward", "first.npy", "--maps", "first")
    assert len(where("both/layer_004.png", BRIGHTEST)[0]) == 12 * 12  # the likeliest class
    assert Path("both/layer_002.png").read_bytes() == Path("first/layer_002.png").read_bytes()


def test_maps_never_replace_an_input(darkcli, detector):
    Path("picture.png").rename("layer_001.png")
    assert (
        "never overwritten" in darkcli("forward", "layer_001.png", "--maps", ".", status=2).stderr
    )
    assert not Path("layer_000.png").exists()
    assert "a folder" in darkcli("forward", "layer_001.png", "--maps", "tiny.cfg", status=2).stderr


@pytest.mark.parametrize(
    ("channels", "peak", "cell"),
    [(3, (255, 128, 128), 24), (1, (255,) * 3, 24), (2, (255,) * 3, 12)],
)
def test_filters(darkcli, channels, peak, cell):
    short = f"[net] width=8 height=8 channels={channels} [dropout] [convolutional] filters=2 size=3"
    weights = random_weights(read_network(write_cfg("a.cfg", short)))
    kernels = weights.arrays()[1, "weights"]
    kernels[:] = 0
    kernels[0, 0, 1, 1], kernels[1, 0, 0, 0] = 0.01, np.inf
    with open("a.weights", "wb") as file:
        weights.write(file)
    assert "layer 1" in darkcli("weights", "a.weights", "--filters", "f.png").stderr
    assert len(where("f.png", peak)[0]) == len(where("f.png", NOT_FINITE)[0]) == cell * cell


def test_filters_need_a_convolution(darkcli, detector):
    result = darkcli("weights", "tiny.weights", "--layers", "yolo", "--filters", "f.png", status=2)
    assert "needs a convolution" in result.stderr
