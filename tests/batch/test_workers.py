"""Many inputs from Python. However they are spread, the results are those of a plain loop."""

import io
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, cycle, islice
from pathlib import Path

import loky
import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_DETECTOR, needs_onnx, write_model
from support.processes import workers_of

import darkcli as dk
from darkcli import batch
from darkcli.batch import Workers, run_batch, workers

PATHS = sorted((SHAPES / "valid").glob("*.png"))[:12]
WEIGHTS = SHAPES / "backup" / "shapes_final.weights"


@pytest.fixture(scope="module")
def model():
    return dk.load(SHAPES / "shapes.cfg", WEIGHTS, threads=2)


@pytest.fixture(scope="module")
def expected(model):
    found = [model.detect(path) for path in PATHS]
    assert len({len(own) for own in found}) > 1
    return found


def assert_same(found, expected):
    assert [[d.class_id for d in own] for own in found] == [
        [d.class_id for d in own] for own in expected
    ]
    ours, theirs = (
        [(d.confidence, *d.xywhn) for own in side for d in own] for side in (found, expected)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.fixture(autouse=True)
def _nothing_is_left_behind():
    yield
    assert workers_of() == [] and workers._MODELS == {}


@pytest.mark.parametrize("jobs", [None, 1, 3])
def test_the_results_are_those_of_a_loop(model, expected, jobs):
    assert_same(list(model.detect_many(PATHS, jobs)), expected)


def test_executors_of_threads_and_of_spawned_processes(model, expected):
    spawned = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    for executor in (ThreadPoolExecutor(3), spawned):
        with executor:
            assert_same(list(model.detect_many(PATHS, executor=executor)), expected)
            assert executor.submit(abs, -1).result() == 1  # it is still the caller's


@pytest.mark.lowest
def test_an_executor_of_loky(model, expected):
    with loky.ProcessPoolExecutor(2) as executor:
        assert_same(list(model.detect_many(PATHS, executor=executor)), expected)


@pytest.mark.parametrize("jobs", [1, 2])
def test_several_models_and_predictors_go_through_one_batch(model, jobs):
    small = dk.load(SHAPES / "shapes.cfg", WEIGHTS, size=64).predictor()
    work = "{!r} {.network.input_shape.w} {}".format
    found = [
        (result.source, result.get())
        for result in run_batch([model, small], work, [b"a", b"b", b"c"], Workers(jobs))
    ]
    assert found == [(source, f"{model!r} 64 {source}") for source in (b"a", b"b", b"c")]


@needs_onnx
def test_workers_run_the_same_engine_and_options(expected):
    model = dk.load(SHAPES / "shapes.cfg", WEIGHTS, engine="onnxruntime")
    wanted = [[d for d in own if d.class_id == 1 and d.confidence > 0.6] for own in expected]
    assert_same(list(model.detect_many(PATHS, 2, classes=[1], thresh=0.6)), wanted)


@needs_onnx
def test_workers_do_without_the_onnx_package(here, expected):
    model = dk.load(SHAPES / "shapes.cfg", WEIGHTS, engine="onnxruntime")
    dk.export(model, "m.onnx")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, exec, ("import sys; sys.modules['onnx'] = None",)) as pool:
        for own in (model, dk.load("m.onnx")):
            assert_same(list(own.detect_many(PATHS, executor=pool)), expected)


def test_every_kind_of_input_can_be_mixed(model, expected):
    def inputs():
        yield PATHS[0].read_bytes()
        yield io.BytesIO(PATHS[1].read_bytes())
        with Image.open(PATHS[2]) as image:  # closed long before its turn
            yield image
        with open(PATHS[3], "rb") as file:
            yield file
        buffer = np.array(Image.open(PATHS[4]).convert("RGB"))
        yield buffer
        buffer[:] = 0  # as a camera's loop does
        yield str(PATHS[5])

    assert_same(list(model.detect_many(inputs(), 2)), expected[:6])


def test_a_folder_stands_for_its_pictures(model, expected):
    assert_same(list(islice(model.detect_many(SHAPES / "valid", 1), len(PATHS))), expected)


@pytest.mark.parametrize("single", [str(PATHS[0]), PATHS[0], b"xy", np.zeros((8, 8, 3)), None])
def test_a_single_input_is_not_taken_apart(model, single):
    with pytest.raises(dk.DarkcliError, match="sources must be a folder, or an iterable"):
        model.detect_many(single)


@pytest.mark.parametrize("options", [{"jobs": 0}, {"executor": 4}, {"thresh": 2}, {"tile": 1}])
def test_wrong_options_are_refused_at_the_call(model, options):
    with pytest.raises(dk.DarkcliError, match=next(iter(options))):
        model.detect_many([], **options)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_bad_picture_fails_alone(model, expected, here, jobs):
    Path("cut.png").write_bytes(PATHS[0].read_bytes()[:200])
    sources = [PATHS[0], "cut.png", "missing.png", None, PATHS[1]]
    first, *errors, last = model.detect_many(sources, jobs, return_errors=True)
    assert_same([first, last], expected[:2])
    assert [type(error) for error in errors] == 3 * [dk.InputError]
    assert [error.file for error in errors[:2]] == ["cut.png", "missing.png"]

    results = model.detect_many(["cut.png", PATHS[0]], jobs)
    with pytest.raises(dk.InputError, match="cut short"):
        next(results)
    assert_same(list(results), expected[:1])


def test_a_workers_warning_comes_with_its_picture(model):
    pages, picture = io.BytesIO(), Image.open(PATHS[0])
    picture.save(pages, "TIFF", save_all=True, append_images=[picture])
    sources = [PATHS[0], pages.getvalue(), np.full(model.network.input_shape, 200, np.float32)]
    results = model.detect_many(sources, 2, return_errors=True)
    first = next(results)
    with pytest.warns(dk.DarkcliWarning, match="several frames"):
        assert next(results) == first
    assert "divide it by 255" in next(results).hint
    results.close()


def test_inputs_are_taken_only_a_little_ahead_and_dropping_the_results_ends_the_work(model):
    taken = count()
    results = model.detect_many((path for path, _ in zip(cycle(PATHS), taken)), 2)
    assert workers_of() == []
    assert len(list(islice(results, 30))) == 30 and len(workers_of()) == 2
    assert next(taken) <= 30 + 2 * batch._AHEAD
    del results


class Idle(Executor):
    """It does a task only when its result is asked for."""

    def submit(self, function, *args):
        future = Future()
        future.result = lambda: function(*args)
        return future


def test_fewer_large_inputs_are_in_flight(model, monkeypatch):
    monkeypatch.setattr(batch, "_BYTES_IN_FLIGHT", 1000)
    taken = count()
    results = model.detect_many((path for path, _ in zip(cycle(PATHS), taken)), 4, Idle())
    next(results)
    results.close()
    assert next(taken) == 5


def test_results_are_not_lost_when_the_callers_generator_fails(model, expected):
    def camera():
        yield from PATHS[:3]
        raise OSError("unplugged")

    found = []
    with pytest.raises(OSError, match="unplugged"):
        found.extend(model.detect_many(camera(), 2))
    assert_same(found, expected[:3])


def test_a_killed_worker_is_an_error(model):
    results = model.detect_many(cycle(PATHS), 2)
    next(results)
    victim = workers_of()[0]
    victim.kill()
    with pytest.raises(dk.DarkcliError, match=f"a worker was lost: process {victim.pid}") as caught:
        list(islice(results, 100))
    assert not isinstance(caught.value, dk.InputError) and list(results) == []


def test_workers_need_none_of_the_models_files(detector):
    model = dk.load(detector)
    wanted = model.detect("picture.png", thresh=0.1)
    for path in Path().glob("tiny.*"):
        path.unlink()
    found = list(model.detect_many(2 * ["picture.png"], 2, thresh=0.1))
    assert_same(found, [wanted, wanted])
    assert {d.name for d in found[0]} == {"cat", "dog"}


def test_a_script_needs_no_guard_and_files_beside_its_pictures_are_not_imported(detector):
    for name in ("numpy.py", "random.py", "signal.py"):
        Path(name).write_text("raise SystemExit('imported')")
    Path("scripts").mkdir()
    Path("scripts/run.py").write_text(
        "import darkcli\nprint('once')\n"
        "print(len(list(darkcli.load('tiny.cfg').detect_many(4 * ['picture.png'], jobs=2))))"
    )
    done = subprocess.run([sys.executable, "scripts/run.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n4\n", "")


def test_a_recurrent_model_stays_in_sequence(here, rng):
    crnn = "[crnn] output=8 hidden=8 size=3 pad=1 activation=leaky [convolutional] filters=14"
    cfg = write_model("r", TINY_DETECTOR.replace("[convolutional] filters=14", crnn, 1))
    frames = 4 * [rng.integers(0, 256, (32, 32, 3), np.uint8)]
    model = dk.load(cfg)
    wanted = [model.detect(frame, thresh=0.1) for frame in frames]
    assert wanted[0] != wanted[1]
    assert list(dk.load(cfg).detect_many(frames, 2, thresh=0.1)) == wanted


@pytest.mark.parametrize(
    "pictures, sized, processes", [(2, True, 0), (12, True, 0), (60, True, 2), (60, False, 2)]
)
def test_by_default_processes_start_only_where_they_pay(
    model, monkeypatch, pictures, sized, processes
):
    clock = count(step=0.03)  # so every picture seems to take 30 ms
    monkeypatch.setattr(batch, "perf_counter", lambda: next(clock))
    sources = islice(cycle(PATHS), pictures)
    seen = [len(workers_of()) for _ in model.detect_many(list(sources) if sized else sources)]
    assert len(seen) == pictures and seen[0] == 0 and max(seen) == processes


@pytest.mark.parametrize(
    "threads, limit, free, inputs, jobs",
    [
        (8, None, 10**11, 100, 8),
        (8, None, 10**11, 3, 3),
        (1, None, 10**11, 100, 1),
        (8, 300e6, 10**11, 100, 3),
        (8, 100e6, 10**11, 100, 1),
        (8, None, 400e6, None, 2),
    ],
)
def test_the_default_heeds_cores_memory_and_inputs(monkeypatch, threads, limit, free, inputs, jobs):
    monkeypatch.setattr(batch, "free_memory", lambda: free)
    model = dk.load(SHAPES / "shapes.cfg", WEIGHTS, threads=threads, max_memory=limit)
    assert batch.default_jobs((model,), inputs) == jobs


def test_more_jobs_than_memory_allows_are_refused():
    model = dk.load(SHAPES / "shapes.cfg", WEIGHTS, max_memory=200e6)
    with pytest.raises(dk.DarkcliError, match=r"running it in 4 processes needs .* fewer jobs="):
        list(model.detect_many(PATHS, 4))


@needs_onnx
def test_onnxruntime_gets_threads_which_end_with_the_job():
    def threads():
        return [own for own in threading.enumerate() if own.name.startswith("darkcli-worker")]

    model = dk.load(SHAPES / "shapes.cfg", WEIGHTS, engine="onnxruntime", threads=2)
    paths = [*PATHS, "missing.png", *PATHS]
    results = model.detect_many(paths, return_errors=True)
    first = next(results)
    assert threads() and not workers_of()
    found = [first, *results]
    assert isinstance(found.pop(len(PATHS)), dk.InputError)
    assert found == 2 * [model.detect(path) for path in PATHS]
    assert not threads()
