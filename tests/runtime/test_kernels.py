"""Every way of running a convolution gives what the loops give."""

import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime.test_columns import pairs
from support import loops, write_model

import darkcli
from darkcli.darknet import ops
from darkcli.darknet.shape import Shape, Window
from darkcli.model import as_darknet
from darkcli.runtime.kernels import convolution, depthwise, winograd
from darkcli.runtime.kernels.activations import activate
from darkcli.runtime.kernels.statistics import Statistics
from darkcli.runtime.kernels.threads import run_parallel
from darkcli.runtime.numpy.forward import fuse
from darkcli.runtime.numpy.steps import RULES, prepare
from darkcli.runtime.numpy.tuning import Tuning, choose_convolution

pytestmark = pytest.mark.lowest
W, B = ops.Stored(0, "weights"), ops.Stored(0, "biases")


@pytest.fixture(scope="module", autouse=True)
def _small_blocks():
    """So that small arrays are split into bands and among threads, as large ones are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolution, "_WORTH_A_THREAD", 1)
        for module in (convolution, depthwise, winograd):
            patch.setattr(module, "CACHED", 64)
        yield


def check(channels, filters, groups, window, area, out, tuning, input_last):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(*area, channels)).transpose(2, 0, 1)
    weights = rng.normal(size=(filters, channels // groups, *window.kernel))
    constants = {W: weights, B: rng.normal(size=filters)}
    op = ops.Conv(W, B, window, groups, activation=ops.Activation("leaky", 0.1))
    node = ops.Node(op, (ops.Value(0, Shape(*x.shape)),), ops.Value(1, Shape(filters, *out)), 0)

    y = prepare(node, constants, tuning)(x if input_last else x.copy())

    z = loops.convolution(x, weights, constants[B], window, groups, out)
    np.testing.assert_allclose(y, np.where(z > 0, z, z / 10), atol=1e-9)
    return choose_convolution(op, weights.shape, node.output.shape, tuning)


@settings(max_examples=200)
@given(
    st.sampled_from([(3, 5, 1), (8, 16, 1), (4, 6, 2), (6, 6, 6), (3, 6, 3), (1, 1, 1)]),
    st.builds(Window, pairs(1, 4), pairs(1, 3), pairs(0, 3), pairs(1, 2)),
    pairs(1, 8),
    pairs(1, 6),  # any output size: Darknet's rules can make windows stop short or overhang
    st.builds(Tuning, st.integers(1, 3), st.booleans()),
    st.booleans(),
)
def test_any_convolution(sizes, window, area, out, tuning, input_last):
    check(*sizes, window, area, area if window == Window((1, 1)) else out, tuning, input_last)


@pytest.mark.parametrize("tuning", [Tuning(1), Tuning(3), Tuning(1, True), Tuning(3, True)])
@pytest.mark.parametrize("input_last", [False, True])
@pytest.mark.parametrize("filters", [2, 40])
def test_pointwise(filters, tuning, input_last):
    kernel = check(5, filters, 1, Window((1, 1)), (7, 4), (7, 4), tuning, input_last)
    assert kernel is convolution.Pointwise


@pytest.mark.parametrize(
    "area, pad",
    [((20, 16), 1), ((19, 17), 1), ((21, 23), 0), ((3, 90), 2), ((13, 13), 1), ((14, 18), 0)],
)
@pytest.mark.parametrize("filters, threads", [(32, 1), (32, 2), (200, 3)])
def test_winograd(area, pad, filters, threads):
    out = (area[0] + 2 * pad - 2, area[1] + 2 * pad - 2)
    window, tuning = Window((3, 3), pad=(pad, pad)), Tuning(threads, True, True)
    assert check(32, filters, 1, window, area, out, tuning, threads > 1) is winograd.Winograd


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("first, joined", [("leaky", True), ("mish", True), ("logistic", False)])
@pytest.mark.parametrize(
    "middle",
    ["size=3 pad=1", "size=3 pad=1 stride=2", "size=5 pad=1 stride=3", "size=3 pad=1 dilation=2",
     "size=2 stride_x=2", "size=3 padding=4 stride=2"],
)  # fmt: skip
def test_a_fused_bottleneck_equals_its_three_layers(here, rng, middle, first, joined, threads):
    cfg = write_model(
        "m",
        f"[net] width=11 height=13 channels=3 [conv] filters=12 activation={first} "
        f"[conv] filters=12 groups=12 {middle} activation=relu [conv] filters=4 activation=leaky",
    )
    model = darkcli.load(cfg, threads=threads)
    runner = as_darknet(model).runner()
    program, constants = runner.program, runner.constants
    steps = [prepare(node, constants, Tuning(1, True)) for node in program.nodes]
    assert len(fuse(program, steps, {2}, threads)[1]) == (1 if joined else 3)
    assert len(fuse(program, steps, {1, 2}, threads)[1]) == 3
    inputs = rng.random((2, 3, 13, 11))
    separate = [model.forward(x, [0, 1, 2])[2] for x in inputs]
    np.testing.assert_allclose([model.forward(x)[2] for x in inputs], separate, atol=1e-5)


def test_every_op_has_a_rule():
    assert set(RULES) == {op for op in ops.Op.__subclasses__() if op.__module__ == ops.__name__}


@pytest.mark.parametrize("name", ["mish", "swish"])
def test_smooth_rectifiers_survive_extreme_values(name):
    with np.errstate(all="ignore"):
        y = activate(np.array([-1e30, -200, 0, 200, 1e30], np.float32), ops.Activation(name))
    np.testing.assert_allclose(y, [0, 0, 0, 200, 1e30], rtol=1e-6)


@pytest.mark.parametrize("on_caller", [True, False])
def test_a_failure_on_any_thread_reaches_the_caller(on_caller):
    caller, both_busy = threading.current_thread(), threading.Barrier(2, timeout=60)

    def work(_):
        both_busy.wait()  # so that each thread has exactly one of the tasks
        if (threading.current_thread() is caller) == on_caller:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_parallel(work, range(2), 2)


def test_jobs_of_every_width_share_one_pool():
    before = threading.active_count()
    for threads in range(2, 13):
        done = []
        run_parallel(done.append, range(20), threads)
        assert sorted(done) == list(range(20))
    assert threading.active_count() - before <= 11


@pytest.mark.parametrize("offset, scale", [(0, 1), (1000, 0.01), (0, 1e30), (0, 1e-30)])
def test_statistics_equal_numpys_in_float64(rng, offset, scale):
    values = (rng.normal(size=500_000) * scale + offset).astype(np.float32)
    values[: 1000 * (not offset)] = 0
    finite = values.astype(np.float64)
    found = Statistics(values[:7], np.array([np.nan, np.inf, -np.inf], np.float32))
    found.add(values[7:], threads=2)

    record = found.figures().to_dict()

    assert (record["min"], record["max"]) == (finite.min(), finite.max())
    assert abs(record["mean"] - finite.mean()) < 1e-5 * scale
    assert record["std"] / finite.std() == pytest.approx(1, rel=1e-5)
    assert (record["nan"], record["inf"]) == (1, 2)
    assert record["zeros"] == (finite == 0).sum() / 500_003
