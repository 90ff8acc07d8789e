"""`darkcli export` to named arrays and to weights files, which need no extra."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, write_model


def test_arrays_are_the_files_floats_by_name(darkcli, detector):
    darkcli("export", detector, "-o", "p.npz")

    with np.load("p.npz") as found:
        names = [name for name in found if name != "meta"]
        assert names[:5] == [
            f"layer_000.{r}" for r in ["biases", "scales", "mean", "variance", "weights"]
        ]
        assert found["layer_007.weights"].shape == (14, 16, 1, 1)
        assert b"".join(found[n].tobytes() for n in names) == Path("tiny.weights").read_bytes()[20:]


@pytest.mark.parametrize(
    "header",
    [
        struct.pack("<iiiQ", 0, 2, 5, 2**40),
        struct.pack("<iiiI", 0, 1, 0, 7),
        struct.pack("<iiiQ", 1001, 2, 0, 7),
    ],
)
def test_reading_then_writing_weights_returns_the_same_bytes(darkcli, header):
    cfg = write_model("m", TINY_CLASSIFIER + "[connected] output=3")
    signalling_nan = b"\x01\x00\x80\x7f"
    data = header + signalling_nan + Path("m.weights").read_bytes()[24:]
    Path("m.weights").write_bytes(data)

    darkcli("export", cfg, "-o", "copy.weights")

    assert Path("copy.weights").read_bytes() == data


@pytest.mark.parametrize("args", ["--until 0 -o b.weights", "--until 0 -o b.conv.1", "-o b.conv.1"])
def test_a_backbone_is_the_start_of_the_file(darkcli, detector, args):
    floats = Path("tiny.weights").read_bytes()[20:]
    Path("tiny.weights").write_bytes(struct.pack("<iiiQ", 0, 2, 5, 640) + floats)

    for extra, seen in ([], 640), (["--clear-seen"], 0):
        darkcli("export", detector, *args.split(), *extra, "--overwrite")

        expected = struct.pack("<iiiQ", 0, 2, 5, seen) + floats[: 4 * (4 * 8 + 8 * 27)]
        assert Path(args.split()[-1]).read_bytes() == expected


@pytest.mark.parametrize(
    "more, warns",
    [(["a.conv.1"], True), (["a.conv.1", "--clear-seen"], False), (["a.weights"], False)],
)
def test_a_backbone_that_keeps_seen_is_warned_of(darkcli, detector, more, warns):
    data = Path("tiny.weights").read_bytes()
    Path("tiny.weights").write_bytes(data[:12] + struct.pack("<Q", 640) + data[20:])

    said = darkcli("export", detector, "-o", *more).stderr

    assert ("640 images seen" in said and "--clear-seen" in said) == warns
