"""Decoding and classification, on networks whose input is their head's."""

import numpy as np
import pytest
from support import write_model

import darkcli


def test_one_box_by_hand(here):
    head = "[yolo] classes=2 num=2 mask=1 anchors=9,9,2,1"
    model = darkcli.load(write_model("m", f"[net] width=4 height=2 channels=7 {head}"))
    x = np.full((7, 2, 4), -20.0)
    x[:, 1, 3] = [0, 0, np.log(2), 0, 20, 0, np.log(3)]

    found = model.detect(x)

    assert [(d.class_id, d.name, round(d.confidence, 6)) for d in found] == [
        (1, None, 0.75),
        (0, None, 0.5),
    ]
    assert found[0].xywhn == pytest.approx((3.5 / 4, 1.5 / 2, 1, 0.5))
    assert found[0].xyxy == pytest.approx((1.5, 1, 4, 2))
    assert len(model.detect(x, thresh=0.5)) == 1  # the test is strict


def test_yolov1_boxes_by_hand(here):
    head = "[detection] classes=2 coords=4 num=2 side=2 sqrt=1 softmax=1"
    model = darkcli.load(write_model("m", f"[net] inputs=48 {head}"))
    classes, confidence, boxes = np.zeros((4, 2)), np.zeros((4, 2)), np.zeros((4, 2, 4))
    classes[1], confidence[1, 1], boxes[1, 1] = (0, np.log(4)), 0.9, (0.2, 0.6, 0.5, 0.4)

    (found,) = model.detect(np.concatenate([classes, confidence, boxes], axis=None))

    assert (found.class_id, found.confidence) == (1, pytest.approx(0.72))
    assert found.xywhn == pytest.approx((0.6, 0.3, 0.25, 0.16))


@pytest.mark.parametrize("dialect, best, score", [("alexeyab", 3, 0.72), ("pjreddie", 3, 0.5)])
def test_region_trees_pick_one_specific_class(here, dialect, best, score):
    (here / "t").write_text("a -1\nb -1\nc 0\nd 0\n")
    cfg = write_model("m", "[net] width=1 height=1 channels=9 [region] classes=4 tree=t")
    x = np.array([0, 0, 0, 0, 0, *np.log([0.9, 0.1, 0.2, 0.8])])
    (found,) = darkcli.load(cfg, dialect=dialect).detect(x)
    assert (found.class_id, found.confidence) == (best, pytest.approx(score))


@pytest.mark.parametrize(
    "dialect, ranking",
    [("alexeyab", {0: 0.9, 3: 0.72, 2: 0.18}), ("pjreddie", {3: 0.72, 2: 0.18, 1: 0.1})],
)
def test_classifier_trees_multiply_down(here, dialect, ranking):
    (here / "t").write_text("a -1\nb -1\nc 0\nd 0\n")
    model = darkcli.load(write_model("m", "[net] inputs=4 [softmax] tree=t"), dialect=dialect)
    found = model.classify(np.log([0.9, 0.1, 0.2, 0.8]), top=3)
    assert [p.class_id for p in found] == list(ranking)
    assert [p.confidence for p in found] == pytest.approx(list(ranking.values()))
