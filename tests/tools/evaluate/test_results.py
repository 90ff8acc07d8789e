"""Stored detections: their formats, and which pictures and classes they mean."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from darkcli import DarkcliError, DarkcliWarning, read_dataset
from darkcli.dataset import documents
from darkcli.dataset.records import CocoImage, Label, LabelledPicture, Split
from darkcli.tools.evaluate.coco import coco_scores
from darkcli.tools.evaluate.results import read_results

pytestmark = pytest.mark.filterwarnings("error::darkcli.DarkcliWarning")
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
NAMES = ("cat", "dog", '12" pizza')
BOX = [0.5, 0.25, 0.2, 0.1]
PIXELS = [80, 20, 40, 10]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(here):
    pass


def split_of(*paths):
    for shade, path in enumerate(paths):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (200, 100), shade).save(path)
    return Split("valid", [LabelledPicture.of(path, path, [Label(0, BOX)]) for path in paths])


def read(text, split, names=NAMES, **options):
    Path("r.json").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_results("r.json", split, names, **options)


def darknets(*paths, class_id=2, name=NAMES[2]):
    """In the layout of Darknet's `detector test -out`."""
    box = '{"center_x":0.500000, "center_y":0.250000, "width":0.200000, "height":0.100000}'
    found = f'"class_id":{class_id}, "name":"{name}", "relative_coordinates":{box}'
    objects = f'"objects": [ \n  {{{found}, "confidence":0.007000}}\n ] '
    frames = [f'{{\n "frame_id":1, \n "filename":"{path}", \n {objects}\n}}' for path in paths]
    return "[\n" + ", \n".join(frames) + "\n]"


def detects(*paths, **changes):
    found = {"class_id": 2, "name": NAMES[2], "confidence": 0.007, "xywhn": BOX} | changes
    return "".join(json.dumps({"input": path, "detections": [found]}) + "\n" for path in paths)


def cocos(*image_ids, categories=(3,), **changes):
    found = {"bbox": PIXELS, "score": 0.007} | changes
    return json.dumps(
        [{"image_id": i, "category_id": c, **found} for i in image_ids for c in categories]
    )


SAMPLES = {
    "darknet": darknets("v/2.png", "v/1.png"),
    "detect": detects("v/2.png", "v/1.png"),
    "coco": cocos(2, 1),
}
EVERY_FORMAT = pytest.mark.parametrize("text", SAMPLES.values(), ids=list(SAMPLES))


@EVERY_FORMAT
@pytest.mark.parametrize(
    "encoding, end", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_each_format_gives_the_same_boxes(text, encoding, end):
    found = read(text.replace("\n", end).encode(encoding), split_of("v/1.png", "v/2.png"))
    assert (found.picture.tolist(), found.class_id.tolist()) == ([0, 1], [2, 2])
    assert found.box == pytest.approx(np.array([BOX, BOX]))
    assert found.score == pytest.approx([0.007] * 2)


@pytest.mark.parametrize("path", [r"C:\new\u1\v\b.png", r"C:\\new\\v\\b.png", "/old/v/b.png\r"])
def test_darknet_escapes_nothing(path):
    assert read(darknets(path), split_of("v/b.png")).class_id.tolist() == [2]


def test_numbers_may_be_written_as_text():
    found = read(cocos("1", bbox=list(map(str, PIXELS)), score="0.007"), split_of("1.png"))
    assert [*found.box[0], *found.score] == pytest.approx([*BOX, 0.007])


def test_a_comma_after_the_last_entry_is_no_fault():
    assert len(read(cocos(1).replace("}]", "},\r\n]"), split_of("1.png")).score) == 1


@EVERY_FORMAT
def test_a_file_that_breaks_off_anywhere_gives_its_whole_entries(text):
    split = split_of("v/1.png", "v/2.png")
    second = text.rindex("{", 0, text.index("v/1" if "v/1" in text else '"image_id": 1'))
    for end in range(second + 1, text.rindex("}") + 1):
        with pytest.warns(DarkcliWarning) as caught:
            assert read(text[:end], split).picture.tolist() == [1]
        assert "breaks off after entry 1" in str(caught[0].message)
        assert "nothing for 1 of 2 pictures, such as v/1.png" in str(caught[1].message)


def test_a_list_that_was_never_closed_is_told():
    with pytest.warns(DarkcliWarning, match="breaks off after entry 1"):
        assert len(read(darknets("1.png")[:-2], split_of("1.png")).score) == 1


@pytest.mark.parametrize(
    "text, says",
    [
        ("", "it is empty"),
        ("1.png 0.9 10 10 20 20", "r.json:1: entry 1: it is not an object"),
        ("Enter Image Path:", "not sound JSON.*results are COCO's"),
        ('{"images": [], "annotations": []}', "seem to be COCO's labels"),
        (darknets("1.png").replace("0.200000", "-nan"), "r.json:6: entry 1: it has NaN"),
        (darknets("1.png").replace(' "filename":"1.png", \n', ""), "frames of a video"),
        (detects("1.png") + "note: done\n" + detects("1.png"), "r.json:2: entry 2: this is not"),
        (detects("1.png") + detects("1.png", class_id=1), "r.json:2.*entry 1 has other detections"),
        (detects("1.png", confidence=87), r"detections\[0\]: .* 87.*divide percentages"),
        (detects("1.png", xywhn=[0, 0, -1, 1]), "negative size"),
        (detects("1.png", class_id=3, name=None), "class 3 is not one of the classes"),
        (detects("1.png", class_id=None, name="cot"), "did you mean cat"),
        ('{"input": "1.png", "error": "gone"}', "every input failed, such as 1.png: gone"),
        (cocos(1, bbox=[1, 2, 3]), "not four numbers"),
        (cocos(1, score=float("nan")), "not from 0 to 1"),
        (cocos(1, categories=[1, 4]), "entry 2: category_id 4 is none of the 3 classes"),
        (cocos(1, categories=[0, 1, 3]), "category_id 0 is none"),
        (cocos(7), "none of its pictures, such as image_id 7"),
    ],
)
def test_what_is_impossible_is_an_error_with_its_place(text, says):
    with pytest.raises(DarkcliError, match=says):
        read(text, split_of("1.png"))


def test_the_size_is_limited(monkeypatch):
    monkeypatch.setattr(documents, "MOST_BYTES", 20)
    with pytest.raises(DarkcliError, match="over the limit"):
        read(cocos(1), split_of("1.png"))


@pytest.mark.parametrize(
    "text, says",
    [
        (cocos(1, 9), "1 picture that valid lacks, such as image_id 9"),
        ("[]", "nothing for 1 of 1 picture, such as 1.png; that misses 1 object"),
        (detects("1.png") + '{"input": "2.png", "error": "gone"}', "1 input failed.*2.png: gone"),
        (cocos(1, score=0.26), "no score in r.json is under 0.26"),
        (cocos(1, score=0.996), "no score in r.json is under 0.99,"),
        (cocos(1, bbox=[210, 20, -10, 10]), "1 box of negative size"),
    ],
)
def test_what_is_doubtful_is_said(text, says):
    with pytest.warns(DarkcliWarning) as caught:
        read(text, split_of("1.png"))
    assert re.search(says, "\n".join(str(warning.message) for warning in caught))


@pytest.mark.parametrize(
    "stored, pictures",
    [
        (["/old/v/1.png", "/old/v/2.png"], ["v/1.png", "v/2.png"]),
        (["/sdcard/1.png", "/sdcard/2.png"], ["day/1.png", "night/2.png"]),
        (["old/day/1.png", "old/night/1.png"], ["day/1.png", "night/1.png"]),
        (["cafe\u0301.png"], ["caf\xe9.png"]),
        (["1.png", "1.png"], ["1.png", "1.png"]),
    ],
)
def test_paths_are_found_after_a_move(stored, pictures):
    scores = {path: (place + 1) / 1000 for place, path in enumerate(stored)}
    text = "".join(detects(path, confidence=scores[path]) for path in reversed(stored))
    found = read(text, split_of(*pictures))
    assert found.picture.tolist() == list(range(len(pictures)))
    assert found.score == pytest.approx([scores[path] for path in stored])


def test_a_worse_namesake_does_not_fill_a_gap():
    with pytest.warns(DarkcliWarning, match="old/train/2.png|nothing for 1 of 2"):
        found = read(detects("old/v/1.png", "old/train/2.png"), split_of("v/1.png", "v/2.png"))
    assert found.picture.tolist() == [0]


@pytest.mark.parametrize(
    "text, says",
    [
        (detects("train/images/1.png"), "none of its pictures"),
        (detects("/old/train/images/1.png"), "none of its pictures"),
        (detects("a/1.png", "b/1.png"), "both a/1.png and b/1.png could be"),
        (detects("2.png"), "2.png could be day/2.png or night/2.png"),
        (cocos(2), "image_id 2 could be day/2.png or night/2.png"),
    ],
)
def test_a_doubtful_namesake_is_never_taken(text, says):
    split = split_of("valid/images/1.png", "day/2.png", "night/2.png", "train/images/1.png")
    with pytest.raises(DarkcliError, match=says):
        read(text, Split("valid", split.pictures[:3]))


def test_classes_go_by_name_before_number():
    text = detects("1.png", class_id=0, name="Dog") + detects("2.png", class_id=1, name="cat")
    assert read(text, split_of("1.png", "2.png")).class_id.tolist() == [1, 0]
    with pytest.raises(DarkcliError, match='"cow" is not one of the classes'):
        read(text + detects("3.png", name="cow"), split_of("1.png", "2.png", "3.png"))


def test_another_spelling_goes_by_its_number_where_the_rest_agree():
    text = detects("1.png", name="pizza") + detects("2.png", class_id=1, name="DOG")
    assert read(text, split_of("1.png", "2.png")).class_id.tolist() == [2, 1]


def test_classes_that_the_labels_lack_are_left_out():
    text = detects("1.png", class_id=0, name="hen") + detects("2.png", class_id=15, name="Cat")
    found = read(text, split_of("1.png", "2.png"), ("cat",))
    assert (found.picture.tolist(), found.class_id.tolist()) == ([1], [0])


def joined(*texts):
    return json.dumps([entry for text in texts for entry in json.loads(text)])


def test_coco_results_go_by_the_names_that_they_carry():
    first = cocos(1, categories=[1], file_name="old/2.png", category_name="Dog")
    second = cocos(2, categories=[2], file_name="old/1.png", category_name="CAT")
    found = read(joined(first, second), split := split_of("1.png", "2.png"))
    assert (found.picture.tolist(), found.class_id.tolist()) == ([0, 1], [0, 1])
    assert found.box == pytest.approx(np.array([BOX, BOX]))
    with pytest.raises(DarkcliError, match="several image_ids have the file_name"):
        read(cocos(1, 2, file_name="1.png"), split)


@pytest.mark.parametrize(
    "classes, ids, expected, says",
    [
        (80, [1, 13, 90], [0, 11, 79], ""),
        (80, [1, 12, 80], [0, 11, 79], "counted from 1"),
        (20, [1, 13, 20], [0, 12, 19], ""),
        (20, [1, 13, 21], [0, 11, 19], "COCO's ids"),
        (3, [0, 2], [0, 2], "counted from 0"),
    ],
)
def test_one_numbering_explains_all_category_ids(caplog, classes, ids, expected, says):
    caplog.set_level("INFO", "darkcli")
    found = read(cocos(1, categories=ids), split_of("1.png"), (None,) * classes)
    assert found.class_id.tolist() == expected
    assert [says in message for message in caplog.messages] == ([True] if says else [])


def test_detector_valid_has_its_own_ids_for_any_model():
    line = '{"image_id":17, "category_id":13, "bbox":[80.0, 20.0, 40.0, 10.0], "score":0.002}'
    found = read(f"[\n{line}\n]\n", split_of("17_left.png"), (None,) * 20)
    assert found.class_id.tolist() == [11]


def with_coco_labels(ids, categories):
    split = split_of("1.png", "2.png")
    for picture, image_id in zip(split.pictures, ids):
        picture.coco = CocoImage(image_id, (200, 100), categories)
    return split


def test_the_labels_ids_come_first_and_detects_next():
    split = with_coco_labels([70, "x"], {10: 2, 20: 0})
    assert read(cocos("x", "70", categories=[10]), split).class_id.tolist() == [2, 2]
    assert read(cocos(1, 2, categories=[2]), split).class_id.tolist() == [1, 1]


def apart(split):
    """Give each picture's object a place and a class of its own. Returns their boxes in pixels."""
    for place, picture in enumerate(split.pictures):
        picture.boxes[0, 0], picture.class_ids[0] = 0.1 + place / 4, place % 3
    return [[50 * place, 20, 40, 10] for place in range(len(split.pictures))]


@pytest.mark.parametrize("image_ids", [(2, 1), (1, 2)])
@pytest.mark.parametrize("categories", [(0, 1), (1, 2)])
def test_of_ids_that_fit_in_two_ways_the_boxes_show_the_right_one(image_ids, categories):
    boxes = apart(split := with_coco_labels([2, 1], {0: 0, 1: 1, 2: 2}))
    rows = (cocos(i, categories=[c], bbox=box) for i, c, box in zip(image_ids, categories, boxes))
    found = read(joined(*rows), split)
    assert (found.picture.tolist(), found.class_id.tolist()) == ([0, 1], [0, 1])
    assert found.box[:, 0] == pytest.approx([0.1, 0.35])


def test_ids_that_fit_about_as_well_in_two_ways_are_refused():
    split = with_coco_labels([1, 2], {0: 1, 1: 0, 2: 2})
    text = joined(cocos(1, categories=[0]), cocos(1, 2, categories=[1], score=0.003))
    with pytest.raises(DarkcliError, match="could go by the labels' ids or by classes counted"):
        read(text, split)


def test_image_ids_may_count_the_pictures():
    boxes = apart(split := split_of("2.png", "3.png", "7.png"))
    found = read(joined(*(cocos(n + 1, bbox=box) for n, box in enumerate(boxes))), split)
    assert found.box[:, 0] == pytest.approx([0.1, 0.35, 0.6])
    with pytest.raises(DarkcliError, match="image_id does not go by the pictures' names"):
        read(joined(*(cocos(n, bbox=box) for n, box in zip((3, 1, 2), boxes))), split)


@pytest.mark.parametrize("scale", [1, 2])
def test_pixels_may_be_those_of_the_labels_or_of_a_resized_picture(scale):
    split = split_of("1.png")
    split.pictures[0].coco = CocoImage(1, (400, 200), {3: 2})
    found = read(cocos(1, bbox=[scale * side for side in PIXELS]), split)
    assert found.box[0] == pytest.approx(BOX)


def test_boxes_are_clipped_on_request():
    text, split = detects("1.png", xywhn=[0.1, 0.5, 0.4, 0.2]), split_of("1.png")
    assert read(text, split, clip=True).box[0] == pytest.approx([0.15, 0.5, 0.3, 0.2])


def test_a_coco_file_finds_its_pictures_and_keeps_those_that_it_lacks():
    split_of("val2017/1.png", "train2017/1.png", "a/2.png", "b/2.png")
    images = [{"id": n, "file_name": f"{n}.png", "width": 50, "height": 40} for n in (3, 1, 2)]
    labels = {"images": images, "annotations": [], "categories": []}
    Path("instances_val2017.json").write_text(json.dumps(labels))
    pictures = read_dataset("instances_val2017.json").splits[0].pictures
    assert [(Path(p.path).as_posix(), p.coco.id, p.size) for p in pictures] == [
        ("3.png", 3, (50, 40)),
        ("val2017/1.png", 1, (200, 100)),
        ("2.png", 2, (50, 40)),
    ]


NOISE = [b"", b"-", b"e307", b"e999", b"9" * 400, b"null", b"true", b"[]", b"{}", b'""', b"NaN"]
NOISE += [b"\\", b"\\u0000", b"\\ud800", b"\xff", b"\0", b"\n", b"../"]


@EVERY_FORMAT
@settings(in_one_folder, max_examples=200)
@given(place=st.floats(0, 1), cut=st.integers(0, 8), noise=st.sampled_from(NOISE))
def test_any_damage_gives_scores_or_a_message(text, place, cut, noise):
    split, data, at = split_of("v/1.png", "v/2.png"), text.encode(), int(place * len(text))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DarkcliWarning)
        try:
            found = read(data[:at] + noise + data[at + cut :], split)
        except DarkcliError as error:
            assert error.file == "r.json"
            return
    assert np.isfinite(found.box.astype(np.float32)).all()
    assert 0 <= coco_scores(split, NAMES, found)[0].ap <= 1
