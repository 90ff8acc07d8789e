"""Imports point one way, commands only wrap the library, and only the command line prints."""

import ast

import pytest
from support import ROOT

# An entry of the package imports only from itself and from those before it.
ORDER = ["errors", "common", "darknet", "project", "tensor", "media", "runtime", "predict"]
ORDER += ["dataset", "draw", "batch", "model", "tools", "__init__", "cli", "__main__"]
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
