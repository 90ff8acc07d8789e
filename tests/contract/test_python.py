"""A program that follows a release's python.md keeps working."""

import ast
import inspect
import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from contract.surface import HERE, example_folder
from PIL import Image

import darkcli

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
SIGNATURES = [
    pytest.param(line, id=f"{path.parent.name} {line.split('(')[0]}")
    for path in sorted(HERE.glob("*/python.txt"))
    for line in path.read_text().splitlines()
]
MODEL, PICTURE, DATA = "shapes.cfg", "0004.png", "project/shapes.data"

# For each command, its call, and the attributes that the record has beside those of its JSON.
RECORDS = {
    "parse": (lambda: darkcli.parse(MODEL), "errors"),
    "summary": (lambda: darkcli.summarize(MODEL), ""),
    "check": (lambda: darkcli.check("wrong.cfg", diff=True), "passed failures patch"),
    "weights": (lambda: darkcli.inspect_weights(MODEL, "shapes.weights"), "misfit"),
    "diff": (lambda: darkcli.diff(MODEL, "odd.cfg"), ""),
    "report": (lambda: darkcli.report(MODEL, "report.html"), "output bytes weights failures"),
    "forward": (lambda: darkcli.forward(MODEL, PICTURE), ""),
    "backward": (lambda: darkcli.backward(MODEL, PICTURE), "at_input"),
    "detect": (lambda: darkcli.detect(MODEL, PICTURE, why="disc"), ""),
    "classify": (lambda: darkcli.classify(classifier(), PICTURE), ""),
    "compare": (lambda: darkcli.compare(MODEL, PICTURE, "forward.npz"), ""),
    "export": (lambda: darkcli.export(MODEL, "out.npz"), ""),
    "retarget": (lambda: darkcli.retarget(MODEL, "new", keep=["disc"]), "written.cfg"),
    "dataset": (lambda: darkcli.inspect_dataset(DATA, MODEL), "dataset"),
    "anchors": (lambda: darkcli.fit_anchors(DATA, MODEL), ""),
    "eval": (lambda: darkcli.evaluate(MODEL, DATA, jobs=1), ""),
    "tensor": (lambda: darkcli.describe_array(np.ones((2, 3))), ""),
}


@pytest.fixture
def example():
    with example_folder():
        yield


def classifier():
    return darkcli.load("classifier.cfg", random_weights=True)


def lacking(item, attributes):
    """Those of the attributes, such as `dialect.name`, that the item does not have."""
    missing = []
    for name in attributes.split():
        try:
            attrgetter(name)(item)
        except AttributeError:
            missing.append(name)
    return missing


@pytest.mark.parametrize("line", SIGNATURES)
def test_a_call_keeps_its_parameters(line):
    """A line has only the names and defaults that the docs show; `_` stands for an unnamed one."""
    name, shown = line.split("(", 1)
    old = ast.parse(f"def f({shown}: ...").body[0].args
    new = inspect.signature(attrgetter(name)(darkcli))
    positional, keywords = ([a.arg for a in args] for args in (old.args, old.kwonlyargs))

    new.bind(*positional, *["a", "b"] if old.vararg else [], **dict.fromkeys(keywords))
    new.bind(*positional[: len(positional) - len(old.defaults)])  # nothing more is required
    for was, now in zip(positional, new.parameters):
        assert was in ("_", now)
    defaults = [*zip(reversed(positional), reversed(old.defaults)), *zip(keywords, old.kw_defaults)]
    for parameter, default in defaults:
        if default:
            assert new.parameters[parameter].default == ast.literal_eval(default), parameter


@pytest.mark.parametrize("command", RECORDS)
def test_a_record_has_the_fields_of_its_json_as_attributes(example, command):
    call, more = RECORDS[command]
    runs = json.loads((HERE / "92d510f/runs.json").read_text())
    fields = {
        field.split(":")[0]
        for line, run in runs.items()
        for field in run["fields"]
        if line.split()[0] == command
    }
    record = call()
    shown = fields & record.to_dict().keys()
    assert shown or command == "report"  # which has no --json
    assert lacking(record, " ".join([*sorted(shown), more])) == []


def test_the_parts_of_records_keep_their_attributes(example):
    assert darkcli.summarize(MODEL, sort="flops", top=1).layers[0].index == 18
    assert darkcli.check(MODEL, "shapes.names").passed(strict=True)
    assert darkcli.why(MODEL, PICTURE, "square", thresh=0.5).counts.kept == 0
    new = darkcli.retarget(MODEL, "new", keep=["square"], set={"net.batch": 64})
    assert new.classes[0].from_ == 1
    assert darkcli.diff(MODEL, new.written.cfg).net[0].key == "batch"
    ranking = darkcli.rank_checkpoints(MODEL, DATA, ["early.weights", "shapes.weights"], jobs=1)
    assert [e.weights for e in ranking.evaluations] == ["shapes.weights", "early.weights"]
    assert not ranking.failed


def test_models_keep_their_attributes(example):
    model = darkcli.load(MODEL)
    assert isinstance(model, darkcli.Model) and isinstance(model.network, darkcli.Network)
    assert model.names == ("disc", "square", "triangle")
    found = model.detect(PICTURE)
    assert lacking(found[0], "class_id name confidence xyxy xywhn") == []
    assert isinstance(darkcli.draw_detections(PICTURE, found), Image.Image)
    assert lacking(classifier().classify(PICTURE)[0], "class_id name confidence") == []
    assert isinstance(model.forward(PICTURE, keep=[5])[5], darkcli.Tensor)
    results = model.detect_many(["missing.png", PICTURE], jobs=1, return_errors=True)
    assert isinstance(next(results), darkcli.InputError)
    assert len(next(results)) == len(found)
    results.close()


def test_frames_keep_their_attributes(example):
    pytest.importorskip("av")
    (frame,) = darkcli.read_frames("clip.mp4", frames=25)
    assert isinstance(frame, darkcli.Frame)
    assert (frame.number, frame.time, frame.duration) == pytest.approx((25, 1, 1 / 25))
    assert frame.pixels.shape[2] == 3
    (result,) = darkcli.detect_video(MODEL, "clip.mp4", frames=25)
    assert (result.frame, result.time, result.detections[0].name) == (25, 1, "square")


def test_weights_keep_their_attributes(example):
    weights = darkcli.read_weights(MODEL, "shapes.weights")
    assert isinstance(weights, darkcli.Weights)
    assert (weights.seen, weights[0]["weights"].shape) == (64_000, (8, 3, 3, 3))
    weights.seen, weights[0]["biases"] = 7, 0
    weights.save("edited.weights")
    edited = darkcli.read_weights(MODEL, "edited.weights")
    assert (edited.seen, edited[0]["biases"].tolist()) == (7, [0] * 8)


def test_data_sets_keep_their_attributes(example):
    dataset = darkcli.read_dataset(DATA)
    assert isinstance(dataset, darkcli.Dataset)
    _, valid = dataset.splits
    assert (dataset.names[0], valid.name, len(valid.pictures)) == ("disc", "valid", 60)
    attributes = "path label_file size class_ids boxes difficult crowd areas"
    assert lacking(valid.pictures[0], attributes) == []


def test_tensors_keep_their_attributes_and_operators():
    t = darkcli.Tensor([[1, 2], [3, 4]])
    assert (t.shape, t.raw_shape, t.channels, t.rows, t.cols) == ((1, 2, 2), (2, 2), 1, 2, 2)
    assert (t.size, t.empty, t.dtype, t.flat[2]) == (4, False, np.float32, 3)
    t[0, 1, 1] = 5
    assert (t[0, 1, 1], np.asarray(t).tolist()) == (5, [[[1, 2], [3, 5]]])
    assert 1 + 2 * t * 2 - t + 1 == darkcli.Tensor([[5, 8], [11, 17]])
    assert t @ t == darkcli.Tensor([[7, 12], [18, 31]])


def test_networks_and_layers_keep_their_attributes():
    network = darkcli.read_network("yolov3.cfg", dialect="alexeyab", size=(608, 352))
    assert (network.input_shape, network.dialect.name) == ((3, 352, 608), "alexeyab")
    assert (network.outputs, network.classes) == ((82, 94, 106), 80)
    assert (network.params, network.weights_bytes) == (61_949_149, 248_007_048)
    assert network.flops == sum(layer.flops() for layer in network.layers)
    layer = network.layers[0]
    assert (layer.index, layer.kind, layer.sources) == (0, "convolutional", (-1,))
    assert (layer.shape, layer.param_count) == ((32, 352, 608), 32 * (27 + 2))
    assert (layer.flops(), layer.values()["filters"]) == (2 * 27 * 32 * 352 * 608, 32)
    assert layer.line < network.layers[1].line


def test_errors_keep_their_attributes(tmp_path):
    (tmp_path / "m.cfg").write_text("[net]\nwidth=8\nheight=8\nchannels=3\n[conv]\nstride=0\n")
    with pytest.raises(darkcli.DarkcliError) as caught:
        darkcli.read_network(tmp_path / "m.cfg")
    error = caught.value
    assert (error.file, error.line) == (str(tmp_path / "m.cfg"), 6)
    assert "stride" in error.message and "stride" in error.hint
    assert issubclass(darkcli.InputError, darkcli.DarkcliError)
    assert issubclass(darkcli.DarkcliWarning, Warning)


WESTERN = ("disque doré", "carré à côté de la fenêtre", "triangle très élevé")
NAMES = {
    **dict.fromkeys(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"], WESTERN),
    "cp1252": ("círculo pequeño", "Größe des Quadrats", "triângulo de atenção"),
    "gb18030": ("红色的圆形", "蓝色的正方形", "绿色的三角形"),
    "big5": ("紅色的圓形", "藍色的正方形", "綠色的三角形"),
    "shift_jis": ("赤くて大きな円", "青い四角形の箱", "緑の三角形とコーン"),
    "cp949": ("빨간 동그라미", "파란 사각형", "초록 삼각형"),
}


@pytest.mark.parametrize("encoding", NAMES)
def test_text_files_keep_their_encodings(example, encoding):
    names = NAMES[encoding]
    cfg = f"# {names[0]}\n" + Path(MODEL).read_text()
    Path(MODEL).write_text(cfg, encoding, newline="\r\n")
    Path("shapes.names").write_text("\n".join(names) + "\n", encoding, newline="\r\n")
    assert darkcli.load(MODEL).names == names
