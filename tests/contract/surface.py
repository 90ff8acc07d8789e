"""Describes what programs can rely on: flags, JSON fields, statuses, rule codes and signatures.

To pin a release, install it and run `python tests/contract/surface.py COMMIT`. That writes the
description into a folder of that name, and the tests here hold every later version to it.
"""

import inspect
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click
from click.testing import CliRunner

import darkcli
from darkcli.cli import main

HERE = Path(__file__).resolve().parent
SHAPES = HERE.parents[1] / "examples" / "shapes"
CLASSIFIER = "[net]\nwidth=8\nheight=8\nchannels=3\n[conv]\nfilters=3\n[avgpool]\n[softmax]\n"


def commands(group=main, prefix=""):
    """Each command's flags and arguments."""
    context, found = click.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        options = [p for p in command.params if isinstance(p, click.Option)]
        found[prefix + name] = {
            "flags": {flag: _option(option) for option in options for flag in option.opts},
            "arguments": [p.nargs for p in command.params if isinstance(p, click.Argument)],
        }
        if isinstance(command, click.Group):
            found |= commands(command, f"{name} ")
    return found


def _option(option):
    has_default = not option.is_flag and isinstance(option.default, str | int | float)
    return {
        "takes_value": not option.is_flag,
        "repeats": option.multiple,
        "required": option.required,
        "choices": list(getattr(option.type, "choices", ())),
        "default": option.default if has_default else None,
    }


def rules():
    """Each rule's name and usual severity, by its code."""
    text = CliRunner().invoke(main, ["check", "--explain", ""]).stdout
    return dict(re.findall(r"^([A-Z]\d{3}) ([\w-]+ \(\w+\))$", text, re.M))


def python():
    """The parameters of each public function, and the members of `Model` and `Tensor`."""
    found = {}
    for name in darkcli.__all__:
        item = getattr(darkcli, name)
        found[name] = _parameters(item) if name not in ("Model", "Network") else None
        for key, member in vars(item).items() if name in ("Model", "Tensor") else ():
            if not key.startswith("_") or re.fullmatch("__(r?add|r?mul|[gs]etitem|array)__", key):
                found[f"{name}.{key}"] = _parameters(getattr(member, "__func__", member))
    return found


def _parameters(item):
    if not inspect.isfunction(getattr(item, "__init__", item) if inspect.isclass(item) else item):
        return None
    return [
        {
            "name": p.name,
            "positional": p.kind is p.POSITIONAL_OR_KEYWORD,
            "variadic": p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD),
            "default": None if p.default is p.empty else repr(p.default),
        }
        for p in inspect.signature(item).parameters.values()
    ]


def set_up():
    """Fill the working directory with the files that the command lines name."""
    for name in ("shapes.cfg", "shapes.names", "shapes.data", "valid/0004.png"):
        shutil.copy(SHAPES / name, ".")
    shutil.copy(SHAPES / "backup/shapes_final.weights", "shapes.weights")
    shutil.copy(SHAPES / "backup/shapes_1000.weights", "early.weights")
    for name in ("forward.npz", "model.onnx"):
        shutil.copy(HERE / "45e6cdf" / name, ".")
    cfg = Path("shapes.cfg").read_text()
    Path("wrong.cfg").write_text(cfg.replace("classes=3", "classes=2"))
    Path("odd.cfg").write_text(cfg.replace("batch=16", "batch=8\nmosiac=1") + "[maxpool]\n")
    Path("broken.cfg").write_text(cfg.replace("layers=-4", "layers=99"))
    Path("classifier.cfg").write_text(CLASSIFIER)
    Path("cut.weights").write_bytes(Path("shapes.weights").read_bytes()[:9000])
    Path("x.bin").write_bytes(bytes(48))


def run(line):
    """A command line's exit status, and the fields of what it prints as JSON or CSV."""
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    fields = set()
    if "csv" in line:
        fields = {f"{i}: {name}" for i, name in enumerate(result.stdout.split("\n")[0].split(","))}
    elif "--json" in line:
        for document in result.stdout.splitlines():
            fields.update(_fields(json.loads(document), ""))
    elif "--format coco" in line or "--format darknet" in line:
        fields.update(_fields(json.loads(result.stdout), ""))
    return {"status": result.exit_code, "fields": sorted(fields)}


def _fields(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}: list"
        for item in value:
            yield from _fields(item, f"{path}[]")
    else:
        yield f"{path}: {'null' if value is None else type(value).__name__}"


def runs():
    found = {}
    for line in (HERE / "command_lines.txt").read_text().splitlines():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            set_up()
            found[line] = run(line)
            os.chdir(HERE)
    return found


if __name__ == "__main__":
    for part in (commands, rules, python, runs):
        entries = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in part().items())
        text = "{\n" + ",\n".join(entries) + "\n}\n"
        (HERE / sys.argv[1]).mkdir(exist_ok=True)
        (HERE / sys.argv[1] / f"{part.__name__}.json").write_text(text)
