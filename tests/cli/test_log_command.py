"""`darkcli log`: what it prints, and its status."""

import gzip
import io
import json
import re
from pathlib import Path

import pytest
from rich.console import Console
from support.logs import END, alexeyab

from darkcli import inspect_log
from darkcli.cli.render.curves import echo_curves


@pytest.fixture(autouse=True)
def _logs(here):
    Path("good.log").write_text(alexeyab(1, 300, maps={100: 0.2, 200: 0.6, 300: 0.59}) + END)
    Path("bad.log").write_text(alexeyab(1, 3, nan=[2, 3]))


def test_one_log(darkcli):
    shown = darkcli("log", "good.log").stdout
    assert "60.0% at iteration 200; last 59.0%" in shown
    assert "backup/my_best.weights, saved at the best" in shown


def test_several_have_a_row_each_and_any_failure_is_status_1(darkcli):
    lines = darkcli("log", "good.log", "bad.log", status=1).stdout.splitlines()
    assert " ".join(lines[1].split()) == "good.log finished 300 1.8 60.0% 200 my_best.weights"
    assert " ".join(lines[2].split()) == "bad.log failed 3 nan - - -"
    assert re.match(r"bad.log:\d+: error R001: ", lines[4])


def test_a_log_that_cannot_be_read_does_not_hide_the_others(darkcli):
    result = darkcli("log", "none.log", "bad.log", "good.log", "--json", status=2)
    assert [json.loads(line)["first_nan"] for line in result.stdout.splitlines()] == [2, None]
    assert "none.log" in result.stderr


def test_csv_from_standard_input(darkcli):
    data = gzip.compress(alexeyab(1, 2, nan=[2], maps={1: 0.25}).encode())
    rows = darkcli("log", "-", "--format", "csv", input=data, status=1).stdout.splitlines()
    assert [row.split(",", 1)[1] for row in rows] == [
        "iteration,loss,average,rate,map",
        "1,91.0,91.0,0.001,0.25",
        "2,,,0.001,",
    ]


def test_explain(darkcli):
    assert darkcli("check", "--explain", "r003").stdout.startswith("R003 out-of-memory (error)")
    assert "no rule" in darkcli("check", "--explain", "R999", status=2).stderr


@pytest.mark.lowest
@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("names", [["good.log"], ["bad.log", "good.log"]])
def test_the_chart_fits_a_terminal_and_spans_the_series(encoding, names):
    screen = io.TextIOWrapper(io.BytesIO(), encoding)
    echo_curves(Console(file=screen, width=80), [inspect_log(name) for name in names])
    screen.seek(0)
    lines = screen.read().splitlines()
    assert len(lines) == 14 and max(map(len, lines)) == 80
    assert lines[-1].split() == ["0", "150", "300"] * 2
    top = next(line for line in lines if "60%" in line)
    assert top.lstrip().startswith("91" if names[1:] else "68.8")  # which is the mean of two
    assert re.search("60%.*[*\u2580-\u259f]", top)
