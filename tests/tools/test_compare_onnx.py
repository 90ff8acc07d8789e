"""`darkcli compare` against ONNX files."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import TINY_DETECTOR, write_model
from support.port import PLANTED, PLANTED_IDS, codes

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


def write_port(arrays, *, batch=1, nhwc=False, last=6, **mistakes):
    """port.onnx, with separate batch norm and serial numbers for names. Returns the layers'."""
    nodes, constants, layers = [], [], []

    def op(kind, *inputs, **attributes):
        names = [x if isinstance(x, str) else f"c{len(nodes)}_{i}" for i, x in enumerate(inputs)]
        for name, x in zip(names, inputs):
            if not isinstance(x, str):
                array = np.asarray(x, np.int64 if isinstance(x, list) else np.float32)
                constants.append(onnx.numpy_helper.from_array(array, name))
        nodes.append(onnx.helper.make_node(kind, names, [str(len(nodes))], **attributes))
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
    x = op("Add", op("Mul", x, mistakes.get("scale", 1.0)), mistakes.get("shift", 0.0))
    layers.append(conv(x, 0))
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
    image = onnx.helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)
    outputs = [onnx.ValueInfoProto(name=layers[last])]
    graph = onnx.helper.make_graph(
        nodes[: int(layers[last]) + 1], "port", [image], outputs, constants
    )
    opsets = [onnx.helper.make_opsetid("", 13)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=7), "port.onnx")
    return layers


@pytest.mark.parametrize("options", [{}, {"batch": 3}, {"batch": "N", "nhwc": True}, {"last": 1}])
def test_a_correct_port_with_meaningless_names_agrees(compare, net, options):
    names = write_port(net, **options)[: options.get("last", 6) + 1]

    record = compare("port.onnx", status=0)

    assert record["first_divergence"] is None
    assert [row["tensor"] for row in record["layers"] if row["tensor"]] == names
    assert record["unmatched_layers"] == list(range(len(names), 7))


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


def test_a_graph_that_goes_on_in_other_shapes_diverges_there(compare, net):
    write_port(net, pool_pads=[0] * 4, last=5)
    assert compare("port.onnx")["first_divergence"] == 3


def test_layers_that_the_port_never_reaches_are_warned_of(darkcli, net):
    write_port(net, last=3)
    assert "layers 4-6" in darkcli("compare", "x.npy", "--against", "port.onnx").stderr


def test_wrong_anchors_show_in_the_decoded_boxes(darkcli, detector):
    write_model("other", TINY_DETECTOR.replace("4,5,6,8", "5,4,6,8"))
    darkcli("export", "other.cfg", "-o", "m.onnx")
    text = darkcli("compare", detector, "picture.png", "--against", "m.onnx", status=1).stdout
    assert "first divergence: layer 8 ([yolo]" in text
    assert "decoded boxes differ" in text


def test_a_layer_that_nothing_reads_may_be_missing_from_a_graph(darkcli, rng):
    layers = "[connected] output=12 [softmax] groups=3 [route] layers=0 [softmax] temperature=2"
    write_model("m", f"[net] width=4 height=4 channels=3 {layers}")
    np.save("x.npy", rng.random((3, 4, 4), np.float32))
    darkcli("export", "m.cfg", "-o", "m.onnx")

    result = json.loads(darkcli("compare", "m.cfg", "x.npy", "--against=m.onnx", "--json").stdout)

    assert (result["first_divergence"], result["unchecked_layers"]) == (None, [1])


@pytest.mark.parametrize(("mistake", "layer", "code", "says"), PLANTED, ids=PLANTED_IDS)
def test_a_planted_mistake_is_found_and_named(compare, net, mistake, layer, code, says):
    write_port(net, **mistake)
    record = compare("port.onnx")
    assert (record["first_divergence"], codes(record)) == (layer, [code])
    assert says in record["causes"][0]["message"]
    assert record["unmatched_layers"] == [] and record["unexplained"] is None


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ("junk.onnx", "cannot be read as ONNX"),
        ("empty.onnx", "no ONNX graph"),
        ("page.onnx", "HTML page"),
        ("unknown.onnx", "onnxruntime cannot load"),
        ("port.onnx --size 32 --fit stretch", "it takes 1x3x16x16"),
        ("port.onnx --max-memory 10kB", "--max-memory"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained(darkcli, net, args, says):
    write_port(net)
    for name, text in {"junk.onnx": "junk", "empty.onnx": "", "page.onnx": "<html>"}.items():
        Path(name).write_text(text)
    Path("unknown.onnx").write_bytes(Path("port.onnx").read_bytes().replace(b"Resize", b"Rezise"))

    assert says in darkcli("compare", "x.npy", "--against", *args.split(), status=2).stderr


def test_nodes_may_come_in_any_order(compare, net):
    names = write_port(net, bilinear="half_pixel")
    model = onnx.load("port.onnx")
    model.graph.node.reverse()
    onnx.save(model, "port.onnx")

    record = compare("port.onnx")

    assert [row["tensor"] for row in record["layers"]] == names
    assert (record["first_divergence"], codes(record)) == (4, ["bilinear"])


def test_a_graph_with_a_cycle_is_refused(darkcli, net):
    names = write_port(net)
    model = onnx.load("port.onnx")
    model.graph.node[0].input[0] = names[-1]
    onnx.save(model, "port.onnx")
    assert "cycle" in darkcli("compare", "x.npy", "--against", "port.onnx", status=2).stderr


@pytest.mark.parametrize("keep_io_types", [True, False])
@pytest.mark.parametrize(("order", "causes"), [([0, 1, 2], []), ([2, 1, 0], ["bgr"])])
def test_what_onnxruntime_converts_to_float16(compare, net, keep_io_types, order, causes):
    converter = pytest.importorskip("onnxruntime.transformers.float16")
    write_port(net, order=order)
    model = onnx.load("port.onnx")
    for node in model.graph.node:  # the converter names its casts after them
        node.name = f"node{node.output[0]}"
    model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    onnx.save(converter.convert_float_to_float16(model, keep_io_types=keep_io_types), "half.onnx")

    record = compare("half.onnx")

    assert (codes(record), record["unexplained"]) == ([*causes, "float16"], None)
    assert record["unmatched_layers"] == []
    assert codes(compare("half.onnx", "--tol", "0.02", status=1 if causes else 0)) == causes
