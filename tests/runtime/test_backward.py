"""Gradients against float64 finite differences of the forward pass."""

import numpy as np
import pytest
from support import RECORDED, cfg_text, write_cfg

from darkcli import read_network
from darkcli.darknet import ops
from darkcli.darknet.layers import INPUT
from darkcli.darknet.network import lower
from darkcli.darknet.shape import Shape, Window
from darkcli.engines import Settings
from darkcli.media.fitting import Placement
from darkcli.predict.classify import class_scores
from darkcli.predict.decoding import decode
from darkcli.runtime.kernels import adjoints
from darkcli.runtime.kernels.activations import (
    FUNCTIONS,
    READ_OFF_RESULT,
    SLOPES,
    activate,
    through,
)
from darkcli.runtime.numpy.backward import RULES, Tape, unfused
from darkcli.runtime.numpy.steps import prepare
from darkcli.runtime.runner import Runner
from darkcli.runtime.weights.constants import evaluate
from darkcli.runtime.weights.initial import random_weights
from darkcli.tools.explain.backward import prediction_target

STEP = 1e-6


def loaded(cfg, dialect="auto"):
    network = read_network(cfg, dialect=dialect)
    program = lower(network, distinct=True)
    constants = evaluate(program, random_weights(network), dtype=float)
    return Runner(network, program, constants, Settings())


def outputs(runner, x, nudged=None, nudge=0):
    """Every layer's output by the forward rules alone, with `nudge` added to one on the way."""
    program = runner.program
    places = {INPUT: program.input.id} | {i: v.id for i, v in enumerate(program.layers)}
    values = {state.old.id: np.zeros(state.old.shape) for state in program.states}
    values[program.input.id] = x + nudge if nudged == INPUT else x
    with np.errstate(all="ignore"):
        for node in program.nodes:
            y = prepare(node, runner.constants)(*(values[value.id] for value in node.inputs))
            values[node.output.id] = y + nudge if node.output.id == places.get(nudged) else y
    return {layer: values[place] for layer, place in places.items()}


def slope(function, direction):
    return (function(STEP * direction) - function(-STEP * direction)) / (2 * STEP)


def recorded(cfg):
    return loaded(cfg, "pjreddie" if "pjreddie" in cfg.parent.name else "alexeyab")


def assert_gradients(runner, rng, threads=1):
    """Of each layer's output at the input, and of the last one's at every layer."""
    x = rng.uniform(-1, 1, runner.network.input_shape)
    tape, layers = Tape(runner.program, runner.constants, x, threads), runner.network.layers
    for last in range(len(layers)):
        seed = rng.normal(size=layers[last].shape)
        seed[np.abs(tape.output(last)) > 1e30] = 0  # a pool's window that holds only padding
        found = dict(tape.backward(last, seed))
        for at in range(INPUT, last + 1) if last == len(layers) - 1 else [INPUT]:
            # As good as random, but the ties that a pool leaves stay tied: there is no slope else.
            direction = np.cos(1e4 * tape.output(at))
            ahead, behind = (outputs(runner, x, at, s * direction)[last] for s in (STEP, -STEP))
            expected = np.vdot(seed, ahead - behind) / (2 * STEP)
            gradient = found.get(at, np.zeros_like(direction))
            assert (gradient.dtype, gradient.shape) == (np.float64, direction.shape)
            assert np.vdot(gradient, direction) == pytest.approx(expected, rel=1e-6, abs=1e-7)


def test_every_op_and_activation_has_a_rule():
    assert set(RULES) == {op for op in ops.Op.__subclasses__() if op.__module__ == ops.__name__}
    assert set(SLOPES) == set(FUNCTIONS)


def test_the_recorded_networks_use_every_op():
    programs = (unfused(recorded(cfg).program) for cfg in RECORDED)
    used = {type(node.op) for program in programs for node in program.nodes}
    assert used == set(RULES) - {ops.Gather, ops.IsMax}  # those decode the trees of PREDICTORS


@pytest.mark.parametrize("cfg", RECORDED, ids=lambda cfg: f"{cfg.parent.name}/{cfg.stem}")
def test_every_layer_type(cfg, rng):
    assert_gradients(recorded(cfg), rng)


@pytest.mark.parametrize("name", sorted(FUNCTIONS))
def test_every_activation(name, rng):
    activation = ops.Activation(name, {"leaky": 0.1, "clip": 1.0, "power": -0.75}.get(name, 0))
    x = rng.uniform(0.1 if name == "power" else -8, 8, (2, 10, 20))
    delta = rng.normal(size=x.shape)

    expected = delta * slope(lambda nudge: activate(x + nudge, activation), 1)

    assert through(x, activation, delta) == pytest.approx(expected, rel=1e-6, abs=1e-8)
    assert through(np.float32(x), activation, np.float32(delta)).dtype == np.float32
    if name in READ_OFF_RESULT:
        from_result = through(activate(x.copy(), activation), activation, delta)
        assert from_result == pytest.approx(expected, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", ["mish", "swish", "gelu", "logistic", "tanh", "elu", "selu"])
def test_slopes_stay_finite_far_from_zero(name):
    x = np.float32([-1e6, -200, -90, 90, 200, 1e6])
    expected = {"logistic": 0, "tanh": 0, "selu": 1.0507}.get(name, 1) * (x > 0)
    assert through(x, ops.Activation(name), np.ones_like(x)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_work_in_blocks_and_on_threads(here, rng, monkeypatch, threads):
    for name, value in {"CACHED": 100, "_FEWEST_ROWS": 9, "_WORTH_A_THREAD": 1}.items():
        monkeypatch.setattr(adjoints, name, value)
    monkeypatch.setattr("darkcli.runtime.kernels.activations._BLOCK", 50)
    short = """[net] width=23 height=18 channels=3
    [convolutional] filters=10 size=3 pad=1 activation=mish
    [convolutional] filters=10 groups=10 size=5 pad=1 activation=leaky
    [convolutional] filters=10 groups=10 size=3 dilation=2 pad=1 activation=swish
    [convolutional] filters=10 groups=10 size=2 activation=linear
    [convolutional] filters=10 groups=10 size=1 padding=2 activation=linear
    [convolutional] filters=10 groups=10 size=3 stride=2 pad=1 activation=relu
    [convolutional] filters=20 groups=10 size=3 pad=1 activation=tanh
    [convolutional] filters=5 groups=5 size=3 pad=1 activation=linear
    [maxpool] size=3 stride=2
    [convolutional] filters=7 size=1 activation=leaky
    """
    assert_gradients(loaded(write_cfg("a.cfg", short)), rng, threads)


def test_a_route_has_another_gradient_than_the_layer_it_passes_on(here):
    short = "[net] width=2 height=2 channels=1 [dropout] [route] layers=0 [shortcut] from=0"
    runner = loaded(write_cfg("a.cfg", f"{short} activation=linear"))
    tape = Tape(runner.program, runner.constants, np.ones((1, 2, 2)))
    found = {layer: delta[0, 0, 0] for layer, delta in tape.backward(2, np.ones((1, 2, 2)))}
    assert found == {2: 1, 1: 1, 0: 2, INPUT: 2}


def test_a_tie_in_a_pool_goes_to_the_first_cell_only():
    x, delta = np.array([[[0.0, 1], [1, 1]]]), np.full((1, 1, 1), 5.0)
    found = adjoints.max_pool_back(delta, x, np.ones((1, 1, 1)), Window((2, 2)))
    assert found.tolist() == [[[0, 5], [0, 0]]]


def test_a_certain_class_keeps_its_gradient_in_float32():
    y = np.float32([1, 1e-12]).reshape(Shape(1, 2, 1))
    found = adjoints.softmax_back(np.float32([1, 0]).reshape(y.shape), y, [2])
    assert found.ravel() * 1e12 == pytest.approx([1, -1])  # p (1 - p), and -p q


START = "[net] width=12 height=8 channels=3 [convolutional] size=3 stride=2 pad=1 activation=linear"
ANCHORS = "classes=4 num=2 anchors=2,3,4,5"
PREDICTORS = {
    "yolo": f"filters=18 [yolo] {ANCHORS} scale_x_y=1.1",
    "gaussian": f"filters=26 [Gaussian_yolo] {ANCHORS}",
    "region": f"filters=18 [region] {ANCHORS} softmax=1",
    "region raw": f"filters=18 [region] {ANCHORS}",
    "region tree": f"filters=18 [region] {ANCHORS} tree=a.tree",
    "pjreddie region tree": f"filters=18 [region] {ANCHORS} tree=a.tree",
    "pjreddie background": f"filters=18 [region] {ANCHORS} softmax=1 background=1",
    "detection": "[connected] output=56 [detection] classes=4 coords=4 num=2 side=2 softmax=1",
    "softmax": "filters=4 [avgpool] [softmax]",
    "softmax tree": "filters=4 [avgpool] [softmax] tree=a.tree",
}


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("class_id", [None, 3])
def test_the_target_is_the_score_that_is_predicted(name, class_id, here, rng):
    (here / "a.tree").write_text("a -1\nb -1\nc 0\nd 0\n")
    (here / "a.cfg").write_text(cfg_text(f"{START} {PREDICTORS[name]}"))
    runner = loaded("a.cfg", "pjreddie" if "pjreddie" in name else "alexeyab")
    network, x = runner.network, rng.uniform(-3, 3, (3, 8, 12))

    def best(nudge):
        found = outputs(runner, x + nudge)
        if network.heads:
            scores = decode(network, found, runner.program.trees, None).scores
        else:
            scores = class_scores(runner, found[network.outputs[0]])[None]
        return (scores if class_id is None else scores[:, class_id]).max()

    tape = Tape(runner.program, runner.constants, x)
    target, seed = prediction_target(
        runner, tape, Placement((8, 12), (8, 12), (8, 12)), (), class_id
    )
    gradient, direction = (
        dict(tape.backward(target.layer, seed))[INPUT],
        rng.normal(size=x.shape),
    )

    assert target.value == pytest.approx(best(0))
    assert np.vdot(gradient, direction) == pytest.approx(slope(best, direction), rel=1e-5)
