"""Tiles: their layout, the merging of a faultless detector's boxes, and a real detector's."""

import json
import logging
import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support import SHAPES, TINY_DETECTOR, needs_onnx, write_model

from darkcli import DarkcliError, InputError, load
from darkcli.predict.boxes import Found, overlap, to_centres
from darkcli.predict.tiles.layout import MOST_TILES, Layout, count_tiles, tile_for
from darkcli.predict.tiles.merging import merge

MODEL = SHAPES / "shapes.cfg", SHAPES / "backup" / "shapes_final.weights"
DISC, SQUARE = 0, 1
SIDES = st.integers(1, 900)


@given(SIDES, SIDES, st.integers(32, 400))
def test_tiles_lie_in_the_picture_and_hold_every_small_object_whole(height, width, tile):
    windows = Layout((height, width), tile).windows
    assert len(windows) == count_tiles((height, width), tile)
    assert windows[-1].tolist() == [0, 0, width, height]
    assert windows.min() == 0 and (windows[:, 2:] <= [width, height]).all()
    finest = windows[(windows[:, 2:] - windows[:, :2]).max(axis=1) <= tile]
    for axis, length in enumerate((width, height)):
        side = min(tile // 4 - 1, length)
        starts = np.arange(length - side + 1)[:, None]
        assert ((finest[:, axis] <= starts) & (starts + side <= finest[:, axis + 2])).any(1).all()


def test_a_very_large_picture_gets_larger_tiles_too():
    windows = Layout((8000, 12000), 400).windows
    assert np.unique(windows[:, 2] - windows[:, 0]).tolist() == [400, 1200, 3600, 12000]
    assert len(windows) < 1.15 * 40 * 27


def test_the_total_weight_is_the_sum_over_all_tiles(rng):
    layout = Layout((700, 1100), 100)
    ends = np.sort(rng.random((50, 2, 2)) ** 2 * [1100, 700], axis=1).reshape(-1, 4)
    each = [layout.weights(ends, np.full(50, tile)) for tile in range(len(layout.windows))]
    assert layout.total_weights(ends) == pytest.approx(np.sum(each, axis=0))


def sighted(*rows):
    """Each row is a box of class 0, and its score."""
    table = np.array([[*box, score] for box, score in rows], np.float32).reshape(-1, 5)
    return np.zeros(len(rows), int), table[:, :4], table[:, 4]


def faultless(window, objects, least=0.05):
    """What lies in the window of each object, unless that is too small for the network."""
    rows = []
    for box in objects:
        part = np.append(np.maximum(box[:2], window[:2]), np.minimum(box[2:], window[2:]))
        if (part[2:] - part[:2] > least * (window[2:] - window[:2])).all():
            rows.append((part, 0.9))
    return sighted(*rows)


def merged(layout, parts):
    tiles = np.repeat(np.arange(len(parts)), [len(scores) for *_, scores in parts])
    seen = Found(tiles, *map(np.concatenate, zip(*parts)))
    _, _, boxes, scores = merge(layout, seen, np.ones(len(tiles), bool), 0.25)
    order = np.lexsort(boxes.round().T[::-1])
    return boxes[order][scores[order] > 0.25], scores[order][scores[order] > 0.25]


GRID = Layout((1000, 1000), 400)  # tiles start at 0, 300 and 600, and then comes the whole
SCENES = {
    "in one tile": [[100, 100, 140, 140]],
    "on a seam": [[380, 100, 430, 140]],
    "in the corner of four tiles": [[280, 280, 420, 420]],
    "larger than a tile": [[150, 200, 850, 900]],
    "too thin for the whole picture, across three tiles": [[50, 100, 950, 130]],
    "the whole picture": [[0, 0, 1000, 1000]],
    "neighbours that meet on a seam": [[340, 100, 400, 160], [400, 100, 460, 160]],
    "neighbours that overlap": [[250, 100, 450, 200], [250, 150, 450, 250]],
    "one in front of another": [[200, 100, 500, 380], [320, 200, 370, 380]],
    "a row across the seams": [[x, 330, x + 45, 375] for x in range(0, 950, 50)],
}


@pytest.mark.parametrize("scene", SCENES)
def test_each_object_comes_out_once_and_whole(scene):
    boxes, scores = merged(GRID, [faultless(window, SCENES[scene]) for window in GRID.windows])
    assert boxes == pytest.approx(np.array(SCENES[scene]), abs=0.01)
    assert (scores > 0.5).all() and (scores <= np.float32(0.9)).all()


@settings(max_examples=50)
@given(st.integers(0, 500), st.integers(0, 300), st.integers(15, 600), st.floats(0.4, 2.5))
def test_so_does_one_of_any_size_anywhere(left, top, side, aspect):
    layout = Layout((400, 600), 100)
    box = [left, top, min(left + side, 600), min(top + side * aspect, 400)]
    boxes, _ = merged(layout, [faultless(window, [box]) for window in layout.windows])
    assert boxes == pytest.approx(np.array([box]), abs=0.01)


def only_in(**tiles):
    return [sighted(*tiles.get(f"t{tile}", [])) for tile in range(len(GRID.windows))]


def test_a_box_that_the_next_tile_does_not_confirm_scores_less():
    box = [340, 100, 360, 120]
    both = merged(GRID, only_in(t0=[(box, 0.8)], t1=[(box, 0.8)]))[1]
    one = merged(GRID, only_in(t0=[(box, 0.8)]))[1]
    assert one == pytest.approx(both / np.sqrt(2))


def test_a_large_object_keeps_its_score_though_no_tile_knows_its_parts():
    assert merged(GRID, only_in(t9=[([50, 50, 950, 950], 0.8)]))[1] == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("piece", [[210, 210, 300, 300], [360, 210, 400, 240]])
def test_a_piece_of_a_large_object_is_dropped(piece):
    large = [200, 200, 900, 900]
    boxes, _ = merged(GRID, only_in(t0=[(piece, 0.7)], t9=[(large, 0.9)]))
    assert boxes == pytest.approx(np.array([large]))


def test_a_small_object_on_a_large_one_stays():
    small, large = [220, 220, 250, 250], [200, 200, 900, 900]
    boxes, _ = merged(GRID, only_in(t0=[(small, 0.7)], t9=[(large, 0.9)]))
    assert boxes == pytest.approx(np.array([large, small]))


@pytest.fixture(scope="module")
def shapes():
    return load(*MODEL, names=SHAPES / "shapes.names")


def drawn(objects, size=(640, 520)):
    """At this size, tiles of 160 start at every 120 pixels."""
    picture = Image.new("RGB", size, (30, 40, 60))
    for class_id, box in objects:
        draw = ImageDraw.Draw(picture)
        (draw.ellipse if class_id == DISC else draw.rectangle)(box, (230, 200, 90))
    return picture


OBJECTS = [
    (DISC, (30, 30, 56, 56)),  # in one tile
    (SQUARE, (145, 40, 177, 72)),  # on a seam
    (DISC, (232, 112, 288, 168)),  # in the corner of four tiles, and larger than their overlap
    (DISC, (365, 45, 395, 75)),  # neighbours on a seam
    (DISC, (399, 45, 429, 75)),
    (DISC, (390, 280, 590, 480)),  # larger than a tile
]


@pytest.mark.parametrize("fit", ["stretch", "letterbox"])
def test_a_trained_detector_finds_each_object_once(shapes, fit):
    found = shapes.detect(drawn(OBJECTS), tile=160, fit=fit)
    boxes = to_centres(np.array([detection.xyxy for detection in found])).T
    for class_id, box in OBJECTS:
        own = np.array([detection.class_id == class_id for detection in found])
        ious = overlap(boxes[:, own], to_centres(np.array(box, float))[:, None], None)
        assert (ious > 0.65).sum() == 1 and (ious > 0.05).sum() == 1, box
    assert len(shapes.detect(drawn(OBJECTS), fit=fit, thresh=0.5)) < len(OBJECTS)


@pytest.mark.parametrize("options", [{}, {"nms": 0}, {"classes": [1]}, {"fit": "crop"}])
def test_a_picture_that_fits_in_a_tile_is_run_as_without(shapes, options):
    picture = SHAPES / "valid" / "0044.png"
    plain = shapes.detect(picture, thresh=0.05, **options)
    with Image.open(picture) as image:
        tiled = shapes.detect(picture, thresh=0.05, tile=max(image.size), **options)
    assert plain and tiled == plain


@pytest.mark.parametrize("voters", [4096, 5])
def test_a_threshold_or_a_class_only_selects_from_the_same_boxes(shapes, monkeypatch, voters):
    monkeypatch.setattr("darkcli.predict.tiles._MOST_VOTERS", voters)
    picture = drawn(OBJECTS)
    every = shapes.detect(picture, tile=200, thresh=0.001)
    assert [d.confidence for d in every] == sorted((d.confidence for d in every), reverse=True)
    for thresh in (0.005, 0.1, 0.5):
        wanted = [detection for detection in every if detection.confidence > thresh]
        assert wanted and shapes.detect(picture, tile=200, thresh=thresh) == wanted
    squares = [detection for detection in every if detection.class_id == SQUARE]
    assert shapes.detect(picture, tile=200, thresh=0.001, classes="square") == squares


def test_an_nms_of_0_gives_every_box_of_every_tile(shapes):
    picture, wanted = drawn(OBJECTS, (280, 160)), []
    for left, right in (0, 160), (120, 280), (0, 280):
        for own in shapes.detect(picture.crop((left, 0, right, 160)), nms=0):
            wanted.append((own.confidence, left + own.xywhn[0] * (right - left)))
    found = [
        (own.confidence, own.xywhn[0] * 280) for own in shapes.detect(picture, tile=160, nms=0)
    ]
    assert np.array(found) == pytest.approx(np.array(sorted(wanted, reverse=True)), abs=1e-3)


@pytest.mark.parametrize(("size", "thresh"), list(product([(1, 300), (300, 2), (65, 64)], [0, 1])))
def test_odd_pictures_and_an_untrained_network_give_proper_boxes(here, rng, size, thresh):
    model = load(write_model("tiny", TINY_DETECTOR))
    found = model.detect(Image.effect_noise(size, 50), tile=64, thresh=thresh)
    assert bool(found) == (thresh == 0)
    for detection in found:
        assert 0 < detection.confidence <= 1 and min(detection.xywhn) > 0


@pytest.mark.parametrize("tile", [0, -5, 31, 100.0, "100", True])
def test_a_bad_size_is_named(shapes, tile):
    with pytest.raises(DarkcliError, match=r"^tile must be"):
        shapes.detect(drawn([]), tile=tile)


def test_what_cannot_be_tiled_is_refused(shapes, here):
    with pytest.raises(InputError, match="holds 2 samples"):
        shapes.detect(np.zeros((2, 300, 300, 3), np.uint8), tile=160)
    with pytest.raises(DarkcliError, match="fit='crop' would hide parts"):
        shapes.detect(drawn([]), tile=160, fit="crop")
    recurrent = """[net] width=8 height=8 channels=3 time_steps=1
        [crnn] output=7 hidden=4 size=3 pad=1 [yolo] mask=0 anchors=4,4 classes=2 num=1"""
    with pytest.raises(DarkcliError, match="not for a recurrent network"):
        load(write_model("recurrent", recurrent)).detect(drawn([]), tile=160)


def test_too_many_tiles_are_refused_with_a_size_that_will_do(shapes):
    with pytest.raises(InputError, match=r"4000x3000 pixels into 2\d,\d+ tiles.*use tile=64 or"):
        shapes.detect(np.zeros((3000, 4000, 3), np.uint8), tile=32)
    tile = tile_for((30_000, 40_000), MOST_TILES)
    assert (
        count_tiles((30_000, 40_000), tile) <= MOST_TILES < count_tiles((30_000, 40_000), tile - 32)
    )


def test_many_tiles_are_explained_and_take_no_memory_each(here, caplog, monkeypatch):
    monkeypatch.setattr("darkcli.predict.tiles._MANY_TILES", 100)
    model, peaks = load(write_model("tiny", TINY_DETECTOR)), []
    caplog.set_level(logging.INFO, "darkcli")
    for side in (300, 900):
        pixels = np.zeros((side, side, 3), np.uint8)
        tracemalloc.start()
        model.detect(pixels, tile=100, classes=[])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < pixels.nbytes / 3
    assert sum("each is a run of the network" in message for message in caplog.messages) == 1


def test_boxes_that_would_not_fit_in_memory_are_refused(here):
    model = load(write_model("tiny", TINY_DETECTOR), max_memory=8_000_000)
    with pytest.raises(InputError, match=r"boxes of tiles needs about.*use a larger tile="):
        model.detect(np.zeros((1000, 1000, 3), np.uint8), tile=64)


@pytest.fixture
def large(here):
    """A folder of large pictures of small discs, many of them on seams."""
    (here / "large").mkdir()
    for number in range(2):
        corners = product(range(20 + 30 * number, 850, 140), range(20, 650, 170))
        boxes = [(x, y, x + 24, y + 24) for x, y in corners]
        drawn([(DISC, box) for box in boxes], (900, 700)).save(f"large/{number}.png")
        rows = to_centres(np.array(boxes)) / [900, 700, 900, 700]
        np.savetxt(f"large/{number}.txt", np.insert(rows, 0, DISC, axis=1), "%g")
    return "large"


def test_eval_suggests_tiles_that_work_and_its_threshold_holds_in_detect(darkcli, large):
    plain = json.loads(darkcli("eval", *MODEL, large, "--json").stdout)
    tile = plain["errors"]["suggested_tile"]
    assert "tile" not in plain and plain["map_without_empty"] < 0.2
    assert f"try --tile {tile}" in plain["errors"]["advice"]

    tiled = json.loads(darkcli("eval", *MODEL, large, "--tile", tile, "--json").stdout)
    assert tiled["map_without_empty"] > 0.95 and "suggested_tile" not in tiled["errors"]
    best = tiled["best"]
    options = "--tile", tile, "--thresh", best["thresh"], "--json"
    lines = darkcli("detect", *MODEL, large, *options).stdout.splitlines()
    kept = sum(len(json.loads(line)["detections"]) for line in lines)
    assert kept == best["hits"] + best["false_alarms"]


@needs_onnx
def test_an_exported_model_gives_the_same_boxes(darkcli, shapes):
    darkcli("export", *MODEL, "-o", "shapes.onnx")
    ours, theirs = (own.detect(drawn(OBJECTS), tile=160) for own in (shapes, load("shapes.onnx")))
    assert np.array([d.xyxy for d in theirs]) == pytest.approx(
        np.array([d.xyxy for d in ours]), abs=0.05
    )
