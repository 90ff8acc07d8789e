"""Predictions, their heatmaps and the feature maps, in the browser."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.reports import LAPTOP, PHONE, facts_in, in_sight, overlapping, rectangles

import darkcli as library

pytestmark = pytest.mark.lowest


def pixels(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)


def test_each_detection_has_a_heatmap_of_its_own(scored, here):
    model, picture = SHAPES / "backup/shapes_final.weights", SHAPES / "valid/0023.png"
    predictions, best_of_class = facts_in(scored)["picture"]["predictions"], {}
    assert len({found["heatmap"] for found in predictions}) == len(predictions) == 6
    for found in predictions:
        best_of_class.setdefault(found["name"], found)
    for name, found in best_of_class.items():
        library.backward(model, picture, name, heatmap="heat.png")
        assert np.abs(pixels(found["heatmap"]) - Image.open("heat.png")).mean() < 0.5


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_a_chip_a_box_or_its_label_chooses_a_detection(visit, scored, window):
    page, predictions = visit(scored, window=window), facts_in(scored)["picture"]["predictions"]
    areas = [np.prod(np.diff(np.reshape(found["xyxy"], (2, 2)), axis=0)) for found in predictions]
    for query, i in [("button", 5), (".box", int(np.argmin(areas))), (".tag", 0), ("button", 3)]:
        page.click(f'#picture {query}[data-address="prediction-{i}"]')
        assert page.get_attribute("#heat img", "src") == predictions[i]["heatmap"]
        assert in_sight(page.locator("#heat .photo"))
        marked = page.locator("#picture .chosen").evaluate_all("a => a.map(e => e.dataset.address)")
        assert marked == [f"prediction-{i}"] * 3
    page.keyboard.press("ArrowRight")
    assert page.get_attribute("#heat img", "src") == predictions[4]["heatmap"]


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_labels_of_a_crowd_keep_apart_and_inside(report, detector, window):
    page = report("picture.png", window=window)
    frame = page.locator("#picture .photo").first
    (outer,), tags = rectangles(frame), rectangles(frame.locator(".tag:visible"))
    assert frame.locator(".box").count() == 100 and len(tags) > 15
    assert not overlapping(tags)
    for start, end in (("left", "right"), ("top", "bottom")):
        assert all(outer[start] - 1 <= tag[start] and tag[end] <= outer[end] + 1 for tag in tags)


@pytest.mark.parametrize(
    ("short", "value", "says", "has_heat"),
    [
        (TINY_CLASSIFIER, 0.5, "What raises the score of class", True),
        ("[net] width=1 height=1 channels=6 [yolo] classes=1", -200, "Every score is 0", False),
        ("[net] width=2 height=2 channels=6 [yolo] classes=1", -3, "scores only 0.00225", False),
        ("[net] width=2 height=2 channels=100 [avgpool] [softmax]", 1, "would mislead", False),
        ("[net] inputs=5 max_batches=9 policy=poly [lstm] output=4", 1, "the score of", None),
        ("[net] width=4 height=4 channels=1 [dropout]", 1, "the mean of layer 0", True),
        ("[net] width=4 height=4 channels=1 [dropout]", 0, "No part of the picture", False),
    ],
    ids=["classifier", "no-score", "low-box", "low-class", "recurrent", "no-weights", "no-heat"],
)
def test_a_heatmap_is_shown_only_where_it_means_something(report, short, value, says, has_heat):
    network = library.read_network(write_model("a", short))
    np.save("x.npy", np.full(network.input_shape, value, np.float32))
    page = report("x.npy", "--layout", "chw")
    assert says in page.inner_text("#heat")
    assert has_heat in (None, page.locator("#heat img").count() == 1)
    for layer in network.layers:
        page.click(f'#rows tr[data-address="layer-{layer.index}"]')
        assert not {"undefined", "null", "false"} & set(page.inner_text("body").split())


@pytest.mark.parametrize("window", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_feature_maps_can_be_enlarged(visit, yolov4, window):
    page = visit(yolov4, window=window)
    for part in ("#details", "#picture"):
        button = page.locator(f"{part} .enlarge").first
        small = rectangles(button.locator(".map"))
        button.press("Enter")
        large = rectangles(page.locator("dialog .map"))
        assert len(large) == len(small) == 6 and large[0]["width"] > 3 * small[0]["width"]
        page.keyboard.press("Escape")
        page.wait_for_selector("dialog", state="detached")
        assert button.evaluate("button => button === document.activeElement")
