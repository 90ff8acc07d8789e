"""The page of a project's folder opens with the verdict of `inspect`."""

import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support import SHAPES
from support.logs import alexeyab
from support.reports import PHONE, facts_in, in_sight

import darkcli as library
from darkcli.tools.evaluate.ranking import Evaluator
from darkcli.tools.inspect import parts

BEST = "backup/shapes_final.weights"


@pytest.fixture
def home(here):
    """The example project with one checkpoint, away from the working directory."""
    ignored = shutil.ignore_patterns("*000.weights")
    return Path(shutil.copytree(SHAPES, "Secret Buyer/hush", ignore=ignored))


def test_it_is_the_verdict_of_inspect_and_its_commands_run(darkcli, report, home, monkeypatch):
    (home / "backup/shapes_last.weights").write_bytes((home / BEST).read_bytes()[:9000])
    (home / "nohup.out").write_text(alexeyab(1, 50, nan=range(40, 51)).replace("my_", "shapes_"))
    listed = home / "valid.txt"
    listed.write_text(listed.read_text().replace("valid/", "/content/Covert Ops/valid/"))
    page = report(home, "-j1", window=PHONE)

    assert not re.search("secret|buyer|hush|covert|pytest", page.inner_text("body"), re.I)
    assert in_sight(page.locator("#verdict .lead-line"))
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    monkeypatch.chdir(home)
    found = library.inspect_project()
    assert page.inner_text(".lead-line").lower() == f"{found.verdict}.".lower()
    assert page.locator("#verdict dd").all_inner_texts() == list(found.facts.values())
    codes = re.findall(r"(?:error|warning) ([A-Z]\d+)", page.inner_text("main"))
    assert sorted(codes) == sorted({own.code for own in found.diagnostics}) and "R001" in codes
    commands = page.locator("#verdict .command code").all_inner_texts()
    wanted = [step.command for step in found.next_steps if step.command]
    assert commands == [own for own in wanted if " report " not in own and "--fixes" not in own]
    darkcli(*shlex.split(commands[0])[1:])
    page.locator("#verdict .command button").first.click()
    assert page.evaluate("getSelection().toString()") == commands[0]


def test_warnings_name_the_folder_as_it_was_typed(darkcli, home):
    (home / "valid/0003.png").write_text("broken")
    said = darkcli("report", home, "-j1", "-o", "r.html", status=2).stderr
    assert f"warning: {home / 'valid/0003.png'}: " in said


def test_nothing_is_run_twice(home, monkeypatch):
    (home / "train.log").write_text(alexeyab(1, 30))
    calls = Counter()
    owners = {"check_bundle": parts, "inspect_dataset": parts, "inspect_log": parts}
    owners["rank"] = Evaluator

    def counting(name, function):
        return lambda *args, **options: calls.update([name]) or function(*args, **options)

    for name, owner in owners.items():
        monkeypatch.setattr(owner, name, counting(name, getattr(owner, name)))
    library.report(home, "r.html", jobs=1)
    assert calls == dict.fromkeys(owners, 1)


@pytest.mark.parametrize(
    ("file", "text", "status", "says"),
    [
        (BEST, None, 0, "darknet detector train shapes.data shapes.cfg"),
        (BEST, "cut", 0, "1 cannot be run"),
        ("shapes.names", None, 0, "error D102"),
        ("shapes.names", "a\nb\nc\nd\n", 2, "scoring failed"),
        ("shapes.data", "classes=3\nbackup = /gone/Secret (2)/runs/\n", 0, "(backup = …): "),
        ("shapes.data", None, 0, "backup/shapes_final.weights shapes.names"),
        ("shapes.cfg", "[net]\nwidth=32\nheight=32\nchannels=3\n[route]\nlayers=5\n", 2, "line 6"),
    ],
)
def test_a_project_that_lacks_something(report, home, file, text, status, says):
    (home / file).write_text(text) if text else (home / file).unlink()
    assert says in report(home, "-j1", status=status).inner_text("#verdict")
    assert not re.search("Secret|hush", json.dumps(facts_in()["verdict"]))


def test_a_new_folder_beside_the_project_does_not_give_its_name_away(facts, home):
    (home / "shapes.data").unlink()
    (home / BEST).unlink()
    verdict = json.dumps(facts(home)["verdict"])
    assert "-o ../clean" in verdict and not re.search("Secret|hush", verdict)


def test_another_cfgs_log_is_not_drawn_unless_it_is_named(facts, detector):
    Path("train.log").write_text(alexeyab(1, 300, maps={250: 0.2}))
    page = facts(".")
    assert page["log"] is None and "another model's" in dict(page["verdict"]["facts"])["Training"]
    assert facts(".", "train.log")["log"]["iterations"] == [1, 300]


def test_scores_that_were_asked_for_and_named_weights(darkcli, facts, home):
    assert "verdict" not in facts(home, home / BEST, "-j1")
    Path("r.html").unlink()
    (home / BEST).unlink()
    assert (
        "nothing could be scored"
        in darkcli("report", home, "--eval", "-o", "r.html", status=2).stderr
    )


def test_an_export_alone_gives_the_pictures(facts):
    shutil.copy(SHAPES / "valid/0049.png", ".")
    Path("task.xml").write_text(
        '<annotations><version>1.1</version><image id="0" name="0049.png" width="128" height="128">'
        '<box label="disc" xtl="36" ytl="46" xbr="63" ybr="68"/></image></annotations>'
    )
    model = SHAPES / "shapes.cfg", SHAPES / BEST, SHAPES / "shapes.names"
    page = facts("--eval", *model, "0049.png", "--labels", "task.xml", "-j1")
    assert page["scores"]["objects"] == 1 and page["picture"]["name"] == "0049.png"
