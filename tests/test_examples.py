"""The scripts in examples/, run as their users run them."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from support import ROOT, SHAPES

import darkcli as library

EXAMPLES = ROOT / "examples"
FINAL, EARLY = "backup/shapes_final.weights", "backup/shapes_2000.weights"
QUICK = "--engine=numpy", "--threads=1"  # for so small a model

needs_jq = pytest.mark.skipif(not all(map(shutil.which, ["bash", "jq"])), reason="needs bash, jq")


@pytest.fixture
def project(here):
    shutil.copytree(SHAPES, here, dirs_exist_ok=True)


def run(script, *args, status=0, **environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    program = [sys.executable] if script.endswith(".py") else []
    done = subprocess.run(
        [*program, EXAMPLES / script, *args],
        capture_output=True,
        text=True,
        env={**os.environ, "PATH": path, **environment},
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


@needs_jq
@pytest.mark.usefixtures("project")
class TestFailIfWorse:
    def judge(self, baseline, candidate, status):
        return run("fail_if_worse.sh", "shapes.data", baseline, candidate, *QUICK, status=status)

    def test_a_worse_checkpoint_fails_and_a_better_one_passes(self):
        assert "candidate is worse" in self.judge(FINAL, EARLY, 1).stdout
        assert "candidate is better" in self.judge(EARLY, f"./{FINAL}", 0).stdout

    def test_a_slightly_lower_score_passes(self):
        weights = library.read_weights("shapes.cfg", FINAL)
        weights[0]["scales"][:] *= 0.9
        weights.save("shapes_next.weights")

        lines = self.judge(FINAL, "shapes_next.weights", 0).stdout.splitlines()

        assert lines[0] == f"{FINAL}: 95.65%"
        assert 90 < float(lines[1].split()[1].rstrip("%")) < 95.65
        assert lines[2] == "pass: no difference beyond luck"

    def test_a_copy_passes(self):
        self.judge(FINAL, shutil.copy(FINAL, "shapes_copy.weights"), 0)

    def test_a_broken_checkpoint_is_no_success(self):
        Path("shapes_cut.weights").write_bytes(Path(FINAL).read_bytes()[:9000])
        assert "pass" not in self.judge(FINAL, "shapes_cut.weights", 2).stdout
        assert "pass" not in self.judge(FINAL, "missing.weights", 2).stdout

    def test_too_few_pictures_are_no_success(self):
        Path("valid.txt").write_text("valid/0004.png\nvalid/0006.png\nvalid/0007.png\n")
        assert "too few" in self.judge(FINAL, "backup/shapes_1000.weights", 2).stderr


def files_in(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@needs_jq
def test_a_folder_is_sorted_whatever_the_names(project):
    Path("shapes.names").write_text("../../up\nsquare\n$(touch x) été\n", "utf-8")
    full, empty = (Path(f"valid/{n}.png").read_bytes() for n in ("0004", "0001"))
    odd = "-a '$b' \"*\"\n\\é.png"
    given = {odd: full, "a.png": empty, "more/a.png": empty + b"\0", "cut.png": full[:200]}
    Path("-in/more").mkdir(parents=True)
    for name, data in given.items():
        Path("-in", name).write_bytes(data)

    run("sort_by_class.sh", FINAL, "-in", "-out put", "--thresh=0.45", "--recursive", status=2)

    expected = {
        f"0-______up/{odd}": full,
        f"2-__touch_x__été/{odd}": full,
        "nothing/a.png": empty,
        "nothing/_a.png": empty + b"\0",
        "unreadable/cut.png": full[:200],
    }
    assert files_in("-out put") == expected
    assert "there already" in run("sort_by_class.sh", FINAL, "valid", "-out put", status=2).stderr
    assert (files_in("-in"), files_in("-out put")) == (given, expected)


@needs_jq
def test_a_video_is_sorted_by_all_its_frames(project):
    pytest.importorskip("av")
    Path("in").mkdir()
    film_of_crossings("in/film.mp4")
    run("sort_by_class.sh", FINAL, "in", "out", "--thresh=0.7", "--frames=::10")
    assert sorted(files_in("out")) == ["0-disc/film.mp4", "1-square/film.mp4"]


def film_of_crossings(path):
    """At x = 80, two discs pass to the right and a square to the left. A third disc turns back."""
    import av

    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "15"}, width=160, height=160)
        for time in range(70):
            picture = Image.new("RGB", (160, 160), (30, 40, 60))
            draw = ImageDraw.Draw(picture)
            for x, y in [(3 * time - 30, 14), (3 * time - 110, 14), (50 - abs(time - 35), 114)]:
                draw.ellipse([x, y, x + 32, y + 32], (240, 200, 120))
            draw.rectangle([170 - 2 * time, 64, 202 - 2 * time, 96], (150, 230, 250))
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())


@pytest.mark.skipif(not find_spec("trackers"), reason="needs trackers")
def test_crossings_are_counted(project):
    pytest.importorskip("cv2", exc_type=ImportError)  # which fails on a machine without libGL
    film_of_crossings("film.mp4")
    printed = run("count_crossings.py", FINAL, "film.mp4", "80", "0", "80", "160").stdout
    assert printed == "disc: 2 in, 0 out\nsquare: 0 in, 1 out\ntotal: 2 in, 1 out\n"


def test_the_python_of_the_guide_gives_supervisions_detections(project):
    pytest.importorskip("supervision", exc_type=ImportError)
    code = (ROOT / "docs/programs.md").read_text("utf-8").split("```python")[1].split("```")[0]
    for picture, count in [("0004", 4), ("0001", 0)]:
        made = {}
        exec(code.replace("0004", picture), made)
        rows = [(tuple(box), score, class_id) for box, _, score, class_id, *_ in made["detections"]]
        assert rows == [(one.xyxy, one.confidence, one.class_id) for one in made["found"]]
        assert len(rows) == count


@pytest.mark.parametrize("variant", ["stretch", "letterbox with greedynms"])
@pytest.mark.parametrize(
    "script, file, runtime",
    [
        ("run_onnx.py", "m.onnx", "onnxruntime"),
        ("run_tflite.py", "m.tflite", "ai_edge_litert"),
        ("run_ncnn.py", "m.param", "ncnn"),
    ],
)
def test_an_exported_file_runs_without_darkcli(project, darkcli, script, file, runtime, variant):
    pytest.importorskip(runtime)
    if variant != "stretch":
        cfg = Path("shapes.cfg").read_text().replace("[net]", "[net]\nletter_box=1")
        Path("shapes.cfg").write_text(cfg.replace("[yolo]", "[yolo]\nnms_kind=greedynms"))
    darkcli("export", FINAL, "--size", "160x128", "-o", file)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.open("valid/0004.png").resize((333, 201)).save("picture.png", exif=sideways)
    Path("blocked").mkdir()
    Path("blocked/darkcli.py").write_text("raise ImportError")
    wanted = json.loads(darkcli("detect", FINAL, "picture.png", "--size=160x128", "--json").stdout)

    printed = run(f"exported/{script}", file, "picture.png", PYTHONPATH="blocked").stdout

    found = sorted(map(json.loads, printed.splitlines()), key=lambda one: -one["confidence"])
    assert len(found) > 1
    assert [one["name"] for one in found] == [one["name"] for one in wanted["detections"]]
    for ours, theirs in zip(found, wanted["detections"]):
        assert ours["confidence"] == pytest.approx(theirs["confidence"], abs=1e-4)
        np.testing.assert_allclose(ours["xyxy"], theirs["xyxy"], atol=0.01)


@pytest.mark.parametrize(
    "script, file, runtime, options",
    [
        ("run_onnx.py", "m.onnx", "onnxruntime", {"outputs": "detections"}),
        ("run_onnx.py", "m.onnx", "onnxruntime", {"batch": 2}),
        ("run_ncnn.py", "m.param", "ncnn", {"fit": "crop"}),
        ("run_tflite.py", "m.tflite", "ai_edge_quantizer", {"precision": "integer"}),
    ],
)
@pytest.mark.filterwarnings("ignore:calibrating on only")
def test_a_file_that_a_script_would_misread_is_refused(here, script, file, runtime, options):
    pytest.importorskip(runtime)
    picture = SHAPES / "valid/0004.png"
    pictures = {"calibrate": picture} if "precision" in options else {}
    library.export(
        library.load(SHAPES / FINAL, threads=1), file, verify=False, **options, **pictures
    )

    done = run(f"exported/{script}", file, picture, status=1)

    assert not done.stdout and done.stderr.splitlines()[-1].startswith("this takes ")
