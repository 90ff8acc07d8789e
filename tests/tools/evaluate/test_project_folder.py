"""A project's folder in place of its files, for `eval` and `report`."""

import json
import shutil
from pathlib import Path

import pytest
from support import SHAPES

import darkcli as dk

EARLY, _, FINAL = json.loads((SHAPES / "scores.json").read_text())[:3]

pytestmark = pytest.mark.filterwarnings("ignore::darkcli.DarkcliWarning")


@pytest.fixture
def project(here):
    """Below the working directory, which has other names, and with a backbone in it."""
    shutil.copytree(SHAPES, "far/shapes", ignore=shutil.ignore_patterns("train", "*_2000.*"))
    shutil.copy("far/shapes/backup/shapes_1000.weights", "far/shapes/shapes.conv.3")
    Path("shapes.names").write_text("cat\ndog\nfox\n")
    return Path("far/shapes")


def scores(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def has_scores(page):
    return '"scores":{' in Path(page).read_text("utf-8")


def test_all_checkpoints_are_ranked_from_another_folder(darkcli, project):
    found = scores(darkcli("eval", project, "--json"))
    assert [own["map"] for own in found] == pytest.approx([FINAL["map"], EARLY["map"]], abs=2e-6)
    assert found[0]["classes"][0]["name"] == "disc"


def test_named_weights_win_over_the_projects(darkcli, project):
    shutil.move(project / "backup/shapes_1000.weights", "other.weights")
    (found,) = scores(darkcli("eval", project, "other.weights", "--json"))
    assert found["map"] == pytest.approx(EARLY["map"], abs=2e-6)


def test_stored_results_take_only_the_labels_of_a_project(darkcli, project):
    Path("none.json").write_text("[]")
    (found,) = scores(darkcli("eval", project, "--results=none.json", "--json"))
    assert (found["map"], found["objects"]) == (0, FINAL["objects"])


def test_several_projects_are_named(darkcli, project):
    shutil.copytree(project, "far/second")
    said = darkcli("eval", "far", status=2).stderr
    assert str(project / "shapes.data") in said and str(Path("far/second/shapes.data")) in said


def test_the_library_takes_a_folder(project):
    assert dk.evaluate(project, jobs=1).map == pytest.approx(FINAL["map"], abs=2e-6)
    early = project / "backup/shapes_1000.weights"
    (only,) = dk.rank_checkpoints(project, checkpoints=early, jobs=1).evaluations
    assert only.map == pytest.approx(EARLY["map"], abs=2e-6)
    assert dk.report(project, "r.html", jobs=1).weights.endswith("shapes_final.weights")
    assert has_scores("r.html")


def test_a_report_has_the_scores_and_a_picture_beside_them(darkcli, project):
    darkcli("report", project, project / "valid/0004.png", "-o", "r.html")
    assert has_scores("r.html") and '"name":"0004.png"' in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize("kept", [["shapes.cfg"], ["shapes.cfg", "backup"]])
def test_without_labels_a_report_is_about_the_model(darkcli, project, kept):
    Path("bare").mkdir()
    for name in kept:
        shutil.move(project / name, "bare")
    darkcli("report", "bare", "-o", "command.html")
    written = dk.report("bare", "library.html")
    assert (written.weights is None) == ("backup" not in kept)
    for page in ("command.html", "library.html"):
        assert '"cfg":"shapes.cfg"' in Path(page).read_text("utf-8") and not has_scores(page)
