"""The public Python interface."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import TINY_DETECTOR, write_cfg, write_model

import darkcli


def test_the_public_names_are_these():
    names = """
    DarkcliError DarkcliWarning Dataset Detection Frame InputError Model Network Prediction Tensor
    Weights activate backward check classify col2im compare describe_array detect detect_video diff
    draw_detections evaluate export fit_anchors forward im2col inspect_dataset inspect_log
    inspect_project inspect_weights load parse rank_checkpoints read_array read_dataset read_frames
    read_network read_weights report retarget summarize why write_array
    """
    assert darkcli.__all__ == names.split()
    assert [getattr(darkcli, name).__name__ for name in darkcli.__all__] == darkcli.__all__


def test_forward_gives_the_outputs_or_what_is_kept(detector):
    model, x = darkcli.load(detector), darkcli.Tensor.random((3, 32, 32), seed=0)
    assert {i: t.shape for i, t in model.forward(x).items()} == {3: (14, 8, 8), 8: (14, 16, 16)}
    kept = model.forward(x, keep=[4, 1, -1])
    assert list(kept) == [1, 4, 8] and kept[1] == kept[4]
    kept[1].fill(0)
    assert kept[4].flat.any()
    with pytest.raises(darkcli.DarkcliError, match="no layer 9"):
        model.forward(x, keep=[9])


def test_a_picture_may_come_in_any_form(detector):
    model, image = darkcli.load(detector), Image.open("picture.png")
    expected = model.detect("picture.png")
    assert {found.name for found in expected} == {"cat", "dog"}
    planes = darkcli.Tensor(np.asarray(image).transpose(2, 0, 1))
    for form in (Path("picture.png").read_bytes(), image, np.asarray(image), planes):
        assert model.detect(form) == expected


def test_a_pickled_model_needs_no_files(detector):
    model, image = darkcli.load(detector), Image.open("picture.png").copy()
    expected, data = model.detect(image), pickle.dumps(model)
    for path in Path().iterdir():
        path.unlink()
    assert pickle.loads(data).detect(image) == expected


def test_errors_survive_pickling():
    error = pickle.loads(pickle.dumps(darkcli.DarkcliError("bad", hint="mend", file="a", line=2)))
    assert str(error) == "a:2: bad (mend)"


def test_one_model_serves_several_threads(here, rng):
    layers = (
        "[conv] filters=24 activation=leaky [conv] filters=24 groups=24 size=3 [conv] filters=4"
    )
    model = darkcli.load(write_model("m", f"[net] width=128 height=128 channels=3 {layers}"))
    inputs = list(rng.random((12, 3, 128, 128)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.forward, inputs)) == list(map(model.forward, inputs))


def test_recurrent_state_lasts_until_reset(here):
    model = darkcli.load(write_model("m", "[net] inputs=2 [lstm] output=3"))
    first = model.forward([1, 0])
    assert model.forward([1, 0]) != first
    model.reset()
    assert model.forward([1, 0]) == first


def test_loading_refuses_or_warns(here):
    cfg = write_cfg("m.cfg", "[net] width=99 height=99 channels=3 [conv] Filters=4")
    with pytest.warns(darkcli.DarkcliWarning, match=r"m\.cfg:6: .*Filters"):
        with pytest.raises(darkcli.DarkcliError, match="no weights"):
            darkcli.load(cfg)
        with pytest.raises(darkcli.DarkcliError, match="of memory"):
            darkcli.load(cfg, random_weights=True, max_memory=10_000)


def test_weights_alone_find_their_cfg_and_names(detector):
    expected = darkcli.load("tiny.cfg", "tiny.weights").detect("picture.png")
    Path("backup").mkdir()
    Path("tiny.weights").rename("backup/tiny_best.weights")
    write_cfg("other.cfg", "[net] inputs=1 [softmax]")
    for files in (["backup/tiny_best.weights"], ["backup/tiny_best.weights", "tiny.cfg"]):
        assert darkcli.load(*files).detect("picture.png") == expected


def test_a_backup_of_a_cfg_is_still_a_cfg(detector):
    detector.rename("tiny.cfg.backup")
    assert darkcli.load("tiny.cfg.backup", random_weights=True).network.classes == 2


@pytest.mark.parametrize("channels", [1, 3])
def test_opencvs_arrays(here, rng, channels):
    short = TINY_DETECTOR.replace("channels=3", f"channels={channels}")
    model = darkcli.load(write_model("m", short))
    rgba = rng.integers(0, 256, (40, 60, 4), np.uint8)
    expected = model.detect(rgba[..., :3])
    assert model.detect(rgba[..., [2, 1, 0]]) != expected
    for order in ([2, 1, 0], [2, 1, 0, 3]):
        assert model.detect(rgba[..., order], bgr=True) == expected


def test_preprocess_gives_what_the_network_sees_and_needs_no_weights(here):
    cfg = write_cfg("m.cfg", "[net] width=3 height=3 channels=1 [conv]")
    x = darkcli.load(cfg, lazy=True).preprocess(Image.fromarray(np.uint8([[0, 102], [51, 255]])))
    np.testing.assert_allclose(x, [[[0, 0.2, 0.4], [0.1, 0.4, 0.7], [0.2, 0.6, 1]]], atol=1e-6)


def test_a_lazy_model_runs_a_backbone_and_pickles_whole(detector):
    darkcli.export(detector, "tiny.conv.2")
    with pytest.raises(darkcli.DarkcliError, match=r"lazy=True.*until=1"):
        darkcli.load(detector, "tiny.conv.2")
    with pytest.warns(darkcli.DarkcliWarning, match="backbone"):
        cut = darkcli.forward(
            darkcli.load(detector, "tiny.conv.2", lazy=True), "picture.png", until=1
        )
    whole = darkcli.forward(detector, "picture.png").layers[:2]
    assert [row.mean for row in cut.layers] == pytest.approx([row.mean for row in whole])
    data = pickle.dumps(darkcli.load(detector, lazy=True))
    Path("tiny.weights").unlink()
    assert pickle.loads(data).detect("picture.png")


def test_a_model_never_turns_into_the_checkpoint_that_replaced_its_file(detector, monkeypatch):
    model, stored = darkcli.load(detector), Path("tiny.weights").read_bytes()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    darkcli.export(model, "copy.weights")
    assert Path("copy.weights").read_bytes() == stored
    Path("../tiny.weights").write_bytes(stored[:-4])
    with pytest.raises(darkcli.DarkcliError, match="changed or gone"):
        darkcli.export(model, "copy.weights")


def test_a_tool_leaves_a_recurrent_models_state_alone(here):
    model, twin = (darkcli.load(write_model("m", "[net] inputs=2 [lstm] output=3")) for _ in "ab")
    assert model.forward([1, 0]) == twin.forward([1, 0])
    darkcli.forward(model, [0, 1])
    assert model.forward([1, 0]) == twin.forward([1, 0])


@pytest.mark.parametrize("classes", [["dog"], "DOG", [1], 1, np.array([1]), ("1", "dog")])
def test_classes_keep_their_own_detections_unchanged(detector, classes):
    model = darkcli.load(detector)
    dogs = [found for found in model.detect("picture.png", thresh=0) if found.name == "dog"]
    assert dogs and model.detect("picture.png", thresh=0, classes=classes) == dogs
    assert darkcli.detect(model, "picture.png", thresh=0, classes=classes).detections == dogs


def test_a_name_that_classes_share_chooses_them_all(detector):
    Path("tiny.names").write_text("pet\npet\n")
    model = darkcli.load(detector)
    assert {found.class_id for found in model.detect("picture.png", classes=["pet"])} == {0, 1}
    assert {found.class_id for found in model.detect("picture.png", classes=["0"])} == {0}
    assert model.detect("picture.png", classes=[]) == []


@pytest.mark.parametrize(
    "classes, words", [(["dgo"], "no class"), ([2], "0 to 1"), (0.5, "name"), (b"\0", "list")]
)
def test_an_unknown_class_is_no_fault_of_the_input(detector, classes, words):
    with pytest.raises(darkcli.DarkcliError, match=words) as caught:
        darkcli.detect(detector, "picture.png", classes=classes)
    assert not isinstance(caught.value, darkcli.InputError)
