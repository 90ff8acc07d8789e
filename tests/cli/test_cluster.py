"""--cluster, on a real scheduler and workers that listen on loopback and cannot see the files."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SHAPES, TINY_CLASSIFIER, write_model
from support.processes import wait_until

import darkcli as dk

distributed = pytest.importorskip("distributed")
from darkcli.batch import cluster as dask_pool  # noqa: E402

pytestmark = pytest.mark.lowest
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
MODEL = ["shapes.cfg", "shapes_final.weights"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.file = folder, stack, folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0")
        wait_until(lambda: self.file.exists() and self.file.read_text().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def start(self, *args):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *args, *LOOPBACK, "--scheduler-file", self.file],
            cwd=self.folder,
            env=os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)},
            stderr=subprocess.DEVNULL,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_worker(self, wait=True):
        before = set(self.client.nthreads())
        worker = self.start("worker", "--no-nanny", "--nthreads", "1")
        wait_until(lambda: not wait or set(self.client.nthreads()) - before)
        return worker


@contextmanager
def started(folder):
    with ExitStack() as stack:
        yield Cluster(folder, stack)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as own:
        own.add_worker()
        own.add_worker()
        yield own


@pytest.fixture
def project(here):
    for path in (SHAPES / "shapes.cfg", SHAPES / "shapes.names", SHAPES / "backup" / MODEL[1]):
        shutil.copy(path, ".")
    shutil.copytree(SHAPES / "valid", "valid")
    Path("valid/0001.png").write_text("no picture")
    return sorted(Path("valid").glob("*.png"))[2:]


@pytest.mark.parametrize(
    "args",
    [
        ["detect", *MODEL, "--json", "--draw", "drawn"],
        ["classify", "c.cfg", "--format", "csv"],
        ["forward", "c.cfg", "--json"],
        ["eval", *MODEL, "--json"],
    ],
    ids=lambda args: args[0],
)
def test_the_output_is_the_same_as_here(darkcli, project, cluster, args):
    write_model("c", TINY_CLASSIFIER)
    outputs = []
    for where in (["--jobs", 1], ["--cluster", cluster.address]):
        shutil.rmtree("drawn", ignore_errors=True)
        done = darkcli(*args, "valid", "--threads", 1, *where, status=2)
        drawn = {path.name: path.read_bytes() for path in Path().glob("drawn/*")}
        outputs.append((done.stdout, done.stderr, drawn))
    assert outputs[0] == outputs[1] and len(outputs[0][0]) > 1000


def test_a_video_gives_the_same_results_and_drawing(darkcli, project, cluster):
    from support.clips import write_clip

    write_clip(
        "clip.mp4", [np.array(Image.open(p).convert("RGB").resize((160, 120))) for p in project]
    )
    outputs = []
    for where in (["--jobs", 1], ["--cluster", cluster.address]):
        done = darkcli(
            "detect", *MODEL, "clip.mp4", "--json", "--draw=a.mp4", "--threads=1", *where
        )
        outputs.append((done.stdout, done.stderr, Path("a.mp4").read_bytes()))
    assert outputs[0] == outputs[1] and outputs[0][0].count("class_id") > len(project)


def models_held(client):
    code = "len(__import__('darkcli.batch.workers', fromlist='_')._MODELS)"
    return list(client.run(eval, code).values())


def test_the_model_goes_once_and_few_tasks_are_in_flight(project, cluster, monkeypatch):
    model, client, sent, held = dk.load(*MODEL, threads=1), cluster.client, [], []
    submit = client.submit

    def spy(function, token, parcel, model, **options):
        sent.append(model)
        return submit(function, token, parcel, model, **options)

    monkeypatch.setattr(client, "submit", spy)
    for done, found in enumerate(model.detect_many(project, executor=client)):
        assert found == model.detect(project[done]) and len(sent) <= done + 6
        held = held or models_held(client)
    assert sent == len(project) * [None] and held == [1, 1] and models_held(client) == [0, 0]


def test_a_model_can_be_shipped_by_hand(project, cluster):
    model, client = dk.load(*MODEL, threads=1), cluster.client
    shipped = client.scatter(model, broadcast=True)
    jobs = [client.submit(dk.Model.detect, shipped, path.read_bytes()) for path in project[:4]]
    assert client.gather(jobs) == [model.detect(path) for path in project[:4]]


def test_lost_workers_cost_no_result(project, tmp_path_factory, monkeypatch):
    model, paths = dk.load(*MODEL, threads=1), list(islice(cycle(project), 90))
    with started(tmp_path_factory.mktemp("losses")) as cluster:
        first, second = cluster.add_worker(), cluster.add_worker()
        results = model.detect_many(paths, executor=cluster.client)
        found = list(islice(results, 20))
        first.kill()
        found += islice(results, 20)
        second.kill()  # now no worker has the model
        third = cluster.add_worker(wait=False)
        found += results
        assert found == [model.detect(path) for path in paths]

        third.kill()
        monkeypatch.setattr(dask_pool, "PATIENCE_SECONDS", 0)
        wait_until(lambda: not cluster.client.nthreads())
        with pytest.raises(dk.DarkcliError, match="the cluster has had no worker"):
            list(model.detect_many(paths, executor=cluster.client))


def test_a_worker_without_darkcli_is_explained(darkcli, project, tmp_path_factory):
    with started(tmp_path_factory.mktemp("bare")) as cluster:
        cluster.add_worker()
        cluster.client.run(exec, "import sys; sys.modules['darkcli'] = None")
        errors = darkcli("detect", *MODEL, "valid", "--cluster", cluster.address, status=2).stderr
    assert (
        "error: on the cluster: " in errors and "for the scheduler and for every worker" in errors
    )


def test_a_lost_scheduler_is_an_error(project, tmp_path_factory):
    Path("list.txt").write_text(5000 * f"{project[0]}\n")
    with started(tmp_path_factory.mktemp("scheduler")) as cluster:
        cluster.add_worker()
        cluster.client.close()
        args = ["detect", *MODEL, "--list", "list.txt", "--cluster", cluster.address]
        impatient = f"import {dask_pool.__name__} as c; c.CONNECTING_SECONDS = 3"
        with subprocess.Popen(
            [sys.executable, "-c", f"{impatient}; from darkcli.cli import main; main()", *args],
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as child:
            child.stdout.readline()
            cluster.scheduler.kill()
            errors = child.communicate(timeout=100)[1]
    assert errors == "error: the connection to the cluster's scheduler was lost\n"
    assert child.returncode == 2


def test_an_address_that_is_none(darkcli, detector):
    errors = darkcli("detect", "picture.png", "--cluster", "no://127.0.0.1:x", status=2).stderr
    assert "cannot reach a cluster at no://127.0.0.1:x" in errors


def test_without_the_extra_the_install_command_is_given(darkcli, detector, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    errors = darkcli("detect", "picture.png", "--cluster", "tcp://127.0.0.1:1", status=2).stderr
    assert 'pip install "dask[distributed]"' in errors
