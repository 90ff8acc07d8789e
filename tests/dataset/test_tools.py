"""The labels of CVAT, LabelMe, Label Studio and KITTI."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from darkcli import DarkcliError, DarkcliWarning, evaluate, read_dataset
from darkcli.dataset import documents
from darkcli.dataset.reading import dataset_for, dataset_source

pytestmark = pytest.mark.filterwarnings("ignore:too few objects")
OBJECTS = [("dog", 20, 10, 60, 40), ("cat", 100, 0, 200, 50)]  # on pictures of 200x100
CORNERS = [corners for _, *corners in OBJECTS]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def cvat(*images, labels=()):
    declared = "".join(f"<label><name>{name}</name></label>" for name in labels)
    meta = f"<meta><job><labels>{declared}</labels></job></meta>"
    return f"<annotations>\n{meta}\n{''.join(images)}</annotations>"


def image(inner, name="a.png", more=""):
    return f'<image name="{name}" width="200" height="100" {more}>{inner}</image>'


def box(name, *corners, more=""):
    return '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" {}/>'.format(name, *corners, more)


def labelme(*shapes, **changes):
    sizes = {"imageWidth": 200, "imageHeight": 100}
    return {"shapes": shapes, "imagePath": "..\\old\\a.png", **sizes, **changes}


def shape(kind, *points, label="dog", **more):
    return {"label": label, "shape_type": kind, "points": points, **more}


def task(*results, name="/data/upload/1/0a1b2c3d-a.png", **changes):
    return {"data": {"image": name}, "annotations": [{"result": results}], **changes}


def region(kind="rectanglelabels", label="dog", **value):
    sizes = {"original_width": 200, "original_height": 100}
    return {"type": kind, "value": {**value, kind: [label]}, **sizes}


def rectangle(name, x1, y1, x2, y2, **more):
    return region(label=name, x=x1 / 2, y=y1, width=(x2 - x1) / 2, height=y2 - y1, **more)


def kitti(*objects):
    return "".join("{} 0.0 0 -1.5 {} {} {} {} 1 1 3 0 1 9 -1.5\n".format(*own) for own in objects)


def voc(*objects):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    inner = "".join(
        f"<object><name>{name}</name><bndbox>{corners.format(*np.add(own, 1))}</bndbox></object>"
        for name, *own in objects
    )
    size = "<size><width>200</width><height>100</height></size>"
    return f"<annotation><filename>a.png</filename>{size}{inner}</annotation>"


def labels_by(tool, objects=OBJECTS):
    """Of set/images/a.png, where the tool keeps them."""
    shapes = [shape("rectangle", [c, d], [a, b], label=name) for name, a, b, c, d in objects]
    files = {
        "cvat": ("annotations.xml", cvat(image("".join(box(*own) for own in objects)))),
        "labelme": ("images/a.json", labelme(*shapes)),
        "studio": ("project-1.json", [task(*(rectangle(*own) for own in objects))]),
        "kitti": ("label_2/a.txt", kitti(*objects)),
        "voc": ("Annotations/a.xml", voc(*objects)),
    }
    return write(f"set/{files[tool][0]}", files[tool][1])


each_tool = pytest.mark.parametrize("tool", ["cvat", "labelme", "studio", "kitti", "voc"])


def only(dataset):
    (split,) = dataset.splits
    (found,) = split.pictures
    return found


def assert_corners(found, expected):
    centres, sizes = np.hsplit(found.boxes * [200, 100, 200, 100], 2)
    corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
    np.testing.assert_allclose(corners, expected, atol=1e-6)


@each_tool
def test_each_is_found_and_matched_by_name(picture, tool):
    picture("set/images/a.png")
    path = labels_by(tool)
    given = path if tool in ("cvat", "studio") else str(Path(path).parent)
    for labels in (None, given, str(Path(path).parent)):
        dataset = read_dataset("set", labels=labels)
        assert dataset.names == ("cat", "dog")
        assert only(dataset).class_ids.tolist() == [1, 0]
        assert_corners(only(dataset), CORNERS)
    assert only(read_dataset("set/images", names=["Dog", "x", "cat"])).class_ids.tolist() == [0, 2]
    with pytest.raises(DarkcliError, match='"dog" is not one of the classes'):
        read_dataset("set", names=["cat", "Hund"])


@each_tool
def test_labels_are_counted_without_their_pictures(darkcli, tool):
    labels_by(tool)
    found = only(read_dataset("set"))
    assert (found.class_ids.tolist(), Path(found.path).name) == ([1, 0], "a.png")
    write("results/a.txt", "dog 0.001 20 10 60 40\ncat 0.9 100 0 200 50\n")
    if tool == "kitti":
        with pytest.raises(DarkcliError, match="size it does not state"):
            evaluate(None, "set", results="results")
    else:
        assert json.loads(darkcli("eval", "set", "--results=results", "--json").stdout)["map"] == 1


def test_converted_labels_without_pictures_are_counted_once(here):
    labels_by("voc")
    write("set/labels/a.txt", "1 0.2 0.25 0.2 0.3\n0 0.75 0.25 0.5 0.5\n")
    assert_corners(only(read_dataset("set", names=["cat", "dog"])), CORNERS)


def test_darknets_labels_alone_keep_their_negatives(here):
    for name, text in {"1": "0 0.5 0.5 0.2 0.2", "2": "", "classes": "cat"}.items():
        write(f"labels/train/{name}.txt", text)
    dataset = read_dataset("labels")
    assert (dataset.names, dataset.splits[0].name) == (("cat",), "train")
    assert [len(own.boxes) for own in dataset.splits[0].pictures] == [1, 0]


@each_tool
def test_a_class_that_the_model_lacks_is_left_out(picture, tool):
    def read(*names):
        network = SimpleNamespace(classes=len(names), finds_boxes=True, file="my.cfg")
        model = SimpleNamespace(network=network, own_names=names, names_path=None, given_names=None)
        return only(dataset_for(model, dataset_source("set", None, None, None, False)))

    picture("set/images/a.png")
    labels_by(tool)
    with pytest.warns(DarkcliWarning, match="left out 1 object of cat, which the model has no"):
        assert_corners(read("dog"), CORNERS[:1])
    with pytest.raises(DarkcliError, match="did you mean cats"):
        read("dog", "cats")


@pytest.mark.parametrize("tool", ["cvat", "labelme", "studio"])
def test_converted_labels_may_lie_beside_them_but_not_others(picture, tool):
    picture("set/images/a.png", "1 0.2 0.25 0.2 0.3\n0 0.75 0.25 0.5 0.5\n")
    labels_by(tool)
    assert_corners(only(read_dataset("set", names=["cat", "dog"])), CORNERS)
    path = labels_by(tool, OBJECTS[:1])
    with pytest.raises(DarkcliError, match="give it different labels") as caught:
        read_dataset("set", names=["cat", "dog"])
    choice = ".json" if tool == "labelme" else path
    assert choice in caught.value.hint
    assert_corners(only(read_dataset("set", labels=choice)), CORNERS[:1])


def test_other_json_beside_a_picture_is_no_label(picture):
    write("set/a.json", {"camera": "x"})
    assert len(only(read_dataset(picture("set/a.png", "0 .5 .5 .2 .2"))).boxes) == 1


def test_cvats_shapes(picture):
    inner = box("dog", 80, 40, 120, 60, more='rotation="90"')
    inner += '<polygon label="dog" points="10,20;50,5.5;30,70"/><polyline label="dog"/>'
    inner += '<ellipse label="dog" cx="50" cy="50" rx="30" ry="10" rotation="90"/>'
    inner += '<tag label="a"/><tag label="b"/>'
    inner += '<mask label="dog" left="1" top="2" width="3" height="4"/>'
    write("annotations.xml", cvat(image(inner, "a"), labels=["hen", "dog"]))
    with pytest.warns(DarkcliWarning, match=r"3 marks .*: tag \(2\) and polyline \(1\)"):
        dataset = read_dataset(picture("images/a.PNG"))
    assert dataset.names == ("hen", "dog")
    expected = [[90, 30, 110, 70], [10, 5.5, 50, 70], [40, 20, 60, 80], [1, 2, 4, 6]]
    assert_corners(only(dataset), expected)


def test_a_cvat_project_has_namesakes_in_its_subsets(picture):
    subsets = {"Train": OBJECTS[0], "Validation": OBJECTS[1]}
    images = [image(box(*own), more=f'subset="{name}"') for name, own in subsets.items()]
    write("set/annotations.xml", cvat(*images))
    paths = [picture(f"set/images/{name}/a.png") for name in subsets]
    for source in ("set", "set/annotations.xml"):
        train, valid = read_dataset(source).splits
        assert [train.pictures[0].path, valid.pictures[0].path] == paths
        assert [own.pictures[0].class_ids.tolist() for own in (train, valid)] == [[1], [0]]
    assert read_dataset("set", split="train").names == ("cat", "dog")


def test_labelmes_shapes(picture):
    shapes = [
        shape("circle", [50, 50], [53, 54]),
        shape("polygon", [10, 10], [20, 10], [20, 20], group_id=0),
        shape("polygon", [40, 30], [50, 30], [50, 60], group_id=0),
        shape("polygon", [1, 2], [3, 2], [3, 4], group_id=0, label="cat"),
        shape("point", [1, 2]),
    ]
    write("a.json", labelme(*shapes, imageWidth=None, imageHeight=None, imageData="A" * 10**4))
    with pytest.warns(DarkcliWarning, match=r"point \(1\)"):
        found = only(read_dataset(picture("a.png")))
    assert_corners(found, [[45, 45, 55, 55], [10, 10, 50, 60], [1, 2, 3, 4]])


def test_labelme_leads_to_its_pictures(picture):
    write("json/a.json", labelme(shape("rectangle", [1, 2], [3, 4])))
    path = picture("old/a.png")
    assert only(read_dataset("json")).path == path


@pytest.mark.parametrize("has_other_pictures", [False, True])
def test_a_picture_inside_labelmes_file_is_pointed_out(darkcli, picture, has_other_pictures):
    corners = shape("rectangle", [1, 2], [3, 4])
    write("p/a.json", labelme(corners, imageData="AAAA"))
    if has_other_pictures:
        picture("p/b.png")
        write("p/b.json", labelme(corners, imageData="AAAA"))
    assert "only in imageData, as in p/a.json" in darkcli("dataset", "p").stderr
    picture("p/a.png")
    assert "imageData" not in darkcli("dataset", "p").stderr


def test_label_studios_regions(picture):
    outline = {**rectangle("dog", 20, 10, 60, 40), "type": "rectangle", "id": "r"}
    results = [
        rectangle("dog", 100, 20, 140, 30, rotation=90),  # it swings down about its top left
        region("polygonlabels", points=[[5, 20], [25, 5], [15, 70]]),
        outline,
        {**region("labels", x=10, y=10, width=20, height=30), "id": "r"},
        region("keypointlabels", x=1, y=1, width=0.5),
    ]
    guess = {"result": [rectangle("hen", 1, 1, 9, 9)]}
    own = task(*results, predictions=[guess], drafts=[guess])
    own["annotations"].append({**guess, "was_cancelled": True})
    with pytest.warns(DarkcliWarning, match=r"1 mark .*keypointlabels \(1\)"):
        dataset = read_dataset(picture("a.png"), labels=write("export.json", [own]))
    assert dataset.names == ("dog",)
    assert_corners(only(dataset), [[90, 20, 100, 60], [10, 5, 50, 70], [20, 10, 60, 40]])


@pytest.mark.parametrize(
    "address, name",
    [
        ("/data/upload/3/0a1b2c3d-a.png", "0a1b2c3d-a.png"),
        ("/data/upload/3/0a1b2c3d-20240101-a.png", "20240101-a.png"),
        ("/data/upload/3/0a1b2c3d-my_dog_2.png", "my dog (2).png"),
        ("/data/local-files/?d=photos%5Cmy%20dog.png", "my dog.png"),
        ("https://example.org/photos/a.png?signature=b.jpg", "a.png"),
    ],
)
def test_label_studios_names(picture, address, name):
    path = write("export.json", [task(rectangle(*OBJECTS[0]), name=address)])
    picture(f"p/{name}")
    for dataset in (read_dataset("p", labels=path), read_dataset(path)):
        assert (only(dataset).path, len(only(dataset).boxes)) == (f"p/{name}", 1)


def test_tasks_that_are_open_empty_or_done_twice(picture):
    first, second = ({"result": [rectangle(*own)]} for own in OBJECTS)
    tasks = [
        task(name="1.png", annotations=[]),
        task(name="2.png"),
        task(name="3.png", annotations=[{**first, "ground_truth": True}, second]),
    ]
    paths = [picture(f"{number}.png") for number in (1, 2, 3)]
    with pytest.warns(DarkcliWarning) as caught:
        found = read_dataset(paths, labels=write("export.json", tasks)).splits[0].pictures
    assert "several annotations for 1 picture" in str(caught[0].message)
    assert [own.unlabelled for own in found] == [True, False, False]
    assert_corners(found[2], CORNERS[:1])


def test_two_exports_of_one_picture_are_a_choice(picture):
    picture("set/images/a.png")
    with pytest.raises(DarkcliError, match=f"{labels_by('cvat')} and {labels_by('studio')} both"):
        read_dataset("set")


def test_no_box_in_a_region_of_dont_care_is_a_false_alarm(picture):
    picture("training/image_2/a.png")
    picture("training/image_2/0.png")
    write("training/label_2/0.txt", "")
    write(
        "training/label_2/a.txt", kitti(("traffic light", *CORNERS[0]), ("DontCare", *CORNERS[1]))
    )
    assert read_dataset(".").names == ("traffic light",)
    write("results/a.txt", "0 .75 .25 .5 .5 0.9\n0 .2 .25 .2 .3 0.001\n")
    for metric in ("darknet", "coco"):
        assert evaluate(None, ".", results="results", metric=metric).map == pytest.approx(1)


@pytest.mark.parametrize(
    "path, content, says",
    [
        ("all.xml", cvat('<track id="0"/>'), "all.xml:3: these are CVAT's video tracks"),
        ("all.xml", cvat(image(box("dog", 1, "x", 3, 4))), 'all.xml:3: ytl is "x"'),
        ("all.json", [task({"type": "videorectangle"})], "task 1: these are Label Studio's video"),
        ("all.json", [{"image": "a.png", "annotation_id": 1}], "not JSON-MIN"),
        ("a.json", labelme(shape("polygon", [1, 2], [3])), r"a.json: shapes\[0\]: its points"),
        ("a.txt", "0 1 " + kitti(OBJECTS[0]), "a.txt:1: these are KITTI's video tracks"),
        ("a.txt", kitti(OBJECTS[0]) + "dog 1 2 3 4", "a.txt:2: the line has 4 numbers"),
    ],
)
def test_what_cannot_be_read_is_named(picture, path, content, says):
    write(path, content)
    with pytest.raises(DarkcliError, match=says):
        read_dataset(picture("a.png"))


@each_tool
def test_the_size_is_limited(picture, monkeypatch, tool):
    picture("set/images/a.png")
    labels_by(tool)
    monkeypatch.setattr(documents, "MOST_BYTES", 20)
    monkeypatch.setattr("darkcli.common.files.MAX_TEXT_BYTES", 20)
    with pytest.raises(DarkcliError, match="over the limit"):
        read_dataset("set")


@pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")
@pytest.mark.parametrize("tool", ["cvat", "labelme", "studio", "kitti"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(place=st.floats(0, 1), cut=st.integers(0, 6), noise=st.sampled_from(
    [b"", b"-", b"e999", b"null", b"[]", b"{}", b'""', b"NaN", b"<", b" ", b"\xff", b"\0", b"0"]
))  # fmt: skip
def test_any_damage_gives_boxes_or_a_message(picture, tool, place, cut, noise):
    picture("set/images/a.png")
    path = Path(labels_by(tool))
    data = path.read_bytes()
    start = int(place * len(data))
    path.write_bytes(data[:start] + noise + data[start + cut :])
    try:
        found = only(read_dataset("set"))
    except DarkcliError as error:
        assert error.file == str(path)
    else:
        assert np.isfinite(found.boxes).all()
