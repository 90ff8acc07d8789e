"""parse and summary."""

import csv
import json
from pathlib import Path

import pytest
from support import TINY_DETECTOR, write_cfg

SMALL = (
    "[net] width=8 height=4 channels=3 [conv] filters=2 size=3 pad=1 Stride=2 [maxpool] stride=2"
)


def test_parse_marks_defaults_and_unread_keys(darkcli):
    write_cfg("m.cfg", SMALL)
    net, conv, pool = json.loads(darkcli("parse", "--json").stdout)["sections"]
    assert [(s["index"], s["type"], s["line"]) for s in (net, conv, pool)] == [
        (None, "net", 1), (0, "convolutional", 5), (1, "maxpool", 10),
    ]  # fmt: skip
    assert conv["options"]["size"] == {"value": 3, "line": 7}
    assert conv["options"]["activation"] == {"value": "logistic", "line": None}
    assert conv["unread"] == [{"key": "Stride", "text": "2", "line": 9}]
    table = darkcli("parse", "--layers", "0").stdout.splitlines()
    assert table[:2] == ["    5  [convolutional]  layer 0", "    6    filters = 2"]
    assert table[4] == "    9    Stride = 2  (unread)"
    assert table[5].startswith("         defaults: stride=1 ")


def test_parse_shows_what_it_can_of_a_broken_file(darkcli):
    write_cfg("m.cfg", SMALL + " [mystery] a=1 [route] layers=40")
    result = darkcli("parse", "m.cfg", "--json", status=2)
    sections = json.loads(result.stdout)["sections"]
    assert [section["type"] for section in sections[-2:]] == ["mystery", "route"]
    assert "m.cfg:12: [mystery] is not a layer type" in result.stderr
    assert "  15 | layers=40\nhint: " in result.stderr
    assert "a = 1  (unread)" in darkcli("parse", status=2).stdout


@pytest.mark.parametrize("command", ["parse", "summary", "forward x.npy"])
@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "empty"),
        (bytes(range(256)), "binary file"),
        (b"<html>", "HTML page"),
        (b"a=1", "no [net]"),
    ],
)
def test_what_is_no_cfg_gets_one_message(darkcli, command, data, words):
    Path("m.cfg").write_bytes(data)
    result = darkcli(*command.split(), "m.cfg", status=2)
    assert words in result.stderr and result.stderr.count("error:") == 1 and not result.stdout


def test_summary_table(darkcli):
    write_cfg("m.cfg", SMALL)
    result = darkcli("summary", "m.cfg", "--stride")
    assert result.stdout == (
        "m.cfg: input 3x4x8 (CxHxW)\n"
        "#  type     from  kernel  CxHxW  params  MFLOPs  share  stride\n"
        "0  conv     -     3x3/1   2x4x8      56   0.003  98.2%       1\n"
        "1  maxpool  0     2x2/2   2x2x4       -   0.000   1.8%       2\n"
        "\n"
        "Parameters    56 in 2 layers\n"
        "Operations    0.000 BFLOPs (3,520)\n"
        "Weights file  244 B (244 bytes)\n"
        "Training      70.1 kB of GPU arrays at 8x4, batch=64, subdivisions=1 (1.5 kB with 64)\n"
        "This cfg has batch=1 and is not for training, so batch=64 is assumed.\n"
    )
    assert "m.cfg:9:" in result.stderr and "Stride" in result.stderr


def test_yolov3_has_darknets_total_and_the_rows_add_up(darkcli):
    assert "65.879 BFLOPs" in darkcli("summary").stdout
    summary = json.loads(darkcli("summary", "--json", "--size", "608x320").stdout)
    rows = list(
        csv.DictReader(darkcli("summary", "--format=csv", "--size=608x320").stdout.splitlines())
    )
    assert summary["input_shape"] == [3, 320, 608]
    assert summary["heads"][0]["grid"] == [10, 19]
    assert summary["heads"][0]["anchors"] == [[116, 90], [156, 198], [373, 326]]
    for key in ("params", "flops"):
        assert sum(int(row[key]) for row in rows) == summary[key]


def test_sorting_and_choosing(darkcli, detector):
    def rows(*args):
        return [
            row["index"] for row in json.loads(darkcli("summary", "--json", *args).stdout)["layers"]
        ]

    assert rows("--sort", "params", "--top", "2") == [1, 7]  # 592, then 238
    assert rows("--top", "1") == [7]
    assert rows("--layers", "route") == [4, 6]


def test_dot_has_every_edge(darkcli, detector):
    lines = darkcli("summary", "--format", "dot").stdout.splitlines()
    edges = {line.strip(" ;").replace(" -> ", ">") for line in lines if "->" in line}
    assert edges == {"input>0", "0>1", "1>2", "2>3", "1>4", "4>5", "5>6", "0>6", "6>7", "7>8"}


def test_faults_stop_only_the_step_that_needs_the_value(darkcli, detector):
    write_cfg(detector, TINY_DETECTOR.replace("mask=0,1", "mask=0,9"))
    assert "anchor 9" in darkcli("summary").stderr
    darkcli("forward", "picture.png")
    assert "anchor 9" in darkcli("detect", "picture.png", status=2).stderr
    write_cfg(detector, TINY_DETECTOR.replace("classes=2", "classes=3"))
    assert "must be 16" in darkcli("summary").stderr
    darkcli("forward", "picture.png", "--until", "2")
    assert "must be 16" in darkcli("forward", "picture.png", status=2).stderr


@pytest.mark.parametrize(
    "options, padding, line",
    [
        ("size=5 pad=1", 2, "pad = 1  (padding 2 on each side)"),
        ("size=3 pad=1 dilation=2", 2, "pad = 1  (padding 2 on each side)"),
        ("size=3 pad=1 padding=4", 1, "padding = 4  (1 takes effect)"),
        ("size=3 padding=4", 4, "padding = 4\n"),
    ],
)
def test_parse_shows_the_padding_that_takes_effect(darkcli, options, padding, line):
    write_cfg("m.cfg", f"[net] width=8 height=8 channels=1 [conv] {options}")
    text = darkcli("parse", "--layers", 0).stdout
    assert line in text and "padding=0" not in text
    assert json.loads(darkcli("parse", "--json").stdout)["sections"][1]["padding"] == padding


def test_parse_shows_where_references_lead(darkcli, detector):
    assert (
        "layers = -1, 0  (layer 5 [upsample], layer 0 [convolutional])" in darkcli("parse").stdout
    )
    (route,) = json.loads(darkcli("parse", "--layers", 6, "--json").stdout)["sections"]
    assert route["options"]["layers"]["leads_to"] == [5, 0]
    write_cfg("tiny.cfg", TINY_DETECTOR.replace("layers=-1,0", "layers=-9,99"))
    assert "(no layer, no layer)" in darkcli("parse", status=2).stdout


@pytest.mark.parametrize("layers, shown", [("net", [None]), ("yolo,[net],0", [None, 0, 3, 8])])
def test_parse_takes_net_among_the_layers(darkcli, detector, layers, shown):
    sections = json.loads(darkcli("parse", "--layers", layers, "--json").stdout)["sections"]
    assert [section["index"] for section in sections] == shown
