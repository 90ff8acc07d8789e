"""An engine is one predictor and one registration."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import TINY_DETECTOR, write_cfg

import darkcli as dk
from darkcli.darknet.dialects import ALEXEYAB
from darkcli.darknet.network.purpose import Description
from darkcli.darknet.shape import Shape
from darkcli.engines import ENGINES, Engine, register
from darkcli.project.kinds import file_type
from darkcli.project.record import find_project
from darkcli.runtime.predictor import BOXES, CONFS, FilePredictor


class Toy(FilePredictor):
    """Its file holds class names. It finds the left half of a picture, and scores each colour."""

    running_bytes = 1000

    def __init__(self, path, settings):
        names = tuple(Path(path).read_text().split())
        network = Description(path, ALEXEYAB, Shape(3, 8, 8), 3, "stretch", True, 192, names=names)
        super().__init__(network, settings)

    def compute(self, x, state):
        return {BOXES: np.float32([[[0, 0, 0.5, 1]]]), CONFS: x.mean(axis=(1, 2))[None]}


@pytest.fixture
def toy(here):
    Path("colours.toy").write_text("red green blue")
    Path("valid").mkdir()
    for class_id, name in enumerate(["red", "lime", "blue"]):
        Image.new("RGB", (40, 20), name).save(f"valid/{class_id}.png")
        centre = 0.75 if name == "blue" else 0.25  # where the toy does not look
        Path(f"valid/{class_id}.txt").write_text(f"{class_id} {centre} 0.5 0.5 1\n")
    register(Engine("toy", predictor=f"{__name__}:Toy", ending=".toy", file_kind="a toy file"))
    yield "colours.toy"
    del ENGINES["toy"]


def test_its_files_detect(darkcli, toy):
    (found,) = json.loads(darkcli("detect", toy, "valid/1.png", "--json").stdout)["detections"]
    assert (found["name"], found["confidence"], found["xyxy"]) == ("green", 1, [0, 0, 20, 20])
    model = pickle.loads(pickle.dumps(dk.load(toy)))
    assert [own.name for (own,) in model.detect_many("valid", 1)] == ["red", "green", "blue"]


def test_its_files_are_scored(darkcli, toy):
    scores = json.loads(darkcli("eval", toy, "valid", "--json").stdout)
    assert scores["map"] == pytest.approx(2 / 3, abs=1e-4) and scores["weights"] == toy


def test_its_files_are_a_projects_checkpoints(darkcli, toy):
    Path("colours.data").write_text("classes=3\nvalid=valid.txt\n")
    Path("valid.txt").write_text("valid/0.png\nvalid/2.png\n")  # one found, and one not
    write_cfg("colours.cfg", TINY_DETECTOR)
    project = find_project(".", toy)
    assert (project.source, project.checkpoints) == ("colours.data", (toy,))
    scores = json.loads(darkcli("eval", toy, ".", "--json").stdout)
    assert scores["map"] == pytest.approx(1 / 3, abs=1e-4) and scores["weights"] == toy


def test_an_ending_is_another_frameworks_only_until_an_engine_takes_it(monkeypatch):
    assert file_type("m.pth") == "other model"
    monkeypatch.setitem(ENGINES, "lite", Engine("lite", ending=".pth"))
    assert file_type("m.PTH") == "exported"


def test_what_it_cannot_do_is_refused(darkcli, toy, detector):
    assert "which a toy file does not hold" in darkcli("summary", toy, status=2).stderr
    with pytest.raises(dk.DarkcliError, match="which a toy file does not hold"):
        dk.forward(toy, "valid/0.png")
    with pytest.raises(dk.DarkcliError, match="the toy engine does not run a cfg with weights"):
        dk.load(detector, engine="toy")
    with pytest.raises(dk.DarkcliError, match="the toy engine takes no provider"):
        dk.load(toy, provider="CUDA")


@pytest.mark.parametrize("engine", [Engine("numpy"), Engine("other", ending=".onnx")])
def test_a_name_or_an_ending_is_registered_once(engine):
    with pytest.raises(ValueError, match="is taken"):
        register(engine)


def test_the_command_offers_it_without_loading_numpy():
    program = (
        "import sys; sys.modules['numpy'] = None\n"
        "from darkcli.engines import Engine, register; register(Engine('toy'))\n"
        "import runpy; runpy.run_module('darkcli', run_name='__main__')"
    )
    command = [sys.executable, "-c", program, "detect", "--help"]
    assert "[auto|numpy|onnxruntime|litert|ncnn|toy]" in subprocess.check_output(command, text=True)
