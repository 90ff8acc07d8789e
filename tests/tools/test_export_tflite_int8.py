"""TFLite files in int8 and integer throughout, run by LiteRT alone and as models."""

import pytest

pytest.importorskip("ai_edge_quantizer")

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.exported import TREE

import darkcli as dk

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")

WEIGHTS = SHAPES / "backup/shapes_final.weights"
FEW = sorted((SHAPES / "valid").glob("*.png"))[:18]
KINDS = {code: kind for kind, code in vars(schema.BuiltinOperator).items() if kind.isupper()}
# As TFLite's specification of int8 has it, on which NPUs rely:
SAME_LEVELS = {"CONCATENATION", "MAXIMUM", "MINIMUM", "MAX_POOL_2D", "AVERAGE_POOL_2D", "RESHAPE"}
SAME_LEVELS |= {"PAD", "PADV2", "SLICE", "TRANSPOSE", "RESIZE_NEAREST_NEIGHBOR"}
NET = "[net] width=16 height=16 channels=3 [convolutional] filters=8 size=3 pad=1 activation=leaky"
ANCHORS = "classes=2 num=2 anchors=3,5,9,7"


def conv(filters=8, activation="linear", more=""):
    return f"[convolutional] filters={filters} size=3 pad=1 activation={activation} {more}"


YOLO = f"{conv(14)} [yolo] {ANCHORS}"
ROUTE = "[route] layers=-1,0"
NETWORKS = {
    "scale_x_y": f"{conv(more='stride=2')} {YOLO} scale_x_y=1.2",
    "new_coords": f"{conv(14, 'logistic')} [yolo] {ANCHORS} new_coords=1 scale_x_y=2",
    "gaussian": f"{conv(22)} [Gaussian_yolo] {ANCHORS}",
    "region": f"{conv(14)} [region] {ANCHORS} coords=4 softmax=1",
    "grid": "[connected] output=48 activation=linear [detection] classes=2 coords=4 side=2 num=2",
    "two heads": f"{conv(more='stride=2')} {YOLO} [route] layers=1 [upsample] {YOLO}",
    "resnet": f"{conv(8, 'relu')} {conv()} [shortcut] from=0 activation=relu {YOLO}",
    "csp": f"[route] layers=0 groups=2 group_id=1 {conv(4, 'mish')} [route] layers=-1,0,0 {YOLO}",
    "depthwise": f"{conv(8, 'swish', 'groups=8')} {conv(8, 'relu6', 'groups=2')} {YOLO}",
    "squeeze": f"[avgpool] {conv(8, 'logistic')} [scale_channels] from=0 {YOLO}",
    "pools": f"[maxpool] size=3 stride=2 [local_avgpool] size=2 stride=1 [reorg3d] stride=2 {YOLO}",
    "deconvolution": f"[deconvolutional] filters=4 size=2 stride=2 activation=leaky {YOLO}",
    "clipping": f"{conv(8, 'hardtan')} {conv(8, 'tanh')} [route] layers=-1,-2 {YOLO}",
    "routes": f"{conv(8, 'hardtan')} {ROUTE} [maxpool] size=3 stride=1 {ROUTE} {YOLO}",
    "classifier": f"{conv(5)} [avgpool] [softmax]",
    "connected": "[connected] output=9 activation=relu [connected] output=4 [softmax]",
}


def run_alone(path, x, **options):
    """The outputs for a C x H x W input, as an app gets them."""
    interpreter = Interpreter(str(path), **options)
    interpreter.allocate_tensors()
    (entry,) = interpreter.get_input_details()
    scale, zero = entry["quantization"]
    x = np.rint(x / scale) + zero if scale else x
    interpreter.set_tensor(entry["index"], x.transpose(1, 2, 0)[None].astype(entry["dtype"]))
    interpreter.invoke()
    found = {}
    for output in interpreter.get_output_details():
        y, (scale, zero) = interpreter.get_tensor(output["index"]), output["quantization"]
        found[output["name"]] = (y[0].astype(float) - zero) * scale if scale else y[0]
    return found


def operators(path):
    """The kind of each, and the tensors that it reads and gives."""
    model = schema.ModelT.InitFromPackedBuf(Path(path).read_bytes())
    (graph,) = model.subgraphs
    for own in graph.operators:
        kind = KINDS[model.operatorCodes[own.opcodeIndex].builtinCode]
        yield kind, [graph.tensors[i] for i in (*own.inputs, *own.outputs)]


def types_in(path):
    return {tensor.type for _, tensors in operators(path) for tensor in tensors}


def export_unproved(cfg, precision, pictures, **options):
    model = dk.load(cfg, threads=1)
    dk.export(model, "m.tflite", precision=precision, calibrate=pictures, verify=False, **options)


@pytest.fixture
def noise(here, rng):
    return list(rng.random((3, 3, 16, 16), np.float32))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("tflite"), dk.load(WEIGHTS, threads=1)
    return {
        own: dk.export(model, folder / f"{own}.tflite", precision=own, calibrate=FEW, max_drop=1)
        for own in ("int8", "integer")
    }


@pytest.mark.lowest
@pytest.mark.parametrize("precision", ["int8", "integer"])
def test_it_is_half_the_size_and_keeps_the_map(shapes, precision):
    result, data = shapes[precision], SHAPES / "shapes.data"
    ours, theirs = (
        dk.evaluate(dk.load(own, threads=1), data).map for own in (WEIGHTS, result.output)
    )

    assert result.bytes < 0.5 * result.reduction.float_bytes
    assert result.agreement.drop < 0.05
    assert theirs > 0.96 * ours > 0.8


def test_int8_leaves_the_chosen_layers_and_the_heads_in_float(shapes):
    in_float = {
        int(tensors[-1].name.split(b"_")[1])
        for kind, tensors in operators(shapes["int8"].output)
        if "CONV" in kind and tensors[0].type == schema.TensorType.FLOAT32
    }
    kept = set(shapes["int8"].reduction.float_layers)
    assert kept | {12, 19} <= in_float  # with those whose sums only float layers read
    assert kept and not {0, 2} <= in_float


@pytest.mark.parametrize("precision", ["int8", "integer"])
def test_its_layers_are_compared_without_their_gains(shapes, precision):
    port = shapes[precision].output
    assert b"_scaled" in Path(port).read_bytes()

    result = dk.compare(dk.load(WEIGHTS, threads=1), FEW[4], port, tol=0.2)

    convolutions = [row for row in result.layers if row.type == "convolutional"]
    assert all(row.matched_by == "name" for row in convolutions)
    assert max(own.total for own in result.noise.layers) < 0.1


def test_an_integer_file_takes_a_pictures_bytes_and_gives_fractions(shapes):
    result = shapes["integer"]
    interpreter = Interpreter(result.output)
    for tensor in (*interpreter.get_input_details(), *interpreter.get_output_details()):
        assert tensor["dtype"] == np.int8
        assert tensor["quantization"] == pytest.approx((1 / 255, -128))
    assert types_in(result.output) == {schema.TensorType.INT8, schema.TensorType.INT32}
    assert result.reduction.float_layers == []
    assert "as int8, round(x / 0.00392156886) - 128" in result.how_to_feed
    assert "output0 is int8, and q stands for (q + 128) * 0.00392156886" in result.how_to_read


def test_an_integer_file_that_fails_says_its_cost_and_how_to_accept_it(darkcli):
    Path("few.txt").write_text("".join(f"{path}\n" for path in FEW[:12]))
    command = "export", WEIGHTS, "--precision", "integer", "--calibrate", "few.txt", "--threads", 1

    lines = darkcli(*command, "-o", "m.tflite", "--max-drop", 0, status=1).stdout.splitlines()

    assert not Path("m.tflite").exists()
    assert lines[-2].startswith("integers throughout cost ")
    assert lines[-1].startswith("to accept that cost, add --max-drop 0.")
    darkcli(*command, "-o", "m.tflite", *lines[-1].split()[-2:])
    assert dk.load("m.tflite").names == dk.load(WEIGHTS).names


@pytest.mark.parametrize("precision", ["int8", "integer"])
@pytest.mark.parametrize("name", NETWORKS)
def test_every_kind_of_network_stays_near_its_float_file(noise, name, precision):
    cfg = write_model("m", f"{NET} {NETWORKS[name]}")
    dk.export(cfg, "float.tflite", verify=False)
    export_unproved(cfg, precision, noise, keep_float="none")

    (expected,) = run_alone("float.tflite", noise[0]).values()
    for kernels in OpResolverType.AUTO, OpResolverType.BUILTIN_REF:
        (found,) = run_alone("m.tflite", noise[0], experimental_op_resolver_type=kernels).values()
        errors = np.abs(found.clip(0, 1) - expected.clip(0, 1))
        assert errors.max() < 0.1
        assert errors.mean() < 0.01
    assert (schema.TensorType.FLOAT32 in types_in("m.tflite")) == (precision == "int8")
    for kind, tensors in operators("m.tflite"):
        levels = [own.quantization for own in tensors if own.type == schema.TensorType.INT8]
        if "CONV" in kind:
            assert len(levels) == 3
        elif kind in SAME_LEVELS:
            assert len({(*own.scale, *own.zeroPoint) for own in levels}) <= 1


@pytest.mark.parametrize("outputs", ["boxes", "raw"])
@pytest.mark.parametrize("precision", ["int8", "integer"])
def test_the_other_layouts_keep_their_names_and_values(noise, precision, outputs):
    cfg = write_model("m", f"{NET} {NETWORKS['two heads']}")
    dk.export(cfg, "float.tflite", outputs=outputs, verify=False)
    export_unproved(cfg, precision, noise, outputs=outputs)

    expected, found = run_alone("float.tflite", noise[0]), run_alone("m.tflite", noise[0])

    assert list(found) == list(expected)
    for name, values in expected.items():
        assert np.abs(found[name].clip(0, 1) - values.clip(0, 1)).mean() < 0.01


def test_relu_is_part_of_its_convolution(noise):
    export_unproved(write_model("m", f"{NET} {conv(8, 'relu')} {YOLO}"), "integer", noise)
    assert "RELU" not in dict(operators("m.tflite"))


def test_huge_boxes_cost_the_others_no_precision(noise):
    cfg = write_model("m", f"{NET} {YOLO}")
    values = np.fromfile("m.weights", np.float32)
    biases = values[-14 * (8 * 9 + 1) :][:14]
    biases[2:4] = 6  # the first anchor's boxes are 400 times its size
    values.tofile("m.weights")
    dk.export(cfg, "float.tflite", verify=False)
    export_unproved(cfg, "integer", noise)

    expected, found = (run_alone(own, noise[0])["output0"] for own in ("float.tflite", "m.tflite"))

    assert expected[2, :256].min() > 10
    assert found[2:4, :256] == pytest.approx(1, abs=0.01)
    assert np.abs(found[4:] - expected[4:]).max() < 0.025
    assert np.abs(found[:4, 256:] - expected[:4, 256:].clip(0, 1)).max() < 0.05


@pytest.mark.parametrize("precision", ["int8", "integer"])
def test_a_dead_layer_does_no_harm(noise, precision):
    cfg = write_model("m", f"{NET} {conv(8, 'leaky')} [shortcut] from=0 {YOLO}")
    values = np.fromfile("m.weights", np.float32)
    values[-22 * (8 * 9 + 1) : -14 * (8 * 9 + 1)] = 0
    values.tofile("m.weights")
    dk.export(cfg, "float.tflite", verify=False)
    export_unproved(cfg, precision, noise, keep_float="none")

    expected, found = (run_alone(own, noise[0])["output0"] for own in ("float.tflite", "m.tflite"))

    assert np.abs(found[4:] - expected[4:]).max() < 0.025


@pytest.mark.parametrize(
    ("layers", "why"),
    [
        (f"[batchnorm] {YOLO}", "layer 1 has weights that stay in float"),
        (f"{conv(14)} [region] classes=9 num=1 coords=4 tree=t.tree", r"layer 2 .* only in float"),
    ],
)
def test_what_has_no_integer_form_is_refused_by_layer_and_int8_takes_it(noise, layers, why):
    Path("t.tree").write_text(TREE)
    cfg = write_model("m", f"{NET} {layers}")

    with pytest.raises(dk.DarkcliError, match=why) as refusal:
        export_unproved(cfg, "integer", noise)

    assert "int8" in refusal.value.hint
    assert not Path("m.tflite").exists()
    export_unproved(cfg, "int8", noise)
    assert schema.TensorType.INT8 in types_in("m.tflite")


@pytest.mark.parametrize(
    ("args", "text"),
    [
        ("-o m.param --precision int8 --calibrate .", "no int8 file for ncnn"),
        ("-o m.param --precision integer --calibrate .", "no integer file for ncnn"),
        ("-o m.onnx --precision integer --calibrate .", "end the name in .tflite, or use"),
        ("-o m.tflite --precision integer", "integer needs pictures"),
        ("-o m.tflite --precision integer --calibrate . --keep-float 0", "nothing in float"),
    ],
)
def test_what_cannot_be_done_is_refused(darkcli, args, text):
    result = darkcli("export", write_model("c", TINY_CLASSIFIER), *args.split(), status=None)
    assert result.exit_code
    assert text in result.stderr


def test_the_command_prints_nothing_of_the_quantisers(noise):
    np.save("x.npy", noise)
    args = [
        "--precision",
        "integer",
        "--calibrate",
        "x.npy",
        "--max-drop=1",
        "--threads=1",
        "--json",
    ]
    command = [sys.executable, "-m", "darkcli", "export", write_model("c", TINY_CLASSIFIER), *args]

    result = subprocess.run([*command, "-o", "m.tflite"], capture_output=True, text=True)

    assert json.loads(result.stdout)["precision"] == "integer"
    assert all(line.startswith(("warning: ", "note: ")) for line in result.stderr.splitlines())
