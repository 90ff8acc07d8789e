"""Imports point one way, and only the command line prints."""

import ast

import pytest
from support import ROOT

# A module imports only from its own entry and from the rows above it.
WITHOUT_NUMPY = [
    "errors",
    "common",
    "darknet",
]
WITH_NUMPY = [
    "tensor",
    "runtime",
    "predict",
    "draw",
    "model",
    "tools",
    "cli __init__",
    "__main__",
]
ROW = {name: i for i, row in enumerate(WITHOUT_NUMPY + WITH_NUMPY) for name in row.split()}
SOURCES = sorted(path.relative_to(ROOT) for path in (ROOT / "darkcli").rglob("*.py"))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("path", SOURCES, ids=str)
def test_imports_point_one_way(path):
    entry, tree = path.with_suffix("").parts[1], ast.parse((ROOT / path).read_text("utf-8"))
    for package, *inside in imports(tree):
        if package == "darkcli" and inside[0] not in (entry, "__version__"):
            assert ROW[inside[0]] < ROW[entry], f"{entry} imports {inside[0]}"
        assert package not in ("numpy", "PIL") or ROW[entry] >= len(WITHOUT_NUMPY)
        assert package not in ("click", "rich") or entry == "cli"
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert "print" not in names or entry == "cli"
