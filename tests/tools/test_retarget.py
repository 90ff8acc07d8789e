import errno
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from support import TINY_CLASSIFIER, TINY_DETECTOR, cfg_text, write_cfg, write_model

import darkcli as library
from darkcli import Weights, read_weights

TRUNK = "[net] width=8 height=8 channels=3 [convolutional] filters=6 size=3 stride=2 pad=1 "
YOLO = "[yolo] classes=4 num=2 anchors=2,3,4,5"
LINEAR = "activation=linear"
# A network with four classes, and the values that each anchor has before them.
HEADS = {
    "yolo": (f"[convolutional] filters=18 {LINEAR} {YOLO}", 5),
    "normalised, flipped": (f"[conv] filters=18 batch_normalize=1 flipped=1 {LINEAR} {YOLO}", 5),
    "gaussian": (f"[conv] filters=26 {LINEAR} {YOLO.replace('yolo', 'Gaussian_yolo')}", 9),
    "region": (f"[conv] filters=18 {LINEAR} [region] classes=4 num=2 anchors=1,2,2,1", 5),
    "through layers": (f"[conv] filters=18 [batchnorm] [dropout] [route] layers=-1 {YOLO}", 5),
    "deconvolution": (f"[deconvolutional] filters=18 size=2 stride=2 {LINEAR} {YOLO}", 5),
    "local": (f"[local] filters=18 size=1 {LINEAR} {YOLO}", 5),
    "two branches": (
        "[conv] filters=18 [route] layers=0 [conv] filters=18 [shortcut] from=1 "
        f"weights_type=per_channel weights_normalization=relu {YOLO}",
        5,
    ),
    "implicit": (f"[conv] filters=18 [implicit] filters=18 [scale_channels] from=-2 {YOLO}", 5),
}
SCHEDULE = "batch=64 burn_in=1000 max_batches=500200 policy=steps steps=400000,450000 scales=.1,.1"


def output_of(cfg, x):
    model = library.load(cfg, Path(cfg).with_suffix(".weights"))
    return np.asarray(list(model.forward(x).values())[-1])


def weights_of(stem):
    return read_weights(f"{stem}.cfg")


def set_seen(path, seen):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[:12] + struct.pack("<Q", seen) + data[20:])


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def x(rng):
    return rng.random((3, 8, 8), np.float32)


@pytest.mark.parametrize("name", HEADS)
def test_kept_classes_have_the_outputs_of_the_original(darkcli, x, name):
    head, box = HEADS[name]
    write_model("m", TRUNK + head)
    result = darkcli("retarget", "m.cfg", "--keep", "3,1", "-o", "out")
    old = output_of("m.cfg", x).reshape(2, box + 4, -1)
    new = output_of("out/m.cfg", x).reshape(2, box + 2, -1)
    np.testing.assert_allclose(new, old[:, [*range(box), box + 3, box + 1]], atol=1e-6)
    assert "softmax" not in result.stderr
    assert Path("out/m.names").read_text() == "class_3\nclass_1\n"


@pytest.mark.parametrize("version", [(0, 2), (1001, 0)], ids=["usual", "transposed"])
def test_keep_in_a_detection_head(darkcli, x, version):
    head = "[detection] classes=4 coords=4 side=2 num=1"
    write_model("m", f"{TRUNK} [connected] output=36 {LINEAR} {head}")
    Path("m.weights").write_bytes(struct.pack("<ii", *version) + Path("m.weights").read_bytes()[8:])
    darkcli("retarget", "m.cfg", "--keep", "2,0", "-o", "out")
    old = output_of("m.cfg", x).ravel()
    expected = [*old[:16].reshape(4, 4)[:, [2, 0]].ravel(), *old[16:]]
    np.testing.assert_allclose(output_of("out/m.cfg", x).ravel(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "tail",
    [
        "[conv] filters=4 activation=leaky [avgpool] [softmax] [cost]",
        "[connected] output=4 batch_normalize=1 [dropout] [softmax]",
    ],
)
def test_a_softmax_is_shared_out_anew_and_that_is_said(darkcli, x, tail):
    write_model("m", TRUNK + tail)
    result = darkcli("retarget", "m.cfg", "--keep", "3,1", "-o", "out")
    old = output_of("m.cfg", x)[[3, 1]]
    np.testing.assert_allclose(output_of("out/m.cfg", x), old / old.sum(0), atol=1e-6)
    assert "warning: the softmax" in result.stderr


def test_a_detector_with_a_softmax_keeps_all_classes_or_is_trained(darkcli, x):
    head = f"[conv] filters=9 {LINEAR} [region] classes=4 anchors=1,1 softmax=1"
    write_model("m", TRUNK + head)

    said = darkcli("retarget", "m.cfg", "--keep", "3,1", "-o", "out", status=2).stderr
    assert "detect --class" in said and "--to" in said and not Path("out").exists()

    assert "softmax" not in darkcli("retarget", "m.cfg", "--keep", "3,2,1,0", "-o", "out").stderr
    old, new = output_of("m.cfg", x)[5:], output_of("out/m.cfg", x)[5:]
    np.testing.assert_allclose(new, old[::-1], atol=1e-6)


def test_keep_follows_a_narrower_mask(darkcli, x):
    write_model("m", TRUNK + HEADS["yolo"][0])
    darkcli("retarget", "m.cfg", "--keep", "0,1,2,3", "--set", "yolo.mask=1", "-o", "out")
    np.testing.assert_allclose(output_of("out/m.cfg", x), output_of("m.cfg", x)[9:], atol=1e-6)


def test_to_carries_rows_by_name_and_keeps_every_other_weight(darkcli, detector):
    set_seen("tiny.weights", 6400)
    Path("new.names").write_text("fox\nDog\nowl\n")
    result = darkcli("retarget", "tiny.cfg", "--to", "new.names", "-o", "out", "--json")
    old, new = weights_of("tiny").arrays(), weights_of("out/tiny").arrays()
    for (layer, name), array in old.items():
        if layer in (2, 7):
            before, after = array.reshape(2, 7, -1), new[layer, name].reshape(2, 8, -1)
            assert np.array_equal(after[:, [0, 1, 2, 3, 4, 6]], before[:, [0, 1, 2, 3, 4, 6]])
            fresh = after[:, [5, 7]]
            assert np.abs(fresh).max() <= (2 / 8) ** 0.5 and not np.isin(fresh, array).any()
            assert np.unique(fresh).size == (fresh.size if name == "weights" else 1)
        else:
            assert np.array_equal(new[layer, name], array)
    assert weights_of("out/tiny").header.seen == 0
    assert Path("out/tiny.names").read_text() == "fox\nDog\nowl\n"
    record = json.loads(result.stdout)
    assert [c["from"] for c in record["classes"]] == [None, 1, None]
    assert record["diff"].count("+filters=16\n") == 2
    darkcli("check", *record["written"].values(), "--strict")


def test_keep_leaves_seen_and_the_schedule(darkcli, detector):
    set_seen("tiny.weights", 6400)
    darkcli("retarget", "tiny.cfg", "--keep", "cat,dog", "-o", "out")
    for suffix in ("cfg", "weights", "names"):
        assert Path(f"out/tiny.{suffix}").read_bytes() == Path(f"tiny.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("net", "options", "expected"),
    [
        (SCHEDULE, "--classes 1", (6000, (4800, 5400), (0.1, 0.1), 1000)),
        (SCHEDULE, "--classes 10", (20000, (16000, 18000), (0.1, 0.1), 1000)),
        (SCHEDULE, "--classes 1 --set net.max_batches=600", (600, (480, 540), (0.1, 0.1), 100)),
        (SCHEDULE, "--classes 1 --set net.steps=70,80", (6000, (70, 80), (0.1, 0.1), 1000)),
        (
            "policy=steps steps=-1,100,3000,20000,30000 scales=.1,10,.5,.1,.1",
            "--classes 4",
            (8000, (-1, 100, 6400, 7200), (0.1, 10, 0.1, 0.1), 0),
        ),
        ("policy=poly", "--classes 5", (10000, (), (), 0)),
    ],
)
def test_the_schedule_follows_the_recipe(darkcli, net, options, expected):
    write_cfg("m.cfg", TINY_DETECTOR.replace("[net]", f"[net] {net}"))
    darkcli("retarget", "m.cfg", *options.split(), "-o", "out")
    found = library.read_network("out/m.cfg").net
    assert (found.max_batches, found.steps, found.scales, found.burn_in) == expected
    assert sorted(path.name for path in Path("out").iterdir()) == ["m.cfg", "m.names"]


def test_counters_per_class_follow_the_classes(darkcli):
    write_cfg("m.cfg", f"{TRUNK} {HEADS['yolo'][0]} counters_per_class=10,11,12,13")
    darkcli("retarget", "m.cfg", "--keep", "3,1", "-o", "kept")
    darkcli("retarget", "m.cfg", "--classes", 4, "-o", "new")
    assert "counters_per_class=13,11\n" in Path("kept/m.cfg").read_text()
    assert "counters_per_class" not in Path("new/m.cfg").read_text()


def test_classes_mends_a_cfg_whose_filters_were_forgotten(darkcli):
    write_cfg("m.cfg", TINY_DETECTOR.replace("filters=14", "filters=255"))
    darkcli("retarget", "m.cfg", "--classes", 2, "-o", "out")
    darkcli("check", "out/m.cfg", "out/m.names")


@pytest.mark.parametrize("codec", ["utf-8", "cp1252", "utf-16"])
def test_every_untouched_byte_survives(darkcli, codec):
    def text(width, filters, activation, classes, more):
        return (
            f"# caf\u00e9 \x1b[31m\r\n[net]\r\nwidth = {width}  # wide\r\nheight=032\r\nchannels=3"
            f"\r\n{more}\r\n[convolutional]\r\n\tfilters\t= {filters}\r\n; filters=9\r\n"
            f"activation={activation}\r\n[yolo]\r\nanchors=4,4\r\nclasses={classes}"
        ).encode(codec)

    Path("m.cfg").write_bytes(text(32, 7, "leaky", 2, ""))
    edits = ["--size", "64x32", "--set", "net.batch=64", "--set", "0.activation=linear"]
    printed = darkcli("retarget", "m.cfg", "--keep", 1, *edits, "-o", "out").stdout
    assert Path("out/m.cfg").read_bytes() == text(64, 6, "linear", 1, "batch=64\r\n")
    assert "\n-classes=2\n+classes=1\n" in printed and "\x1b" not in printed


def test_set_chooses_layers_and_deletes_keys(darkcli, detector):
    edits = ["--set", "0-1.activation=mish", "--set", "yolo.random=1", "--set", "2.size="]
    darkcli("retarget", "tiny.cfg", *edits, "--name", "other", "-o", ".")
    expected = TINY_DETECTOR.replace("leaky", "mish").replace("num=4", "num=4 random=1")
    assert Path("other.cfg").read_text() == cfg_text(expected.replace("size=1", "", 1))
    assert Path("other.weights").read_bytes() == Path("tiny.weights").read_bytes()
    assert Path("other.names").read_text() == "cat\ndog\n"


def test_reshaped_layers_start_anew_only_for_training(darkcli, detector):
    line = ["retarget", "tiny.cfg", "--set", "net.channels=1", "-o", "out"]
    assert "layer 0" in darkcli(*line, status=2).stderr
    assert json.loads(darkcli(*line, "--to", "tiny.names", "--json").stdout)["reshaped"] == [0]
    old, new = weights_of("tiny").arrays(), weights_of("out/tiny").arrays()
    assert all(np.array_equal(new[key], old[key]) == (key[0] != 0) for key in old)
    assert new[0, "variance"].tolist() == [1] * 8


def test_weights_are_not_left_beside_the_names_of_other_classes(darkcli, detector):
    darkcli("retarget", "tiny.cfg", "--keep", "dog", "-o", "out")
    line = ["retarget", "tiny.cfg", "--no-weights", "--overwrite", "-o", "out"]

    assert "tiny.weights: it would be loaded" in darkcli(*line, "--keep", "cat", status=2).stderr
    assert Path("out/tiny.names").read_text() == "dog\n"
    darkcli(*line, "--keep", "dog")  # which changes nothing


def test_names_are_not_left_beside_a_model_without_any(darkcli, detector):
    darkcli("retarget", "tiny.cfg", "--keep", "dog,cat", "-o", "out")
    Path("tiny.names").unlink()
    line = ["retarget", "tiny.cfg", "--set", "net.batch=2", "--overwrite", "-o", "out"]
    assert "tiny.names: it would be loaded" in darkcli(*line, status=2).stderr


def test_the_same_weights_may_stay_beside_an_edited_cfg(darkcli, detector):
    darkcli("retarget", "tiny.cfg", "--set", "net.batch=2", "-o", "out")
    darkcli("retarget", "tiny.cfg", "--set=net.batch=4", "--no-weights", "--overwrite", "-o", "out")
    assert "batch=4" in Path("out/tiny.cfg").read_text()


@pytest.mark.parametrize("names", ["dog\n", "background\ncat\ndog\n"])
@pytest.mark.parametrize("edit", ["--keep=0", "--set=net.batch=2"])
def test_names_of_the_wrong_length_are_not_made_to_fit(darkcli, detector, names, edit):
    Path("tiny.names").write_text(names)
    assert "for 2 classes" in darkcli("retarget", "tiny.cfg", edit, "-o", "out", status=2).stderr


def test_no_class_is_carried_over_by_the_names_of_another_model(darkcli, detector):
    Path("pets.names").write_text("fox\nhen\nowl\n")
    Path("pets.data").write_text("classes=3\nnames=pets.names\n")
    line = "retarget tiny.cfg pets.data --to pets.names -o out --json"
    assert [c["from"] for c in json.loads(darkcli(*line.split()).stdout)["classes"]] == [None] * 3


def test_a_backbone_stays_a_backbone(darkcli, detector):
    set_seen("tiny.weights", 6400)
    backbone = Path("tiny.weights").read_bytes()[: 20 + 4 * (32 + 8 * 27 + 32 + 8 * 72)]
    Path("tiny.conv.2").write_bytes(backbone)
    darkcli("retarget", "tiny.conv.2", "--classes", 5, "-o", "out")
    assert Path("out/tiny.conv.2").read_bytes() == backbone[:12] + bytes(8) + backbone[20:]
    refused = darkcli("retarget", "tiny.conv.2", "--keep", "dog", "-o", "out", status=2)
    assert "end at layer 1" in refused.stderr


def test_a_tree_travels_with_its_cfg(darkcli):
    Path("old").mkdir()
    Path("old/six.tree").write_text("a -1\nb -1\nc 0\nd 0\ne 1\nf 1\n")
    write_model("old/m", TINY_CLASSIFIER + "tree=six.tree")
    darkcli("retarget", "old/m.cfg", "--size", 8, "-o", "out")
    assert output_of("out/m.cfg", np.zeros((3, 8, 8))).sum() == pytest.approx(3)
    assert "tree" in darkcli("retarget", "old/m.cfg", "--keep", 0, "-o", "x", status=2).stderr
    darkcli("retarget", "old/m.cfg", "--classes", 2, "--set", "softmax.tree=", "-o", "x")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "say what to change"),
        ("--keep dgo", "did you mean dog"),
        ("--keep 2", "0 to 1"),
        ("--keep dog,1", "more than once"),
        ("--keep dog --classes 3", "contradicts"),
        ("--classes 0", "range"),
        ("--to gone.names", "no such file"),
        ("--to gap.names", "gap.names:2"),
        ("--size 30", "would not work"),
        ("--size 64 --set net.width=32", "contradicts"),
        ("--set batch=64", "LAYERS.KEY=VALUE"),
        ("--set net.bacth=64", "did you mean batch"),
        ("--set net.batch=1e3", "whole number"),
        ("--set net.steps=5", "would not read"),
        ("--set 0.activation=mush", "mish"),
        ("--set 99.size=1", "no layer 99"),
        ("--set yolo.classes=3", "--classes"),
        ("--set 2.filters=15", "must be 14"),
        ("--set 4.layers=7", "would not work"),
        ("--set 0.batch_normalize=0", "would not fit"),
        ("--keep dog --set 3.mask=0,1,2", "would not fit"),
        ("--keep dog --max-memory 1kB", "memory"),
        ("--keep dog cut.weights", "cut short"),
        ("--keep dog --name a/b", "file name"),
        ("--keep dog -o .", "never overwritten"),
        ("--to new.names --name new -o .", "never overwritten"),
        ("--keep dog -o picture.png", "folder is needed"),
        ("--keep dog -o blocked", "is a directory"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(darkcli, detector, line, cause):
    Path("gap.names").write_text("a\n\nb\n")
    Path("new.names").write_text("a\n")
    Path("cut.weights").write_bytes(Path("tiny.weights").read_bytes()[:-8])
    Path("blocked/tiny.names").mkdir(parents=True)
    before = snapshot()
    result = darkcli("retarget", "tiny.cfg", "-o", "out", *line.split(), status=2)
    assert cause in result.stderr and not result.stdout and snapshot() == before


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ("", "no classes"),
        (f"[conv] filters=18 groups=2 {YOLO}", "groups=2"),
        (f"[route] layers=0,0,0 {YOLO}", "channel of its own"),
        (f"[conv] filters=18 {YOLO} [conv]", "class scores"),
        (f"[conv] filters=18 {YOLO} [route] layers=0 [conv] filters=18 share_index=1", "shares"),
    ],
)
def test_classes_that_cannot_be_told_apart_are_refused(darkcli, tail, cause):
    write_cfg("m.cfg", TRUNK + tail)
    assert cause in darkcli("retarget", "m.cfg", "--classes", 2, "-o", "out", status=2).stderr


@pytest.mark.parametrize("folder", ["earlier", "new/deep"])
@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(errno.ENOSPC, "No space"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_leaves_no_part_of_the_set(
    darkcli, detector, monkeypatch, folder, failure, status
):
    def fail(self, file):
        file.write(b"half")
        raise failure

    darkcli("retarget", "tiny.cfg", "--keep", "cat", "-o", "earlier")
    before = snapshot()
    monkeypatch.setattr(Weights, "write", fail)
    darkcli("retarget", "tiny.cfg", "--classes", 7, "-o", folder, "--overwrite", status=status)
    assert snapshot() == before


def test_a_trained_detector_finds_the_same_boxes(darkcli, shared):
    cfg, picture = shared / "trained/yolo-fastest/yolo-fastest.cfg", shared / "pictures/dog.png"
    darkcli("retarget", cfg, "--keep", "dog,bicycle,car", "-o", "out")
    darkcli("check", *Path("out").iterdir(), "--strict")
    old, new = (
        json.loads(darkcli("detect", model, picture, "--json").stdout)["detections"]
        for model in (cfg, "out/yolo-fastest.cfg")
    )
    old = [found for found in old if found["name"] in ("dog", "bicycle", "car")]
    assert [d["name"] for d in new] == [d["name"] for d in old] and len(new) >= 3
    for a, b in zip(old, new):
        expected = pytest.approx([a["confidence"], *a["xywhn"]], abs=1e-5)
        assert [b["confidence"], *b["xywhn"]] == expected
