"""Labels in pixels: Pascal VOC's XML and COCO's JSON."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from darkcli import DarkcliError, read_dataset

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
XML = """<annotation>
<size><width>200</width><height>100</height></size>
<object><name>dog</name><difficult>0</difficult>
  <part><name>head</name><bndbox><xmin>1</xmin><xmax>2</xmax></bndbox></part>
  <bndbox><xmin>21</xmin><ymin>11</ymin><xmax>61</xmax><ymax>41</ymax></bndbox></object>
<object><name>cat</name><difficult>1</difficult>
  <bndbox><xmin>101</xmin><ymin>1</ymin><xmax>201</xmax><ymax>51</ymax></bndbox></object>
</annotation>
"""
BOXES = [[0.2, 0.25, 0.2, 0.3], [0.75, 0.25, 0.5, 0.5]]  # by Darknet's formula for VOC


BOX = {"image_id": 5, "category_id": 17, "bbox": [1, 2, 3, 4]}


def coco(**changes):
    document = {
        "images": [{"id": 5, "file_name": "a.png", "width": 200, "height": 100}],
        "categories": [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}],
        "annotations": [
            {"image_id": 5, "category_id": 18, "bbox": [20, 10, 40, 30], "area": 700.5},
            {"image_id": "5", "category_id": 17, "bbox": [100, 0, 100, 50], "iscrowd": 1},
        ],
    }
    Path("labels.json").write_text(json.dumps(document | changes))
    return "labels.json"


def only(dataset):
    (found,) = dataset.splits[0].pictures
    return found


@pytest.mark.parametrize(
    "data",
    [
        XML.encode(),
        XML.replace("\n", "\r\n").encode("utf-8-sig"),
        ('\n<?xml version="1.0" encoding="utf-8"?>' + XML).encode("utf-16"),
        XML.replace(">21<", "> 21,0 <").replace("<difficult>0</difficult>", "").encode(),
        XML.replace(">200<", ">0<").encode(),  # so the picture's own size counts
    ],
)
def test_voc(picture, data):
    picture("JPEGImages/a.png")
    Path("Annotations").mkdir()
    Path("Annotations/a.xml").write_bytes(data)
    for dataset in (read_dataset("JPEGImages", labels="Annotations"), read_dataset(".")):
        found = only(dataset)
        assert dataset.names == ("cat", "dog")
        assert (found.class_ids.tolist(), found.difficult.tolist()) == ([1, 0], [False, True])
        np.testing.assert_allclose(found.boxes, BOXES)
    assert only(read_dataset(".", names=["Dog", "hen", "cat"])).class_ids.tolist() == [0, 2]


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
def test_voc_from_chinese_windows(picture):
    text = '<?xml version="1.0" encoding="GBK"?>\n' + XML.replace("dog", "安全帽")
    Path("a.xml").write_bytes(text.encode("gbk"))
    assert read_dataset(picture("a.png")).names == ("cat", "安全帽")


@pytest.mark.parametrize(
    "old, new, line, says",
    [
        ("dog", "wolf", 3, '"wolf" is not one of the classes'),
        ("<name>cat</name>", "", 6, "no <name>"),
        (">61<", ">x<", 3, '<xmax> is "x"'),
        ("<ymax>51</ymax>", "", 6, "<ymax> is missing"),
        (">61<", ">5<", 3, "negative size"),
        (">201<", ">2001<", 6, "far outside the picture of 200x100"),
        ("<difficult>1", "<difficult>7", 6, "not 0 or 1"),
        ("</annotation>", "", 9, "not sound XML"),
        ("annotation>", "svg>", 1, "<svg>"),
        ("<size>", "<a>" * 40, 2, "32 levels"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>', 1, "entities"),
    ],
)
def test_bad_xml_is_an_error_with_its_line(picture, old, new, line, says):
    Path("a.xml").write_text(XML.replace(old, new))
    with pytest.raises(DarkcliError, match=says) as caught:
        read_dataset(picture("a.png"), names=["cat", "dog"])
    assert (caught.value.file, caught.value.line) == ("a.xml", line)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_that_were_drawn_before_the_rotation_turn_with_the_picture(here, orientation):
    stored, exif = Image.new("L", (200, 100)), Image.Exif()
    stored.paste(255, (20, 10, 60, 40))
    exif[0x0112] = orientation
    stored.save("a.png", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("a.png"))
    x1, y1, x2, y2 = np.divide(upright.getbbox(), upright.size * 2)
    box = only(read_dataset("a.png", labels=coco())).boxes[0]
    np.testing.assert_allclose(box, [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1])


def test_coco(picture):
    picture("images/a.png")
    for dataset in (read_dataset("images", labels=coco()), read_dataset("labels.json")):
        found = only(dataset)
        assert dataset.names == ("cat", "dog")
        assert (found.class_ids.tolist(), found.crowd.tolist()) == ([1, 0], [False, True])
        assert found.areas[0] == 700.5
        np.testing.assert_allclose(found.boxes, BOXES)


def test_categories_go_by_name_or_else_by_order(picture, caplog):
    def class_ids(*names):
        return only(read_dataset(picture("a.png"), labels=coco(), names=names)).class_ids.tolist()

    with caplog.at_level("INFO", "darkcli"):
        assert class_ids("dog", "hen", "cat") == [0, 2] and "matched by name" in caplog.text
        assert class_ids("Katze", "Hund") == [1, 0] and "go by order" in caplog.text
    with pytest.raises(DarkcliError, match='"cat", and no class is called that'):
        class_ids("dog", "hen", "Katze")


def test_namesakes_are_told_apart_by_their_folders(picture):
    images = [{"id": 5, "file_name": "day\\a.png"}, {"id": 6, "file_name": "night/a.png"}]
    paths = [picture("night/a.png"), picture("day/a.png")]
    found = read_dataset(paths, labels=coco(images=images)).splits[0].pictures
    assert [len(own.boxes) for own in found] == [0, 2]
    for path in paths:
        Path(path).unlink()
    with pytest.raises(DarkcliError, match="5 and 6 could each be"):
        read_dataset(picture("dusk/a.png"), labels="labels.json")


@pytest.mark.parametrize(
    "changes, says",
    [
        ({"images": None}, 'no list of "images"'),
        ({"annotations": [{"image_id": 6, "category_id": 17}]}, "no image_id 6"),
        ({"annotations": [{"image_id": 5, "category_id": 1}]}, "no category_id 1"),
        ({"annotations": [{"image_id": 5, "category_id": 17}]}, r"\[0\], of a.png: its bbox"),
        ({"annotations": [{**BOX, "bbox": [1, 2, None, 4]}]}, r"\[1, 2, null, 4\], is not four"),
        ({"annotations": [{**BOX, "iscrowd": "yes"}]}, 'its iscrowd is "yes"'),
        ({"categories": [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}]}, "two of its categories"),
    ],
)
def test_bad_json_is_explained(picture, changes, says):
    with pytest.raises(DarkcliError, match=says):
        read_dataset(picture("a.png"), labels=coco(**changes))


@pytest.mark.parametrize("text, says", [("{\n\n[", "x.json:3"), ("[" * 200_000, "too deeply")])
def test_what_is_no_json_is_explained(picture, text, says):
    Path("x.json").write_text(text)
    with pytest.raises(DarkcliError, match=says):
        read_dataset(picture("a.png"), labels="x.json")


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@in_one_folder
@pytest.mark.parametrize("name", ["a.xml", "labels.json"])
@given(place=st.integers(0, 450), cut=st.integers(0, 6), noise=st.sampled_from(
    [b"", b"-", b"e999", b"null", b"[]", b"{}", b'""', b"NaN", b"<", b"&", b"\xff", b"\0", b"0"]
))  # fmt: skip
def test_any_damage_gives_boxes_or_a_message(picture, name, place, cut, noise):
    data = XML.encode() if name == "a.xml" else Path(coco()).read_bytes()
    Path(name).write_bytes(data[:place] + noise + data[place + cut :])
    try:
        found = only(read_dataset(picture("a.png"), labels=None if name == "a.xml" else name))
    except DarkcliError as error:
        assert error.file == name
    else:
        assert np.isfinite(found.boxes).all()
