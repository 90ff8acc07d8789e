import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, cfg_text, write_cfg

from darkcli.tools.diff import align

NET = "[net] width=16 height=16 channels=3 "
CONV = "[convolutional] filters=4 size=3 pad=1 activation=leaky "
BLOCK = f"{CONV}{CONV}[shortcut] from=-3 "
FIRST = 32 + 8 * 27  # values that the tiny detector's layer 0 has in its weights file


@pytest.fixture
def compare(darkcli):
    def run(a, b, *options, status=1):
        line = ["diff", write_cfg("a.cfg", a), write_cfg("b.cfg", b), *options]
        text = darkcli(*line, status=status).stdout
        return {**json.loads(darkcli(*line, "--json", status=status).stdout), "text": text}

    return run


def statuses(result):
    return [row["status"] for row in result["layers"]]


def changes(result):
    rows = [result["net"], *(row["changes"] for row in result["layers"])]
    return [(c["key"], c["a"], c["b"]) for row in rows for c in row]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[upsample]", "#comment [upsample] ;another"),
        ("width=32 height=32", "height=32 width=32"),
        ("[net]", "[network] momentum=.90 batch=1 inputs=3072"),
        ("[convolutional]", "[conv] groups=1"),
        ("layers=1", "layers=-3"),
        ("layers=-1,0", "layers=5,-6"),
        ("pad=1", "padding=1"),
        ("size=1", "size=1 pad=1"),
        ("stride=2 pad", "stride_x=2 stride_y=2 pad"),
        ("anchors=4,", "anchors=4.0000000001,"),
        ("filters=8", "filters=8 filters=9"),
    ],
)
def test_spelling_is_no_difference(compare, old, new):
    assert old in TINY_DETECTOR
    result = compare(TINY_DETECTOR, TINY_DETECTOR.replace(old, new), status=0)
    assert result["same"] and "mean the same" in result["text"]


def test_a_changed_option_and_its_effects(compare):
    result = compare(NET + CONV * 3, NET + CONV.replace("=4", "=6") + CONV * 2)
    assert statuses(result) == ["changed", "affected", "same"]
    assert changes(result) == [("filters", 4, 6)]
    second = result["layers"][1]
    assert (second["a"]["params"], second["b"]["params"]) == (4 * 4 * 9 + 4, 4 * 6 * 9 + 4)
    assert result["b"]["flops"] - result["a"]["flops"] == 2 * 2 * (3 + 4) * 9 * 16 * 16
    assert "filters: 4 -> 6" in result["text"] and "4x16x16 -> 6x16x16" in result["text"]


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("[maxpool] stride=2", "[maxpool] stride=4", [("stride", 2, 4)]),
        (
            "[conv] activation=leaky",
            "[conv] activation=leaky#note",
            [("activation", "leaky", "relu")],
        ),
        ("[conv] size=3", "[conv] size=3 pad=1", [("pad", 0, 1)]),
        ("adam=1 B1=.5 [avgpool]", "B1=.5 [avgpool]", [("adam", 1, 0), ("B1", 0.5, None)]),
        (
            "[maxpool] stride=2",
            "[maxpool] stride_x=2 stride_y=2",
            [("size", 2, 1), ("padding", 1, 0)],
        ),
    ],
)
def test_only_the_options_that_matter_are_listed(compare, a, b, expected):
    assert changes(compare(NET + a, NET + b)) == expected


def test_size_puts_both_on_one_footing(compare):
    a, b = NET + CONV, NET.replace("16", "32") + CONV
    assert changes(compare(a, b)) == [("width", 16, 32), ("height", 16, 32)]
    assert compare(a, b, "--size", 8, status=0)["same"]


def test_references_follow_their_layers_across_an_insertion(compare):
    moved = TINY_DETECTOR.replace("channels=3", "channels=3 [dropout]")
    mended = moved.replace("layers=1", "layers=2").replace("layers=-1,0", "layers=-1,1")
    result = compare(TINY_DETECTOR, mended)
    assert statuses(result) == ["added"] + ["same"] * 9 and result["weights_fit"]["whole"]
    assert statuses(compare(mended, TINY_DETECTOR)) == ["removed"] + ["same"] * 9


def test_a_reference_that_an_insertion_left_behind_is_a_change(compare):
    tail = "[maxpool] [upsample] stride=1 [route] layers=1"
    result = compare(f"{NET}{CONV}{tail}", f"{NET}[dropout] {CONV}{tail}")
    assert changes(result) == [("layers", [1], [1])]
    assert "layers: 1 (now 2) -> 1" in result["text"]


@pytest.mark.parametrize(("unit", "old", "new"), [(BLOCK, 6, 6), (CONV, 2, 2), (CONV, 2, 3)])
def test_one_more_of_a_repeated_unit_goes_where_it_changes_least(compare, unit, old, new):
    a = f"{NET}{CONV}{unit * 2}[maxpool] [route] layers={old}"
    b = f"{NET}{CONV}{unit * 3}[maxpool] [route] layers={new}"
    found = statuses(compare(a, b))
    assert found.count("added") == unit.count("[") and set(found) == {"added", "same"}


def test_a_changed_layer_is_paired_with_the_most_alike(compare):
    odd = "[convolutional] filters=9 size=5 stride=2 activation=mish "
    result = compare(NET + CONV, NET + odd + CONV.replace("leaky", "relu") + odd)
    assert statuses(result) == ["added", "changed", "added"]


def test_whether_the_weights_fit(compare):
    fit = compare(TINY_DETECTOR, TINY_DETECTOR.replace("leaky", "mish"))["weights_fit"]
    assert fit["whole"]
    other = TINY_DETECTOR.replace("=14", "=16").replace("classes=2", "classes=3")
    fit = compare(TINY_DETECTOR, other)["weights_fit"]
    assert fit == {"whole": False, "same_size": False, "until": {"a": 1, "b": 1}}
    result = compare(NET + "[conv] filters=7 size=1", NET + "[conv] filters=1 size=3")
    assert result["weights_fit"] == {"whole": False, "same_size": True, "until": None}
    assert "Darknet would load them" in result["text"]


def test_cfgs_under_other_names_and_on_standard_input(darkcli):
    write_cfg("old.txt", NET + CONV)
    darkcli("diff", "-", "old.txt", input=cfg_text(NET + CONV))


def test_cfgs_are_compared_without_numpy(here):
    code = (
        "import sys; from darkcli.cli import main\n"
        "try: main(['diff', 'yolov3', 'yolov4'])\n"
        "except SystemExit as exit: assert exit.code == 1 and 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def checkpoint(name, values, seen=0):
    Path(name).write_bytes(struct.pack("<iiiQ", 0, 2, 5, seen) + values.astype("<f4").tobytes())
    return name


@pytest.fixture
def values(detector):
    return np.fromfile("tiny.weights", "<f4", offset=20)


def test_checkpoints_show_what_moved_and_what_is_frozen(darkcli, values):
    values[8:32] = 1  # layer 0's scales, means and variances
    later = values.copy()
    later[16:32] *= 3
    later[-14 * 17 :] *= 1.5
    names = checkpoint("tiny_1.weights", values), checkpoint("tiny_2.weights", later, seen=640)
    result = json.loads(darkcli("diff", *names, "--json", status=1).stdout)
    assert statuses(result) == ["frozen", "frozen", "frozen", "moved"]
    first, second, _, last = result["layers"]
    assert (first["statistics_distance"], second["statistics_distance"]) == (2, 0)
    assert (last["distance"], last["changed"]) == (pytest.approx(0.5), 1)
    assert last["max_change"] == pytest.approx(np.abs(values[-14 * 17 :]).max() / 2)
    assert result["b"]["seen"] == 640
    assert "Frozen: 0-2 (3 of 4" in darkcli("diff", *names, status=1).stdout


def test_equal_checkpoints_even_with_nan(darkcli, values):
    values[3] = np.nan
    names = checkpoint("a.bin", values), checkpoint("b.bin", values)
    assert "same weights" in darkcli("diff", *names, "--cfg", "tiny.cfg").stdout


def test_a_checkpoint_that_diverged(darkcli, values):
    values[FIRST + 40] = np.nan
    line = ["diff", "tiny.weights", checkpoint("bad.weights", values)]
    row = json.loads(darkcli(*line, "--json", status=1).stdout)["layers"][1]
    assert (row["status"], row["distance"], row["nonfinite"]) == ("moved", None, 1)
    assert "layer 1 the furthest" in darkcli(*line, status=1).stdout


def test_a_backbone_against_the_model_trained_from_it(darkcli, values):
    line = ["diff", checkpoint("tiny.conv.1", values[:FIRST]), "tiny.weights"]
    result = json.loads(darkcli(*line, "--json", status=1).stdout)
    assert statuses(result) == ["frozen", "missing", "missing", "missing"]
    assert "Missing from a backbone: 1-7" in darkcli(*line, status=1).stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "two cfgs"),
        ("tiny.cfg", "two cfgs"),
        ("tiny.cfg tiny.cfg tiny.cfg", "two cfgs"),
        ("tiny.cfg tiny.weights", "darkcli check"),
        ("tiny.cfg tiny.names", "only cfgs and weights"),
        ("tiny.cfg gone.cfg", "no such file"),
        ("tiny.cfg picture.png", "PNG"),
        ("tiny.cfg broken.cfg", "broken.cfg:6"),
        ("- -", "only once"),
        ("tiny.weights cut.weights", "cut short"),
        ("tiny.cfg broken.cfg tiny.weights tiny.weights", "one cfg"),
        ("tiny.weights tiny.weights --max-memory 1kB", "memory"),
    ],
)
def test_what_cannot_be_compared_is_refused(darkcli, values, line, cause):
    checkpoint("cut.weights", values[:-1])
    write_cfg("broken.cfg", NET + "[route] layers=5")
    result = darkcli("diff", *line.split(), status=2)
    assert cause in result.stderr and not result.stdout


def unlike(x, y):
    """Items are the same, a near thing (the second is 0.5 more), or nothing alike."""
    return {0: 0, 0.5: 0.25}.get(y - x, float("inf"))


EDITS = {
    "both ends": lambda a: [-1, *a[1:-1], -2],
    "every layer": lambda a: [x + 0.5 for x in a],
    "every tenth removed": lambda a: [x for x in a if x % 10],
    "all shifted": lambda a: [*range(-30, 0), *a[:-30]],
    "a block inserted": lambda a: [-1, *a[1:50], *range(-40, -2), *a[50:-1], -2],
}


@pytest.mark.parametrize("edit", EDITS)
def test_alignment_is_right_and_its_work_grows_with_the_layers(edit):
    def work(count):
        a, tried = list(range(count)), []
        b = EDITS[edit](a)
        for pairs in align(a, b, lambda x, y: tried.append(1) or unlike(x, y)):
            partners = [a[i] for i, j in pairs if None not in (i, j)]
            assert partners == [int(y) for y in b if y >= 0]
        return len(tried)

    assert work(1600) < 6 * work(400)  # four times the layers; all pairs would be 16 times


def test_long_cfgs_that_differ_throughout_are_compared(darkcli):
    write_cfg("a.cfg", NET + CONV * 2100)
    write_cfg("b.cfg", NET + CONV.replace("leaky", "mish") * 2100)
    result = json.loads(darkcli("diff", "a.cfg", "b.cfg", "--json", status=1).stdout)
    assert statuses(result) == ["changed"] * 2100
