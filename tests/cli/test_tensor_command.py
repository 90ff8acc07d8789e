import io
import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support import ROOT

from darkcli.darknet.layers.base import ACTIVATIONS

pytestmark = pytest.mark.lowest
STORED = ROOT / "tests" / "data" / "stored" / "dump-format-1.npz"
RAMP = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def down_columns(x):
    channels, rows, cols = x.shape
    return [x[c, r, k] for c in range(channels) for k in range(cols) for r in range(rows)]


@pytest.fixture
def tensor(darkcli):
    """Runs a subcommand beside x.npy, and gives the array that it sends down the pipe."""
    np.save("x.npy", RAMP)
    return lambda *args, **more: np.load(io.BytesIO(darkcli("tensor", *args, **more).stdout_bytes))


def shown(darkcli, *args):
    return json.loads(darkcli("tensor", "show", *args, "--json").stdout)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [[0, 0, 0], [0, 0, 0]]),
        (["--zeros"], [[0, 0, 0], [0, 0, 0]]),
        (["--ones"], [[1, 1, 1], [1, 1, 1]]),
        (["--value", "-2.5"], [[-2.5] * 3] * 2),
        (["--values", "1,2,3,4,5,6"], [[1, 2, 3], [4, 5, 6]]),
        (["--values", "1,2,3,4,5,6", "--order", "column"], [[1, 3, 5], [2, 4, 6]]),
        (["--values", "-"], [[6, 5, 4], [3, 2, 1]]),
    ],
)
def test_make(tensor, options, expected):
    made = tensor("make", "2x3", *options, input="6 5 4\n3,2,1\n")
    assert (made.dtype, made.tolist()) == (np.float32, expected)


def test_random_values_follow_the_seed(tensor):
    first, again, other = (tensor("make", "3x40x40", "--random", "--seed", n) for n in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert 0 <= first.min() < 0.01 and 0.99 < first.max() < 1
    picture = tensor("make", "3x40x40", "--random", "--dtype", "uint8")
    assert (picture.dtype, picture.min(), picture.max()) == (np.uint8, 0, 255)


def test_forward_takes_what_make_writes(darkcli, detector):
    darkcli("tensor", "make", "3x32x32", "-o", "image.npy")
    assert "14x8x8" in darkcli("forward", "image.npy").stdout


def test_reshape_and_flatten_in_both_orders(tensor):
    assert tensor("flatten", "x.npy").tolist() == list(range(24))
    assert tensor("flatten", "x.npy", "--order", "column").tolist() == down_columns(RAMP)
    assert np.array_equal(tensor("reshape", "x.npy", "-1x8"), RAMP.reshape(3, 8))
    turned = tensor("reshape", "x.npy", "3x2x4", "--order", "column")
    assert turned.shape == (3, 2, 4) and down_columns(turned) == down_columns(RAMP)


def test_pad(tensor):
    expected = np.full((2, 6, 11), 7.0)
    expected[:, 1:4, 3:7] = RAMP
    assert np.array_equal(tensor("pad", "x.npy", "1,2,3,4", "--value", 7), expected)
    assert tensor("pad", "x.npy", 2).shape == (2, 7, 8)


def test_add_and_mul(tensor):
    np.save("gains.npy", np.array([2, -1]).reshape(2, 1, 1))
    assert np.array_equal(tensor("add", "x.npy", "x.npy"), 2 * RAMP)
    assert np.array_equal(tensor("add", "x.npy", "-0.5"), RAMP - 0.5)
    assert np.array_equal(tensor("mul", "x.npy", "gains.npy"), [2 * RAMP[0], -RAMP[1]])
    assert np.isinf(tensor("mul", "x.npy", "1e38")[1]).all()


def test_apply(tensor):
    x = (RAMP - 12) / 4
    np.save("x.npy", x)
    e = np.exp(x - x.max(axis=0))
    for name, expected in {
        "leaky": np.where(x > 0, x, 0.1 * x),
        "mish": x * np.tanh(np.log1p(np.exp(x))),
        "normalize_channels_softmax_maxval": e / (1e-4 + e.sum(axis=0)),
    }.items():
        np.testing.assert_allclose(tensor("apply", "x.npy", name), expected, rtol=1e-5)
    np.save("row.npy", np.arange(3, dtype=np.uint8))
    assert {tensor("apply", "row.npy", name).shape for name in ACTIVATIONS} == {(3,)}


def test_im2col_and_col2im_match_plain_loops(tensor):
    window = ["--kernel", "2x3", "--stride", "1x2", "--pad", "0x2", "--dilation", "2x1"]
    columns, image = np.zeros((2, 2, 3, 3), np.float32), np.zeros((2, 3, 4))
    for c, u, v, j in product(range(2), range(2), range(3), range(3)):
        if 0 <= (col := 2 * j + v - 2) < 4:
            columns[c, u, v, j] = RAMP[c, 2 * u, col]
            image[c, 2 * u, col] += RAMP[c, 2 * u, col]
    assert np.array_equal(tensor("im2col", "x.npy", *window), columns.reshape(12, 3))
    np.save("cols.npy", columns.reshape(12, 3))
    assert np.array_equal(tensor("col2im", "cols.npy", "2x3x4", *window), image)
    added = tensor("col2im", "cols.npy", "2x3x4", *window, "--add-to", "x.npy")
    assert np.array_equal(added, image + RAMP) and np.array_equal(np.load("x.npy"), RAMP)


def test_raw_files_in_both_orders(darkcli, tensor):
    darkcli("tensor", "convert", "x.npy", "-o", "row.bin")
    darkcli("tensor", "convert", "x.npy", "-o", "cube", "--write-order", "column")
    assert Path("row.bin").read_bytes() == RAMP.astype("<f4").tobytes()
    assert np.fromfile("cube", "<f4").tolist() == down_columns(RAMP)
    assert np.array_equal(tensor("convert", "row.bin", "--raw", "2x3x4"), RAMP)
    data = Path("cube").read_bytes()
    piped = tensor("convert", "-", "--raw", "2x3x4", "--read-order", "column", input=data)
    assert np.array_equal(piped, RAMP)


def test_a_real_pipe(here):
    steps = ["make 2x2 --values 1,2,3,4", "mul - -1", "apply - leaky", "show - --json"]
    line = " | ".join(f'"{sys.executable}" -m darkcli tensor {step}' for step in steps)
    result = subprocess.run(line, shell=True, capture_output=True, text=True, check=True)
    np.testing.assert_allclose(json.loads(result.stdout)["values"], [[-0.1, -0.2], [-0.3, -0.4]])
    assert not result.stderr


def test_show(darkcli, tensor):
    found = shown(darkcli, "x.npy")
    assert (found["shape"], found["dtype"]) == ([2, 3, 4], "float32")
    assert (found["min"], found["max"], found["mean"]) == (0, 23, 11.5)
    assert shown(darkcli, "x.npy", "--slice", "-1,1:,::3")["values"] == [[[16, 19], [20, 23]]]
    lines = darkcli("tensor", "show", "x.npy", "--slice", "-1,1:,::3").stdout.splitlines()
    assert [line.split() for line in lines[3:]] == [
        ["channel", "1"],
        ["0", "3"],
        ["1", "16", "19"],
        ["2", "20", "23"],
    ]


@pytest.mark.parametrize("shape", [(), (5000,), (50, 60), (30, 50, 60), (3, 4, 20, 200)])
def test_show_fits_a_screen_whatever_the_shape(darkcli, rng, shape):
    np.save("x.npy", rng.normal(size=shape) * 1e-12)
    lines = darkcli("tensor", "show", "x.npy").stdout.splitlines()
    assert "float64" in lines[0] and len(lines) < 50 and max(map(len, lines)) <= 80
    assert ("left out" in lines[-1]) == (shown(darkcli, "x.npy")["values"] is None) == bool(shape)


def test_show_names_nan_and_infinity(darkcli):
    np.save("x.npy", [np.nan, -np.inf, 2])
    assert darkcli("tensor", "show", "x.npy").stdout.split()[-3:] == ["nan", "-inf", "2"]
    found = shown(darkcli, "x.npy")
    assert (found["nan"], found["inf"], found["values"]) == (1, 1, [None, None, 2])


def test_a_stored_dump_of_format_1_opens_whole(tensor):
    """`forward --dump` wrote it for an upsample at half scale, a 4x4 maxpool and an avgpool."""
    from darkcli.runtime.npz import Archive

    x = np.arange(16).reshape(2, 2, 4) / 16
    pooled = x[:, 1:, 1::2] / 2
    layers = [x.repeat(2, 1).repeat(2, 2) / 2, pooled, pooled.mean(2, keepdims=True)]
    with open(STORED, "rb") as file:
        archive = Archive(file, STORED)
    assert archive.keys == ["input", "layer_000", "layer_001", "layer_002"]
    assert archive.meta == {
        "format": 1,
        "input": "ramp.npy",
        "cfg": "tiny.cfg",
        "weights": "tiny.weights",
        "dialect": "alexeyab",
    }
    for layer, expected in [("input", x), *enumerate(layers), (-1, layers[-1])]:
        assert np.array_equal(tensor("convert", STORED, "--layer", layer), expected)


@pytest.mark.parametrize("line", ["tensor show", "compare picture.png --against"])
def test_a_newer_dump_is_refused(darkcli, detector, line):
    np.savez("new.npz", layer_000=RAMP, meta=json.dumps({"format": 2}))
    error = darkcli(*line.split(), "new.npz", status=2).stderr
    assert "format 2" in error and "upgrade" in error


def test_writing_a_layer_keeps_the_rest_of_a_dump(darkcli, tensor):
    Path("d.npz").write_bytes(STORED.read_bytes())
    for name, layer in product(("d.npz", "fresh.npz"), (1, 12)):
        darkcli("tensor", "mul", "x.npy", layer, "-o", name, "--layer", layer)
    with np.load("d.npz") as new, np.load(STORED) as old, np.load("fresh.npz") as fresh:
        assert all(np.array_equal(new[key], old[key]) for key in old if key != "layer_001")
        for dump in (new, fresh):
            assert np.array_equal(dump["layer_001"], RAMP)
            assert np.array_equal(dump["layer_012"], 12 * RAMP)
            assert json.loads(dump["meta"].item())["format"] == 1


def test_a_batch_needs_one_sample_picked(darkcli, tensor):
    np.save("batch.npy", np.stack([RAMP, -RAMP]))
    assert "--slice 0" in darkcli("tensor", "pad", "batch.npy", 1, status=2).stderr
    assert np.array_equal(tensor("convert", "batch.npy", "--slice", 1), -RAMP)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("make 3x0x2", "at least 1"),
        ("make 1x2x3x4", "CxHxW"),
        ("make 2x2 --values 1,2,3", "4 values are needed, not 3"),
        ("make 2 --values 1,two", "'two'"),
        ("make 2 --ones --value 0", "contradicts"),
        ("make 2 --seed 1", "--random"),
        ("make 2 --value 0.5 --dtype uint8", "whole numbers"),
        ("make 99999x99999x99999", "memory"),
        ("make 2 -o d.npz", "--layer"),
        ("make 2 -o y.npy --write-order row", "raw files"),
        ("make 2 -o other.npz --layer 0", "not a darkcli dump"),
        ("show gone.npy", "no such file"),
        ("show empty.bin", "empty"),
        ("show hollow.npy", "no values"),
        ("show pickled.npy", "pickled"),
        ("show cut.npy", "cut short"),
        ("show cut.npz", "cut short"),
        ("show x.bin", "24 raw float32 values"),
        ("show x.bin --raw 12", "float64"),
        ("show x.npy --raw 24", "none is read"),
        ("show x.npy --layer 3", "none is read"),
        ("show dump.npz", "input and 0 to 2"),
        ("show dump.npz --layer 3", "no layer 3"),
        ("show x.npy --slice 2", "0 to 1"),
        ("show x.npy --slice 0,0,0,0", "more axes"),
        ("show x.npy --slice ::0", "cannot use"),
        ("reshape x.npy 5x-1", "24 values"),
        ("pad x.npy 1,2", "UP,BOTTOM"),
        ("pad x.npy 999999999", "memory"),
        ("add x.npy dump.npz --layer 0", "do not match"),
        ("apply x.npy gaussian", "leaky"),
        ("im2col x.npy --kernel 9", "kernel spans"),
        ("im2col x.npy --kernel 3 --pad 99999999", "memory"),
        ("col2im x.npy 2x3x4 --kernel 2", "8x6 columns"),
        ("flatten x.npy -o ./x.npy", "never overwritten"),
        ("convert dump.npz --layer 0 -o dump.npz", "never overwritten"),
    ],
)
def test_bad_input_is_refused_and_nothing_changes(darkcli, tensor, line, cause):
    np.save("pickled.npy", np.array([{}]))
    np.save("hollow.npy", np.zeros((0, 3)))
    np.savez("other.npz", mine=RAMP)
    files = {"x.bin": RAMP.tobytes(), "empty.bin": b"", "dump.npz": STORED.read_bytes()}
    files |= {"cut.npy": Path("x.npy").read_bytes()[:-1], "cut.npz": files["dump.npz"][:-30]}
    for name, data in files.items():
        Path(name).write_bytes(data)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = darkcli("tensor", *line.split(), status=2)
    assert cause in result.stderr and not result.stdout
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_weights_of_four_axes_become_a_matrix(tensor, rng):
    weights = rng.random((4, 2, 3, 3), np.float32)
    np.save("w.npy", weights)
    assert tensor("reshape", "w.npy", "4x-1").tolist() == [f.ravel().tolist() for f in weights]
    assert tensor("flatten", "w.npy").tolist() == weights.ravel().tolist()


def test_matmul(darkcli, tensor):
    np.save("a.npy", [[1, 2, 3], [4, 5, 6]])
    np.save("b.npy", [[1, 0], [0, 1], [2, -1]])
    assert tensor("matmul", "a.npy", "b.npy").tolist() == [[7, -1], [16, -1]]
    assert "2x3 cannot be" in darkcli("tensor", "matmul", "a.npy", "a.npy", status=2).stderr
    np.save("tall.npy", np.ones((9000, 1)))
    np.save("wide.npy", np.ones((1, 9000)))
    huge = darkcli("tensor", "matmul", "tall.npy", "wide.npy", "--max-memory=1MB", status=2)
    assert "--max-memory" in huge.stderr


def test_parallel_writers_of_one_dump_lose_no_layer_and_leave_nothing_behind(here):
    code = """
import sys, darkcli
write, first = darkcli.write_array, int(sys.argv[1])
print(flush=True)
sys.stdin.read()
for layer in range(first, 48, 4):
    write([layer], "port.npz", layer=layer)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", code, str(n)], **pipes) for n in range(4)]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:  # all are ready, and start together
        writer.stdin.close()

    assert [writer.wait() for writer in writers] == [0] * 4
    with np.load("port.npz") as dump:
        assert [dump[f"layer_{n:03}"].item() for n in range(48)] == list(range(48))
    assert os.listdir() == ["port.npz"]


def test_a_dump_that_cannot_be_written_leaves_nothing_behind(darkcli):
    np.savez("other.npz", mine=RAMP)
    for name in "other.npz", "missing/d.npz":
        assert name in darkcli("tensor", "make", 2, "-o", name, "--layer", 0, status=2).stderr
    assert os.listdir() == ["other.npz"]
