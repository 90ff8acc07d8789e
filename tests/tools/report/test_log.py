"""The training curves, and the log's findings."""

from pathlib import Path

import numpy as np
import pytest
from support.logs import NO_MEMORY, START, alexeyab, pjreddie
from support.reports import PHONE, facts_in, rectangles

import darkcli as library
from darkcli.tools.report.log import curve, nan_spans


def test_a_long_curve_is_not_aliased_and_keeps_its_spike_and_its_nan():
    iterations = np.arange(1, 500_001)
    loss = np.where(iterations % 2, 1.0, 3.0)
    loss[123_456], loss[200_000], loss[400_000:] = 50, np.inf, np.nan
    points = curve(iterations, loss, loss)
    drawn = list(filter(None, points))
    assert len(points) == 300 and drawn == points[: len(drawn)]
    assert [point["mean"] for point in drawn] == pytest.approx([2] * len(drawn), abs=0.03)
    assert sorted(point["most"] for point in drawn)[-2:] == [3, 50]
    assert drawn[-1]["iteration"] == pytest.approx(400_000, abs=1700)
    assert nan_spans(iterations, loss) == [[200_001, 200_001], [400_001, 500_000]]


def test_the_checkpoints_the_best_and_nan_are_where_they_happened(report, detector):
    text = alexeyab(1, 1000, maps={250: 0.2, 500: 0.6, 750: 0.4}, nan=range(800, 1001))
    Path("nohup.out").write_text(text.replace("backup/", "/drive/Secret Buyer/"))
    page = report("tiny.cfg", "nohup.out", window=PHONE)

    said = page.inner_text("#log")
    assert "The best mAP is 60.0%, at iteration 500" in said
    assert "NaN at iteration 800" in said and "…/my_750.weights" in said
    assert "Secret" not in Path("r.html").read_text("utf-8")
    chart = page.locator("#log svg").last

    def middle(locator):
        (box,) = rectangles(locator)
        return box["x"] + box["width"] / 2

    at_250, at_500 = (middle(chart.locator(".saved", has_text=f"my_{n}.")) for n in (250, 500))
    assert middle(chart.locator("circle")) == pytest.approx(at_500, abs=0.5)
    assert middle(chart.locator(".error")) == pytest.approx(at_500 + 1.6 * (at_500 - at_250), abs=1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("text", "charts", "says"),
    [
        (pjreddie([7]), 1, "at iteration 7"),
        (alexeyab(1, 20, nan=range(21)), 1, "NaN at iteration 1"),
        (START + NO_MEMORY, 0, "out of GPU memory"),
    ],
    ids=["one iteration", "only NaN", "no iteration"],
)
def test_a_log_with_little_to_draw(report, detector, text, charts, says):
    Path("run.7b").write_text(text)
    page = report("--log", "run.7b")
    assert says in page.inner_text("#log") and page.locator("#log svg").count() == charts


def test_a_folder_gives_its_log_unless_one_is_named(facts, detector):
    Path("train.log").write_text(alexeyab(1, 30))
    assert facts(".")["log"]["iterations"] == [1, 30]
    library.report(".", "python.html")
    assert facts_in("python.html")["log"]["iterations"] == [1, 30]
    Path(".old").write_text(alexeyab(1, 20))
    assert facts(".", "--log", ".old")["log"]["iterations"] == [1, 20]


def test_what_is_no_log_gets_a_page_that_says_so_and_a_log_is_never_replaced(facts, detector):
    Path("notes.log").write_text("nothing\n")
    page = facts("--log", "notes.log", status=2)
    assert [failure["part"] for failure in page["failures"]] == ["training curves"]
    Path("train.log").write_text(alexeyab(1, 3))
    with pytest.raises(library.DarkcliError, match="also an input"):
        library.report(".", "train.log", overwrite=True)
