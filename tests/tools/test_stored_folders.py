"""No file that darkcli stores for handing over holds a folder of the user's."""

import base64
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES
from support.reports import facts_in

from darkcli import read_weights

WORDS = ("Zoë", "Zo\\u00eb", "Quarry", "pytest")
ELSEWHERE = [
    r"C:\Users\Zoë Quarry\Quarry (old)",
    "D:/Zoë O'Quarry/a Quarry",
    r"\\Quarry\share\Ж Quarry",
    "~/the Quarry/zoe.Quarry",
    '/gone/Zoë "Q" Quarry/' + "long Quarry " * 30 + "end",
]


@pytest.fixture
def home(here):
    return Path(shutil.copytree(SHAPES, here / "Zoë O'Quarry/~Ж Quarry (folder 2)"))


def leaks(path):
    """In the file's bytes, its unzipped members and its embedded pictures."""
    parts = [Path(path).read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts += map(archive.read, archive.namelist())
    parts += map(base64.b64decode, re.findall(rb";base64,([\w+/=]+)", parts[0]))
    spellings = [word.encode(codec) for word in WORDS for codec in ("utf-8", "utf-32-le")]
    pattern = b".{0,60}(?:%s).{0,40}" % b"|".join(map(re.escape, spellings))
    return [found for part in parts if any(s in part for s in spellings)
            for found in re.findall(pattern, part)]  # fmt: skip


@pytest.mark.parametrize(
    "command",
    [
        "forward PICTURE --dump out.npz",
        "backward PICTURE --dump out.npz",
        "export -o out.npz",
        "export -o out.onnx",
        "export PICTURE --precision fp16 -o out.onnx",
        "export --calibrate PICTURES --precision int8 -o out.onnx",
    ],
)
def test_archives_and_exports(darkcli, home, command):
    if command.endswith(".onnx"):
        pytest.importorskip("onnxruntime")
    inputs = {"PICTURE": home / "valid/0004.png", "PICTURES": home / "valid"}
    name, *rest = (inputs.get(word, word) for word in command.split())
    darkcli(name, home / "shapes.cfg", home / "backup/shapes_final.weights", *rest)
    assert not leaks(rest[-1])


def test_parameters_saved_from_python(home):
    read_weights(home / "shapes.cfg", home / "backup/shapes_final.weights").save("out.npz")
    assert not leaks("out.npz")
    with np.load("out.npz") as archive:
        assert json.loads(archive["meta"].item())["cfg"] == "shapes.cfg"


@pytest.mark.parametrize("folder", ELSEWHERE)
def test_a_report_of_files_that_quote_other_folders(darkcli, home, folder):
    cfg, data = home / "shapes.cfg", home / "other.data"
    remarks = f"# was in {folder}\n#{folder}/a.cfg\nfrom {folder}\n{folder}=1\nnote={folder}\n"
    cfg.write_text(f"{cfg.read_text()}{remarks}map={folder}/a.map\n", "utf-8")
    entries = f"train={folder}/train.txt\nvalid='{folder}/valid.txt' # {folder}\nbackup={folder}"
    data.write_text(f"classes=4\nnames={home}/shapes.names\n{entries}\n{remarks}", "utf-8")
    exif = Image.Exif()
    exif[0x010E] = str(home)
    Image.open(home / "valid/0004.png").save(home / "a.jpg", exif=exif)

    darkcli(
        "report", cfg, home / "backup/shapes_final.weights", data, home / "a.jpg", "-o", "r.html"
    )

    assert not leaks("r.html")
    assert "# was in …" in facts_in()["lines"]


def test_a_report_tells_files_of_one_name_apart(darkcli, home):
    checkpoints, pictures = [], []
    for folder, iterations in ((home / "Quarry a", "2000"), (home / "Quarry b", "final")):
        folder.mkdir()
        weights = home / f"backup/shapes_{iterations}.weights"
        checkpoints.append(shutil.copy(weights, folder / "best.weights"))
        pictures.append(shutil.copy(home / "valid/0004.png", folder))
        (folder / "0004.txt").write_text("0 0.1 0.1 0.05 0.05\n")

    darkcli("report", "--eval", home / "shapes.cfg", *checkpoints, *pictures, "-j1", "-o", "r.html")

    facts = facts_in()
    ranked = [own["name"] for own in facts["scores"]["checkpoints"]]
    assert sorted(ranked) == ["best.weights (folder 1)", "best.weights (folder 2)"]
    assert facts["weights"] == ranked[0]
    assert {own["name"] for own in facts["gallery"]} == {
        "0004.png (folder 1)",
        "0004.png (folder 2)",
    }
    assert not leaks("r.html")


@pytest.mark.parametrize("labelled", ["listed.data", "data.yaml", "coco.json"])
def test_a_report_on_pictures_that_are_listed_with_their_folders(darkcli, home, labelled):
    *sound, broken = sorted(home.glob("valid/*.png"))[:12]
    broken.write_bytes(broken.read_bytes()[:100])
    paths = [*map(str, sound), str(broken)]
    box = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9]}
    names = (home / "shapes.names").read_text().split()
    coco = {
        "images": [
            {"id": i, "file_name": p, "width": 96, "height": 96} for i, p in enumerate(paths)
        ],
        "categories": [{"id": i, "name": name} for i, name in enumerate(names, 1)],
        "annotations": [box],
    }
    texts = {
        "listed.txt": "\n".join(paths),
        "listed.data": f"classes=3\nnames={home}/shapes.names\nvalid={home}/listed.txt\n",
        "data.yaml": json.dumps({"path": str(home), "val": "listed.txt", "names": names}),
        "coco.json": json.dumps(coco),
    }
    for name, text in texts.items():
        (home / name).write_text(text, "utf-8")

    model = home / "shapes.cfg", home / "backup/shapes_final.weights"
    darkcli("report", "--eval", home / labelled, *model, "-j1", "-o", "r.html", status=2)

    assert facts_in()["scores"]["failed"] == [broken.name]
    assert not leaks("r.html")
