"""--jobs: the same output as without it, and no process left behind."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.processes import is_gone, started, wait_until, workers_of

MODEL = [SHAPES / "shapes.cfg", SHAPES / "backup" / "shapes_final.weights"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture
def pictures(here):
    Path("in").mkdir()
    for path in sorted((SHAPES / "valid").iterdir())[:16]:
        shutil.copy(path, "in")
    Path("in/0001b.png").write_text("no picture")
    Path("in/0001b.txt").touch()


@pytest.mark.parametrize(
    "args",
    [
        ["detect", *MODEL, "--json", "--why", "0"],
        ["detect", *MODEL, "--format", "darknet", "--tile", "96"],
        ["classify", "c.cfg", "--format", "csv"],
        ["forward", "c.cfg", "--until", "1", "--json"],
        ["forward", "bare.cfg", "--json"],
        ["eval", *MODEL, "--json"],
        ["eval", MODEL[0], SHAPES / "backup", "--format", "csv", "--metric", "coco"],
    ],
    ids=lambda args: " ".join(word for word in args if isinstance(word, str)),
)
def test_all_that_is_printed_is_the_same(darkcli, pictures, args):
    shutil.copy(write_model("c", TINY_CLASSIFIER), "bare.cfg")
    one, two = (darkcli(*args, "in", "--threads", 1, "--jobs", n, status=2) for n in (1, 2))
    assert (two.stdout, two.stderr) == (one.stdout, one.stderr)
    assert len(one.stdout) > 300 and "0001b.png" in one.stderr and workers_of() == []


def test_drawings_are_the_same(darkcli, pictures):
    for jobs in (1, 2):
        darkcli("detect", *MODEL, "in", "--threads", 1, "-j", jobs, "--draw", jobs, status=2)
    one, two = ({p.name: p.read_bytes() for p in Path(n).iterdir()} for n in "12")
    assert one == two and len(one) == 8


def test_a_workers_hint_names_flags(darkcli, detector):
    darkcli("tensor", "make", "3x8x8", "-o", "small.npy")
    assert (
        "--fit stretch" in darkcli("detect", "small.npy", "picture.png", "-j", 2, status=2).stderr
    )


@pytest.mark.parametrize(
    "args, message",
    [
        ("forward picture.png --time -j 2", "--time runs in one process"),
        ("detect picture.png -j 2 --cluster x", "--jobs is for this machine"),
        ("detect picture.png --cluster=", "--cluster needs an address"),
        ("eval picture.png --results r.json -j 2", "--jobs is for running a model"),
        ("detect picture.png picture.png -j 2 --max-memory 90MB", "use fewer --jobs"),
    ],
)
def test_options_that_do_not_go_together(darkcli, detector, args, message):
    assert message in darkcli(*args.split(), status=2).stderr


def running(*args):
    return started("detect", "tiny.cfg", "tiny.weights", "-j2", *args, text=True)


@posix
def test_a_caller_may_wait_for_each_result_before_it_sends_the_next_path(detector):
    with running("--list", "-", "--json") as child:
        for _ in range(3):
            print("picture.png", file=child.stdin, flush=True)
            assert json.loads(child.stdout.readline())["input"] == "picture.png"
        assert len(workers_of(child.pid)) == 2
        assert child.communicate(timeout=60) == ("", "") and child.returncode == 0


ENDINGS = {
    "Ctrl-C": (lambda child, _: os.killpg(child.pid, signal.SIGINT), 130),
    "SIGTERM": (lambda child, _: child.terminate(), 143),
    "SIGKILL": (lambda child, _: child.kill(), -9),
    "a closed pipe": (lambda child, _: child.stdout.close(), 141),
    "a killed worker": (lambda _, workers: workers[1].kill(), 2),
}


@posix
@pytest.mark.parametrize("started", [False, True])
@pytest.mark.parametrize("ending", ENDINGS)
def test_no_process_is_left_behind(detector, ending, started):
    Path("list.txt").write_text(20_000 * "picture.png\n")
    end, status = ENDINGS[ending]
    with running("--list", "list.txt", "--json") as child:
        workers = wait_until(lambda: len(found := workers_of(child.pid)) == 2 and found)
        if started:
            child.stdout.readline()
        end(child, workers)
        if not child.stdout.closed:
            child.stdout.read()
        errors = child.stderr.read()
        assert child.wait(60) == status
    wait_until(lambda: all(map(is_gone, workers)))
    if status == 2:
        assert (
            f"error: a worker was lost: process {workers[1].pid} was killed by signal 9" in errors
        )
    else:
        assert errors == ""
