"""Strangers' files, and exported files that are damaged, end in a clear error."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TINY_DETECTOR, write_model
from support.exported import editing, set_metadata

import darkcli as library

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
PICTURE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
KEYS = ["cfg", "dialect", "names", "preprocessing", "task", "nms", "flops", "random_weights_seed"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    library.export(write_model(folder / "tiny", TINY_DETECTOR), folder / "m.onnx")
    return folder / "m.onnx"


@pytest.fixture
def file(sound, here):
    Path("m.onnx").write_bytes(sound.read_bytes())
    return "m.onnx"


def refusal(path):
    with pytest.raises(library.DarkcliError) as caught:
        library.load(path).detect(PICTURE)
    assert caught.value.file == str(path)
    return str(caught.value)


def works_or_is_refused(path, data):
    path.write_bytes(data)
    try:
        found = library.detect(library.load(path, threads=1, max_memory=2**28), PICTURE)
    except library.DarkcliError as error:
        assert path.name in str(error) and len(str(error)) < 1000
        return False
    json.dumps(found.to_dict(), ensure_ascii=False).encode()
    return True


def test_a_strangers_file_is_sent_to_compare_and_eval(darkcli, detector, file):
    with editing(file) as model:
        model.producer_name = "pytorch"
        onnx.helper.set_model_props(model, {"names": "{0: 'cat'}", "task": "detect"})
    said = " ".join(darkcli("detect", file, "picture.png", status=2).stderr.split())
    assert "did not export" in said and "compare --against" in said and "eval --results" in said


def test_another_producer_and_unknown_keys_do_no_harm(file):
    expected = library.load(file).detect(PICTURE)
    with editing(file) as model:
        model.producer_name = "onnx.quantize"
        set_metadata(model, later="{")
    assert library.load(file).detect(PICTURE) == expected


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("names", None, "lacks names"),
        ("names", "[" * 100_000, "names in its metadata must hold JSON"),
        ("names", "[1, 2]", "a list of names"),
        ("names", " " * 2**24 + "[]", "over the limit of 16 MiB"),
        ("nms", None, "lacks nms"),
        ("nms", '{"distance_exponent": "1"}', "a number or null"),
        ("nms", '{"distance_exponent": 1' + "0" * 400 + "}", "a number or null"),
        ("dialect", "mine", "the dialect as 'mine'"),
        ("task", "classify", "it has boxes, but its task is classify"),
        ("flops", "-1", "a whole number"),
        ("preprocessing", '{"layout": "NCHW", "color": "BGR"}', "color in preprocessing as 'BGR'"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_metadata_is_named(file, key, value, message):
    with editing(file) as model:
        set_metadata(model, **{key: value})
    assert message in refusal(file)


@pytest.mark.parametrize("parents", [[-1, 1, 0], [-1, 0], [-1, 0.0, 0], [-2, 0, 0], None])
def test_a_tree_must_be_one(here, parents):
    library.export(write_model("c", "[net] inputs=3 [softmax]"), "c.onnx")
    with editing("c.onnx") as model:
        set_metadata(model, tree=json.dumps({"parents": parents}))
    assert "tree in its metadata must hold" in refusal("c.onnx")


def test_names_cannot_steer_a_terminal(darkcli, detector, file):
    with editing(file) as model:
        set_metadata(model, names=json.dumps(["\x1b[2J\ud800", "[red]a\nb"]))
    shown = darkcli("detect", file, "picture.png", "--draw", "out.png").stdout
    assert "\\x1b[2J" in shown and "[red]a\\nb" in shown and "\x1b" not in shown


@pytest.mark.parametrize("place", ["initializer", "attribute"])
def test_external_data_is_not_followed(file, place):
    with editing(file) as model:
        array = model.graph.initializer[0]
        Path("weights.bin").write_bytes(array.raw_data)
        onnx.external_data_helper.set_external_data(array, "weights.bin")
        array.ClearField("raw_data")
        if place == "attribute":
            model.graph.node.insert(
                0, onnx.helper.make_node("Constant", [], [array.name], value=array)
            )
            del model.graph.initializer[0]
    assert "external data" in refusal(file)


def test_only_plain_graphs_are_run(file):
    with editing(file) as model:
        model.graph.node[0].domain = "com.example"
    assert "not standard: Conv" in refusal(file)
    with editing(file) as model:
        body = onnx.helper.make_graph([], "body", [], [])
        model.graph.node.append(onnx.helper.make_node("Loop", ["", ""], ["x"], body=body))
    assert "graphs inside its graph" in refusal(file)


@pytest.mark.parametrize(
    "kind, axis, size, message",
    [
        ("input", 0, 10**9, "of memory"),
        ("input", 2, 0, "'input' has no fixed size"),
        ("output", 3, 5, "boxes must be N x B x 1 x 4"),
    ],
)
def test_bad_sizes_are_refused_before_a_run(file, kind, axis, size, message):
    with editing(file) as model:
        getattr(model.graph, kind)[0].type.tensor_type.shape.dim[axis].dim_value = size
    assert message in refusal(file)


@pytest.mark.parametrize(
    "data, message",
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"[net]\nwidth=8\n", "or is not ONNX"),
    ],
)
def test_other_files_of_that_name_are_told_apart(here, data, message):
    Path("m.onnx").write_bytes(data)
    assert message in refusal("m.onnx")


def test_a_file_over_two_gibibytes_is_refused_unread(file):
    with open(file, "r+b") as opened:
        opened.truncate(2**31 + 1)
    assert "2 GiB at most" in refusal(file)


@given(st.data())
def test_a_file_that_is_cut_short_is_refused(sound, data):
    whole = sound.read_bytes()
    size = data.draw(st.integers(0, whole.rindex(b"preprocessing") + 20))
    assert not works_or_is_refused(sound.with_name("cut.onnx"), whole[:size])


@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), max_size=4))
def test_changed_bytes_never_crash(sound, changes):
    data = bytearray(sound.read_bytes())
    for place, value in changes:
        data[int(place * len(data))] = value
    works_or_is_refused(sound.with_name("changed.onnx"), data)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.just("distance_exponent"), inner),
    max_leaves=4,
)


@settings(max_examples=150)
@given(st.sampled_from(KEYS), st.none() | st.text() | JSON.map(json.dumps))
def test_any_metadata_works_or_is_refused(sound, key, value):
    model = onnx.load(sound)
    set_metadata(model, **{key: value})
    works_or_is_refused(sound.with_name("metadata.onnx"), model.SerializeToString())
