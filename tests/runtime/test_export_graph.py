"""The ONNX rules, against Darknet's recordings and the NumPy engine."""

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import json
from pathlib import Path

import numpy as np
import onnx
from support import RECORDED, synthetic, write_cfg
from support.exported import TREE, UNUSUAL, open_runner

from darkcli import read_network
from darkcli.darknet import ops
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.shape import Shape
from darkcli.engines import Settings
from darkcli.runtime.kernels import activations as numpy_activations
from darkcli.runtime.onnx import rules
from darkcli.runtime.onnx.graph import Graph
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.translation import outputs_of
from darkcli.tools.export.formats import FORMATS
from darkcli.tools.export.layouts import LAYOUTS
from darkcli.tools.export.onnx_writer import OnnxWriter
from darkcli.tools.export.verifying import verify
from darkcli.tools.export.writer import Form

RUN = [cfg for cfg in RECORDED if '"forward"' in cfg.with_suffix(".json").read_text()]


def assert_verifies(network, weights, batch):
    runner = open_runner(network, weights, Settings(reuse=False, threads=1))
    form = Form(batch, LAYOUTS["boxes" if network.heads else "raw"](runner, FORMATS[".onnx"]))
    writer, outputs = OnnxWriter(runner, form), form.outputs(runner)
    model = writer.build_float()
    onnx.checker.check_model(model, full_check=True)

    checks = verify(writer, model)

    assert all(check.error <= 1e-4 for check in checks)
    assert {check.layer for check in checks[: -len(outputs)]} == set(range(len(network.layers)))
    assert [check.tensor for check in checks[-len(outputs) :]] == list(outputs)
    return model


def test_a_plain_transposition_is_one_operator():
    g = Builder(Shape(2, 3, 4))
    g.outputs.append(g.transpose(g.input, 1, 2, 0))
    program, x = g.finish(), np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)

    model = rules.translate(program, {}).finish(outputs_of(program, [0]))

    assert [node.op_type for node in onnx.load_from_string(model).graph.node] == ["Transpose"]
    (y,) = Session(model, Settings(threads=1)).run({"input": x}).values()
    assert np.array_equal(y, x.transpose(0, 2, 3, 1))


def test_every_op_has_a_rule():
    declared = {op for op in ops.Op.__subclasses__() if op.__module__ == ops.__name__}
    assert set(rules.RULES) == declared


@pytest.mark.parametrize("name", sorted(numpy_activations.FUNCTIONS))
def test_every_activation_has_a_rule_that_agrees_with_numpy(name):
    x = np.concatenate([np.arange(-9, 9, 0.125), [-60, -25, 25, 60]], dtype=np.float32)[None]
    x = np.abs(x) + 0.5 if name == "power" else x
    activation = ops.Activation(name, 0.3)
    g = Graph({}, 1)
    g.named(rules.activate(g, g.input("input", x.shape[1:]), activation), "y")

    found = Session(g.finish({"y": x.shape[1:]}), Settings()).run({"input": x})["y"]

    with np.errstate(all="ignore"):
        expected = numpy_activations.activate(x.copy(), activation)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize("cfg", RUN, ids=lambda cfg: f"{cfg.parent.name}/{cfg.stem}")
def test_recorded_network_gives_darknets_values_and_verifies_in_a_batch(cfg, here):
    case = json.loads(cfg.with_suffix(".json").read_text())
    network, run = read_network(cfg, dialect=case["dialect"]), case["forward"]
    synthetic.write_weights(Path("w.weights"), run["arrays"])
    runner = open_runner(network, "w.weights", Settings("onnxruntime", threads=1))
    samples = synthetic.make_input(run["input"]).reshape(-1, *network.input_shape)

    steps = [dict(runner.run_layers(x, range(len(network.layers)))) for x in samples]

    probes = {index: probe for index, probe in enumerate(run["probes"]) if probe}
    assert probes
    for index, expected in probes.items():
        found = synthetic.probe(np.stack([step[index] for step in steps]))
        assert synthetic.error(found, expected) <= 1e-3
    assert_verifies(network, "w.weights", None)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("short", UNUSUAL.values(), ids=UNUSUAL)
def test_unusual_geometry_and_heads(short, batch, here):
    Path("x.tree").write_text(TREE)
    assert_verifies(read_network(write_cfg("x.cfg", short)), 0, batch)


def test_the_mean_of_a_window_outside_the_input_is_nan(here):
    cfg = write_cfg("x.cfg", "[net] width=2 height=2 channels=1 [local_avgpool] size=2 padding=4")
    runner = open_runner(read_network(cfg), 0, Settings("onnxruntime"))

    ((_, found),) = runner.run_layers(np.array([[[1, 2], [3, 4]]], np.float32), [0])

    inside = [[1, 1.5, 2], [2, 2.5, 3], [3, 3.5, 4]]
    np.testing.assert_array_equal(found[0], np.pad(inside, 1, constant_values=np.nan))


@pytest.mark.parametrize("dialect", ["alexeyab", "pjreddie"])
def test_a_tree_of_classes_is_decoded_at_every_depth(dialect, here, rng):
    Path("x.tree").write_text(TREE)
    short = "[net] width=16 height=16 channels=28 [crop] crop_width=16 crop_height=16"
    short += " [upsample] scale=3 stride=1 [region] classes=9 num=2 tree=x.tree"
    network = read_network(write_cfg("x.cfg", short), dialect=dialect)

    model = assert_verifies(network, 0, 1)

    x = rng.random((1, 28, 16, 16), np.float32)
    chosen = set(np.nonzero(Session(model, Settings()).run({"input": x})["confs"])[2].tolist())
    assert all(chosen & level for level in ({0, 1}, {2, 3, 4, 5, 6}, {7, 8}))
