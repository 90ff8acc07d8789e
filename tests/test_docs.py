"""The docs are current: generated pages, links, and examples that really run."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import HAS_ONNX, ROOT, SHAPES, write_cfg

import darkcli as library
from darkcli.cli.app import SECTIONS, main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCES = "architecture commands conventions dialects layers performance python rules"
GUIDES = [page for page in PAGES if page.stem not in REFERENCES.split()]
GENERATED = "commands layers rules"
COMMANDS = [name for names in SECTIONS.values() for name in names]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def commands_of(page):
    """Each command that a page shows, with its output, or None where that is not shown."""
    fenced = re.findall(r"^```(console|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for language, text in fenced:
        if language == "console":
            yield from re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", text, re.M)
        else:
            yield from ((line, None) for line in text.splitlines() if "venv" not in line)


def steady(command, output):
    """The output without what depends on the processor: its speed and its rounding."""
    output = re.sub(r"^(worst error|speed on|int8 still pays) .*\n", "", output, flags=re.M)
    if "--precision" in command:  # a near tie may also reorder the layers or the pictures
        output = re.sub(r"(^worst picture|(?<=new);|(?<=%)  ).*", "", output, flags=re.M)
        output = re.sub(r" *\d[\d.,]*", "#", output)
    return output


def pattern_of(shown):
    """A line of `...` stands for the middle of a table."""
    return "(?:.*\n)+".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))


@pytest.fixture
def clone(here):
    return Path(shutil.copytree(SHAPES.parent, "examples"), "shapes").resolve()


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_every_command_that_is_shown_works_from_a_clone(clone, page):
    prelude = f'darkcli() {{ {shlex.quote(sys.executable)} -m darkcli "$@"; }}; '
    folder = clone if "The examples run in" in page.read_text("utf-8") else Path()
    commands = list(commands_of(page))
    assert commands
    if page.stem == "video":
        pytest.importorskip("av")
    for command, shown in commands:
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
        elif HAS_ONNX or "onnx" not in command:
            script = ["sh", "-c", prelude + command]
            done = subprocess.run(script, capture_output=True, text=True, cwd=folder)
            faults = r": error |^first divergence|^A  |^the port fails"
            finds_a_fault = bool(re.search(faults, shown or "", re.M))
            assert done.returncode == finds_a_fault, f"{command}\n{done.stderr}"
            if shown is not None:
                pattern, printed = pattern_of(steady(command, shown)), steady(command, done.stdout)
                assert re.fullmatch(pattern, printed), f"{command}\n{done.stdout}"
                assert 2 * shown.count("\n") >= done.stdout.count("\n"), f"{command} shows little"


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_no_examples_output_is_mostly_dots(page):
    for command, shown in commands_of(page):
        lines = (shown or "").splitlines()
        assert 5 * sum("..." in line for line in lines) <= len(lines), command
        assert "..." not in lines[:1] + lines[-1:], command


def test_the_guides_are_under_30_000_words():
    written = [page for page in (ROOT / "docs").glob("*.md") if page.stem not in GENERATED.split()]
    assert sum(len(page.read_text("utf-8").split()) for page in written) < 30_000


def test_generated_pages_are_not_stale():
    for name, text in runpy.run_path(str(ROOT / "scripts/make_docs.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "run scripts/make_docs.py"


def test_the_python_page_runs(clone):
    parts = blocks("docs/python.md", "python")
    script = [sys.executable, "-c", "\n".join(parts)]
    done = subprocess.run(script, capture_output=True, text=True, timeout=300, cwd=clone)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("disc 0.97")


def test_the_python_of_the_page_on_many_pictures_runs(clone):
    script = "\n".join(blocks("docs/many-pictures.md", "python"))
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=clone)
    assert re.fullmatch(r"valid/0004.png \d\nfailed: missing.png.*\n.*\n\d{3}\n", printed)


def test_the_python_of_the_page_on_video_runs(clone):
    pytest.importorskip("av")
    script = "\n".join(blocks("docs/video.md", "python"))
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=clone)
    assert re.fullmatch(r"0 0.0 .*square.*\n25 1.0 .*\n50 2.0 .*\n", printed)
    assert (clone / "out.mp4").exists() and (clone / "clip_000050.png").exists()


def test_the_python_page_names_everything_public():
    text = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in library.__all__ if not re.search(rf"`{name}\b", text)] == []
    assert [name for name in COMMANDS if f"| `{name}` |" not in text] == []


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
