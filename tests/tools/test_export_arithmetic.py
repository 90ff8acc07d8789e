"""The numbers in fp16 and int8 files."""

import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import base64
import json
import tracemalloc

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from support import RECORDED, SHAPES, write_model

import darkcli as dk
from darkcli.model import as_darknet
from darkcli.tools.export.calibration import equalise
from darkcli.tools.export.rounding import Histogram
from darkcli.tools.export.steps import Steps, Trace, measure_channels

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")

MOBILE = """
[net] width=16 height=16 channels=3
[convolutional] filters=8 size=3 pad=1 activation=leaky
[convolutional] filters=8 groups=8 size=3 pad=1 activation=relu
[convolutional] filters=8 size=1 activation=linear
[convolutional] filters=8 groups=2 size=3 pad=1 activation=linear
[shortcut] from=-2 activation=linear
[convolutional] filters=8 size=1 activation=leaky
[maxpool] size=2 stride=2
[convolutional] filters=8 size=3 activation=mish
[connected] output=10 activation=linear
"""


def session_of(path, level="ORT_ENABLE_ALL", saved_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = saved_as
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def outputs_of(path, inputs, **options):
    session = session_of(path, **options)
    return np.stack([session.run(None, {"input": x[None]})[0][0] for x in inputs])


def error_of(path, model, inputs, **options):
    expected = np.stack([np.asarray(*model.forward(x).values()) for x in inputs])
    found = outputs_of(path, inputs, **options)
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def to_int8(model, inputs, **options):
    options = {"keep_float": [], "verify": False, "layout": "chw"} | options
    return dk.export(model, "m.onnx", precision="int8", calibrate=list(inputs), **options)


def edited(cfg, change):
    weights = dk.read_weights(cfg, cfg.with_suffix(".weights"))
    change(weights)
    return dk.load(cfg, weights)


def arrays_of(path, dtype):
    arrays = map(numpy_helper.to_array, onnx.load(path).graph.initializer)
    return [array for array in arrays if array.dtype == dtype and array.ndim > 1]


@pytest.fixture
def cfg(here):
    return write_model("mobile", MOBILE)


@pytest.fixture
def inputs(rng):
    """Smooth, as pictures are, so that neighbouring values vary together."""
    coarse = rng.random((32, 3, 4, 4), np.float32).repeat(4, axis=2).repeat(4, axis=3)
    return 0.9 * coarse + 0.1 * rng.random(coarse.shape, np.float32)


@pytest.mark.parametrize("level", ["ORT_ENABLE_ALL", "ORT_DISABLE_ALL"])
def test_int8_is_close_on_unseen_inputs_fused_or_not(cfg, inputs, level):
    """Sixteen roundings of 1.5% each come to 6%."""
    to_int8(dk.load(cfg), inputs[:24])
    assert error_of("m.onnx", dk.load(cfg), inputs[24:], level=level) < 0.06


def test_no_two_products_can_overflow_16_bits(cfg, inputs):
    """That is what saturates on AVX2, whichever two weights a kernel pairs."""
    to_int8(dk.load(cfg), inputs)

    largest = [int(np.abs(array.astype(int)).max()) for array in arrays_of("m.onnx", np.int8)]

    assert len(largest) == 7
    assert min(largest) > 55 and 2 * 255 * max(largest) <= np.iinfo(np.int16).max


@pytest.mark.parametrize("kept", [[], [2], [3], [1, 5]])
def test_onnxruntime_fuses_the_int8_layers_and_leaves_the_float_ones(cfg, inputs, kept):
    """Layer 3 lies between two rounded tensors, where it might be quantised at load."""
    to_int8(dk.load(cfg), inputs, keep_float=kept)

    session_of("m.onnx", "ORT_ENABLE_EXTENDED", saved_as="fused.onnx")

    assert sum(array.ndim == 4 for array in arrays_of("m.onnx", np.float32)) == len(kept)
    assert sum(array.ndim == 4 for array in arrays_of("fused.onnx", np.float32)) == len(kept)
    kinds = [node.op_type for node in onnx.load("fused.onnx").graph.node]
    assert kinds.count("QLinearConv") >= 6 - 3 * len(kept)


@pytest.mark.parametrize("outputs", ["boxes", "raw"])
def test_with_no_float_layer_even_the_heads_multiply_in_integers(here, outputs):
    model = dk.load(SHAPES / "backup/shapes_final.weights")
    options = {"calibrate": sorted(SHAPES.glob("valid/*.png"))[:36], "outputs": outputs}

    result = dk.export(model, "m.onnx", precision="int8", keep_float="none", **options)
    session_of("m.onnx", "ORT_ENABLE_EXTENDED", saved_as="fused.onnx")

    kinds = [node.op_type for node in onnx.load("fused.onnx").graph.node]
    convolutions = (SHAPES / "shapes.cfg").read_text().count("[convolutional]")
    assert [kind for kind in kinds if "Conv" in kind] == ["QLinearConv"] * convolutions
    assert result.agreement.passed


def test_no_float_layer_is_refused_where_a_layer_has_no_int8(here, inputs):
    cfg = write_model("normed", MOBILE.replace("[maxpool]", "[batchnorm]\n[maxpool]"))
    with pytest.raises(dk.DarkcliError, match="has weights that stay in float"):
        to_int8(dk.load(cfg), inputs)


def test_fp16_survives_a_converter_that_repeats_its_casts(here, monkeypatch):
    """As onnxruntime 1.25's does."""
    from darkcli.tools.export import onnx_reduced

    convert = onnx_reduced.convert_float_to_float16

    def repeating(*args, **options):
        model = convert(*args, **options)
        model.graph.node.extend([n for n in model.graph.node if "_cast_to_fp32" in n.output[0]])
        return model

    monkeypatch.setattr(onnx_reduced, "convert_float_to_float16", repeating)
    assert dk.export(SHAPES / "backup/shapes_final.weights", "m.onnx", precision="fp16").output


def test_a_float_max_pool_has_no_quantiser_up_its_first_inputs(cfg, inputs):
    """OpenCV 5.1 would take it for an int8 pool."""
    to_int8(dk.load(cfg), inputs, keep_float=[7])
    makers = {node.output[0]: node for node in onnx.load("m.onnx").graph.node}

    (node,) = (node for node in makers.values() if node.op_type == "MaxPool")
    while node := makers.get(node.input[0]):
        assert node.op_type != "QuantizeLinear"


def uneven(weights):
    """The same function, with channels of layers 0 and 1 that differ twelvefold."""
    gains = np.geomspace(1, 12, 8, dtype=np.float32)
    weights[0]["weights"][:] *= gains[:, None, None, None]
    weights[0]["biases"][:] *= gains
    weights[1]["biases"][:] *= gains
    weights[2]["weights"][:] /= gains[:, None, None]


def test_equalising_evens_out_channels_and_keeps_the_function(cfg, inputs):
    steps = Steps(as_darknet(edited(cfg, uneven)).runner())
    channels, first = measure_channels(steps, inputs), steps.nodes[0].output.id
    before = channels[first].extents

    equalise(steps, channels)

    after = measure_channels(steps, inputs)[first].extents
    assert after.max() / after.min() < (before.max() / before.min()) ** 0.5
    np.testing.assert_allclose(channels[first].extents, after, rtol=1e-4)
    (expected,) = dk.load(cfg).forward(inputs[0]).values()
    found = Trace(steps, inputs[0]).values[steps.outputs[0].id]
    np.testing.assert_allclose(found, np.asarray(expected), atol=1e-4)


def test_a_tensor_that_is_named_after_a_layer_has_that_layers_values(cfg, inputs):
    model = edited(cfg, uneven)
    to_int8(model, inputs)
    file = onnx.load("m.onnx")
    names = [node.output[0] for node in file.graph.node if node.output[0].startswith("layer_")]
    (gains,) = (json.loads(entry.value) for entry in file.metadata_props if entry.key == "gains")
    file.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names[:-1])

    found = session_of(file.SerializeToString()).run(names, {"input": inputs[:1]})

    layers = model.forward(inputs[0], keep=range(9))
    assert len(names) == 9 and {"layer_000_scaled", "layer_002"} < set(names)
    for name, y in zip(names, found):
        expected = np.asarray(layers[int(name[6:9])])
        if name.endswith("_scaled"):  # as docs/onnx-models.md describes it
            exponents = np.frombuffer(base64.b64decode(gains[name[:9]]), np.int8)
            expected = expected * 2 ** (exponents[:, None, None] / 8)
        assert np.linalg.norm(y[0] - expected) < 0.1 * np.linalg.norm(expected), name


def test_a_dead_filter_keeps_its_bias(cfg, inputs):
    def kill(weights):
        weights[2]["weights"][:4] *= 1e-12
        weights[2]["weights"][4] = 0
        weights[2]["biases"][:5] = 0.7

    model = edited(cfg, kill)
    to_int8(model, inputs)
    assert error_of("m.onnx", model, inputs) < 0.04


def test_weights_make_up_for_each_others_errors(here, rng):
    """With equal channels only a filter's sum counts, and that can be right to half a step."""
    short = "[net] width=1 height=1 channels=96 [convolutional] filters=50 size=1 activation=linear"
    model = dk.load(write_model("sum", short))
    levels = np.linspace(0, 255, 18, dtype=np.float32) / 255
    inputs = np.ones((18, 96, 1, 1), np.float32) * levels[:, None, None, None]
    exact = dk.read_weights("sum.cfg", "sum.weights")[0]["weights"].reshape(50, 96)
    step = np.abs(exact).max(axis=1)[:, None] / 64
    plain = (np.rint(exact / step) * step - exact).sum(axis=1)

    to_int8(model, inputs, keep_float=None)  # so the sums are not rounded

    expected = np.stack([np.asarray(model.forward(x)[0]) for x in inputs])
    errors = (outputs_of("m.onnx", inputs) - expected)[..., 0, 0]
    assert np.std(errors[-1] - errors[0]) < 0.25 * np.std(plain)
    assert np.abs(errors.mean(axis=0)).max() < 0.02 * np.std(plain)  # the biases undo the mean


def test_the_layer_that_is_named_most_sensitive_really_is(cfg, inputs):
    def offset(weights):
        """Layer 7 has to read small changes on top of a large constant."""
        weights[5]["biases"][:] += 30
        weights[7]["biases"][:] -= 30 * weights[7]["weights"].sum(axis=(1, 2, 3))

    model, errors = edited(cfg, offset), {}
    for layer in (0, 1, 2, 3, 5, 7, 8):
        layers = to_int8(model, inputs[:12], keep_float=[layer]).reduction.layers
        errors[layer] = error_of("m.onnx", model, inputs[:12])

    assert layers[0].layer == min(errors, key=errors.get) == 7
    assert layers[0].sensitivity == pytest.approx(1 - (errors[7] / errors[8]) ** 2, abs=0.15)


def top_of(levels):
    return (255 - levels.zero_point) * levels.scale


def test_a_range_ends_where_values_stop_mattering(rng):
    x = rng.uniform(0, 1, (1, 400, 400)).astype(np.float32)
    x[0, 0, 0] = 4
    tops = []
    for outlier_gradient in (0, 100):
        histogram, gradient = Histogram(0, 4), np.ones_like(x)
        gradient[0, 0, 0] = outlier_gradient
        histogram.add(x, gradient)
        tops.append(top_of(histogram.best_range()))

    assert tops[0] < 3 and tops[1] == pytest.approx(4, rel=0.01)


def test_a_range_has_room_to_spare_if_the_pictures_differ(rng):
    x, tops = rng.uniform(0, 1, (1, 50, 50)).astype(np.float32), []
    for gains in ([1, 1], [0.5, 1]):
        histogram = Histogram(0, 1)
        for gain in gains:
            histogram.add(gain * x, np.ones_like(x))
        tops.append(top_of(histogram.best_range()))

    assert tops[0] == pytest.approx(1, rel=0.01) and tops[1] > 1.5


def test_calibration_memory_does_not_grow_with_the_pictures(here, rng):
    model = dk.load(write_model("large", MOBILE.replace("=16", "=64")), threads=1)
    paths, peaks = [f"{number}.npy" for number in range(48)], []
    for path in paths:
        np.save(path, rng.random((3, 64, 64), np.float32))
    for count in (2, 6, 48):  # the first also imports
        tracemalloc.start()
        to_int8(model, paths[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    assert peaks[2] - peaks[1] < 10 * 3 * 64 * 64 * 4  # so not even the 42 more inputs are kept


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fp16_takes_every_kind_of_layer(here, path):
    dialect = "pjreddie" if "pjreddie" in path.parent.name else "alexeyab"
    model = dk.load(path, random_weights=True, dialect=dialect)

    result = dk.export(model, "m.onnx", precision="fp16", outputs="raw", verify=False)

    onnx.checker.check_model(result.output, full_check=True)
    session_of(result.output)


@pytest.mark.parametrize("gain", [1e5, 1e7])  # with the second, weights overflow too
def test_fp16_names_the_layers_that_overflow_and_keeps_them_in_float(cfg, inputs, gain):
    def huge(weights):
        for array in (weights[2]["weights"], weights[2]["biases"], weights[3]["biases"]):
            array[:] *= gain
        weights[5]["weights"][:] /= gain

    result = dk.export(edited(cfg, huge), "m.onnx", precision="fp16")

    assert sorted(own.layer for own in result.reduction.layers if own.overflows) == [2, 3, 4, 5]
    assert result.reduction.float_layers == [2, 3, 4, 5]
    # onnxruntime's CPU computes in float32 whatever the file says. This one really uses 16 bits.
    (found,) = ReferenceEvaluator("m.onnx").run(None, {"input": inputs[:1]})
    (expected,) = dk.load(cfg).forward(inputs[0]).values()
    assert np.linalg.norm(found[0] - np.asarray(expected)) < 0.02 * np.linalg.norm(expected)
    assert len(arrays_of("m.onnx", np.float16)) == 4


def test_damaged_weights_are_named_even_without_verifying(cfg, inputs):
    def damage(weights):
        weights[3]["weights"][0, 0, 0, 0] = np.nan

    with pytest.raises(dk.DarkcliError, match="layer 3 gives NaN"):
        to_int8(edited(cfg, damage), inputs)
