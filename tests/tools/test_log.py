"""Reading training logs, and the rules about them."""

import gzip
import io
import json
import os
import random
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import logs
from support.logs import BEGIN, END, HEAD, NO_LABEL, NO_MEMORY, START, alexeyab, loss_at

from darkcli import DarkcliError, inspect_log
from darkcli.darknet.logs import text as log_text
from darkcli.project.logs import find_logs
from darkcli.tools.log.rules import log_rules

MAPS = {100: 0.2, 200: 0.6, 300: 0.595}
HEALTHY = alexeyab(1, 300, maps=MAPS, total=300) + END


def read(text):
    return inspect_log(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def series(log):
    return [(p.iteration, p.loss) for p in log.loss], {p.iteration: p.map for p in log.map}


def losses(iterations):
    return [(n, loss_at(n)) for n in iterations]


def saved(log):
    return {
        checkpoint.path.removeprefix("backup/my"): checkpoint.iteration
        for checkpoint in log.checkpoints
    }


def notebook(*outputs):
    cells = [{"cell_type": "markdown", "source": [alexeyab(900, 901)]}]
    for text in outputs:
        cells.append({"outputs": [{"data": {"image/png": ""}}, {"text": text.splitlines(True)}]})
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


FORMS = {
    "plain": HEALTHY,
    "crlf": HEALTHY.replace("\n", "\r\n"),
    "cr": HEALTHY.replace("\n", "\r"),
    "bom": HEALTHY.encode("utf-8-sig"),
    "powershell": HEALTHY.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": HEALTHY.encode("utf-16-le"),
    "gzip": gzip.compress(HEALTHY.encode()),
    "gzip of utf-16": gzip.compress(HEALTHY.encode("utf-16")),
    "timestamps": HEALTHY.replace("\n", "\n2024-05-01T12:00:01.5Z "),
    "nohup": "nohup: ignoring input\n" + HEALTHY,
    "stray bytes": HEALTHY.encode().replace(b"Loaded", b"\xff\xe9\nLoaded"),
    "notebook": notebook(
        "make: done\n", HEALTHY, logs.detector_map(0.9), "Couldn't open file: x\n"
    ),
    "then detector map": HEALTHY
    + START.replace("= 1 ", "= 0 ")
    + logs.detector_map(0.9)
    + NO_MEMORY,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_reads_the_same_however_it_was_saved(form):
    log = read(FORMS[form])
    assert series(log) == (losses(range(1, 301)), MAPS)
    assert (log.fork, log.state, log.max_batches, log.diagnostics) == (
        "alexeyab",
        "finished",
        300,
        [],
    )
    assert saved(log) == {
        "_best.weights": 200,
        "_250.weights": 250,
        "_last.weights": 300,
        "_final.weights": 300,
    }
    assert (log.best.map, log.best.checkpoint.path) == (0.6, "backup/my_best.weights")
    assert log.account() == "finished at iteration 300; average loss 1.8; best mAP 60.0% at 200"


@pytest.mark.parametrize(
    "middle", ["", "last=9.00%, best=9.00%, next=700, ", "last=none, best=none, mAP=100, "]
)
def test_hank_ai_and_its_later_detector_map(middle):
    later = logs.HANK_AI_START + "-> mean average precision (mAP@0.50)=99.00%\n"
    log = read(logs.hank_ai(25, {10: 0.25, 20: 0.3125}, middle) + later)
    assert series(log) == (losses(range(1, 26)), {10: 0.25, 20: 0.3125})
    assert (log.fork, log.diagnostics) == ("hank-ai", [])
    assert log.progress() == "unfinished at iteration 25 of 1,000 (2%), with 3 hours left"


def test_a_path_keeps_its_letters():
    log = read(HEALTHY.replace("backup/", "/content/My Drive/备份/"))
    assert log.best.checkpoint.path == "/content/My Drive/备份/my_best.weights"


def test_a_classifier():
    log = read("7, 0.320: 2.277699, 2.300000 avg, 0.019603 rate, 0.140252 seconds, 224 images\n")
    assert log.loss[0].to_dict() == {
        "iteration": 7,
        "loss": 2.277699,
        "average": 2.3,
        "rate": 0.019603,
    }


def test_several_gpus():
    assert series(read(alexeyab(4, 40, step=4)))[0] == losses(range(4, 41, 4))
    in_fours = [1, 2, 3, 4, 17, 18, 19, 20]
    log = read(logs.pjreddie(in_fours, batch=256))
    assert (log.fork, series(log)[0], log.diagnostics) == ("pjreddie", losses(in_fours), [])


@pytest.mark.parametrize(
    "stderr",
    [
        "Saving weights to backup/my.backup\nSaving weights to backup/my_100.weights\n",
        HEAD.format(0.5) * 2 + " total_bbox = 74, rewritten_bbox = 0.000000 % \n",
        "\n Tensor Cores are used.\n" * 2,
    ],
)
def test_a_line_may_be_torn_anywhere(stderr):
    text = logs.pjreddie(range(97, 103))
    for at in range(text.index("99:"), text.index("100:")):
        log = read(text[:at] + stderr + text[at:])
        assert series(log)[0] == losses(range(97, 103)), at
        assert list(saved(log).values()) == [100, 100] * ("Saving" in stderr)


def test_the_end_of_a_number_that_something_else_tore_is_no_restart():
    log = read(logs.pjreddie(range(1420, 1426)).replace("1423:", "14libpng warning\n23:"))
    assert series(log)[0] == losses([1420, 1421, 1422, 1424, 1425])


def test_a_growing_log_never_gives_half_a_number():
    text = alexeyab(99, 101, maps={100: 0.654321})
    for end in range(text.index(" 100:"), len(text), 3):
        log = read(text[:end])
        found, maps = series(log)
        assert found == losses(range(99, log.last_iteration + 1))
        assert maps in ({}, {100: 0.654321}) and log.state == "unfinished"
        assert log.time_left in (None, "2.5 hours")


def test_a_resumed_run_replaces_what_came_after_its_checkpoint():
    first = alexeyab(1, 260, maps={100: 0.2, 250: 0.0}, nan=range(230, 261)) + NO_MEMORY
    log = read(first + alexeyab(201, 220))
    assert series(log) == (losses(range(1, 221)), {100: 0.2})
    assert (log.resumed_at, log.first_nan, log.diagnostics) == ([201], None, [])
    assert log.loss[200].average == loss_at(201)
    assert saved(log) == {"_best.weights": 100, "_last.weights": 200}


def test_a_restart_is_seen_in_a_log_of_iteration_lines_alone():
    lines = (alexeyab(1, 150) + alexeyab(101, 120)).split("\n")
    log = read("".join(f"{line}\n" for line in lines if "avg" in line))
    assert (series(log)[0], log.resumed_at) == (losses(range(1, 121)), [101])


def test_another_model_in_a_notebook_does_not_continue_the_first():
    log = read(notebook(HEALTHY, alexeyab(495, 505, maps={500: 0.1}).replace("/my_", "/tiny_")))
    assert (series(log), log.diagnostics) == ((losses(range(495, 506)), {500: 0.1}), [])


def test_a_best_map_that_colab_cut_off_is_still_the_best():
    log = read(notebook(HEALTHY[HEALTHY.index(" 280: ") :]))
    assert (log.best.map, log.best.iteration, series(log)[1]) == (0.6, None, {300: 0.595})


def test_the_nearest_checkpoint_is_one_that_was_not_overwritten():
    log = read(alexeyab(1, 400, maps={300: 0.8, 400: 0.7}) + alexeyab(401, 500, maps={500: 0.6}))
    assert (log.best.iteration, log.best.checkpoint.path) == (300, "backup/my_250.weights")


@pytest.mark.parametrize("word", ["nan", "-nan(ind)", "inf", "-1.#IND00"])
def test_each_spelling_of_nan(word):
    log = read(alexeyab(1, 9, nan=range(5, 10)).replace("-nan", word))
    assert (log.first_nan, log.to_dict()["loss"][4]["loss"]) == (5, None)


def scored(*scores):
    maps = {10 * (place + 1): score for place, score in enumerate(scores)}
    return alexeyab(1, max(maps), maps=maps, total=max(maps)) + END


HANK_AI_ERROR = logs.HANK_AI_START + BEGIN + "* Error message:  \x1b[1;31m{}\x1b[0m\n"
FAULTS = [
    ("R001 error", alexeyab(1, 320, nan=range(280, 321)), "resume from backup/my_250.weights"),
    ("R001 error", alexeyab(1, 120, nan=range(50, 121), maps={100: 0}), "from the start"),
    ("R001 warning", alexeyab(1, 40, nan=[5]), "iteration 5, and recovered"),
    ("R002 error", alexeyab(1, 5, each=NO_LABEL * 64 + HEAD.format(0)), "means nothing"),
    ("R002 warning", alexeyab(1, 5, each=NO_LABEL * 2 + HEAD.format(0)), "10 times"),
    ("R002 warning", alexeyab(1, 5, each=NO_LABEL * 70 + HEAD.format(0.4)), "background"),
    ("R002 error", HANK_AI_ERROR.format('failed to open annotation file "a.txt"'), "label file"),
    ("R003 error", START + NO_MEMORY, "GPU memory before its first iteration"),
    ("R003 error", alexeyab(1, 9) + NO_MEMORY, "after iteration 9"),
    ("R003 error", "layer     filters    size\n    0 CUDA Error: out of memory\n", "subdivisions"),
    ("R003 error", HANK_AI_ERROR.format("CUDA memory allocation failed (1.2 GiB)."), "GPU memory"),
    (
        "R003 error",
        START + "Darknet error location: a.c\nCalloc error - possibly out of CPU RAM\n",
        "of memory",
    ),
    ("R004 error", logs.TABLE + "Saving weights to backup/my_final.weights\n" + BEGIN, "-clear"),
    ("R004 error", HEALTHY + START + BEGIN + END, "max_batches"),
    ("R005 error", logs.pjreddie(range(1, 5), batch=1), "batch=64"),
    ("R005 error", "Error: You set incorrect value batch=1 for Training!\n", "batch=64"),
    (
        "R005 error",
        HANK_AI_ERROR.format("batch size should not be set to 1 for training"),
        "batch=64",
    ),
    ("R006 error", START + BEGIN + "Couldn't open file: train.txt\n", "train.txt"),
    ("R006 error", alexeyab(1, 3) + "Segmentation fault (core dumped)\n", "after iteration 3"),
    ("R006 error", logs.pjreddie([1]) + 'Cannot load image "a.jpg"\n', "a.jpg"),
    ("R006 error", HANK_AI_ERROR.format("no training images"), "iteration: no training images"),
    ("R007 error", scored(0, 0, 0), "still 0"),
    ("R101 warning", alexeyab(1, 3, each="Cannot load image a.jpg\n"), "3 times"),
    ("R101 warning", alexeyab(1, 3, each="\n Wrong annotation: w = 2.0, file: a.txt\n"), "range"),
    ("R101 warning", alexeyab(1, 3, each=" Very small path to the image:  \n"), "blank line"),
    (
        "R102 warning",
        scored(0.4, 0.7, 0.8, 0.76, 0.72, 0.7, 0.66),
        "80.0% at iteration 30 to 66.0%",
    ),
    ("R103 note", scored(0.1, 0.2, 0.3, 0.4), "from 30.0% to 40.0%"),
    (
        "R104 warning",
        alexeyab(1, 100, maps={100: 0.8}) + alexeyab(101, 110, maps={110: 0.7}),
        "80.0% at iteration 100 was overwritten with 70.0%",
    ),
]


@pytest.mark.parametrize("kind, text, says", FAULTS, ids=[kind for kind, *_ in FAULTS])
def test_a_fault_fires_its_rule_and_no_other(kind, text, says):
    log = read(text)
    (found,) = log.diagnostics
    assert f"{found.code} {found.severity.value}" == kind
    assert says in f"{found.message} {found.hint}"
    assert log.passed() == (not kind.endswith("error"))
    if found.line:
        assert found.source[:8] in text.split("\n")[found.line - 1]


def test_every_rule_has_an_example():
    assert {rule.code for rule in log_rules()} == {kind.split()[0] for kind, *_ in FAULTS}


SOUND = {
    "a lucky peak": scored(0.5, 0.7, 0.8, 0.71, 0.7, 0.72, 0.71),
    "one bad score": scored(0.5, 0.7, 0.71, 0.7, 0.7, 0.7, 0.5),
    "rising but not at its end": alexeyab(1, 30, maps={10: 0.1, 20: 0.2, 30: 0.3}),
    "zero early on": alexeyab(1, 30, maps={10: 0, 20: 0, 30: 0}),
    "a better best after a restart": alexeyab(1, 100, maps={100: 0.7})
    + alexeyab(101, 120, maps={110: 0.6, 120: 0.8}),
    "more subdivisions helped": START + NO_MEMORY + HEALTHY,
    "advice": alexeyab(1, 3, each=" If error occurs - run training with flag: -dont_show \n"),
    "just started": START + BEGIN,
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_run_is_not_accused(case):
    assert read(SOUND[case]).diagnostics == []


def test_recorded_logs_have_only_their_own_faults(shared):
    codes = {"diverged": ["R001"], "no-labels": ["R002"], "finished-weights": ["R004"]}
    for case in json.loads((shared / "logs/index.json").read_text()):
        log = inspect_log(shared / "logs" / case["file"])
        expected = codes.get(case["file"].removeprefix("alexeyab-").removesuffix(".log.gz"), [])
        assert [found.code for found in log.diagnostics] == expected
        assert (log.fork, len(log.loss)) == (case["fork"], case["iterations"])


@pytest.mark.parametrize(
    "data, says",
    [
        (b"", "no output of Darknet's training"),
        (START.replace("= 1 ", "= 0 ") + NO_MEMORY, "no output"),
        (HEAD.format(0.5) + END, "2>&1"),
        (notebook("hello\n"), "cell that trains"),
        (notebook(HEALTHY)[:5000], "not a whole Jupyter notebook"),
        ('{"cells": [1]}', "not a whole Jupyter notebook"),
        (FORMS["gzip"][:-99], "cut short"),
        (b"<!DOCTYPE html><html>", "an HTML page"),
        (bytes(range(256)), "binary"),
    ],
    ids=range(9),
)
def test_what_is_no_log_is_refused(data, says):
    with pytest.raises(DarkcliError, match=says):
        read(data)


def test_a_notebook_has_a_limit(monkeypatch):
    monkeypatch.setattr(log_text, "MAX_NOTEBOOK_BYTES", 2000)
    with pytest.raises(DarkcliError, match="limit"):
        read(FORMS["notebook"])


PIECES = sorted({line for _, text, _ in FAULTS for line in text.splitlines(True)[-6:]})


@given(st.integers(0, 2**32))
def test_any_jumble_of_lines_gives_a_rising_series_or_a_refusal(seed):
    rng = random.Random(seed)
    pieces = [piece[: rng.choice([None, None, 30])] for piece in rng.choices(PIECES, k=60)]
    try:
        log = read("".join(pieces))
    except DarkcliError:
        return
    iterations = [point.iteration for point in log.loss]
    assert iterations == sorted(set(iterations))
    assert {point.iteration for point in log.map} <= set(iterations)
    assert json.dumps(log.to_dict(), allow_nan=False) and log.account()


def test_logs_are_found_by_what_they_hold_and_the_newest_is_first(here):
    Path("obj").mkdir()
    for number in range(300):
        Path(f"obj/{number}.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    Path("train.txt").write_text("obj/1.jpg\n")
    Path("make.log").write_text("gcc -c a.c\n")
    Path("detect.log").write_text(START.replace("= 1 ", "= 0 "))
    Path("broken.ipynb").write_text('{"cells": ')
    Path("runs").mkdir()
    found = {
        "nohup.out": HEALTHY.encode(),
        "obj/train_log.txt": logs.pjreddie([1]).encode(),
        "runs/monday.txt": FORMS["powershell"],
        "colab.ipynb": notebook("inflating\n" * 20_000, HEALTHY).encode(),
        "train.log.1.gz": FORMS["gzip"],
    }
    for age, (name, data) in enumerate(found.items()):
        Path(name).write_bytes(data)
        os.utime(name, (1e9 - age, 1e9 - age))
    assert find_logs(".") == [str(Path(name)) for name in found]
    assert inspect_log(".").file == "nohup.out"
