"""What `detect` stores in any format scores as the model itself does."""

import json
import shutil
from pathlib import Path

import pytest
from support import SHAPES

MODEL = SHAPES / "shapes.cfg", SHAPES / "backup" / "shapes_final.weights"
KEEPS = {"darknet": ("--thresh=0.005", "--nms=0.45"), "coco": ("--thresh=0.001", "--nms=0.6")}


@pytest.mark.parametrize("metric", KEEPS)
def test_each_format_scores_as_the_model_after_a_move(darkcli, metric):
    def scores(*words):
        found = json.loads(darkcli("eval", *words, "--metric", metric, "--json").stdout)
        return [row["ap"] for row in found["classes"]] + list(found.get("coco", {}).values())

    Path("old").mkdir()
    for path in (SHAPES / "valid").glob("001?.*"):
        shutil.copy(path, "old")
    expected = scores(*MODEL, "old")
    for form in ("coco", "darknet", "json"):
        stored = darkcli("detect", *MODEL, "old", *KEEPS[metric], "--format", form).stdout
        Path(f"{form}.json").write_text(stored)
    Path("labels.json").write_text(darkcli("dataset", "old", "--format=coco").stdout)
    Path("old").rename("new")

    for form in ("coco", "darknet", "json"):
        assert scores("new", f"--results={form}.json") == pytest.approx(expected, abs=1e-4)
    shutil.rmtree("new")
    for form in ("coco", "darknet", "json"):
        found = scores("--labels=labels.json", f"--results={form}.json")
        assert found == pytest.approx(expected, abs=1e-4)
    assert 0.2 < min(expected[:3]) < 1
