"""Checkpoints that are ranked together share the work on each picture, and nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SHAPES

import darkcli
from darkcli.media import feed
from darkcli.tools.evaluate import lineup

CFG, VALID = SHAPES / "shapes.cfg", sorted((SHAPES / "valid").glob("*.png"))[:12]
pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")


def rank(folder, **options):
    return darkcli.rank_checkpoints(CFG, VALID, folder, jobs=1, **options)


def calls_of(monkeypatch, name):
    calls, real = [], getattr(feed, name)
    monkeypatch.setattr(feed, name, lambda *args: calls.append(name) or real(*args))
    return calls


def test_each_picture_is_decoded_once_and_resized_once_for_each_size(monkeypatch):
    decoded, resized = calls_of(monkeypatch, "decode_source"), calls_of(monkeypatch, "fit_pixels")
    together = rank(SHAPES / "backup", sizes=[96, 128])
    assert (len(together.evaluations), len(decoded), len(resized)) == (6, 12, 24)
    monkeypatch.setattr(lineup, "_GROUP_BYTES", 0)
    assert rank(SHAPES / "backup", sizes=[96, 128]).to_dict() == together.to_dict()
    assert len(decoded) == 12 + 6 * 12


def test_a_diverged_checkpoint_and_its_copy_stop_no_other(here):
    shutil.copytree(SHAPES / "backup", "backup")
    weights = darkcli.read_weights(CFG, "backup/shapes_2000.weights")
    weights[0]["biases"][:] = np.nan
    weights.save("backup/shapes_1500.weights")
    shutil.copy("backup/shapes_1500.weights", "backup/shapes_last.weights")
    found = rank("backup")
    failed = {Path(own.weights).stem for own in found.failed}
    assert failed == {"shapes_1500", "shapes_last"}
    sound = rank(SHAPES / "backup")
    assert [own.map for own in found.evaluations] == [own.map for own in sound.evaluations]
