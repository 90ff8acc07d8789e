import json
import struct
from pathlib import Path

import numpy as np
import pytest
from support import write_cfg

CFG = """
[net] width=4 height=4 channels=2 batch=8 max_batches=50
[convolutional] filters=3 batch_normalize=1 activation=leaky
[avgpool]
[connected] output=2 activation=linear
"""
KERNELS = [[1, -2], [0, 1e-9], [4, 3]]
MATRIX = [[0, 0, 0], [1, np.nan, 3]]
ARRAYS = [[9, 9, 9], [1, -0.001, 0.03], [0, 0, 0], [1, 1, 1], KERNELS, [7, 7], MATRIX]


@pytest.fixture
def model(here):
    write_cfg("m.cfg", CFG)
    values = np.concatenate([np.ravel(array) for array in ARRAYS]).astype("<f4")
    Path("m.weights").write_bytes(struct.pack("<iiiQ", 0, 2, 5, 83) + values.tobytes())


def test_figures_match_the_values_written(darkcli, model):
    found = json.loads(darkcli("weights", "m.weights", "--json").stdout)
    conv, dense = found["layers"]

    assert (found["version"], found["seen"], found["iterations"]) == ("0.2.5", 83, 10)
    assert (found["cfg"], found["bytes"], found["fits"]) == ("m.cfg", 20 + 4 * 26, True)
    assert [(row["index"], row["offset"]) for row in (conv, dense)] == [(0, 20), (2, 20 + 4 * 18)]
    for row, values in ((conv, KERNELS), (dense, MATRIX)):
        expected = [f(values) for f in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
        assert [row[key] for key in ("min", "max", "mean", "std")] == pytest.approx(expected)
    assert (conv["arrays"][4]["dead_filters"], conv["arrays"][1]["small_scales"]) == ([1], [1])
    assert (dense["nan"], dense["dead_filters"], dense["small_scales"]) == (1, 1, None)


def test_the_table(darkcli, model):
    result = darkcli("weights", "m.cfg", "--small", 0.05)

    assert "83 images, 10 iterations of 8 (max_batches=50)" in result.stdout
    assert "2 dead filters, 2 batch-norm scales below 0.05" in result.stdout
    assert "1 NaN" in result.stderr
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_csv_of_chosen_layers(darkcli, model):
    _, row = darkcli("weights", "m.weights", "--layers", "-1", "--format", "csv").stdout.split()

    assert row.startswith("2,connected,92,8,0.0,3.0,")


def test_without_a_cfg_there_is_still_the_header(darkcli):
    Path("old.weights").write_bytes(struct.pack("<iiii", 0, 1, 0, 640) + bytes(40))

    found = json.loads(darkcli("weights", "old.weights", "--json").stdout)

    assert (found["header_bytes"], found["seen"], found["values"]) == (16, 640, 10)
    assert (found["cfg"], found["iterations"], found["layers"]) == (None, None, [])


@pytest.mark.parametrize(("size", "status", "says"), [(92, 0, "backbone"), (99, 2, "cut short")])
def test_a_partial_file_shows_the_layers_that_it_has(darkcli, model, size, status, says):
    Path("m.weights").write_bytes(Path("m.weights").read_bytes()[:size])

    result = darkcli("weights", "m.cfg", "m.weights", "--json", status=status)

    assert [row["index"] for row in json.loads(result.stdout)["layers"]] == [0]
    assert says in result.stderr


@pytest.mark.parametrize("args", [[], ["gone.weights"], ["page.weights"]])
def test_nothing_to_show(darkcli, args):
    Path("page.weights").write_text("<html>")

    assert darkcli("weights", *args, status=2).stdout == ""


@pytest.fixture
def checkpoints(model):
    """Two good files about a missing one, a cut one and a web page."""
    data = Path("m.weights").read_bytes()
    Path("m_2.weights").write_bytes(struct.pack("<iiiQ", 0, 2, 5, 160) + data[20:])
    Path("cut.weights").write_bytes(data[:99])
    Path("page.weights").write_text("<html>")
    return ["m.weights", "gone.weights", "cut.weights", "page.weights", "m_2.weights"]


def test_several_files_give_a_line_each_and_a_bad_one_fails_alone(darkcli, checkpoints):
    result = darkcli("weights", "m.cfg", *checkpoints, "--json", status=2)
    lines = [json.loads(line) for line in result.stdout.splitlines()]

    assert [line["weights"] for line in lines] == checkpoints
    assert [line.get("seen") for line in lines] == [83, None, 83, None, 160]
    assert "HTML" in lines[3]["error"] and lines[2]["fits"] is False
    assert "3 of 5 files failed" in result.stderr
    assert result.stderr.count("1 NaN") == 2


def test_several_files_make_one_csv(darkcli, checkpoints):
    args = "weights", "--cfg", "-", "m.weights", "m_2.weights", "--format", "csv"
    heading, *rows = darkcli(*args, input=Path("m.cfg").read_text()).stdout.split()

    released = "index,type,offset,count,min,max,mean,std,nan,inf,dead_filters,small_scales"
    assert heading == f"{released},weights"
    assert [row.split(",")[-1] for row in rows] == ["m.weights"] * 2 + ["m_2.weights"] * 2


def test_what_is_wrong_for_every_file_is_said_once(darkcli, checkpoints):
    write_cfg("bad.cfg", "[net] width=4 height=4 channels=2 [route] layers=7")
    for args in ["bad.cfg"], ["--filters", "f.png"]:
        assert darkcli("weights", *checkpoints, *args, status=2).stderr.count("error:") == 1
