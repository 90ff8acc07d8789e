"""detect and classify, on one input and on many."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFont
from support import TINY_CLASSIFIER, write_model

from darkcli.predict.formats import COCO_IDS


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture
def found(darkcli, detector):
    (document,) = lines(darkcli("detect", "picture.png", "--json"))
    assert (document["width"], document["height"]) == (60, 40) and document["detections"]
    return document["detections"]


def test_trained_detectors_give_darknets_boxes(darkcli, shared):
    recordings = sorted(shared.glob("trained/*/detections.json"))
    assert recordings
    for path in recordings:
        case = json.loads(path.read_text())[0]
        fit = "letterbox" if case["letterbox"] else "stretch"
        files = (path.parent / case["cfg"], shared / "pictures" / case["picture"])
        (document,) = lines(
            darkcli("detect", *files, "--json", "--fit", fit, "--thresh", case["thresh"])
        )
        rows = [[d["class_id"], d["confidence"], *d["xywhn"]] for d in document["detections"]]
        np.testing.assert_allclose(sorted(rows), sorted(case["boxes"]), atol=1e-3)


def test_corners_are_the_clipped_box(found):
    for d in found:
        x, y, w, h = d["xywhn"]
        corners = np.clip([x - w / 2, y - h / 2, x + w / 2, y + h / 2], 0, 1) * [60, 40, 60, 40]
        assert d["xyxy"] == pytest.approx(corners, abs=1e-4)


def test_csv_and_table(darkcli, found):
    rows = list(
        csv.DictReader(darkcli("detect", "picture.png", "--format=csv").stdout.splitlines())
    )
    assert [row["name"] for row in rows] == [d["name"] for d in found]
    assert float(rows[0]["x2"]) == pytest.approx(found[0]["xyxy"][2], abs=0.01)
    assert len(darkcli("detect", "picture.png").stdout.splitlines()) == 2 + len(found)


def test_darknets_result_json(darkcli, found):
    result = darkcli(
        "detect", "picture.png", "missing.png", "picture.png", "--format=darknet", status=2
    )
    first, second = json.loads(result.stdout)
    assert (first["frame_id"], second["frame_id"], first["filename"]) == (1, 2, "picture.png")
    box = first["objects"][0]["relative_coordinates"]
    assert list(box) == ["center_x", "center_y", "width", "height"]
    assert list(box.values()) == pytest.approx(found[0]["xywhn"], abs=1e-6)


def test_coco_results(darkcli, found):
    shutil.copy("picture.png", "COCO_val2014_000000000139.png")
    best = json.loads(darkcli("detect", "COCO_val2014_000000000139.png", "--format=coco").stdout)[0]
    x1, y1, x2, y2 = found[0]["xyxy"]
    assert (best["image_id"], best["category_id"]) == (139, found[0]["class_id"] + 1)
    assert best["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=1e-3)
    assert [COCO_IDS[i] for i in (0, 10, 11, 16, 24, 60, 79)] == [1, 11, 13, 18, 27, 67, 90]
    coco = ("yolov3-tiny", "--random-weights", "--size=32", "--thresh=0", "--format=coco")
    results = json.loads(darkcli("detect", "picture.png", *coco).stdout)
    assert {r["category_id"] for r in results} == set(COCO_IDS)


def test_yolo_labels_do_not_replace_other_ones(darkcli, found):
    assert "go together" in darkcli("detect", "picture.png", "--format=yolo", status=2).stderr
    args = ("detect", "picture.png", "--format=yolo", "-o", "labels")
    darkcli(*args)
    cls, x, _, w, _ = np.loadtxt("labels/picture.txt")[0]
    assert cls == found[0]["class_id"]
    assert [60 * (x - w / 2), 60 * (x + w / 2)] == pytest.approx(found[0]["xyxy"][::2], abs=1e-3)
    Path("labels/picture.txt").write_text("mine")
    assert "--overwrite" in darkcli(*args, status=2).stderr
    assert Path("labels/picture.txt").read_text() == "mine"


def test_drawing(darkcli, detector):
    before = Path("picture.png").read_bytes()
    darkcli("detect", "picture.png", "--draw", "none.png", "--thresh", "1")
    darkcli("detect", ".", "--draw", "drawn")
    plain, drawn, original = (
        np.asarray(Image.open(n)) for n in ("none.png", "drawn/picture.png", "picture.png")
    )
    assert (plain == original).all() and drawn.shape == original.shape and (drawn != original).any()
    for target in ("picture.png", "./picture.png", "."):
        darkcli("detect", "picture.png", "--draw", target, status=2)
    assert Path("picture.png").read_bytes() == before


@pytest.mark.parametrize("command", ["forward", "detect", "classify"])
def test_many_inputs_and_one_bad_one(darkcli, detector, command):
    if command == "classify":
        write_model("tiny", TINY_CLASSIFIER)
        Path("tiny.names").unlink()
    Path("set").mkdir()
    names = [str(Path("set", name)) for name in ("a b.PNG", "bad.jpg", "\xe9.png")]
    for name in names:
        shutil.copy("picture.png", name)
    Path(names[1]).write_text("broken")
    Path("set/a b.txt").write_text("a label, not an input")
    Path("list.txt").write_bytes("\r\n".join(names).encode("utf-16"))
    for args, text in (
        (names, None),
        (["set"], None),
        (["--list=list.txt"], None),
        (["--list=-"], "\n".join(names)),
    ):
        first, bad, last = lines(darkcli(command, *args, "--json", input=text, status=2))
        assert [first.pop("input"), bad.pop("input"), last.pop("input")] == names
        assert first == last and list(bad) == ["error"]


def test_classify_ranks_the_networks_output(darkcli, detector):
    assert "darkcli detect" in darkcli("classify", "picture.png", status=2).stderr
    write_model("tiny", TINY_CLASSIFIER)
    Path("tiny.names").write_text("\n".join("abcdef"))
    assert "darkcli classify" in darkcli("detect", "picture.png", status=2).stderr
    darkcli("forward", "picture.png", "-o", "y.npy")
    expected = sorted(zip(np.load("y.npy").ravel().tolist(), "abcdef"), reverse=True)[:3]
    (document,) = lines(darkcli("classify", "picture.png", "--top", "3", "--json"))
    assert [(p["confidence"], p["name"]) for p in document["predictions"]] == expected


@pytest.mark.parametrize("names", ["cat\n", "background\ncat\ndog\n", "cat\n\ndog\n"])
def test_names_of_another_count_name_nothing(darkcli, detector, names):
    Path("tiny.names").write_text(names)
    done = darkcli("detect", "picture.png", "--format", "csv", status=2)
    assert "for 2 classes" in done.stderr and not done.stdout
    assert "no class names" in darkcli("report", "-o", "r.html", status=2).stderr
    darkcli("forward", "picture.png")
    Path("tiny.names").write_text("cat\ndog\n\n\n")
    assert "warning" not in darkcli("detect", "picture.png").stderr


def test_imagenets_whole_list_names_its_first_thousand_classes(darkcli, detector):
    cfg = "[net]\nwidth=2\nheight=2\nchannels=3\n[connected]\noutput=1000\n[softmax]\n"
    write_model("tiny", cfg)
    Path("tiny.names").write_text("".join(f"n{n}\n" for n in range(21_842)))
    done = darkcli("classify", "picture.png", "--json")
    assert all(p["name"] == f"n{p['class_id']}" for p in lines(done)[0]["predictions"])
    assert "warning" not in done.stderr
    Path("tiny.names").write_text("".join(f"n{n}\n" for n in range(1001)))
    assert "1,001 names" in darkcli("classify", "picture.png", status=2).stderr


def test_names_stay_text(darkcli, detector):
    Path("tiny.names").write_text("[red]\x1b[2J\n=1+1\n")
    table = darkcli("detect", "picture.png").stdout
    assert "[red]\\x1b[2J" in table and "\x1b" not in table
    assert ",'=1+1," in darkcli("detect", "picture.png", "--format=csv").stdout
    assert '"=1+1"' in darkcli("detect", "picture.png", "--json").stdout


@pytest.mark.parametrize("name", ["out.png", "out.webp", "out.BMP"])
def test_no_folder_is_named_like_a_picture(darkcli, detector, name):
    assert "need a folder" in darkcli("detect", ".", "--draw", name, status=2).stderr
    assert not Path(name).exists()


def test_an_input_that_cannot_be_drawn_still_has_one_line(darkcli, detector):
    result = darkcli("detect", "picture.png", "--draw", "missing/out.png", "--json", status=2)
    assert json.loads(result.stdout).keys() == {"input", "error"}


def test_accented_labels_are_drawn_as_letters(darkcli, detector):
    try:
        ImageFont.truetype("DejaVuSans.ttf")
    except OSError:
        pytest.skip("needs the DejaVu fonts")
    for letter in "\xe9\xfc":  # a font that lacks them draws the same box for both
        Path("tiny.names").write_bytes(f"{letter}\n{letter}\n".encode())
        darkcli("detect", "picture.png", "--draw", f"{ord(letter)}.png")
    assert Path("233.png").read_bytes() != Path("252.png").read_bytes()


def copies(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("picture.png", name)
    return [str(Path(name)) for name in names]


def files_in(folder):
    return {p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.parametrize("command", ["forward", "detect", "classify"])
def test_folders_are_searched_in_depth_on_request(darkcli, detector, command):
    if command == "classify":
        write_model("tiny", TINY_CLASSIFIER)
        Path("tiny.names").unlink()
    names = copies("set/9.png", "set/10.png", "set/a/1.png", "set/a/b/1.png")
    flat = darkcli(command, "set", "--json")
    assert [line["input"] for line in lines(flat)] == names[:2] and "--recursive" in flat.stderr
    deep = darkcli(command, "set", "--recursive", "--json")
    assert [line["input"] for line in lines(deep)] == names and "--recursive" not in deep.stderr


def test_outputs_mirror_the_folders(darkcli, detector):
    copies("set/a/1.png", "set/a/c/1.png", "set/b/1.png")
    for folders, out in ((["set/"], "one"), (["set/a", Path("set/b").absolute()], "two")):
        darkcli("detect", *folders, "-r", "--draw", out, "--format=yolo", "-o", out)
        stems = ("a/1", "a/c/1", "b/1")
        names = {str(Path(stem).with_name("classes.txt")) for stem in stems}
        assert files_in(out) == names | {stem + end for stem in stems for end in (".png", ".txt")}
    darkcli("detect", "set", "-r", "--draw", "set", status=2)
    assert Path("set/a/c/1.png").read_bytes() == Path("picture.png").read_bytes()


@pytest.mark.parametrize(
    "pair", [("2007_27.png", "2008_027.png"), ("a/x.png", "b/x.png"), ("x.png", "x.jpg")]
)
def test_no_two_pictures_get_one_coco_id(darkcli, found, pair):
    first, second = copies(*pair)
    result = darkcli("detect", first, second, "--format=coco", status=2)
    assert len(json.loads(result.stdout)) == len(found)
    assert f"error: {second}: its COCO image_id" in result.stderr and first in result.stderr


def test_exif_rotation_is_said_once(darkcli, detector):
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("a.jpg", "b.jpg"):
        Image.open("picture.png").save(name, exif=exif)
    result = darkcli("detect", "a.jpg", "b.jpg", "--json")
    assert [line["width"] for line in lines(result)] == [40, 40]
    assert result.stderr.count("EXIF") == 1


@pytest.mark.parametrize("command", ["forward", "detect"])
@pytest.mark.parametrize("name", ["big.png", "big.npy"])
def test_the_memory_limit_counts_inputs(darkcli, detector, command, name):
    Image.new("RGB", (2000, 2000)).save("big.png")
    np.save("big.npy", np.zeros((2000, 2000, 3), np.uint8))
    for source, piped in ((name, None), ("-", Path(name).read_bytes())):
        args = (command, source, "picture.png", "--json", "--max-memory")
        big, small = lines(darkcli(*args, "10MB", input=piped, status=2))
        assert "--max-memory allows" in big["error"] and "error" not in small
        darkcli(*args, "100MB", input=piped)


def test_classes_are_chosen_by_name_or_number(darkcli, detector):
    def chosen(*options):
        result = darkcli("detect", "picture.png", "--json", "--thresh=0.01", *options)
        return lines(result)[0]["detections"]

    Path("tiny.names").write_text("cat\ndog, wild\n")
    every = chosen()
    cats, dogs = ([d for d in every if d["class_id"] == n] for n in (0, 1))
    assert cats and dogs
    assert chosen("--class=cat") == chosen("--class=0") == cats
    assert chosen("--class=dog, wild") == dogs
    assert chosen("--class=cat, 1") == chosen("--class=1", "--class=Cat") == every
    misspelt = darkcli("detect", "picture.png", "--class=catt", "--format=csv", status=2)
    assert "did you mean cat?" in misspelt.stderr and not misspelt.stdout


def test_without_labels_a_drawing_does_not_depend_on_the_names(darkcli, detector):
    def drawn(names, *options):
        Path("tiny.names").write_text(names)
        darkcli("detect", "picture.png", "--draw=out.png", *options)
        return Path("out.png").read_bytes()

    Image.open("picture.png").resize((600, 400)).save("picture.png")
    assert drawn("a\nb") != drawn("x\ny")
    assert drawn("a\nb", "--no-labels") == drawn("x\ny", "--no-labels")
    assert "is for --draw" in darkcli("detect", "picture.png", "--no-labels", status=2).stderr


def test_guessed_labels_have_their_names_beside_them(darkcli, detector):
    Path("all/inner").mkdir(parents=True)
    for path in ("all/a.png", "all/inner/b.png", "all/classes.png"):
        Path(path).write_bytes(Path("picture.png").read_bytes())
    args = "detect", "all", "-r", "--format=yolo", "-o"
    result = darkcli(*args, "out", status=2)
    assert "rename all/classes.png" in result.stderr
    assert result.stdout.split() == ["out/a.txt", "out/inner/b.txt"]
    assert Path("out/classes.txt").read_text() == Path("out/inner/classes.txt").read_text()
    assert Path("out/classes.txt").read_text() == "cat\ndog\n"


@pytest.mark.parametrize(("there", "status"), [(b"cat\r\ndog\r\nbird", 0), (b"dog\ncat\n", 2)])
def test_names_that_are_there_stay_and_must_agree(darkcli, detector, there, status):
    Path("out").mkdir()
    Path("out/classes.txt").write_bytes(there)
    darkcli("detect", "picture.png", "--format=yolo", "-o", "out", status=status)
    assert Path("out/classes.txt").read_bytes() == there
    assert Path("out/picture.txt").exists() == (status == 0)
