"""`auto` takes onnxruntime for long jobs of light networks, and NumPy for all else."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import TINY_CLASSIFIER, TINY_DETECTOR, needs_onnx, write_model

import darkcli as library
from darkcli.model import auto

pytestmark = needs_onnx
MANY = 6


@pytest.fixture
def folder(detector, monkeypatch):
    """Labelled pictures, of which three are enough to repay onnxruntime's start."""
    monkeypatch.setattr(auto, "_saved_seconds", lambda *_: auto._START / 2.5)
    Path("many").mkdir()
    for number in range(MANY):
        shutil.copy("picture.png", f"many/{number}.png")
        Path(f"many/{number}.txt").write_text("0 0.5 0.5 0.3 0.3\n")
    return "many"


def engines(darkcli, *args):
    lines = darkcli(*args, "--json").stdout.splitlines()
    return {json.loads(line)["engine"] for line in lines}


def test_the_size_of_the_job_decides(darkcli, folder):
    write_model("sorter", TINY_CLASSIFIER)
    for command in (("detect", "tiny.cfg"), ("classify", "sorter.cfg")):
        assert engines(darkcli, *command, "picture.png") == {"numpy"}
        assert engines(darkcli, *command, folder) == {"onnxruntime"}
        assert engines(darkcli, *command, folder, "--jobs", 2) == {"onnxruntime"}
        assert engines(darkcli, *command, folder, "--engine", "numpy") == {"numpy"}
    assert engines(darkcli, "detect", "picture.png", "--cfg", "tiny.cfg", "--tile", 32) == {
        "onnxruntime"
    }


def test_scores_name_their_engine_and_agree(darkcli, folder):
    quick, plain = (
        json.loads(darkcli("eval", "tiny.cfg", folder, "--json", *more).stdout)
        for more in ((), ("--engine", "numpy"))
    )
    assert (quick["engine"], plain["engine"]) == ("onnxruntime", "numpy")
    assert quick["map"] == pytest.approx(plain["map"], abs=1e-4)


def test_what_looks_inside_stays_on_numpy(darkcli, folder, monkeypatch):
    model = library.load("tiny.cfg")
    assert library.detect(model, "picture.png").engine == "onnxruntime"
    monkeypatch.setattr("darkcli.runtime.onnx.session.Session.run", None)
    assert library.detect(model, "picture.png", why="cat").engine == "numpy"
    assert engines(darkcli, "detect", folder, "--why", "cat") == {"numpy"}
    darkcli("forward", folder)
    reference = library.load("tiny.cfg", engine="numpy").forward("picture.png", [3])[3]
    assert (model.forward("picture.png", [3])[3].numpy() == reference.numpy()).all()


def test_the_workers_of_an_executor_need_only_numpy(folder, monkeypatch):
    model = library.load("tiny.cfg")
    monkeypatch.setattr("darkcli.runtime.onnx.session.Session.run", None)
    with ThreadPoolExecutor(2) as threads:
        assert len(list(model.detect_many(folder, executor=threads))) == MANY


def test_a_pickled_model_runs_where_onnxruntime_is_missing(folder, monkeypatch):
    model = library.load("tiny.cfg")
    pickled, found = pickle.dumps(model), model.detect("picture.png")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    Path("tiny.weights").unlink()
    there = library.detect(pickle.loads(pickled), "picture.png")
    assert (model.engine, there.engine) == ("onnxruntime", "numpy")
    assert there.confidence == pytest.approx(found.confidence, abs=1e-5)


def test_without_the_extra_a_long_job_says_so_once(darkcli, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "onnxruntime" not in darkcli("detect", folder).stderr
    monkeypatch.setattr(auto, "_WORTH_A_NOTE", auto._START)
    assert darkcli("detect", folder).stderr.count("quicker on onnxruntime: pip install") == 1
    assert engines(darkcli, "detect", folder) == {"numpy"}


LIGHT = TINY_DETECTOR.replace("width=32 height=32", "width=640 height=640")


@pytest.mark.parametrize(
    ("cfg", "pictures", "engine"),
    [
        (LIGHT, 1, "numpy"),
        (LIGHT, 1000, "onnxruntime"),
        (LIGHT, None, "onnxruntime"),
        (LIGHT.replace("activation=leaky", "activation=stair"), 1000, "numpy"),
        ("[net] inputs=8 [rnn] output=8 hidden=8", 10**6, "numpy"),
        ("yolov3.cfg", 10**6, "numpy"),
    ],
)
def test_the_network_decides(here, cfg, pictures, engine):
    cfg = cfg if cfg.endswith(".cfg") else write_model("own", cfg)
    assert library.load(cfg, lazy=True).for_job(pictures).engine == engine


def test_a_memory_limit_that_only_numpy_keeps_is_no_error(here):
    model = library.load("yolov3-tiny.cfg", lazy=True, max_memory=100 * 10**6)
    assert model.for_job(10**6).engine == "numpy"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_was_forked_after_a_run_can_run_and_end(detector):
    program = (
        "import darkcli, os\n"
        "model = darkcli.load('tiny.cfg', engine='onnxruntime', threads=2)\n"
        "first = model.detect('picture.png')\n"
        "if os.fork(): os.wait()\n"
        "else: print(model.detect('picture.png') == first)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60).strip() == b"True"
