"""`compare` against TFLite and ncnn files: darkcli's own, other converters', and damaged ones."""

import os
import random
import signal
import warnings
from functools import partial

import pytest
from support import SHAPES
from support.device_ports import WEIGHTS, like_darknet2ncnn, like_keras

import darkcli
from darkcli.tools.ports import isolated, ncnn

pytest.importorskip("ai_edge_litert")
pytest.importorskip("ncnn")

PICTURES = sorted((SHAPES / "valid").glob("*.png"))[1:13]
PICTURE = SHAPES / "valid/0004.png"
MODEL = darkcli.load(WEIGHTS, threads=1)  # on a busy machine, the runtimes' threads only wait


@pytest.fixture
def unscaled(tmp_path):
    """The model without its scale_x_y, which ncnn's own layer lacks."""
    (cfg := tmp_path / "unscaled.cfg").write_text(
        (SHAPES / "shapes.cfg").read_text().replace("scale_x_y=1.05", "")
    )
    return darkcli.load(cfg, WEIGHTS, threads=1)


def judged(port, model=MODEL):
    return darkcli.compare(model, PICTURES, port, boxes=True)


def layers(port, model=MODEL, **options):
    return darkcli.compare(model, PICTURE, port, **options)


@pytest.mark.parametrize("name", ["own.tflite", "own.param", "own.onnx"])
def test_an_export_agrees_in_its_layers_and_boxes_and_not_with_another_scale_x_y(
    here, unscaled, name
):
    pytest.importorskip("onnxruntime")
    darkcli.export(WEIGHTS, name, outputs="ultralytics", verify=False)

    right, wrong = layers(name), layers(name, unscaled)

    assert right.first_divergence is None and right.unmatched_tensors == []
    assert [row.name for row in right.outputs] == ["boxes", "confs"]
    assert len(right.unmatched_layers) <= 2
    assert wrong.first_divergence == 13


def test_ncnn_s_list_is_judged_from_its_own_threshold_up(tmp_path):
    result = judged(like_darknet2ncnn(tmp_path, thresh=0.6))

    assert "class from 1" in result.reading and result.thresh == 0.6 and result.engine == "numpy"
    assert result.kept + result.lost == sum(len(MODEL.detect(p, thresh=0.6)) for p in PICTURES)
    assert result.passed


def test_a_picture_without_objects_gives_no_verdict_on_raw_heads(tmp_path):
    with pytest.raises(darkcli.DarkcliError, match="the model finds nothing"):
        darkcli.compare(MODEL, SHAPES / "valid/0000.png", like_keras(tmp_path), boxes=True)


def test_an_empty_list_is_no_error(tmp_path):
    with pytest.raises(darkcli.DarkcliError, match="the model finds nothing"):
        judged(like_darknet2ncnn(tmp_path, thresh=1.5))


@pytest.mark.filterwarnings("ignore:under no reading")
def test_wrong_anchors_and_an_ignored_scale_x_y_are_caught(tmp_path, unscaled):
    port = like_darknet2ncnn(tmp_path)
    assert layers(port, unscaled).outputs[0].error < 1e-4
    assert layers(port).outputs[0].layer in (13, 20)

    port = like_darknet2ncnn(tmp_path, anchors=1.5)
    assert layers(port, unscaled).outputs[0].layer in (13, 20)
    assert not judged(port).passed


@pytest.mark.parametrize("dtype, input_range", [(None, 1), ("INT8", 1), ("UINT8", 255)])
def test_raw_heads_with_channels_last_and_quantised_ends_are_read(tmp_path, dtype, input_range):
    port = like_keras(tmp_path, dtype, input_range)

    result, by_layers = judged(port), layers(port)

    assert "raw inputs of the heads, channels last" in result.reading
    assert result.drop < 0.002 and result.kept > 10
    # A resized picture loses up to half of 1/255 on its way into a quantised input.
    assert all(row.error < (0.02 if dtype else 1e-4) for row in by_layers.layers[:12])
    assert bool(by_layers.noise) == bool(dtype)


def test_a_file_for_another_size_is_refused(tmp_path):
    with pytest.raises(darkcli.DarkcliError, match="it takes 1x128x128x3, but the network takes"):
        judged(like_keras(tmp_path), darkcli.load(WEIGHTS, size=(96, 96)))


def test_a_param_as_windows_saves_it_is_read(tmp_path):
    port = like_darknet2ncnn(tmp_path)
    clean = judged(port)
    port.write_bytes(b"\xef\xbb\xbf" + port.read_bytes().replace(b"\n", b" \r\n\r\n"))

    assert judged(port) == clean


@pytest.mark.parametrize(
    "ending, change, says",
    [
        (".bin", lambda data: data[:1000], "port.bin is cut short"),
        (".param", lambda data: data[:1000], "damaged, or cut short"),
        (".param", lambda data: data.replace(b"Interp", b"Unheard"), "layer Unheard not exists"),
    ],
)
def test_a_damaged_ncnn_model_is_explained(tmp_path, capfd, ending, change, says):
    port = like_darknet2ncnn(tmp_path)
    port.with_suffix(ending).write_bytes(change(port.with_suffix(ending).read_bytes()))

    with pytest.raises(darkcli.DarkcliError, match=says):
        judged(port)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "opener, seconds, says",
    [(partial(os._exit, 1), 60, "it crashed"), (getattr(signal, "pause", input), 0, "no result")],
)
def test_a_runtime_that_dies_or_hangs_is_an_error(tmp_path, monkeypatch, opener, seconds, says):
    monkeypatch.setattr(ncnn.NcnnPort, "opener", lambda _: opener)
    monkeypatch.setattr(isolated, "SECONDS", seconds)

    with pytest.raises(darkcli.DarkcliError, match=f"ncnn cannot load it: .*{says}"):
        judged(like_darknet2ncnn(tmp_path))


@pytest.mark.parametrize("ending", [".tflite", ".param"])
def test_a_file_over_the_limit_is_not_read(tmp_path, ending):
    with open(port := tmp_path / f"large{ending}", "wb") as file:
        file.truncate(2**31 + 1)

    with pytest.raises(darkcli.DarkcliError, match="2 GiB at most"):
        judged(port)


@pytest.mark.parametrize("make", [like_keras, like_darknet2ncnn])
def test_any_damage_ends_in_a_verdict_or_an_error_that_names_the_file(tmp_path, make):
    port, rng, errors = make(tmp_path), random.Random(0), []
    clean = port.read_bytes()
    for _ in range(5):
        data = bytearray(clean)
        # The graph, not the weights.
        places = [
            i
            for i in range(8, min(len(data), 8000))
            if port.suffix == ".tflite" or chr(data[i]).isdigit()
        ]
        for place in rng.sample(places, 20 if port.suffix == ".tflite" else 2):
            data[place] = rng.choice(b"0123456789")
        port.write_bytes(data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", darkcli.DarkcliWarning)
            try:
                darkcli.compare(MODEL, PICTURE, port, boxes=True)
            except darkcli.DarkcliError as error:
                errors.append(error.file)
    assert set(errors) == {str(port)}
