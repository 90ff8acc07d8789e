"""The rules for TFLite and ncnn, in LiteRT and ncnn, against Darknet's recordings and NumPy."""

import json
from itertools import permutations
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from support import RECORDED, synthetic, write_cfg
from support.exported import TREE, UNUSUAL, open_runner

from darkcli import DarkcliError, read_network
from darkcli.darknet import ops
from darkcli.darknet.layers.builder import Builder
from darkcli.darknet.shape import Shape
from darkcli.engines import Settings
from darkcli.runtime.kernels import activations as numpy_activations
from darkcli.runtime.translation import add_program, outputs_of, state_key
from darkcli.tools.export.formats import FORMATS
from darkcli.tools.export.layouts import LAYOUTS, choose_layout
from darkcli.tools.export.verifying import verify
from darkcli.tools.export.writer import Form

RUN = [cfg for cfg in RECORDED if '"forward"' in cfg.with_suffix(".json").read_text()]
ONE_THREAD = Settings(engine="numpy", reuse=False, threads=1)


@pytest.fixture(params=[".tflite", ".param"])
def format(request):
    pytest.importorskip({".tflite": "ai_edge_litert", ".param": "ncnn"}[request.param])
    return FORMATS[request.param]


def writer_of(format, network, weights=0):
    runner = open_runner(network, weights, ONE_THREAD)
    decoding = LAYOUTS[choose_layout(network, format, None, whole=True)](runner, format)
    return resolve_name(format.writer)(runner, Form(1, decoding))


def run_program(format, program, x):
    writer = resolve_name(format.writer)
    g = resolve_name(writer.graph)({})
    add_program(g, g.RULES, program)
    model = g.finish(outputs_of(program, [0]))
    assert max(len(operator.dims) for operator in g.operators) <= 4
    return writer.session(model, ONE_THREAD).run({"input": x[None]})["layer_000"][0]


def test_only_the_ops_of_class_trees_lack_a_rule_and_only_in_ncnn(format):
    declared = {op for op in ops.Op.__subclasses__() if op.__module__ == ops.__name__}
    lacking = declared - set(resolve_name(resolve_name(format.writer).graph).RULES)
    assert lacking == ({ops.Gather, ops.IsMax} if format.name == "ncnn" else set())


@pytest.mark.parametrize("name", sorted(numpy_activations.FUNCTIONS))
def test_every_activation_agrees_with_numpy(format, name):
    x = np.concatenate([np.arange(-9, 9, 0.125), [-60, -25, 25, 60]], dtype=np.float32)
    x = (np.abs(x) + 0.5 if name == "power" else x).reshape(4, 1, -1)
    g, activation = Builder(Shape(*x.shape)), ops.Activation(name, 0.3)
    g.outputs.append(g.apply(g.input, activation))

    found = run_program(format, g.finish(), x)

    with np.errstate(all="ignore"):
        expected = numpy_activations.activate(x.copy(), activation)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize("view", [(4, 6, 5), (2, 3, 4, 5)])
def test_every_order_of_axes_is_reached_with_three_at_a_time(format, view):
    x = np.arange(120, dtype=np.float32).reshape(3, 8, 5)
    for axes in permutations(range(len(view))):
        g = Builder(Shape(3, 8, 5))
        g.outputs.append(g.emit(ops.Rearrange(view, axes), Shape(6, 2, 10), g.input))

        found = run_program(format, g.finish(), x)

        assert np.array_equal(found, x.reshape(view).transpose(axes).reshape(6, 2, 10)), axes


@pytest.mark.parametrize("cfg", RUN, ids=lambda cfg: f"{cfg.parent.name}/{cfg.stem}")
def test_recorded_network_gives_darknets_values(format, cfg, here):
    case = json.loads(cfg.with_suffix(".json").read_text())
    network, run = read_network(cfg, dialect=case["dialect"]), case["forward"]
    synthetic.write_weights(Path("w.weights"), run["arrays"])
    writer = writer_of(format, network, "w.weights")
    session = writer.session(writer.build_layers(range(len(network.layers)), 1, None), ONE_THREAD)
    states, steps = writer.runner.program.states, []
    memory = {state_key(s, "_in"): np.zeros((1, *s.old.shape), np.float32) for s in states}

    for x in synthetic.make_input(run["input"]).reshape(-1, 1, *network.input_shape):
        steps.append(session.run({"input": x, **memory}))
        memory = {state_key(s, "_in"): steps[-1][state_key(s, "_out")] for s in states}

    probes = {index: probe for index, probe in enumerate(run["probes"]) if probe}
    assert probes
    for index, expected in probes.items():
        found = synthetic.probe(np.stack([step[f"layer_{index:03}"][0] for step in steps]))
        assert synthetic.error(found, expected) <= 1e-3


@pytest.mark.parametrize("short", UNUSUAL.values(), ids=UNUSUAL)
def test_unusual_geometry_and_heads(format, short, here):
    Path("x.tree").write_text(TREE)
    writer = writer_of(format, read_network(write_cfg("x.cfg", short)))

    assert max(check.error for check in verify(writer, writer.build_float())) <= 1e-4


@pytest.mark.parametrize("dialect", ["alexeyab", "pjreddie"])
def test_a_tree_of_boxes_is_decoded_in_tflite_and_refused_by_name_in_ncnn(format, dialect, here):
    Path("x.tree").write_text(TREE)
    short = "[net] width=8 height=8 channels=28 [upsample] scale=3 stride=1"
    cfg = write_cfg("x.cfg", short + " [region] classes=9 num=2 tree=x.tree")
    writer = writer_of(format, read_network(cfg, dialect=dialect))

    if format.name == "ncnn":
        with pytest.raises(DarkcliError, match=r"layer 1 \(\[region\]\) needs Gather"):
            writer.build_float()
    else:
        assert max(check.error for check in verify(writer, writer.build_float())) <= 1e-4
