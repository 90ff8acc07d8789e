"""detect and classify on videos: the same as on their frames as pictures, however they are run."""

import csv
import io
import json
import os
import shutil
import signal
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_CLASSIFIER, needs_onnx, write_model
from support.clips import av, played, write_clip
from support.processes import is_gone, started, wait_until, workers_of

import darkcli as dk

MODEL = ["shapes.cfg", "shapes_final.weights"]
TIMES = [0, 40, 60, 300, 340, 900]  # milliseconds
SECONDS = [time / 1000 for time in TIMES]
SHOW = "(v, t) => new Promise(done => { v.onseeked = () => done(); v.currentTime = t })"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.fixture(autouse=True)
def pictures(here):
    """The model, and clip.mkv, which holds these pictures without loss."""
    for path in (SHAPES / MODEL[0], SHAPES / "shapes.names", SHAPES / "backup" / MODEL[1]):
        shutil.copy(path, ".")
    Path("stills").mkdir()
    for number, source in enumerate((3, 4, 6, 7, 9, 23)):  # of one size, and each with shapes
        Image.open(SHAPES / f"valid/{source:04d}.png").convert("RGB").save(f"stills/{number}.png")
    paths = sorted(Path("stills").iterdir())
    frames = [np.array(Image.open(path)) for path in paths]
    write_clip("clip.mkv", frames, codec="ffv1", pix_fmt="bgr0", times=TIMES)
    return paths


def records(done):
    return list(map(json.loads, done.stdout.splitlines()))


def rows(done):
    return list(csv.DictReader(io.StringIO(done.stdout)))


def boxes(results):
    """A row for each detection: which result it is in, its class, its confidence and its box."""
    return np.array(
        [
            [number, found["class_id"], found["confidence"], *np.divide(found["xyxy"], 160)]
            for number, result in enumerate(results)
            for found in result["detections"]
        ]
    )


def assert_same_boxes(results, expected):
    assert len(results) == len(expected) <= len(boxes(expected))
    np.testing.assert_allclose(boxes(results), boxes(expected), atol=1e-4)


@pytest.mark.parametrize(
    "how",
    [
        "--jobs 1",
        "--jobs 2",
        "--jobs 2 --tile 96",
        pytest.param("--engine onnxruntime", marks=needs_onnx),
    ],
)
def test_frames_give_what_their_pictures_give(darkcli, how):
    found = records(darkcli("detect", *MODEL, "clip.mkv", "--json", *how.split()))
    tile = ["--tile", 96] if "tile" in how else []
    assert_same_boxes(found, records(darkcli("detect", *MODEL, "stills", "--json", *tile)))
    assert [(r["input"], r["frame"], r["time"]) for r in found] == [
        ("clip.mkv", *pair) for pair in enumerate(SECONDS)
    ]


@needs_onnx
def test_an_exported_model_gives_the_same(darkcli):
    darkcli("export", *MODEL, "-o", "shapes.onnx")
    found = records(darkcli("detect", "shapes.onnx", "clip.mkv", "--json", "--draw", "out.mp4"))
    assert_same_boxes(found, records(darkcli("detect", *MODEL, "stills", "--json")))


@pytest.mark.parametrize("jobs", [1, 2])
def test_python_gives_the_commands_records_and_video(darkcli, jobs):
    flags = ["--frames", "1::2", "--class", "disc,square", "--draw", "a.mp4", "--json"]
    expected = records(darkcli("detect", *MODEL, "clip.mkv", *flags))
    options = {"frames": slice(1, None, 2), "classes": ["disc", "square"], "jobs": jobs}
    found = [r.to_dict() for r in dk.detect_video(MODEL[1], "clip.mkv", draw="b.mp4", **options)]
    assert_same_boxes(found, expected)
    assert [r | {"detections": 0} for r in found] == [r | {"detections": 0} for r in expected]
    assert [time for time, _ in played("b.mp4")] == [time for time, _ in played("a.mp4")]


def test_a_loop_that_is_left_early_leaves_no_file_and_no_process():
    before = sorted(os.listdir())
    for _ in dk.detect_video(MODEL[1], "clip.mkv", draw="out.mp4", jobs=2):
        break
    assert sorted(os.listdir()) == before and workers_of() == []


def test_classify_gives_what_the_pictures_give(darkcli):
    write_model("c", TINY_CLASSIFIER)
    found, stills = (
        rows(darkcli("classify", "c.cfg", name, "--top", 1, "--format", "csv"))
        for name in ("clip.mkv", "stills")
    )
    assert [(int(r["frame"]), float(r["time"])) for r in found] == list(enumerate(SECONDS))
    assert [r["confidence"] for r in found] == [r["confidence"] for r in stills]
    assert "frame" not in stills[0]
    assert "clip.mkv frame 3 at 0.300 s\n" in darkcli("classify", "c.cfg", "clip.mkv").stdout


def test_every_format_tells_the_frame(darkcli):
    def run(*flags):
        return darkcli("detect", *MODEL, "clip.mkv", "--frames", "3::2", *flags)

    assert run().stdout.startswith("clip.mkv frame 3 at 0.300 s (160x120): ")
    table = rows(run("--format", "csv"))
    assert {(row["frame"], row["time"]) for row in table} == {("3", "0.3"), ("5", "0.9")}
    darknet = json.loads(run("--format", "darknet").stdout)
    assert [(r["frame_id"], r["frame"], r["time"]) for r in darknet] == [(1, 3, 0.3), (2, 5, 0.9)]
    coco = json.loads(run("--format", "coco").stdout)
    assert [r["image_id"] for r in coco] == [int(row["frame"]) for row in table]
    run("--format", "yolo", "-o", "labels")
    darkcli("detect", *MODEL, "stills/3.png", "--format", "yolo", "-o", "labels")
    assert sorted(os.listdir("labels")) == [
        "3.txt",
        "classes.txt",
        "clip_000003.txt",
        "clip_000005.txt",
    ]
    assert Path("labels/clip_000003.txt").read_text() == Path("labels/3.txt").read_text()


def test_videos_and_pictures_mix_and_each_gets_its_own_drawing(darkcli):
    shutil.copy("clip.mkv", "other.mkv")
    Path("bad.mp4").write_text("no video")
    inputs = ["clip.mkv", "bad.mp4", "stills/0.png", "other.mkv"]
    done = darkcli("detect", *MODEL, *inputs, "--format=coco", "--draw=out", "-j", 2, status=2)
    ids = {found["image_id"] for found in json.loads(done.stdout)}
    assert ids == {0, *(f"{name}_00000{n}" for name in ("clip", "other") for n in range(6))}
    assert sorted(os.listdir("out")) == ["0.png", "clip.mkv.mp4", "other.mkv.mp4"]
    assert "1 of 4 inputs failed" in done.stderr and len(played("out/other.mkv.mp4")) == 6


def test_a_folders_videos_are_taken_if_it_has_no_pictures_or_on_request(darkcli):
    shutil.copy("clip.mkv", "stills")
    done = darkcli("detect", *MODEL, "stills", "--json")
    assert len(records(done)) == 6 and "passed over 1 video" in done.stderr
    assert len(records(darkcli("detect", *MODEL, "stills", "--json", "--frames", ":"))) == 12
    Path("videos").mkdir()
    shutil.copy("clip.mkv", "videos")
    assert len(records(darkcli("detect", *MODEL, "videos", "--json"))) == 6


@pytest.mark.parametrize("name", ["all.tif", "all.png"])
def test_pages_and_animations_are_read_only_with_frames(darkcli, pictures, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "av", None)
    first, *others = map(Image.open, pictures)
    first.save(name, save_all=True, append_images=others)
    stills = records(darkcli("detect", *MODEL, "stills", "--json"))
    done = darkcli("detect", *MODEL, name, "--json")
    assert_same_boxes(records(done), stills[:1])
    assert list(records(done)[0]) == list(stills[0]) and "only the first" in done.stderr
    found = records(darkcli("detect", *MODEL, name, "--json", "--frames", "1:3", "--draw", "out/"))
    assert_same_boxes(found, stills[1:3])
    assert sorted(os.listdir("out")) == ["all_000001.png", "all_000002.png"]


def test_a_recurrent_network_remembers_frames_and_starts_afresh_with_each_video(darkcli):
    recurrent = "[crnn] size=1 output=8 hidden=8 activation=leaky [maxpool]"
    write_model("r", TINY_CLASSIFIER.replace("[maxpool]", recurrent))

    def scores(*inputs):
        done = darkcli("classify", "r.cfg", *inputs, "--format", "csv", "--jobs", 2)
        return [row["confidence"] for row in rows(done)]

    in_sequence = scores("stills")
    assert scores("clip.mkv", "clip.mkv") == 2 * in_sequence
    assert scores("clip.mkv", "--frames", "1") != in_sequence[5:10]


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm"])
def test_a_drawn_video_keeps_the_timing_and_shows_each_frames_boxes(darkcli, pictures, name):
    done = darkcli("detect", *MODEL, "clip.mkv", "--draw", name)
    darkcli("detect", *MODEL, "stills", "--draw", "drawn")
    assert done.stderr.endswith(f"note: wrote {name}\n")
    assert [time for time, _ in played(name)] == pytest.approx(SECONDS)
    for (_, pixels), path in zip(played(name), pictures):
        drawn, bare = (np.array(Image.open(p), float) for p in (Path("drawn", path.name), path))
        marked = (drawn != bare).any(axis=2)
        assert np.abs(pixels - drawn)[marked].mean() < np.abs(pixels - bare)[marked].mean() / 3


def test_picked_frames_keep_their_distance_and_one_can_be_a_picture(darkcli):
    darkcli("detect", *MODEL, "clip.mkv", "--frames", "1::2", "--draw", "out.mp4")
    assert [time for time, _ in played("out.mp4")] == pytest.approx([0, 0.26, 0.86])
    darkcli("detect", *MODEL, "clip.mkv", "--frames", 3, "--draw", "frame.png")
    darkcli("detect", *MODEL, "stills/3.png", "--draw", "still.png")
    assert Path("frame.png").read_bytes() == Path("still.png").read_bytes()


def test_frames_of_another_size_are_fitted_into_the_drawn_video(darkcli):
    tall = write_clip("tall.ts", [np.full((96, 48, 3), 200, np.uint8)] * 3)
    Path("both.ts").write_bytes(write_clip("wide.ts", 3).read_bytes() + tall.read_bytes())
    done = darkcli("detect", *MODEL, "both.ts", "--thresh", 1, "--draw", "out.mp4")
    last = played("out.mp4")[5][1]
    assert "fitted into 64x48" in done.stderr and last.shape == (48, 64, 3)
    assert (last[24, :18].max(), last[24, 32, 1]) == pytest.approx((0, 200), abs=10)


@pytest.mark.parametrize("frames, status", [(":", 0), ("99", 2)])
def test_with_workers_the_file_is_never_read_whole(darkcli, frames, status):
    os.truncate(write_clip("large.mp4"), 2**27)
    tracemalloc.start()
    try:
        inputs = ["large.mp4", "clip.mkv", "--frames", frames]
        darkcli("detect", *MODEL, *inputs, "--jobs", 2, status=status)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_a_cut_file_is_shown_and_drawn_as_far_as_it_goes(darkcli):
    data = Path("clip.mkv").read_bytes()
    Path("cut.mkv").write_bytes(data[: len(data) * 3 // 4])
    done = darkcli("detect", *MODEL, "cut.mkv", "--json", "--draw", "a.mp4", "-j", 2, status=2)
    *good, last = records(done)
    assert [r["frame"] for r in good] == [0, 1, 2, 3] and "note: wrote a.mp4" in done.stderr
    assert last == {"input": "cut.mkv", "error": "the video is cut short after 4 frames"}
    with pytest.raises(dk.InputError, match="cut short after 4 frames"):
        list(dk.detect_video(MODEL[1], "cut.mkv", draw="b.mp4"))
    assert len(played("a.mp4")) == len(played("b.mp4")) == 4


@pytest.mark.parametrize(
    "args, message",
    [
        ("clip.mkv --draw clip.mkv", "inputs are never overwritten"),
        ("clip.mkv --draw out.png", "a picture cannot hold several frames"),
        ("clip.mkv --draw out.gif", "no kind of video that darkcli writes"),
        ("clip.mkv --draw missing/out.mp4", "no such file or directory"),
        ("clip.mkv clip.mkv --draw out.mp4", "the drawings need a folder"),
        ("clip.mkv --frames 6: --draw out.mp4", "it has 6 frames, so there is no frame 6"),
        ("clip.mkv --frames 2-4", "--frames must be START:STOP:STEP"),
        ("none://where/clip.mkv", "only local files and pipes are opened"),
    ],
)
def test_a_wrong_request_gives_no_result_and_changes_no_file(darkcli, args, message):
    before = {path: path.stat().st_size for path in Path().iterdir()}
    done = darkcli("detect", *MODEL, *args.split(), status=2)
    assert message in done.stderr and done.stdout == ""
    assert {path: path.stat().st_size for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "command",
    [
        "forward",
        "backward",
        "preprocess -o x.npy",
        "report -o x.html",
        "compare --against x.npz",
        "eval",
        pytest.param("export -o x.onnx", marks=needs_onnx),
    ],
)
def test_other_commands_say_that_it_is_a_video_and_what_to_do(darkcli, command):
    name, *flags = command.split()
    np.savez("x.npz")
    errors = darkcli(name, *MODEL, *flags, "clip.mkv", status=2).stderr
    assert "clip.mkv: this is a video" in errors and "ffmpeg -i" in errors


def test_without_the_extra_the_install_command_is_given(darkcli, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    done = darkcli("detect", *MODEL, "clip.mkv", "stills/0.png", status=2)
    assert "pip install av" in done.stderr and done.stdout.startswith("stills/0.png")


def running(*args):
    return started("detect", *MODEL, "--json", *args)


@posix
@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_gives_the_same_as_the_file(darkcli, name):
    with running(name) as child:
        printed, _ = child.communicate(Path("clip.mkv").read_bytes(), timeout=60)
    found = list(map(json.loads, printed.splitlines()))
    assert_same_boxes(found, records(darkcli("detect", *MODEL, "clip.mkv", "--json")))
    assert [result["time"] for result in found] == SECONDS and child.returncode == 0


@posix
@pytest.mark.parametrize("stop, status", [("ctrl-c", 130), ("closed pipe", 141)])
def test_stopping_leaves_no_process_and_the_old_file(pictures, stop, status):
    write_clip("long.mkv", 600 * [np.array(Image.open(pictures[0]))])
    Path("out.mp4").write_text("old")
    before = sorted(os.listdir())
    with running("long.mkv", "--draw", "out.mp4", "--overwrite", "--jobs", "2") as child:
        child.stdout.readline()
        workers = workers_of(child.pid)
        if stop == "ctrl-c":
            os.killpg(child.pid, signal.SIGINT)
            child.stdout.read()
        child.stdout.close()
        assert (child.wait(60), child.stderr.read()) == (status, b"")
    wait_until(lambda: all(map(is_gone, workers)))
    assert len(workers) == 2 and sorted(os.listdir()) == before
    assert Path("out.mp4").read_text() == "old"


@posix
def test_a_live_stream_is_answered_as_it_comes_and_ctrl_c_ends_its_video():
    data = write_clip("live.mkv", 100, muxing={"live": "1"}, options={"g": "10"}).read_bytes()
    with running("-", "--draw", "out.mp4", "--thresh", "0.99") as child:
        child.stdin.write(data)
        child.stdin.flush()
        assert [json.loads(child.stdout.readline())["frame"] for _ in range(50)] == [*range(50)]
        child.send_signal(signal.SIGINT)
        assert (child.wait(60), child.stderr.read()) == (130, b"note: wrote out.mp4\n")
    assert len(played("out.mp4")) >= 50


@pytest.mark.parametrize("name", ["out.mp4", "out.webm"])
def test_a_browser_plays_it_in_its_colours_and_to_its_end(darkcli, browser, name):
    colours = [(200, 40, 30), (30, 180, 60), (40, 60, 220)]
    frames = [np.full((75, 101, 3), colour, np.uint8) for colour in colours]  # an odd size
    write_clip("odd.mkv", frames, codec="ffv1", pix_fmt="bgr0", times=[0, 100, 500])
    darkcli("detect", *MODEL, "odd.mkv", "--thresh", 1, "--draw", name)
    Path("page.html").write_text(f"<body style='margin: 0'><video muted src='{name}'></video>")
    with browser.new_page() as page:
        page.goto(Path("page.html").resolve().as_uri())
        video = page.locator("video")
        video.evaluate("video => video.play()")
        page.wait_for_function("document.querySelector('video').ended")
        facts = video.evaluate("v => [v.videoWidth, v.videoHeight, v.duration]")
        assert facts == pytest.approx([102, 76, 0.54], abs=0.01)
        for time, colour in zip((0.05, 0.45, 0.52), colours):
            video.evaluate(SHOW, time)
            shown = Image.open(io.BytesIO(video.screenshot())).convert("RGB").getpixel((50, 30))
            assert shown == pytest.approx(colour, abs=8)  # a wrong colour matrix is off by 20


def test_an_mp4_has_its_index_first_and_the_codec_that_every_browser_knows(darkcli):
    darkcli("detect", *MODEL, "clip.mkv", "--draw", "out.mp4")
    data = Path("out.mp4").read_bytes()
    with av.open("out.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_real_clip_has_its_person_in_every_frame(darkcli, shared):
    model = shared / "trained/yolo-fastest/yolo-fastest.weights"
    found = records(darkcli("detect", model, shared / "video/walk.mkv", "--frames=::11", "--json"))
    assert [result["detections"][0]["name"] for result in found] == 9 * ["person"]
    assert [r["time"] for r in found] == pytest.approx(np.arange(0, 89, 11) / 30, abs=1e-3)


def test_a_video_from_a_piped_list_is_refused_by_a_csv_without_frames(darkcli):
    paths = "clip.mkv\nstills/0.png\n"
    done = darkcli("detect", *MODEL, "--list=-", "--format=csv", input=paths, status=2)
    assert {row["input"] for row in rows(done)} == {"stills/0.png"}
    assert done.stderr.count("without columns for frame") == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_video_is_given_up_at_a_frame_that_fails_and_the_next_is_whole(darkcli, jobs):
    shutil.copy("clip.mkv", "other.mkv")
    Path("out/clip_000002.txt").mkdir(parents=True)
    flags = ["--format=yolo", "-o", "out", "--draw", "drawn", "-j", jobs]
    done = darkcli("detect", *MODEL, "clip.mkv", "other.mkv", *flags, status=2)
    stems = ["clip_000000", "clip_000001", *(f"other_00000{n}" for n in range(6))]
    assert [Path(line).stem for line in done.stdout.splitlines()] == stems
    assert "1 of 2 inputs failed" in done.stderr
    assert [len(played(f"drawn/{name}.mkv.mp4")) for name in ("clip", "other")] == [3, 6]


def test_a_video_on_standard_input_may_be_one_of_several(darkcli):
    data = Path("clip.mkv").read_bytes()
    table = rows(darkcli("detect", *MODEL, "stills/0.png", "-", "--format=csv", input=data))
    assert {row["frame"] for row in table} == {"", *"012345"}
