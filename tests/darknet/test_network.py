"""Shapes, references, dialects and the bundled cfgs."""

import runpy
from io import BytesIO

import pytest
from support import ROOT, TINY_DETECTOR, cfg_text, write_cfg

from darkcli import DarkcliError, read_network, summarize
from darkcli.darknet.bundled import bundled_names
from darkcli.darknet.cfg.document import parse_document
from darkcli.darknet.layers.base import Layer, layer
from darkcli.darknet.network import draft_network, network_of
from darkcli.darknet.selection import select_layers

NET = "[net] width=16 height=12 channels=4 "
UNEQUAL = "[conv] [conv] stride=2 [shortcut] from=0 "


def build(short, **options):
    return network_of(parse_document(cfg_text(short).encode(), "x.cfg"), **options)


@pytest.mark.parametrize(
    "short, line, words",
    [
        ("[conv] filters=2", 1, "first section must be"),
        ("[net] width=4 channels=3 [avgpool]", 1, "no height="),
        ("[net] WIDTH=4 height=4 channels=3 [avgpool]", 1, "line 2 must be width=N"),
        ('[net] width="4" height=4 channels=3 [avgpool]', 2, "digits only"),
        (NET, 1, "no layers"),
        (NET + "[convolutinal]", 5, r"did you mean \[convolutional\]"),
        (NET + "[conv] stride=0", 6, "must be at least 1"),
        (NET + "[conv] filters=many", 6, "filters=many is read as 0"),
        (NET + "[conv] size=15", 6, "does not fit"),
        (NET + "[conv] [route] layers=1", 7, "can use layers 0 to 0"),
        (NET + "[conv] [route] layers=-2", 7, "layer -1"),
        (NET + "[conv] [shortcut]", 6, "has no from="),
        (NET + "[avgpool] [conv] share_index=0", 7, "no filters to share"),
        (NET + "[conv] [conv] stride=2 [route] layers=0,1 [conv]", 9, "joins 16x12 .* with 8x6"),
        (NET + UNEQUAL + "[yolo]", 9, "AlexeyAB needs equal"),
    ],
)
def test_faults_name_their_line_and_cause(short, line, words):
    with pytest.raises(DarkcliError, match=words) as caught:
        build(short)
    assert (caught.value.file, caught.value.line) == ("x.cfg", line)
    assert caught.value.source == short.split()[line - 1]


@pytest.mark.parametrize(
    "layers, dialect",
    [
        ("[conv]", "alexeyab"),
        ("random=1 [conv]", "alexeyab"),
        ("[deconv]", "pjreddie"),
        ("max_ratio=2 [conv]", "pjreddie"),
        ("[conv] [shortcut] from=0 alpha=2", "pjreddie"),
        ("[lrn] alpha=2", "alexeyab"),
        (UNEQUAL, "pjreddie"),
        ("[deconv] activation=mish", "alexeyab"),
        ("mosaic=1 [l2norm]", "alexeyab"),
    ],
)
def test_auto_dialect(layers, dialect):
    assert build(NET + layers).dialect.name == dialect


def test_a_clash_that_only_size_brings_is_no_evidence():
    halves = NET + "[conv] [maxpool] stride=2 [upsample] [shortcut] from=0"
    with pytest.raises(DarkcliError, match="AlexeyAB needs equal"):
        build(halves, size=(15, 15))


def test_one_bad_shape_does_not_cascade():
    text = cfg_text(TINY_DETECTOR.replace("layers=1", "layers=61").replace("=14", "=15"))
    draft = draft_network(parse_document(text.encode()))
    assert [fault.kind for fault in draft.shape_faults] == ["bad-reference"]
    assert [fault.kind for fault in draft.run_faults] == ["head-size", "head-size"]


def test_a_route_of_unequal_sizes_is_flat_for_a_flat_reader():
    network = build(NET + "[conv] [conv] stride=2 [route] layers=0,1 [connected]")
    assert network.layers[2].shape == (16 * 12 + 8 * 6, 1, 1)


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="two layer types"):
        layer("conv")(type("Twin", (Layer,), {}))


@pytest.mark.parametrize(
    "text, chosen",
    [("3", [3]), ("2-4,-1", [2, 3, 4, 8]), ("yolo,0", [0, 3, 8]), ("conv", [0, 1, 2, 7]),
     ("-3--2", [6, 7]), ("7--1", [7, 8])],
)  # fmt: skip
def test_layer_selection(text, chosen):
    assert select_layers(build(TINY_DETECTOR), text) == chosen


@pytest.mark.parametrize("text", ["9", "-10", "4-2", "lstm", "1,,2", "cnov"])
def test_bad_layer_selection(text):
    with pytest.raises(DarkcliError):
        select_layers(build(TINY_DETECTOR), text)


def test_strides_fields_and_memory_by_hand():
    layers = "[conv] size=3 pad=1 [maxpool] size=2 stride=2 [conv] size=3 pad=1 dilation=2"
    summary = summarize(
        BytesIO(cfg_text(NET + layers + " [upsample] [route] layers=-1,0").encode())
    ).to_dict()
    assert [row["stride"][0] for row in summary["layers"]] == [1, 2, 2, 1, 1]
    assert [row["receptive_field"][0] for row in summary["layers"]] == [3, 4, 12, 12, 12]
    assert summary["activation_bytes"] == 4 * (192 + 48 + 48 + 192 + 384)
    assert summary["peak_activation_bytes"] == 4 * (768 + 192)


# The sizes of the weights files, as Darknet reads them.
@pytest.mark.parametrize(
    "name, layers, size",
    [("yolov3", 107, 248_007_048), ("yolov3-tiny", 24, 35_434_956), ("yolov4", 162, 257_717_640),
     ("yolov4-tiny", 38, 24_251_276), ("yolov2-tiny", 16, 44_948_600),
     ("darknet19", 27, 83_427_124)],
)  # fmt: skip
def test_bundled_cfgs_take_the_official_weights(here, name, layers, size):
    network = read_network(name)
    assert (len(network.layers), network.weights_bytes) == (layers, size)


@pytest.mark.parametrize("name", bundled_names())
def test_bundled_cfgs_equal_their_namesakes(shared, here, name):
    def settings(network):
        parts = (network.net, *network.layers)
        return [(type(part), part.values(), part.unread()) for part in parts]

    assert settings(read_network(name)) == settings(
        read_network(shared / "networks/alexeyab" / name)
    )


def test_bundled_cfgs_are_not_stale():
    texts = runpy.run_path(str(ROOT / "scripts/make_cfgs.py"))["texts"]()
    assert texts == {path.name: path.read_text() for path in (ROOT / "cfgs").glob("*.cfg")}


def test_a_file_here_wins_over_the_bundled_one(here):
    write_cfg("yolov3.cfg", TINY_DETECTOR)
    assert len(read_network("yolov3.cfg").layers) == 9
