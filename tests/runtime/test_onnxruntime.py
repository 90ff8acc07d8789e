"""`--engine onnxruntime` gives what the NumPy engine gives, on the provider that was asked for."""

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import json
import os
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import onnxruntime
from support import TINY_CLASSIFIER, write_model

from darkcli import DarkcliError, load
from darkcli.runtime.onnx import session


def test_commands_give_the_same_results(darkcli, detector):
    write_model("classifier", TINY_CLASSIFIER)
    for command, cfg, rows, key in (
        ("forward", detector, "layers", "std"),
        ("detect", detector, "detections", "confidence"),
        ("classify", "classifier.cfg", "predictions", "confidence"),
    ):
        args = command, cfg, "picture.png", "--json", "--engine"
        ours, theirs = (json.loads(darkcli(*args, e).stdout) for e in ("numpy", "onnxruntime"))

        expected = [row[key] for row in ours[rows]]
        assert expected
        assert [row[key] for row in theirs[rows]] == pytest.approx(expected, abs=1e-5)


def test_any_layers_can_be_kept_in_turn(detector):
    ours, theirs = load(detector), load(detector, engine="onnxruntime", provider="cpu", threads=1)
    for keep in None, [4, 1], [0], [], None:
        expected, found = ours.forward("picture.png", keep), theirs.forward("picture.png", keep)
        assert list(found) == list(expected)
        for index in expected:
            np.testing.assert_allclose(found[index], expected[index], atol=1e-5)


def test_a_model_pickles_with_its_state(here, rng):
    cfg, (first, second) = write_model("r", "[net] inputs=5 [gru] output=4"), rng.random((2, 5))
    ours, theirs = load(cfg), load(cfg, engine="onnxruntime")
    ours.forward(first)
    theirs.forward(first)

    copy = pickle.loads(pickle.dumps(theirs))

    np.testing.assert_allclose(copy.forward(second)[0], ours.forward(second)[0], atol=1e-6)


def test_onnxruntimes_telemetry_is_turned_off(detector, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    load(detector, engine="onnxruntime")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_provider_that_is_not_there_is_an_error(darkcli, detector):
    args = "detect", "picture.png", "--provider", "Abacus"
    assert "CPU" in darkcli(*args, status=2).stderr
    assert "takes no provider" in darkcli(*args, "--engine", "numpy", status=2).stderr
    hint = darkcli(*args[:-1], "CUDA", status=2).stderr
    assert hint.index("pip uninstall onnxruntime") < hint.index("pip install onnxruntime-gpu")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_is_not_replaced_by_the_cpu(detector, monkeypatch):
    listed = ["AbacusExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    with pytest.raises(DarkcliError, match="check the drivers and libraries of Abacus"):
        load(detector, engine="onnxruntime", provider="Abacus")


def test_the_callers_stdout_stays_its_own_while_a_model_loads(detector, monkeypatch):
    seen, create = [], onnxruntime.InferenceSession._create_inference_session

    def watched(*args):
        seen.append(sys.stdout)
        create(*args)

    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", watched)
    load(detector, engine="onnxruntime").detect("picture.png")
    assert seen and all(stream is sys.stdout for stream in seen)


def test_a_providers_own_error_is_raised_and_not_printed(detector, monkeypatch, capsys):
    def fail(*args):
        raise RuntimeError("no beads")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["AbacusExecutionProvider"])
    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", fail)
    with pytest.raises(DarkcliError, match="no beads") as caught:
        load(detector, engine="onnxruntime", provider="Abacus")
    assert "drivers" in caught.value.hint and capsys.readouterr().out == ""


def test_the_provider_for_web_services_is_refused_and_not_offered(darkcli, detector, monkeypatch):
    listed = ["AzureExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    args = "detect", "picture.png", "--engine", "onnxruntime", "--provider", "azure"

    result = darkcli(*args, status=2)

    assert "the CPU would do the work" in result.stderr and "it has CPU;" in result.stderr
    assert result.stdout == ""


def assigned(**operators):
    """Stands for a session that gave each provider one operator."""
    parts = [
        SimpleNamespace(
            ep_name=f"{name}ExecutionProvider",
            get_nodes=lambda kind=kind: [SimpleNamespace(op_type=kind)],
        )
        for name, kind in operators.items()
    ]
    return SimpleNamespace(get_provider_graph_assignment_info=lambda: parts)


def test_what_a_provider_leaves_to_the_cpu_is_said(caplog):
    caplog.set_level("INFO", "darkcli")
    provider = "AbacusExecutionProvider"
    session._check_assignment(assigned(Abacus="Conv"), provider)
    assert not caplog.text

    session._check_assignment(assigned(Abacus="Conv", CPU="Resize"), provider)
    assert "to the CPU: Resize" in caplog.text

    with pytest.raises(DarkcliError, match="takes none"):
        session._check_assignment(assigned(CPU="Conv"), provider)
