"""`darkcli compare`, against a port that is written here from the weights file's floats."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from support import TINY_DETECTOR, write_cfg, write_model

from darkcli.runtime.relative_error import relative_error

NETWORK = """
[net] width=16 height=16 channels=3
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[maxpool] size=2 stride=1
[upsample] stride=2
[convolutional] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky
[shortcut] from=0
"""
CHANNELS = {0: 3, 1: 8, 2: 8, 5: 8}  # that each convolution reads


@pytest.fixture
def net(here, rng):
    """Writes net.cfg, net.weights and x.npy, and returns each convolution's arrays."""
    write_cfg("net.cfg", NETWORK)
    np.save("x.npy", rng.random((3, 16, 16), np.float32))
    ranges = [(-0.3, 0.3), (0.02, 0.04), (-0.3, 0.3), (5e-4, 1.5e-3)]
    arrays = {
        index: [*(rng.uniform(*r, 8) for r in ranges), rng.normal(0, 0.2, (8, channels, 3, 3))]
        for index, channels in CHANNELS.items()
    }
    floats = np.concatenate([a.ravel() for own in arrays.values() for a in own], dtype="<f4")
    Path("net.weights").write_bytes(np.array([0, 2, 5, 0, 0], "<i4").tobytes() + floats.tobytes())
    return arrays


def write_port(arrays, *, batch=1, nhwc=False, last=6, expose=False, **mistakes):
    """port.onnx, with separate batch norm and serial numbers for names. Returns the layers'."""
    nodes, constants, layers = [], [], []

    def op(kind, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"c{len(nodes)}_{i}" for i, x in enumerate(inputs)]
        for name, x in zip(names, inputs):
            if not isinstance(x, str):
                array = np.asarray(x, np.int64 if isinstance(x, list) else np.float32)
                constants.append(numpy_helper.from_array(array, name))
        nodes.append(helper.make_node(kind, names, [str(len(nodes))], **attributes))
        return nodes[-1].output[0]

    def conv(x, index, **geometry):
        biases, scales, mean, variance, weights = arrays[index]
        epsilon = mistakes.get("epsilon", 1e-5)
        if epsilon == "pjreddie":
            variance, epsilon = (np.sqrt(variance) + 1e-6) ** 2, 0.0
        y = op("Conv", x, weights, **(geometry or {"pads": [1] * 4}))
        y = op("BatchNormalization", y, scales, biases, mean, variance, epsilon=epsilon)
        slope = mistakes.get("slope", 0.1) if index >= mistakes.get("start", 0) else 0.1
        return op("LeakyRelu", y, alpha=slope)

    x = op("Transpose", "image", perm=[0, 3, 1, 2]) if nhwc else "image"
    x = op("Gather", x, mistakes.get("order", [0, 1, 2]), axis=1)
    layers.append(conv(op("Mul", x, mistakes.get("scale", 1.0)), 0))
    layers.append(conv(layers[-1], 1, strides=[2, 2], pads=mistakes.get("conv_pads", [1] * 4)))
    layers.append(conv(layers[-1], 2))
    x, pads = layers[-1], mistakes.get("pool_pads", [0, 0, 1, 1])
    if mistakes.get("zeros"):
        x, pads = op("Pad", x, [0, 0, 0, 0, 0, 0, 1, 1]), [0] * 4
    layers.append(op(mistakes.get("pool", "MaxPool"), x, kernel_shape=[2, 2], pads=pads))
    grid = mistakes.get("bilinear")
    how = {"mode": "linear", "coordinate_transformation_mode": grid} if grid else {}
    layers.append(op("Resize", layers[-1], "", (1, 1, 2, 2), **how))
    layers.append(conv(layers[-1], 5))
    layers.append(op("Add", layers[-1], layers[0]))
    shape = [batch, 16, 16, 3] if nhwc else [batch, 3, 16, 16]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, shape)
    outputs = [onnx.ValueInfoProto(name=name) for name in (layers if expose else [layers[last]])]
    graph = helper.make_graph(nodes[: int(layers[last]) + 1], "port", [image], outputs, constants)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7), "port.onnx")
    return layers


def port_layers(arrays, **mistakes):
    write_port(arrays, expose=True, **mistakes)
    options = onnxruntime.SessionOptions()  # 1.19 would optimise a maxpool's zeros away
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession("port.onnx", options, providers=["CPUExecutionProvider"])
    return session.run(None, {"image": np.load("x.npy")[None]})


@pytest.fixture
def compare(darkcli):
    def run(against, *args, status=1):
        result = darkcli("compare", "x.npy", "--against", against, "--json", *args, status=status)
        return json.loads(result.stdout)

    return run


def codes(record):
    return [cause["code"] for cause in record["causes"]]


@pytest.mark.parametrize("options", [{}, {"batch": 3}, {"batch": "N", "nhwc": True}, {"last": 1}])
def test_a_correct_port_with_meaningless_names_agrees(compare, net, options):
    names = write_port(net, **options)[: options.get("last", 6) + 1]

    record = compare("port.onnx", status=0)

    assert record["first_divergence"] is None
    assert [row["tensor"] for row in record["layers"] if row["tensor"]] == names
    assert record["unmatched_layers"] == list(range(len(names), 7))


PLANTED = [
    ({"epsilon": 1e-6}, 0, "epsilon", "OpenCV"),
    ({"epsilon": 1e-3}, 0, "epsilon", "Keras"),
    ({"epsilon": "pjreddie"}, 0, "epsilon", "pjreddie"),
    ({"slope": 0.01}, 0, "leaky-slope", "0.01"),
    ({"slope": 0.3}, 0, "leaky-slope", "0.3"),
    ({"slope": 0.2, "start": 2}, 2, "leaky-slope", "0.2"),
    ({"order": [2, 1, 0]}, 0, "bgr", "BGR"),
    ({"scale": 255.0}, 0, "input-range", "works on values from 0 to 255"),
    ({"scale": 1 / 255}, 0, "input-range", "divides by 255"),
    ({"conv_pads": [0, 0, 1, 1]}, 1, "conv-padding", "SAME"),
    ({"pool_pads": [1, 1, 0, 0]}, 3, "maxpool-padding", "opposite"),
    ({"zeros": True}, 3, "maxpool-padding", "zeros"),
    ({"bilinear": "half_pixel"}, 4, "bilinear", "half-pixel"),
    ({"bilinear": "align_corners"}, 4, "bilinear", "corners"),
    ({"bilinear": "asymmetric"}, 4, "bilinear", "TensorFlow 1"),
]


@pytest.mark.parametrize("form", ["onnx", "named", "anonymous NHWC"])
@pytest.mark.parametrize(("mistake", "layer", "code", "says"), PLANTED, ids=str)
def test_a_planted_mistake_is_found_and_named(compare, net, form, mistake, layer, code, says):
    layers = port_layers(net, **mistake)
    np.savez("named.npz", **{f"layer_{i:03}": array for i, array in enumerate(layers)})
    np.savez("anonymous NHWC.npz", *(array.transpose(0, 2, 3, 1) for array in layers[::-1]))

    record = compare("port.onnx" if form == "onnx" else f"{form}.npz")

    assert (record["first_divergence"], codes(record), record["unexplained"]) == (
        layer,
        [code],
        None,
    )
    assert says in record["causes"][0]["message"]
    assert record["unmatched_layers"] == []


def test_alexeyabs_epsilon_is_named_in_pjreddies_dialect(compare, net):
    write_port(net)
    assert "alexeyab" in compare("port.onnx", "--dialect", "pjreddie")["causes"][0]["message"]


def test_several_mistakes_are_all_named(compare, net):
    write_port(net, order=[2, 1, 0], epsilon=1e-3, conv_pads=[0, 0, 1, 1], bilinear="half_pixel")
    record = compare("port.onnx")
    assert sorted(codes(record)) == ["bgr", "bilinear", "conv-padding", "epsilon"]
    assert record["unexplained"] is None


def test_an_unusual_mistake_is_located_but_not_named(darkcli, net):
    write_port(net, pool="AveragePool")
    line = Path("net.cfg").read_text().splitlines().index("[maxpool]") + 1

    text = darkcli("compare", "x.npy", "--against", "port.onnx", status=1).stdout

    assert f"first divergence: layer 3 ([maxpool], line {line})" in text
    assert "none of the usual mistakes" in text


def test_a_cause_is_found_from_the_output_alone(darkcli, net):
    np.savez("out.npz", output=port_layers(net, bilinear="half_pixel")[-1])
    text = darkcli("compare", "x.npy", "--against", "out.npz", status=1).stdout
    assert "first divergence: layer 6" in text
    assert "nothing matches layers 0-5\nlikely cause: upsampling is bilinear" in text


def test_the_first_layer_over_the_tolerance_is_reported_not_the_worst(compare, net):
    layers = port_layers(net)
    for index, share in (2, 1e-3), (5, 0.5):
        layers[index].flat[7] += share * np.abs(layers[index]).max()
    np.savez("p.npz", **{f"layer_{i:03}": array for i, array in enumerate(layers)})

    record = compare("p.npz")

    assert (record["first_divergence"], record["causes"]) == (2, [])
    assert record["layers"][2]["error"] == pytest.approx(1e-3, rel=0.01)
    assert compare("p.npz", "--tol", "0.01")["first_divergence"] == 5
    assert compare("p.npz", "--until", "1", status=0)["first_divergence"] is None


@pytest.mark.parametrize(
    ("name", "first", "by"),
    [("{}", 0, "name"), ("layer{}", 1, "name"), ("{:03}_out", 1, "name"), ("t{}", 7, "values")],
)
def test_a_folder_of_flat_arrays_and_what_is_left_over(compare, net, name, first, by):
    Path("dump").mkdir()
    for index, array in enumerate(port_layers(net, bilinear="half_pixel")):
        if index != 2:
            np.save(f"dump/{name.format(index + first)}.npy", array.ravel().astype(np.float64))
    np.save("dump/stray.npy", np.ones(5))

    record = compare("dump")

    assert (record["first_divergence"], codes(record)) == (4, ["bilinear"])
    assert (record["unmatched_layers"], record["unmatched_tensors"]) == ([2], ["stray"])
    assert {row["matched_by"] for row in record["layers"]} == {by, None}


def test_numbers_that_do_not_count_layers_are_not_believed(compare, net):
    layers = port_layers(net)
    np.savez("p.npz", **{str(i): layers[index] for i, index in enumerate(CHANNELS)})
    record = compare("p.npz", status=0)
    assert [row["index"] for row in record["layers"] if row["tensor"]] == list(CHANNELS)


@pytest.mark.parametrize(
    ("damage", "says"),
    [(lambda a: a[..., :7, :7], "is 1x8x7x7, not 8x8x8"), (lambda a: a * np.nan, "NaN")],
)
def test_a_wrong_shape_or_nan_is_a_divergence(darkcli, net, damage, says):
    layers = {f"layer_{i:03}": array for i, array in enumerate(port_layers(net))}
    np.savez("p.npz", **layers | {"layer_003": damage(layers["layer_003"])})
    text = darkcli("compare", "x.npy", "--against", "p.npz", status=1).stdout
    assert "first divergence: layer 3" in text
    assert says in text


def test_a_dump_of_another_input_is_told_apart(compare, darkcli, net, rng):
    np.save("other.npy", rng.random((3, 16, 16), np.float32))
    darkcli("forward", "other.npy", "--dump", "d.npz")
    assert codes(compare("d.npz")) == ["input"]


def test_a_graph_that_goes_on_in_other_shapes_diverges_there(compare, net):
    write_port(net, pool_pads=[0] * 4, last=5)
    assert compare("port.onnx")["first_divergence"] == 3


def test_half_precision_is_suggested_for_small_errors(darkcli, net):
    np.savez("p.npz", *(array.astype(np.float16) for array in port_layers(net)))
    args = "compare", "x.npy", "--against", "p.npz"
    assert "float16" in darkcli(*args, status=1).stdout
    assert "no divergence in 7 of 7 layers" in darkcli(*args, "--tol", "1e-2").stdout


def test_layers_that_the_port_never_reaches_are_warned_of(darkcli, net):
    write_port(net, last=3)
    assert "layers 4-6" in darkcli("compare", "x.npy", "--against", "port.onnx").stderr


@pytest.mark.parametrize(
    ("short", "shape"),
    [(TINY_DETECTOR, (2, 3, 32, 32)), ("[net] inputs=5 [lstm] output=4 [softmax]", (3, 5))],
    ids=["batch", "sequence"],
)
def test_our_own_dump_and_export_agree(compare, darkcli, rng, short, shape):
    write_model("net", short)
    np.save("x.npy", rng.random(shape, np.float32))
    darkcli("forward", "x.npy", "--dump", "d.npz")
    darkcli("export", "-o", "m.onnx")

    for port in "d.npz", "m.onnx":
        record = compare(port, status=0)

        assert {row["matched_by"] for row in record["layers"]} == {"name"}
        assert record["unmatched_tensors"] == []


def test_wrong_anchors_show_in_the_decoded_boxes(darkcli, detector):
    write_model("other", TINY_DETECTOR.replace("4,5,6,8", "5,4,6,8"))
    darkcli("export", "other.cfg", "-o", "m.onnx")
    text = darkcli("compare", detector, "picture.png", "--against", "m.onnx", status=1).stdout
    assert "first divergence: layer 8 ([yolo]" in text
    assert "decoded boxes differ" in text


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("missing.onnx", "no such file"),
        ("missing.npz", "no such file"),
        ("net.cfg", "an .npz, or a folder"),
        ("empty", "no arrays"),
        ("junk.npz", "not an .npz"),
        ("junk.onnx", "cannot be read as ONNX"),
        ("empty.onnx", "no ONNX graph"),
        ("page.onnx", "HTML page"),
        ("pickle.npz", "pickled objects"),
        ("alien.npz", "none of its tensors matches a layer; it has a (2x3)"),
        ("unknown.onnx", "onnxruntime cannot load"),
        ("port.onnx --size 32 --fit stretch", "it takes 1x3x16x16"),
        ("port.onnx --max-memory 10kB", "--max-memory"),
    ],
)
def test_a_port_that_cannot_be_used_is_explained(darkcli, net, args, says):
    write_port(net)
    Path("empty").mkdir()
    files = {"junk.npz": "junk", "junk.onnx": "junk", "empty.onnx": "", "page.onnx": "<html>"}
    for name, text in files.items():
        Path(name).write_text(text)
    Path("unknown.onnx").write_bytes(Path("port.onnx").read_bytes().replace(b"Resize", b"Rezise"))
    np.savez("pickle.npz", a=np.array([{}]))
    np.savez("alien.npz", a=np.ones((2, 3)))

    assert says in darkcli("compare", "x.npy", "--against", *args.split(), status=2).stderr


@pytest.mark.parametrize(
    ("found", "reference", "expected"),
    [
        ([1, -3], [1, -4], 0.25),
        ([0, 0.5], [0, 0], 0.5),
        ([np.nan, np.inf, 1], [np.nan, np.inf, 2], 0.5),
        ([np.nan, 1], [1, 1], np.inf),
        ([1, 1], [np.nan, 1], np.inf),
    ],
)
def test_the_error_is_the_largest_difference_over_the_largest_value(found, reference, expected):
    assert relative_error(np.array(found, float), np.array(reference, float)) == expected


def test_a_layer_that_nothing_reads_may_be_missing_from_a_graph(darkcli, rng):
    layers = "[connected] output=12 [softmax] groups=3 [route] layers=0 [softmax] temperature=2"
    write_model("m", f"[net] width=4 height=4 channels=3 {layers}")
    np.save("x.npy", rng.random((3, 4, 4), np.float32))
    darkcli("export", "m.cfg", "-o", "m.onnx")

    result = json.loads(darkcli("compare", "m.cfg", "x.npy", "--against=m.onnx", "--json").stdout)

    assert (result["first_divergence"], result["unchecked_layers"]) == (None, [1])
