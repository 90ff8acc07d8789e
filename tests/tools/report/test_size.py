"""A page stays under 5 MB, whatever it is given."""

from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, cfg_text, write_model
from support.reports import overflowing, write_noise

from darkcli.tools.report.images import feature_maps

LIMIT = 5_000_000


@pytest.mark.parametrize("room", [10_000, 40_000])
def test_feature_maps_keep_to_their_room(rng, room):
    outputs = [rng.random((8, side, side)) for side in (300, 100, 50, 20, 5, 1)]
    assert 0 < sum(len(own["image"]) for own in feature_maps(outputs, room).values()) <= room


def test_a_long_cfg_and_long_names(facts, detector):
    comments = f"# {'<漢' * 140}\n" * 6000
    Path("tiny.cfg").write_text(cfg_text(TINY_DETECTOR) + comments + "odd=1\n" * 900, "utf-8")
    Path("tiny.names").write_text(f"{'漢' * 5000}\n{'<' * 5000}\n", "utf-8")
    page = facts()
    assert 100 < len(page["lines"]) < page["line_count"]
    assert Path("r.html").stat().st_size < LIMIT / 4


def test_a_very_deep_network_has_maps_of_some_layers(facts, detector):
    write_model("tiny", "[net] width=32 height=32 channels=3 " + "[conv] filters=6 " * 2500)
    assert 100 < len(facts("picture.png")["picture"]["maps"]) < 2500
    assert Path("r.html").stat().st_size < LIMIT


def test_a_thousand_classes_hundreds_of_boxes_and_noisy_pictures(facts, visit, rng):
    convolutions = "[conv] filters=8 size=3 pad=1 activation=leaky " * 30
    write_model("m", f"[net] width=64 height=64 channels=3 {convolutions} [maxpool] size=32 "
                "stride=32 [conv] filters=1005 activation=linear "
                "[yolo] classes=1000 anchors=20,20")  # fmt: skip
    Path("m.names").write_text("".join(f"{'漢' * 70}{i}\n" for i in range(1000)), "utf-8")
    Path("pictures").mkdir()
    for i in range(13):
        write_noise(f"pictures/{i}.bmp", 820, 820, i)
        rows = np.column_stack([np.arange(300) + 300 * i, rng.uniform(0.1, 0.9, (300, 4))]) % 1000
        np.savetxt(f"pictures/{i}.txt", rows, "%d %.3f %.3f %.3f %.3f")

    page = facts("--eval", "m.cfg", "pictures", "pictures/0.bmp", "--thresh", 0.01, "-j1")

    assert LIMIT / 2 < Path("r.html").stat().st_size < LIMIT
    assert len(page["picture"]["predictions"]) == 100 < page["picture"]["found"]
    assert (len(page["scores"]["classes"]), len(page["gallery"])) == (1000, 12)
    totals = {sum(map(sum, view["cells"])) for view in page["scores"]["matrices"]}
    assert len(totals) == 1 and min(totals) >= 13 * 300
    shown = visit("r.html")
    assert "drawn)" in shown.inner_text("#worst")
    assert shown.evaluate("document.documentElement.scrollWidth <= innerWidth")
    shown.select_option("#errors select", index=1)
    shown.select_option("#scores select", "commonest first")
    shown.reload()  # which keeps both choices
    assert shown.locator("#matrix tbody tr:visible").count() == 100 + 2
    assert shown.locator("#class-scores tbody tr").nth(1).locator("td").nth(1).inner_text() == "4"
    shown.emulate_media(media="print")
    shown.evaluate("new Promise(requestAnimationFrame)")
    assert overflowing(shown) == []
