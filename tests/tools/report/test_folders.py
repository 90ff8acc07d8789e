"""No folder of the author's is anywhere in a page."""

import base64
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import SHAPES
from support.reports import facts_in

from darkcli.tools.report.findings import FolderHider

ROOTS = ["/home/", "~/", "~ann/", "C:\\Users\\", "C:/", "\\\\server\\share\\", "smb://nas/"]
NAMES = st.text("abc ()'\"`é张.,;=#~&-", min_size=1).map("secret{}secret".format)
FOLDERS = st.lists(NAMES, min_size=1, max_size=4)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("it does not fit /home/ann/my.cfg: too long", "it does not fit …/my.cfg: too long"),
        (r"there is no C:\Users\ann\obj.names.", "there is no …/obj.names."),
        (r"see \\server\share\a.txt", "see …/a.txt"),
        ("write names=../../ann/obj.names", "write names=…/obj.names"),
        ("tree=clients/acme/9k.tree", "tree=…/9k.tree"),
        ("run it from ~/ann/acme, or `/srv/acme/`", "run it from …"),
        ("backup = /home/ann.lee/", "backup = …"),
        ("in /mnt/ann.lee or /mnt/ann.lee/runs is none", "in … or … is none"),
        ("in data/runs is none", "in … is none"),
        ("/a b/x.names has 3, but /a b/y.cfg has 4", "…/x.names has 3, but …/y.cfg has 4"),
        ('"/home/Ann Lee" is not a key', '"…" is not a key'),
        ('"from/home/AnnLee" is not a key', '"…" is not a key'),
        ("backup=runs, started in mnt, where it runs", "backup=…, started in …, where it runs"),
        ("tree=/mnt/My Dr... is not there", "tree=… is not there"),
        ("train:/home/ann/a.txt", "train:…/a.txt"),
        ("/home/ann/secret.projec...", "…"),
        ("# from file:///home/ann/yolov4.conv.137", "# from …/yolov4.conv.137"),
        ("in /mnt/My Drive/Acme (2)/my file.cfg:3", "in …/my file.cfg:3"),
        ("start in /mnt/My Drive/Acme (2), where", "start in …, where"),
    ],
)
def test_folders_are_hidden(text, hidden):
    hide = FolderHider(["/mnt/My Drive/Acme (2)/my file.cfg", "/mnt/ann.lee/runs"])
    assert hide.message(text) == hidden


@pytest.mark.parametrize("root", ROOTS)
@pytest.mark.parametrize("before", ["# from ", "#", "tree=", "# (", "# <", "# '", "# 来自"])
@given(folders=FOLDERS)
def test_a_path_in_a_line_need_not_be_known(root, before, folders):
    slash = "\\" if "\\" in root else "/"
    folder, hide = root + slash.join(folders), FolderHider([])
    assert "secret" not in hide.line(before + folder)
    line = hide.line(f"{before}{folder}{slash}old.cfg, by hand")
    assert "secret" not in line
    assert line.endswith("…/old.cfg, by hand")


@pytest.mark.parametrize(
    "text",
    [
        "# https://github.com/AlexeyAB/darknet/blob/master/cfg/yolov4.cfg",
        "3x3/2, batch/subdivisions and/or 1/2.5",
        "# 416 / 32 = 13 // cells",
        "</script>",
    ],
)
def test_what_only_looks_like_a_path_is_kept(text):
    assert FolderHider(["/master/cfg/batch/my.cfg"]).line(text) == text


@given(FOLDERS)
def test_a_known_folder_may_have_any_name(folders):
    path = "/".join(["", *folders, "my.cfg"])
    assert FolderHider([path]).message(f"in {path}: no") == "in …/my.cfg: no"


@pytest.mark.parametrize("absolute", [True, False])
@pytest.mark.parametrize("fault", ["none", "misfit", "nan"])
def test_no_page_names_a_folder(darkcli, here, absolute, fault):
    home = Path(shutil.copytree(SHAPES, "Secret Buyer/hush"))
    home = home.resolve() if absolute else home
    cfg, weights = home / "shapes.cfg", home / "backup/shapes_final.weights"
    (home / "valid").rename(home / "covert")
    cfg.write_text(cfg.read_text() + "# from /home/covert/old.cfg\n")
    data = f"classes=4\nnames={home.resolve()}/shapes.names\nbackup=/gone/Covert Ops/runs\n"
    (home / "shapes.data").write_text(data + "train=C:\\Secret Drive\\covert\\train.txt\n")
    (home / "covert/0001.png").write_bytes(b"")
    Image.open(home / "covert/0004.png").save(home / "shown.jpg", comment="/home/covert")
    stored = weights.read_bytes()
    spoilt = {"none": stored, "misfit": stored[:-8], "nan": stored[:-400] + b"\xff" * 400}
    weights.write_bytes(spoilt[fault])

    files = cfg, weights, home / "shapes.data", home / "covert", home / "shown.jpg"
    darkcli("report", "--eval", *files, "-j1", "-o", "r.html", status=2)

    text = Path("r.html").read_text("utf-8")
    images = re.compile(r"data:image/\w+;base64,([\w+/=]+)")
    assert not re.findall(r".{0,40}(?:secret|buyer|hush|covert|\bops\b|pytest).{0,40}",
                          images.sub("", text), re.I)  # fmt: skip
    assert not any(b"covert" in base64.b64decode(image) for image in images.findall(text))
    assert any("…" in found["message"] for found in facts_in()["findings"])
