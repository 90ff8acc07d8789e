"""The docs are current: generated pages, links, and examples that really run."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import ROOT, needs_onnx, write_cfg

from darkcli.cli.app import SECTIONS, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = [name for names in SECTIONS.values() for name in names]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def replay(session):
    """Run each `$` line. Its output must be as shown, where `...` stands for any lines."""
    prelude = f'darkcli() {{ {shlex.quote(sys.executable)} -m darkcli "$@"; }}; '
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", session, re.M):
        env = {**os.environ, "COLUMNS": "80"}
        done = subprocess.run(
            ["sh", "-c", prelude + command], capture_output=True, text=True, env=env
        )
        assert done.returncode == ("error" in shown), f"{command}\n{done.stderr}"
        pattern = "(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
        assert re.fullmatch(pattern, done.stdout), f"{command}\n{done.stdout}"


def test_generated_pages_are_not_stale():
    for name, text in runpy.run_path(str(ROOT / "scripts/make_docs.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run scripts/make_docs.py"


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_readmes_commands(here):
    sessions = [s for s in blocks("README.md", "console") if "yolo-fastest" not in s]
    assert sessions
    for session in sessions + blocks("docs/running.md", "console"):
        replay(session)


@needs_onnx
def test_the_readmes_commands_on_a_trained_model(here, shared):
    for path in (*shared.glob("trained/yolo-fastest/yolo-fastest.*"), shared / "pictures/dog.jpg"):
        shutil.copy(path, here)
    (session,) = (s for s in blocks("README.md", "console") if "yolo-fastest" in s)
    replay(session)


def test_the_python_page_runs_and_detects_on_a_dask_cluster(detector):
    shutil.copy("picture.png", "second.png")
    setup, *rest = blocks("docs/python.md", "python")
    Path("page.py").write_text(
        "\n".join([setup, *rest, "if __name__ == '__main__': print(*results)"])
    )
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("picture.png second.png\n")


def test_the_architecture_pages_layer_works(here):
    write_cfg("m.cfg", "[net] inputs=2 [gain] factor=3")
    use = (
        "import darkcli; print(darkcli.load('m.cfg', random_weights=True).forward([1, 2])[0].flat)"
    )
    (code,) = blocks("docs/architecture.md", "python")
    assert subprocess.check_output([sys.executable, "-c", code + use], text=True) == "[3. 6.]\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_examples_that_parse(darkcli, name):
    examples = re.findall(rf"^ +darkcli {name} ([^|>\n]*)", darkcli(name, "--help").stdout, re.M)
    assert examples
    command = main.get_command(click.Context(main), name)
    for example in examples:
        command.make_context(name, shlex.split(example))
