"""COCO's figures against those that pycocotools 2.0.11 gave for the same seeded files."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from darkcli import read_dataset
from darkcli.predict.boxes import Found
from darkcli.tools.evaluate.coco import coco_scores
from darkcli.tools.evaluate.results import read_results

pytestmark = [
    pytest.mark.lowest,
    pytest.mark.filterwarnings("ignore::darkcli.errors.DarkcliWarning"),
]

# By seed: COCOeval's `stats`, and then the AP of each class.
RECORDED = json.loads((Path(__file__).parents[2] / "data" / "pycocotools.json").read_text())


def write_case(seed):
    """Sides in steps of 16 put IoUs and areas right on the limits, and most scores are tied.

    The images are in no order, some have over 100 boxes of a class, and one class has only crowds.
    """
    draw = random.Random(seed).random

    def pick(options):
        return options[int(draw() * len(options))]

    sides = [16, 32, 48, 64, 96, 128] if seed % 3 else [16, 32]
    images, annotations, results = [], [], []
    for image_id in sorted(range(1, 200, 7), key=lambda _: draw()):
        size = {"width": pick([333, 427, 640]), "height": pick([375, 481])}
        images.append({"id": image_id, "file_name": f"{draw()}.jpg", **size})
        for _ in range(pick([0, 1, 3, 8])):
            box = [pick(range(0, 200, 8)), pick(range(0, 200, 8)), pick(sides), pick(sides)]
            ids = {"image_id": image_id, "category_id": pick([2, 5, 9, 11])}
            crowd = int(ids["category_id"] == 11 or draw() < 0.15)
            area = box[2] * box[3] * pick([1, 1, 0.6])
            own = {"id": len(annotations) + 1, "bbox": box, "area": area, "iscrowd": crowd}
            annotations.append(ids | own)
            for _ in range(pick([0, 1, 2, 3] * 6 + [120])):
                moved = [n + pick([0, 0, 0, 0, 8, 16, 0.37]) for n in box]
                results.append(ids | {"bbox": moved, "score": pick([0.004, 0.3, 0.5, 0.9])})
    results.sort(key=lambda _: draw())
    categories = [{"id": own, "name": f"c{own}"} for own in (9, 2, 11, 5, 20)]
    labels = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    Path("labels.json").write_text(json.dumps(labels))
    Path("results.json").write_text(json.dumps(results))


@pytest.mark.parametrize("seed", RECORDED)
def test_the_figures_are_pycocotools_without_any_picture(here, capfd, seed):
    write_case(int(seed))
    dataset = read_dataset("labels.json")
    (split,) = dataset.splits

    found = read_results("results.json", split, dataset.names)
    figures, aps = coco_scores(split, dataset.names, found)

    expected = [None if n == -1 else pytest.approx(n, abs=1e-9) for n in RECORDED[seed]]
    assert [*figures.to_dict().values(), *aps] == expected
    assert capfd.readouterr() == ("", "")


XML = """<annotation><size><width>200</width><height>100</height></size>
<object><name>a</name><bndbox><xmin>80</xmin><ymin>30</ymin><xmax>120</xmax><ymax>70</ymax></bndbox>
</object><object><name>a</name><difficult>1</difficult>
<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>20</xmax><ymax>20</ymax></bndbox></object></annotation>"""


@pytest.mark.parametrize(
    "name, text, ap", [("p.txt", "0 .5 .5 .2 .4", 0.25), ("p.xml", XML, 0.5)], ids=["txt", "xml"]
)
def test_other_labels_get_their_areas_from_the_picture(here, name, text, ap):
    """An IoU of 0.74 passes 5 of the 10 limits. The better box is false, or on a difficult one."""
    Image.new("RGB", (200, 100)).save("p.png")
    Path(name).write_text(text)
    (split,) = read_dataset("p.png", names=["a"]).splits
    boxes = np.float32([[0.05, 0.1, 0.1, 0.2], [0.5, 0.5, 0.2 / 0.74, 0.4]])
    found = Found(np.int32([0, 0]), np.int32([0, 0]), boxes, np.float32([0.9, 0.8]))

    figures, aps = coco_scores(split, ("a",), found)

    assert aps == [pytest.approx(ap)]
    assert (figures.ap_small, figures.ap_large) == (None, None)
    assert (figures.ap_medium, figures.ar100) == pytest.approx((0.5, 0.5))
    assert coco_scores(split, ("a",), found.take(np.arange(0)))[0].ap == 0
