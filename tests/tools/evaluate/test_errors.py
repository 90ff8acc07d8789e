"""Planted errors, whose effects are worked out by hand."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from darkcli.cli.render.mistakes import Hints, echo_mistakes
from darkcli.common.outputs import Outputs
from darkcli.dataset.records import Label, LabelledPicture, Split
from darkcli.draw.folders import mirroring
from darkcli.errors import DarkcliError
from darkcli.predict.boxes import Found
from darkcli.predict.thresholds import Thresholds
from darkcli.tools.evaluate import matching
from darkcli.tools.evaluate import mistakes as mistakes_module
from darkcli.tools.evaluate.matching import Truth
from darkcli.tools.evaluate.mistakes import analyse
from darkcli.tools.evaluate.verdicts import COLOURS, draw_verdicts

NAMES = ("cat", "dog")
CAT, DOG = 0, 1


def box(slot, shift=0.0, side=0.04):
    """One of 100 places. A shift of 0.6 of the side leaves an IoU of 0.25."""
    return [slot % 10 / 10 + 0.05 + shift * side, slot // 10 / 10 + 0.05, side, side]


def scene(*pictures):
    """Each picture is its labels, and its detections as class, box and score."""
    labelled = [
        LabelledPicture.of(f"{i}.png", f"{i}.txt", labels) for i, (labels, _) in enumerate(pictures)
    ]
    rows = [(i, c, *b, s) for i, (_, found) in enumerate(pictures) for c, b, s in found]
    table = np.array(rows, np.float32).reshape(-1, 7)
    found = Found(*table[:, :2].T.astype(np.int32), table[:, 2:6], table[:, 6])
    return Split("valid", labelled), NAMES, Truth.of(labelled), found


def mistakes_of(*pictures, iou=0.5, thresh=0.25, canvas=(1000, 1000)):
    return analyse(
        *scene(*pictures), iou=iou, thresh=Thresholds(thresh), canvas=canvas, fit="stretch"
    )


def costs_of(mistakes):
    return {e.kind: (e.count, pytest.approx(e.cost)) for e in mistakes.kinds if e.count or e.cost}


def row_of(class_id, slots, **size):
    return [Label(class_id, box(slot, **size)) for slot in slots]


def hits(labels, score=0.8):
    return [(label.class_id, label.xywhn, score) for label in labels]


CATS, DOGS = row_of(CAT, range(4)), row_of(DOG, range(10, 14))
ALL = CATS + DOGS
# One false alarm above four hits leaves an AP of 4/5, and above three of four 3/4 * 3/4.
PLANTED = {
    "background": ([*hits(ALL), (CAT, box(50), 0.9)], 1 / 5, "Boxes on the background"),
    "both": ([*hits(ALL), (CAT, box(10, 0.6), 0.9)], 1 / 5, "Loose boxes of the wrong class"),
    "duplicate": ([*hits(ALL), (CAT, box(0, 0.1), 0.9)], 3 / 4 * 1 / 5, "Duplicates"),
    "loose_box": ([*hits(ALL[1:]), (CAT, box(0, 0.6), 0.9)], 7 / 16, "Loose boxes"),
    "wrong_class": ([*hits(ALL[1:]), (DOG, box(0), 0.9)], 1 / 4 + 1 / 5, "Wrong classes"),
    "missed": (hits(ALL[1:]), 1 / 4, "Missed objects"),
}


@pytest.fixture
def four_will_do(monkeypatch):
    """So that these small classes are judged."""
    monkeypatch.setattr(mistakes_module, "FEW_OBJECTS", 4)


@pytest.mark.parametrize("kind", PLANTED)
def test_each_kind_costs_what_it_should_and_is_named(kind, capfd, four_will_do):
    found, lost, subject = PLANTED[kind]
    mistakes = mistakes_of((ALL, found))
    assert costs_of(mistakes) == {kind: (1, lost / 2)}
    assert mistakes.advice.startswith(f"{subject} cost most, {mistakes.kinds[0].cost:.1%} of mAP: ")
    assert capfd.readouterr() == ("", "")


def test_an_object_is_mended_only_once():
    loose = [(CAT, box(slot, shift), 0.3) for slot in (0, 1) for shift in (-0.6, 0.6)]
    costs = costs_of(mistakes_of((CATS, hits(CATS[:1]) + loose)))
    assert costs == {"loose_box": (4, 1 / 4), "missed": (2, 1 / 4)}


def test_a_class_that_is_never_found_costs_all_of_its_share():
    assert costs_of(mistakes_of((ALL, hits(CATS)))) == {"missed": (4, 1 / 2)}
    assert costs_of(mistakes_of((ALL, []))) == {"missed": (8, 1)}


@pytest.mark.parametrize("iou", [0.5, 0.75])
@pytest.mark.parametrize("seed", range(3))
def test_the_costs_are_hotcocos(seed, iou, monkeypatch):
    import hotcoco

    monkeypatch.setattr(matching, "PAIRS", 500)  # so that pictures are taken in parts
    rng, pictures = np.random.default_rng(seed), []
    for _ in range(5):
        labels = [Label(rng.integers(2), box(slot)) for slot in range(30)]
        boxes = (box(rng.integers(40), rng.normal(0, 0.4)) for _ in range(80))
        pictures.append((labels, [(rng.integers(2), b, rng.random()) for b in boxes]))
    split, names, truth, found = scene(*pictures)
    found = found.take(rng.permutation(len(found.score)))
    ours = analyse(split, names, truth, found, iou=iou, thresh=Thresholds(0), canvas=None, fit=None)

    def corner(boxes):
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])

    images, classes = [{"id": i} for i in range(5)], [{"id": i, "name": names[i]} for i in (0, 1)]
    labels = hotcoco.COCO.from_arrays(images, classes, *truth[:2], corner(truth.box))
    table = np.column_stack([found.picture, corner(found.box), found.score, found.class_id])
    peer = hotcoco.COCOeval(labels, labels.load_res(table), "bbox")
    peer.params.iou_thrs, peer.params.rec_thrs = [iou], list((np.arange(10**5) + 0.5) / 10**5)
    peer.evaluate()
    theirs = peer.tide_errors(iou)
    keys = dict(zip(PLANTED, ["Bkg", "Both", "Dupe", "Loc", "Cls", "Miss"]))
    assert all(error.cost > 0 for error in ours.kinds)
    for error in ours.kinds:
        assert error.count == theirs["counts"][keys[error.kind]]
        assert error.cost == pytest.approx(theirs["delta_ap"][keys[error.kind]], abs=1e-4)


def test_the_matrix_counts_each_object_and_each_kept_box_once():
    found = [
        *hits(CATS[:1] + DOGS[:3]),
        (CAT, box(0, 0.1), 0.5),  # a duplicate
        (DOG, box(0), 0.9),  # on a cat that was found as well
        (DOG, box(1), 0.9),
        (DOG, box(2), 0.9),
        (DOG, box(2, 0.1), 0.8),
        (DOG, box(3), 0.2),  # under the threshold
        (CAT, box(13), 0.6),
    ]
    mistakes = mistakes_of((ALL, found))
    assert mistakes.confusion_matrix == [[1, 2, 1], [1, 3, 0], [1, 2, 0]]
    pairs = [(str(pair.labelled), str(pair.detected), pair.count) for pair in mistakes.confusions]
    assert pairs == [("cat", "dog", 2), ("dog", "cat", 1)]


def test_the_worst_pictures_come_first_and_faultless_ones_not_at_all():
    stray = (DOG, box(50), 0.3)
    pictures = (CATS, hits(CATS[1:])), (CATS, hits(CATS)), (CATS, [stray]), ([], [stray])
    rows = [tuple(vars(row).values()) for row in mistakes_of(*pictures).worst_pictures]
    assert rows == [
        ("2.png", "2.txt", 4, 4, 1),
        ("3.png", "3.txt", 0, 0, 1),
        ("0.png", "0.txt", 4, 1, 0),
    ]


def test_sizes_are_in_pixels_of_the_networks_input(here):
    Image.new("RGB", (100, 400)).save("0.png")
    wide = [Label(CAT, [0.5, 0.1, 0.5, 0.01]), Label(CAT, [0.5, 0.7, 0.5, 0.5])]
    given = scene((wide, hits(wide[1:])))

    def bands(fit):
        sizes = analyse(*given, iou=0.5, thresh=Thresholds(0.25), canvas=(300, 200), fit=fit).sizes
        return [tuple(vars(band).values()) for band in sizes]

    assert bands("stretch") == [(64, 128, 1, 0, 0), (128, None, 1, 1, 1)]  # 100 and 150 pixels
    assert bands("letterbox") == [(32, 64, 1, 0, 0), (128, None, 1, 1, 1)]  # 37.5 and 150
    assert mistakes_of((wide, []), canvas=None).sizes is None


UNCOUNTED = [Label(CAT, box(50), difficult=True), Label(DOG, [0.5, 0.85, 0.9, 0.2], crowd=True)]


def test_difficult_objects_and_crowds_are_neither_missed_nor_falsely_found(four_will_do):
    on_them = [(CAT, box(50), 0.9), (DOG, box(50), 0.9), (DOG, box(84), 0.9), (DOG, box(86), 0.9)]
    for found in ([], on_them):
        mistakes = mistakes_of((UNCOUNTED + ALL, hits(ALL) + found))
        assert costs_of(mistakes) == {}
        assert mistakes.confusion_matrix == [[4, 0, 0], [0, 4, 0], [0, 0, 0]]
        assert mistakes.worst_pictures == mistakes.label_faults == []
        assert mistakes.example_miss is None
        assert "no picture has an error" in mistakes.advice
    cat_among_dogs = mistakes_of((UNCOUNTED + ALL, [*hits(ALL), (CAT, box(84), 0.9)]))
    assert costs_of(cat_among_dogs) == {"background": (1, 1 / 10)}


TEN_CATS, TEN_DOGS = row_of(CAT, range(10)), row_of(DOG, range(10, 20))
TINY_DOGS = row_of(DOG, range(10, 20), side=0.01)


@pytest.mark.parametrize(
    ("dogs", "found", "words"),
    [
        (TEN_DOGS, [], "found): check that the training set has enough"),
        (TEN_DOGS, hits(TEN_DOGS, 0.1), "found, though its AP is 100.0%): its scores are just low"),
        (TEN_DOGS, hits(row_of(CAT, range(10, 17))), "found, 7 taken for cat): check that labels"),
        (
            TEN_DOGS,
            hits(row_of(DOG, range(10, 16), shift=0.6)) * 2,
            "found, 6 more with a box too loose for iou=0.5): check that the labels are tight",
        ),
        (TINY_DOGS, [], "found, 10 under 32 pixels): try a larger size="),
    ],
)
def test_a_class_that_does_not_work_comes_first(dogs, found, words):
    loose_cats = [(CAT, box(slot, 0.6), 0.9) for slot in range(5, 10)]
    mistakes = mistakes_of((TEN_CATS + dogs, hits(TEN_CATS[:5]) + loose_cats + found))
    start = "dog does not work at thresh=0.25 (0 of its 10 objects "
    assert mistakes.advice.startswith(start + words)
    assert mistakes.example_miss.labelled.name == "dog"


def test_a_class_that_is_found_only_among_many_false_alarms_does_not_work_either():
    false = [(DOG, box(slot), 0.9) for slot in range(50, 100)]
    mistakes = mistakes_of((TEN_CATS + TEN_DOGS, hits(TEN_CATS + TEN_DOGS[:5]) + false))
    assert "(5 of its 10 objects found, but its AP is 4.5%)" in mistakes.advice  # 1/2 * 5/55


@pytest.mark.parametrize("dogs", [TEN_DOGS[:1], TEN_DOGS[:9], TINY_DOGS[:9]])
def test_costs_and_advice_rest_on_the_classes_that_can_be_judged(dogs):
    mistakes = mistakes_of((TEN_CATS + dogs, [*hits(TEN_CATS), (CAT, box(50), 0.9)]))
    assert costs_of(mistakes) == {"background": (1, 1 / 11), "missed": (len(dogs), 0)}
    assert mistakes.advice.startswith("Boxes on the background")
    assert mistakes.example_miss is mistakes.suggested_tile is None


def test_without_a_class_to_judge_the_advice_is_to_score_more():
    assert mistakes_of((ALL, hits(CATS))).advice.startswith("No class has 10 objects")


def test_kinds_are_counted_at_the_threshold_but_cost_the_same_at_any():
    picture = CATS, [*hits(CATS[1:]), *hits(CATS[:1], 0.3), (CAT, box(50), 0.4)]
    assert costs_of(mistakes_of(picture, thresh=0.25)) == {"background": (1, 1 / 20)}
    strict = costs_of(mistakes_of(picture, thresh=0.5))
    assert strict == {"background": (0, 1 / 20), "missed": (1, 0)}


@pytest.mark.parametrize(
    ("counts", "score", "named"),
    [([5, 0], 0.9, True), ([5, 0], 0.1, False), ([5, 1], 0.9, False), (None, 0.9, False)],
)
def test_a_class_without_training_examples_that_gets_boxes_is_named(counts, score, named):
    given = scene((TEN_CATS, hits(TEN_CATS) + hits(DOGS, score)))
    mistakes = analyse(
        *given, iou=0.5, thresh=Thresholds(0.25), canvas=None, fit=None, training_counts=counts
    )
    assert [(own.name, own.boxes) for own in mistakes.untrained] == [("dog", 4)] * named
    assert ("dog has no training examples, yet gets 4 confident" in mistakes.advice) == named


def test_size_is_blamed_only_if_small_objects_fare_worse():
    tiny = row_of(CAT, range(10, 20), side=0.01)
    advice = mistakes_of((TEN_CATS + tiny, hits(TEN_CATS[1:] + tiny[:2]))).advice
    assert "8 of the 9 objects not found are under 32 pixels" in advice
    assert "size" not in mistakes_of((TEN_CATS + tiny, hits(TEN_CATS[:6] + tiny[:5]))).advice


@pytest.mark.parametrize("iou", [0, 0.5, 1])
def test_odd_boxes_and_empty_sides_give_finite_figures(iou):
    odd = [(CAT, b, 0.9) for b in ([0.5, 0.5, np.inf, 1], [np.nan] * 4, [0.05, 0.05, 0, 0])]
    flat = Label(CAT, [0.05, 0.05, 0, 0])
    for picture in ([*UNCOUNTED, *CATS, flat], odd), ([], hits(CATS)), (UNCOUNTED, []), ([], []):
        mistakes = mistakes_of(picture, iou=iou)
        assert all(0 <= error.cost <= 1 for error in mistakes.kinds)
        assert all(np.isfinite(fault.xywhn).all() for fault in mistakes.label_faults)


def test_memory_follows_the_detections_even_in_one_crowded_picture(rng):
    labels = [Label(i % 2, [*rng.random(2), 0.02, 0.02]) for i in range(1000)]
    given = scene((labels, [(0, [*rng.random(2), 0.02, 0.02], 0.1) for _ in range(20_000)]))
    tracemalloc.start()
    try:
        analyse(*given, iou=0.5, thresh=Thresholds(0.25), canvas=None, fit=None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20e6  # all overlaps at once would be 80 MB


def test_the_text_keeps_names_as_text(here, capsys):
    Image.new("RGB", (200, 100)).save("0.png")
    split, _, truth, found = scene(
        (CATS + DOGS[:1], [*hits(CATS[1:] + DOGS[:1]), (DOG, box(0), 0.9)])
    )
    names = ("big cat", "\x1b[2Jdog")
    mistakes = analyse(
        split, names, truth, found, iou=0.5, thresh=Thresholds(0.3), canvas=None, fit=None
    )
    echo_mistakes(mistakes, Hints(None, None, None))
    text = capsys.readouterr().out
    assert "\x1b" not in text
    assert "0.png at 10,5: change big cat to \\x1b[2Jdog in 0.txt (0.90)\n" in text


def draw(given, folder):
    drawings = mirroring([picture.path for picture in given[0].pictures], folder, Outputs())
    draw_verdicts(*given, drawings, iou=0.5, thresh=Thresholds(0.25))


def test_each_verdict_is_drawn_in_its_colour_above_a_key(here):
    Image.new("RGB", (700, 700), "white").save("0.png")
    labels = [Label(CAT, box(slot, side=0.2), difficult=slot == 77) for slot in (22, 27, 77)]
    found = [(CAT, box(s, side=0.2), score) for s, score in [(22, 0.9), (72, 0.9), (27, 0.2)]]
    found += [(CAT, box(77, side=0.2), 0.9), (DOG, box(22, side=0.2), 0.9)]
    draw(scene((labels, found)), "out")
    pixels = np.asarray(Image.open("out/0.png"))

    def verdicts_in(part):
        return {name for name, colour in COLOURS.items() if (part == colour).all(axis=-1).any()}

    quarters = [pixels[y : y + 350, x : x + 350] for y in (175, 525) for x in (0, 350)]
    assert [verdicts_in(quarter[0]) for quarter in quarters] == [
        {"hit", "false alarm"},
        {"missed"},
        {"false alarm"},
        {"ignored"},
    ]
    assert verdicts_in(pixels[700:]) == set(COLOURS)


def test_the_colours_differ_in_lightness_too():
    lightness = sorted(np.dot(COLOURS[name], (0.3, 0.6, 0.1)) for name in list(COLOURS)[:3])
    assert min(np.diff(lightness)) > 40


def test_drawing_spares_the_pictures_and_says_which_it_cannot_read(here):
    given = scene((CATS, []), (CATS, []))
    with pytest.raises(DarkcliError, match=r"0\.png"):
        draw(given, "out")
    Image.new("RGB", (3, 2)).save("1.png")
    with pytest.warns(UserWarning, match=r"1 picture cannot be drawn, such as 0\.png"):
        draw(given, "out")
    with pytest.raises(DarkcliError, match="written over it"):
        draw(given, ".")


def test_a_low_iou_excuses_a_loose_box_on_a_difficult_object():
    picture = UNCOUNTED + ALL, [*hits(ALL), (CAT, box(50, 0.6), 0.9)]
    assert costs_of(mistakes_of(picture, iou=0.2)) == {}
    assert costs_of(mistakes_of(picture, iou=0.5)) == {"background": (1, 1 / 10)}


def on_pictures_of(size, labels, found, canvas=(400, 400), fit="stretch", tile=None):
    Image.new("1", size).save("0.png")
    given = scene((labels, found))
    return analyse(*given, iou=0.5, thresh=Thresholds(0.25), canvas=canvas, fit=fit, tile=tile)


LARGE_CATS = row_of(CAT, range(10), side=0.09)
SMALL_CATS = row_of(CAT, range(10, 30), side=0.02)


@pytest.mark.parametrize(
    ("side", "labels", "found", "tile"),
    [
        # 96 pixels of the picture become 48 of the input's 400 in a tile of 800.
        (4800, LARGE_CATS + SMALL_CATS, hits(LARGE_CATS), 800),
        (4800, SMALL_CATS, [], 800),  # there is nothing to compare them with
        (1000, LARGE_CATS + SMALL_CATS, hits(LARGE_CATS), 400),  # no smaller than the input
        (640, LARGE_CATS + SMALL_CATS, hits(LARGE_CATS), None),  # hardly larger than the input
        (4800, LARGE_CATS + SMALL_CATS, hits(SMALL_CATS), None),  # the large ones are missed
        (4800, LARGE_CATS + SMALL_CATS, [], None),  # so are all
        (4800, SMALL_CATS, hits(SMALL_CATS[:15]), None),
    ],
)
def test_tiles_are_suggested_for_small_misses_in_large_pictures(here, side, labels, found, tile):
    mistakes = on_pictures_of((side + 1, side // 2), labels, found)
    assert mistakes.suggested_tile == tile
    assert mistakes.advice.count(f"try tile={tile}," if tile else "tile") == (1 if tile else 0)


def test_tiles_are_named_even_if_another_error_costs_more(here):
    false = [(CAT, box(slot), 0.9) for slot in range(40, 100)]
    advice = on_pictures_of(
        (4801, 2400), LARGE_CATS + SMALL_CATS[:6], hits(LARGE_CATS) + false
    ).advice
    assert advice.startswith("Boxes on the background")
    assert "Also, 6 of the 6 objects not found are under 32 pixels, so try tile=800" in advice


@pytest.mark.parametrize(
    ("size", "fit", "tile", "least"),
    [
        ((4000, 4000), "stretch", 3000, 0),  # 80 pixels * 400 / 3000
        ((4000, 4000), "stretch", 800, 32),
        ((4000, 4000), "stretch", 400, 64),
        ((4000, 4000), "stretch", 9000, 0),  # one tile
        ((1000, 3000), "letterbox", 1200, 16),  # 60 pixels * 400 / 1200
    ],
)
def test_sizes_are_those_in_a_tile_and_no_more_tiles_are_suggested(here, size, fit, tile, least):
    mistakes = on_pictures_of(size, SMALL_CATS, [], fit=fit, tile=tile)
    assert [(band.least, band.objects) for band in mistakes.sizes] == [(least, 20)]
    assert mistakes.suggested_tile is None
