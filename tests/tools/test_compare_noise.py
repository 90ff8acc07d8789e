"""Where `compare` says that noise enters a port of fewer bits."""

import json

import numpy as np
import pytest
from support import SHAPES, needs_onnx, write_model

import darkcli as library

WEIGHTS, PICTURE = SHAPES / "backup/shapes_final.weights", SHAPES / "valid/0004.png"


def rms(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def test_a_dump_with_one_rounded_layer_has_its_noise_there_alone(darkcli, rng):
    layer = "[convolutional] filters=8 size=1 activation=linear "
    write_model("m", f"[net] width=32 height=32 channels=3 {layer * 3} [route] layers=1")
    np.save("x.npy", x := rng.random((3, 32, 32), np.float32))
    weights = library.read_weights("m.cfg", "m.weights")

    def run(index, x):
        kernel, biases = weights[index]["weights"][:, :, 0, 0], weights[index]["biases"]
        return np.einsum("oi,ihw->ohw", kernel, x) + biases[:, None, None]

    exact = run(1, run(0, x))
    step = np.abs(exact).max() / 40
    rounded = np.rint(exact / step) * step
    layers = run(0, x), rounded, run(2, rounded), rounded
    np.savez("d.npz", **{f"layer_{index}": y for index, y in enumerate(layers)})

    record = json.loads(darkcli("compare", "x.npy", "--against=d.npz", "--json", status=1).stdout)
    text = darkcli("compare", "x.npy", "--against=d.npz", status=1).stdout

    own, later = rms(rounded, exact), rms(layers[2], run(2, exact))
    rows = record["noise"]["layers"]
    assert [row["added"] for row in rows] == pytest.approx([0, own, 0, 0], abs=1e-5)
    assert [row["total"] for row in rows] == pytest.approx([0, own, later, own], abs=1e-5)
    assert "most noise enters at layer 1 ([convolutional]" in text and "--boxes" in text
    assert "usual mistakes" not in text


@needs_onnx
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_the_layer_with_a_bad_range_stands_out(darkcli, shapes_onnx, form):
    import onnx
    from onnxruntime.quantization import QuantFormat
    from support.converters import quantise

    model = onnx.load(quantise(shapes_onnx, "q.onnx", quant_format=QuantFormat[form]))
    (scale,) = (array for array in model.graph.initializer if array.name == "layer_008_scale")
    small = np.array(onnx.numpy_helper.to_array(scale) / 8, np.float32)
    scale.CopyFrom(onnx.numpy_helper.from_array(small, scale.name))
    onnx.save(model, "q.onnx")

    result = library.compare(WEIGHTS, PICTURE, "q.onnx")
    text = darkcli("compare", WEIGHTS, PICTURE, "--against=q.onnx", status=1).stdout

    assert (result.first_divergence, result.noise.precision) == (0, "int8")
    assert "most noise enters at layer 8 " in text and "more than rounding should add" in text


@needs_onnx
def test_a_mistake_that_stands_out_from_the_noise_is_named_and_not_counted(here, shapes_onnx):
    import onnx
    from support.converters import quantise

    model = onnx.load(shapes_onnx)
    (kernel,) = (a for a in model.graph.initializer if a.name == model.graph.node[0].input[1])
    swapped = onnx.numpy_helper.to_array(kernel)[:, ::-1]
    kernel.CopyFrom(onnx.numpy_helper.from_array(swapped, kernel.name))
    onnx.save(model, "bgr.onnx")

    right, wrong = (
        library.compare(WEIGHTS, PICTURE, quantise(source, "q.onnx"))
        for source in (shapes_onnx, "bgr.onnx")
    )

    assert (right.causes, [cause.code for cause in wrong.causes]) == ([], ["bgr"])
    assert wrong.noise.layers[0].added < 2 * right.noise.layers[0].added


@needs_onnx
def test_float16_has_noise_and_float32_has_none(here, shapes_onnx):
    import onnx

    converter = pytest.importorskip("onnxruntime.transformers.float16")
    onnx.save(converter.convert_float_to_float16(onnx.load(shapes_onnx)), "half.onnx")

    noise = library.compare(WEIGHTS, PICTURE, "half.onnx").noise

    assert noise.precision == "float16"
    assert 2**-14 < max(row.added for row in noise.layers) < 2**-9  # it has 11 bits
    assert library.compare(WEIGHTS, PICTURE, shapes_onnx).noise is None


@pytest.fixture(scope="module")
def our_int8(tmp_path_factory):
    pictures = sorted((SHAPES / "train").glob("*.png"))[:20]
    path = tmp_path_factory.mktemp("ours") / "int8.onnx"
    return library.export(WEIGHTS, path, precision="int8", calibrate=pictures, verify=False).output


@needs_onnx
def test_the_gains_of_our_own_int8_file_are_no_noise(our_int8):
    result = library.compare(WEIGHTS, PICTURE, our_int8)

    convolutions = [row for row in result.layers if row.type == "convolutional"]
    assert [row.tensor for row in convolutions] == [f"layer_{r.index:03}" for r in convolutions]
    assert result.noise.layers[0].added > 0.005  # a byte's rounding is put down to its own layer
    assert max(row.total for row in result.noise.layers) < 0.1
    assert result.causes == []


@needs_onnx
@pytest.mark.parametrize("text", ["", "[]", '{"layer_000": 3}', '{"layer_000": "\u00e9!"}'])
def test_damaged_gains_are_named(darkcli, our_int8, text):
    import onnx

    model = onnx.load(our_int8)
    next(entry for entry in model.metadata_props if entry.key == "gains").value = text
    onnx.save(model, "m.onnx")

    result = darkcli("compare", WEIGHTS, PICTURE, "--against=m.onnx", status=2)

    assert "m.onnx" in result.stderr and "gains in its metadata must hold" in result.stderr


@needs_onnx
def test_a_route_without_a_tensor_of_its_own_has_that_of_its_source(here):
    library.export(WEIGHTS, "half.onnx", precision="fp16", verify=False)

    result = library.compare(WEIGHTS, PICTURE, "half.onnx")

    assert result.layers[14].tensor == result.layers[10].tensor == "layer_010"
    assert ([cause.code for cause in result.causes], result.unexplained) == (["float16"], None)
