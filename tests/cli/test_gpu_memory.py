"""Expected sizes are counted by hand from the arrays that Darknet's `make_*_layer` allocate."""

import json
import re
import shlex
from pathlib import Path

import pytest
from support import TINY_DETECTOR, write_cfg

NET = "[net] batch=6 subdivisions=2 width=8 height=8 channels=1"
CONV = "[convolutional] filters=2 size=1"  # 4 parameters, and 128 outputs


def training(darkcli, *args):
    return json.loads(darkcli("summary", *args, "--json").stdout)["training"]


@pytest.mark.parametrize(
    ("layers", "each", "parameters"),
    [
        (CONV, 2 * 128, 2 * 4),
        (f"{CONV} batch_normalize=1 activation=mish", 4 * 128, 2 * 6),
        (f"{CONV} xnor=1", 2 * 128 + 64, 2 * 4),
        (f"{CONV} stride=2 antialiasing=1", 3 * 128 + 2 * 32, 2 * 4),
        ("[maxpool] size=2 stride=2 [dropout] [avgpool] [softmax] [cost]", 4 * 16 + 7, 0),
        ("[maxpool] size=2 stride=2 antialiasing=1", 4 * 64 + 2 * 16, 0),
        ("[connected] output=5 batch_normalize=1", 4 * 5, 2 * 330),
        ("[batchnorm] [normalization] size=1", (3 + 4) * 64, 2 * 2),
        (f"{CONV} [shortcut] from=0 activation=swish", (2 + 3) * 128, 2 * 4),
        (f"{CONV} batch_normalize=1 [route] layers=0 stopbackward=1", (2 + 2) * 128, 6),
        (f"{CONV} batch_normalize=1 [upsample] stride=1 stopbackward=1", (1 + 2) * 128, 6),
        ("time_steps=4 [lstm] output=1", 3 * 64 + 4 * (8 * 2 + 3) + 13, 2 * 4 * (65 + 2)),
    ],
)
def test_arrays(darkcli, layers, each, parameters):
    found = training(darkcli, write_cfg("a.cfg", f"{NET} {layers}"))

    assert found["bytes"] == 4 * (3 * (64 + each) + parameters)


def test_darknets_own_totals(darkcli, shared):
    for case in json.loads((shared / "gpu-memory.json").read_text()):
        text = re.sub(r"(?m)^batch\s*=.*", "batch=64", (shared / case["cfg"]).read_text())
        parts = f"subdivisions={case['subdivisions']}"
        Path("a.cfg").write_text(re.sub(r"(?m)^subdivisions\s*=.*", parts, text))

        assert training(darkcli, "a.cfg")["bytes"] == pytest.approx(case["bytes"], rel=0.001)


@pytest.mark.parametrize(
    ("net", "random", "largest"),
    [
        ("width=416 height=608", "1", [608, 896]),
        ("width=720 height=80", "1", [1056, 160]),  # halves round up
        ("width=416 height=416 resize_step=64", "1.2", [576, 576]),
        ("width=416 height=320", "0", [416, 320]),
    ],
)
def test_the_largest_size(darkcli, net, random, largest):
    text = TINY_DETECTOR.replace("width=32 height=32", net)

    assert (
        training(darkcli, write_cfg("a.cfg", f"{text} random={random}"))["largest_size"] == largest
    )


def test_only_the_last_layers_random_counts(darkcli):
    write_cfg("a.cfg", TINY_DETECTOR.replace("mask=2,3", "mask=2,3 random=1"))

    assert training(darkcli, "a.cfg")["largest_size"] == [32, 32]


def large(net):
    text = TINY_DETECTOR.replace("width=32 height=32", f"width=2048 height=1024 {net}")
    return write_cfg("my net.cfg", f"{text} random=1")


def pasted(darkcli, command):
    words = shlex.split(command)[1:]
    darkcli(*words)
    return Path(words[-1], "my net.cfg")


@pytest.mark.parametrize(("net", "batch"), [("batch=60 subdivisions=2", 60), ("batch=1", 64)])
def test_the_least_subdivisions_fits_and_no_fewer_do(darkcli, net, batch):
    found = training(darkcli, large(net), "--gpu", "8GB")
    least = found["least_subdivisions"]

    after = training(darkcli, pasted(darkcli, found["command"]), "--gpu", "8GB")

    assert (found["fits"], found["batch"], batch % least) == (False, batch, 0)
    assert (after["fits"], after["subdivisions"], after["batch_assumed"]) == (True, least, False)
    assert after["command"] is None
    fewer = max(n for n in range(1, least) if not batch % n)
    assert not training(darkcli, large(f"batch={batch} subdivisions={fewer}"), "--gpu=8GB")["fits"]


@pytest.mark.parametrize("size", [[], ["--size", "4096x2048"]])
def test_else_the_largest_size_fits_and_no_larger_does(darkcli, size):
    found = training(darkcli, large("batch=8"), "--gpu", "1.2GB", *size)
    width, height = found["fitting_size"]
    cfg = pasted(darkcli, found["command"])

    assert found["least_subdivisions"] is None
    assert width == pytest.approx(2 * height, abs=32)
    assert training(darkcli, cfg, "--gpu", "1.2GB")["fits"]
    assert not training(darkcli, cfg, "--gpu=1.2GB", f"--size={width + 32}x{height + 32}")["fits"]


def test_a_size_that_changes_the_weights_is_not_offered(darkcli):
    write_cfg("a.cfg", "[net] batch=2 width=512 height=512 channels=3 [connected] output=1000")

    found = training(darkcli, "a.cfg", "--gpu", "4GB")

    assert (found["fits"], found["fitting_size"], found["command"]) == (False, None, None)


def test_adams_moments_are_in_the_allowance(darkcli):
    plain = training(darkcli, write_cfg("a.cfg", f"{NET} {CONV}"))
    adam = training(darkcli, write_cfg("a.cfg", f"{NET} adam=1 {CONV}"))

    assert (adam["bytes"], adam["allowance"]) == (plain["bytes"], plain["allowance"] + 4 * 2 * 4)


def test_check_says_either_way(darkcli):
    cfg = large("batch=1")

    assert "(with batch=64, not 1) fits in 80.0 GB" in darkcli("check", cfg, "--gpu=80GB").stdout
    assert "L009: batch=1 is not for" in darkcli("check", cfg, "--gpu=8GB").stdout
    assert "no faults" in darkcli("check", cfg).stdout


@pytest.mark.parametrize("command", ["summary", "check"])
@pytest.mark.parametrize("size", ["8", "8192", "T4", "0GB"])
def test_a_card_needs_a_size_with_a_unit(darkcli, command, size):
    assert "such as 8GB" in darkcli(command, large(""), "--gpu", size, status=2).stderr
