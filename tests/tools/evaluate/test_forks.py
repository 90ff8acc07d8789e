"""Each fork's own way to score."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES

import darkcli as dk
from darkcli.media.fitting import stretch_bytes
from darkcli.tools.evaluate import running

DATA, WEIGHTS = SHAPES / "shapes.data", SHAPES / "backup/shapes_final.weights"
HANK_AI_MAP = 0.9541  # as its `detector map` printed it


@pytest.fixture
def letterboxed(here):
    text = (SHAPES / "shapes.cfg").read_text().replace("channels=3", "channels=3\nletter_box=1")
    (cfg := here / "letterboxed.cfg").write_text(text)
    return dk.load(cfg, WEIGHTS, dialect="hank-ai")


@pytest.mark.parametrize("fit", [None, "stretch"])
def test_hank_ai_stretches_whatever_the_cfg_says(letterboxed, fit):
    scores = dk.evaluate(letterboxed, DATA, fit=fit)
    assert (scores.fit, scores.map) == ("stretch", pytest.approx(HANK_AI_MAP, abs=1e-4))


def test_another_fit_is_as_in_the_other_forks(letterboxed):
    expected = dk.evaluate(WEIGHTS, DATA, fit="letterbox").map
    assert dk.evaluate(letterboxed, DATA, fit="letterbox").map == expected


def test_an_export_scores_as_its_weights_do(letterboxed):
    pytest.importorskip("onnxruntime")
    dk.export(letterboxed, "m.onnx", verify=False)
    compared = dk.compare(letterboxed, DATA, "m.onnx", boxes=True).scores
    maps = [dk.evaluate("m.onnx", DATA).map, compared.model, compared.port]
    assert maps == pytest.approx([HANK_AI_MAP] * 3, abs=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (3, 20), (7, 9), (16, 4)])
def test_bytes_are_resized_between_pixel_centres(size, rng):
    pixels, expected = rng.integers(0, 256, (7, 9, 3), np.uint8), np.zeros((3, *size))
    for i, j in np.ndindex(size):
        y = min(max((i + 0.5) * 7 / size[0] - 0.5, 0), 6)
        x = min(max((j + 0.5) * 9 / size[1] - 0.5, 0), 8)
        for row, col in np.ndindex(7, 9):
            weight = max(1 - abs(row - y), 0) * max(1 - abs(col - x), 0)
            expected[:, i, j] += weight * pixels[row, col]

    found = stretch_bytes(pixels, size)[0] * 255

    assert np.abs(found - expected).max() < 0.501 and np.abs(found - found.round()).max() < 1e-3


@pytest.mark.parametrize(
    ("dialect", "rules"),
    [("alexeyab", (0.001, 0.6)), ("hank-ai", (0.001, 0.6)), ("pjreddie", (0.005, 0.45))],
)
def test_detector_valid_has_its_forks_thresholds(dialect, rules, monkeypatch):
    used, find = set(), running.find_objects

    def watched(predictor, feed, search, **options):
        used.add((search.thresh, search.nms, feed.stretches_bytes))
        return find(predictor, feed, search, **options)

    monkeypatch.setattr(running, "find_objects", watched)
    dk.evaluate(dk.load(WEIGHTS, dialect=dialect), DATA, metric="coco", jobs=1)
    assert used == {(*rules, False)}


def test_hank_ais_valid_heeds_letter_box(letterboxed):
    assert dk.evaluate(letterboxed, DATA, metric="coco").fit == "letterbox"


def test_hank_ai_knows_no_difficult_list_and_stops_at_a_repeat(letterboxed):
    first, *rest = sorted(SHAPES.glob("valid/*.png"))[4:8]
    for name, labels in {"easy": "", "hard": first.with_suffix(".txt").read_text()}.items():
        shutil.copy(first, f"{name}.png")
        Path(f"{name}.txt").write_text(labels)
        Path(f"{name}.list").write_text("\n".join(map(str, [f"{name}.png", *rest])))
    Path("plain.data").write_text("classes=3\nvalid=easy.list\n")
    Path("both.data").write_text("classes=3\nvalid=easy.list\ndifficult=hard.list\n")

    def alarms(model):
        files = "plain.data", "both.data"
        return [dk.evaluate(model, data, thresh=0.25).at_thresh.false_alarms for data in files]

    (plain, both), (before, after) = alarms(letterboxed), alarms(WEIGHTS)
    assert plain == both and before > after

    Path("easy.list").write_text(f"{first}\n{first}\n")
    with pytest.raises(dk.DarkcliError, match="listed twice"):
        dk.evaluate(letterboxed, "plain.data")


def test_hank_ai_stops_at_a_link_to_other_labels(letterboxed):
    Path("link.png").symlink_to(SHAPES / "valid/0004.png")
    Path("link.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    Path("valid.list").write_text("link.png\n")
    Path("link.data").write_text("classes=3\nvalid=valid.list\n")
    with pytest.raises(dk.DarkcliError, match="follows this link"):
        dk.evaluate(letterboxed, "link.data")


def test_without_hotcoco_only_cocos_metric_is_refused(darkcli, monkeypatch):
    monkeypatch.setitem(sys.modules, "hotcoco", None)
    assert "pip install hotcoco" in darkcli("eval", DATA, WEIGHTS, "--metric=coco", status=2).stderr
    assert "95.65%" in darkcli("eval", DATA, WEIGHTS).stdout
