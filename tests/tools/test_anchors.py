import json
import shlex
from pathlib import Path

import pytest
from PIL import Image
from support import SHAPES, TINY_DETECTOR, write_cfg

from darkcli import DarkcliError, fit_anchors, read_dataset, read_network

REGION = """
[conv] stride=8 size=3 pad=1 activation=leaky [conv] filters=14 activation=linear
[region] classes=2 num=2 anchors=1,1,2,2
"""


def label(sizes, scale=32, shape=(64, 64)):
    """One picture with boxes of these sizes, out of `scale`."""
    Image.new("RGB", shape).save("a.png")
    Path("a.txt").write_text("".join(f"0 0.5 0.5 {w / scale} {h / scale}\n" for w, h in sizes))
    return "a.png"


def mean_iou(sizes, anchors):
    def iou(w, h, across, down):
        common = min(w, across) * min(h, down)
        return common / (w * h + across * down - common)

    return sum(max(iou(*size, *anchor) for anchor in anchors) for size in sizes) / len(sizes)


def test_the_example_beats_the_best_of_darknets_five_runs():
    lines = [x.split() for p in SHAPES.glob("train/*.txt") for x in p.read_text().splitlines()]
    sizes = [(128 * float(line[3]), 128 * float(line[4])) for line in lines]
    found = fit_anchors(SHAPES / "shapes.data", SHAPES / "shapes.cfg")
    assert found.mean_iou == pytest.approx(mean_iou(sizes, found.anchors)) and found.mean_iou > 0.78
    assert found.current.mean_iou == pytest.approx(mean_iou(sizes, found.current.anchors))
    assert found.current.anchors[0] == (10, 11) and sum(found.current.objects) == len(sizes)


def test_the_answer_does_not_depend_on_the_order_of_the_pictures():
    dataset = read_dataset(SHAPES / "train")
    first = fit_anchors(dataset, count=9, size=416)
    dataset.splits[0].pictures.reverse()
    assert fit_anchors(dataset, count=9, size=416).anchors == first.anchors


def test_clear_clusters_are_found_and_the_finest_grid_gets_the_smallest(here):
    sizes = [(30, 20), (2, 3), (8, 16), (6, 4)]
    found = fit_anchors(label(sizes * 3), write_cfg("m.cfg", TINY_DETECTOR))
    assert found.anchors == [(2, 3), (6, 4), (8, 16), (30, 20)]
    assert (found.masks, found.objects, found.mean_iou) == ([[2, 3], [0, 1]], [3] * 4, 1)


def test_a_letterbox_keeps_the_boxes_proportions(here):
    cfg = write_cfg("m.cfg", TINY_DETECTOR.replace("[net]", "[net] letter_box=1"))
    found = fit_anchors(label([(4, 4), (16, 16)], shape=(200, 100)), cfg, count=2)
    assert found.anchors == [(4, 2), (16, 8)]


def test_a_regions_anchors_are_in_cells(here):
    cfg = write_cfg("m.cfg", f"[net] width=32 height=32 channels=3 {REGION}")
    found = fit_anchors(label([(4, 12), (16, 16)]), cfg)
    assert (found.anchors, found.unit) == ([(0.5, 1.5), (2, 2)], "cells")
    assert found.current.mean_iou == pytest.approx((0.4 + 1) / 2)


def test_idle_anchors_and_those_without_a_head_show(darkcli):
    write_cfg("m.cfg", TINY_DETECTOR.replace("mask=0,1", "mask=1,2"))
    text = darkcli("anchors", label([(4, 5), (4, 6), (6, 8), (7, 8)]), "m.cfg").stdout
    rows = [line.split() for line in text.splitlines()[4:8]]
    assert rows[0] == ["0", "4x5", "none", "2", "50.0%"]
    assert rows[2] == ["2", "12x10", "3,8", "0", "idle"]


@pytest.mark.parametrize("options", [[], ["--count", 5, "--size", "64x32"], ["--count", 2]])
@pytest.mark.parametrize("layers", [TINY_DETECTOR, f"[net] width=32 height=32 channels=3 {REGION}"])
def test_the_printed_command_applies_them(darkcli, layers, options):
    write_cfg("my model.cfg", layers)
    args = ("anchors", label([(n, 33 - n) for n in range(2, 30)]), "my model.cfg", *options)
    found = json.loads(darkcli(*args, "--json").stdout)

    darkcli(*shlex.split(darkcli(*args).stdout.splitlines()[-1])[1:])

    heads = read_network("refitted/my model.cfg").heads
    wanted = [[tuple(found["anchors"][i]) for i in mask] for mask in found["masks"]]
    assert [head.anchor_sizes() for head in heads] == wanted
    darkcli("check", "refitted/my model.cfg")


@pytest.mark.parametrize(
    "sizes, options, says",
    [
        ([(4, 4), (8, 8), (8, 8), (0.1, 9)], {}, "2 sizes, too few for 4 anchors"),
        ([(4, 4)], {"count": 1}, "one for each head"),
        ([(4, 4)], {"count": 999}, "at most 64"),
    ],
)
def test_what_cannot_be_fitted_is_explained(here, sizes, options, says):
    with pytest.raises(DarkcliError, match=says):
        fit_anchors(label(sizes), write_cfg("m.cfg", TINY_DETECTOR), **options)


def test_channels_that_no_setting_can_change_are_told_of(darkcli):
    with open("m.cfg", "w") as file:
        file.write("[net]\nwidth=128\nheight=128\nchannels=3\n")
        file.write("[convolutional]\nfilters=24\nsize=1\nstride=8\nactivation=linear\n")
        file.write("[route]\nlayers=-1\n[yolo]\nclasses=3\nnum=3\nanchors=1,2,3,4,5,6\n")
    said = darkcli("anchors", SHAPES / "shapes.data", "m.cfg", "--count", 2).stderr
    assert "layer 2 will need 16 channels" in said
