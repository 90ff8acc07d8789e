"""Imports point one way, commands only wrap the library, and only the command line prints."""

import ast
import re
from graphlib import CycleError, TopologicalSorter

import pytest
from support import ROOT

import darkcli

# An entry of the package imports only from itself and from those before it.
ORDER = ["errors", "common", "engines", "darknet", "project", "tensor", "media", "runtime"]
ORDER += ["predict", "dataset", "draw", "batch", "model", "tools", "__init__", "cli", "__main__"]
SOURCES = sorted(path.relative_to(ROOT) for path in (ROOT / "darkcli").rglob("*.py"))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def faults(path, source):
    parts, tree = path.removesuffix(".py").split("/"), ast.parse(source)
    entry, found = parts[1], []
    for package, *inside in imports(tree):
        if package == "darkcli" and inside != ["__version__"]:
            other = inside[0] if inside and inside[0] in ORDER else "__init__"
            if ORDER.index(other) > ORDER.index(entry):
                found.append(f"{entry} imports {other}")
            if parts[1:3] == ["cli", "commands"] and other == "runtime":
                found.append("a command imports runtime")
        if package in ("numpy", "PIL") and ORDER.index(entry) <= ORDER.index("project"):
            found.append(f"{entry} imports {package}")
        if package in ("click", "rich") and entry != "cli":
            found.append(f"{entry} imports {package}")
    if entry != "cli" and any(getattr(node, "id", "") == "print" for node in ast.walk(tree)):
        found.append(f"{entry} prints")
    return found


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_a_module_keeps_to_its_place(path):
    assert faults(path.as_posix(), (ROOT / path).read_text("utf-8")) == []


@pytest.mark.parametrize(
    "path, source, fault",
    [
        ("runtime/x.py", "from darkcli.predict import nms", "runtime imports predict"),
        ("tools/x.py", "import darkcli", "tools imports __init__"),
        ("tools/x.py", "from darkcli import load", "tools imports __init__"),
        ("cli/commands/x.py", "import darkcli.runtime.runner", "a command imports runtime"),
        ("darknet/x.py", "import numpy as np", "darknet imports numpy"),
        ("model.py", "from rich.text import Text", "model imports rich"),
        ("draw/x.py", "print(1)", "draw prints"),
    ],
)
def test_a_module_out_of_place_is_noticed(path, source, fault):
    assert faults(f"darkcli/{path}", source) == [fault]


def circles(sources):
    """Among modules, given by name with their text. Imports count wherever they stand."""
    graph = {name: set() for name in sources}
    for name, source in sources.items():
        for parts in imports(ast.parse(source)):
            starts = [".".join(parts[:length]) for length in range(len(parts), 0, -1)]
            if (other := next((s for s in starts if s in sources), name)) != name:
                graph[name].add(other)
    found = []
    while True:
        try:
            TopologicalSorter({name: sorted(graph[name]) for name in sorted(graph)}).prepare()
            return found
        except CycleError as error:
            circle = error.args[1][::-1]
            found.append(" -> ".join(circle))
            graph[circle[0]].remove(circle[1])


@pytest.mark.parametrize(
    "folder, top",
    [("darkcli", ROOT), ("benchmarks", ROOT / "benchmarks")],
    ids=["darkcli", "benchmarks"],
)
def test_there_is_no_import_circle(folder, top):
    sources = {}
    for path in (ROOT / folder).rglob("*.py"):
        name = ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
        sources[name] = path.read_text("utf-8")
    assert sources
    assert circles(sources) == []


@pytest.mark.parametrize(
    "back", ["import p.a", "def f():\n from p import a", "if TYPE_CHECKING:\n from p.a import A"]
)
def test_a_circle_is_noticed_wherever_its_import_stands(back):
    sources = {"p": "", "p.a": "from p.b import B", "p.b": back, "p.c": "from p import a, b"}
    assert circles(sources) == ["p.a -> p.b -> p.a"]


def test_no_public_name_is_hidden_by_a_submodule():
    assert set(darkcli.__all__).isdisjoint(ORDER)


@pytest.mark.lowest
def test_the_stub_gives_the_public_names():
    assert {"load", "Model", "__version__"} <= set(dir(darkcli))
    assert [getattr(darkcli, name).__name__ for name in darkcli.__all__] == darkcli.__all__
    assert not hasattr(darkcli, "lode")


def test_the_guide_has_every_entry_in_its_order():
    guide = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    table = guide.partition("| Entry | Job |")[2].partition("\n\n")[0]

    assert re.findall(r"^\| `(\w+)", table, re.M) == [e for e in ORDER if not e.startswith("__")]


def test_every_path_in_the_guide_exists():
    guide = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    named = set(re.findall(r"`((?:[a-z_]+/)+(?:[a-z_]+\.pyi?)?)`", guide))
    there = [
        f"/{p.relative_to(ROOT).as_posix()}{'/' if p.is_dir() else ''}"
        for top in ("darkcli", "tests", "docs")
        for p in (ROOT / top, *(ROOT / top).rglob("*"))
    ]

    assert len(named) > 30
    assert {name for name in named if not any(p.endswith(f"/{name}") for p in there)} == set()
