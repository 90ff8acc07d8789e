"""Runs command lines as a user's script would, and says what such a script can see."""

import contextlib
import csv
import json
import os
import shlex
import shutil
import tempfile
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import click
from click.testing import CliRunner

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
SHAPES = EXAMPLES / "shapes"
CLASSIFIER = "[net]\nwidth=8\nheight=8\nchannels=3\n[conv]\nfilters=3\n[avgpool]\n[softmax]\n"
KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list"}

main = entry_points(group="console_scripts")["darkcli"].load()


def invoke(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def options_of(name):
    """The options of a command such as `tensor show`, by each of their flags."""
    command = main
    for word in name.split():
        command = command.get_command(click.Context(command), word)
    return {flag: option for option in command.params for flag in option.opts}


def set_up():
    """Fill the working directory with a model, a picture, and some spoilt files."""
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


def _add_data_sets():
    for name in ("project", "spoilt"):
        shutil.copytree(SHAPES, name)
    for name in ("0004", "0005"):
        Path(f"spoilt/valid/{name}.txt").write_text("7 0.5 0.5 0.2 0.2\n")
    for name in ("disc", "square", "triangle"):
        Path("sorted", name).mkdir(parents=True)
        shutil.copy("0004.png", Path("sorted", name))
    box = {"class_id": 0, "name": "disc", "confidence": 0.01, "xywhn": [0.78, 0.2, 0.27, 0.37]}
    Path("found.jsonl").write_text(json.dumps({"input": "valid/0004.png", "detections": [box]}))
    shutil.copy(EXAMPLES / "clip.mp4", ".")
    shutil.copy(HERE / "92d510f/int8.onnx", ".")


@contextlib.contextmanager
def example_folder():
    """A fresh working directory, so that no command line meets another's outputs."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            set_up()
            _add_data_sets()
            label = Path("project/valid/0004.txt")  # a repeat, so that there is a fix to propose
            label.write_text(label.read_text() + label.read_text().splitlines()[0] + "\n")
            yield
        finally:
            os.chdir(before)


@cache  # since releases share most of their lines
def run(line):
    """A command line's exit status, and the JSON fields or CSV columns that it prints."""
    with example_folder():
        result = invoke(*shlex.split(line))
    documents, columns = [], []
    if "--json" in line:
        documents = [json.loads(text) for text in result.stdout.splitlines()]
    elif "--format coco" in line or "--format darknet" in line:
        documents = [json.loads(result.stdout)]
    elif "--format csv" in line:
        columns = next(csv.reader(result.stdout.splitlines()))
    return {"status": result.exit_code, "fields": set(fields_of(documents)), "columns": columns}


def fields_of(value, path=""):
    """Each field as `layers.index`, and with a value also as `layers.index: number`."""
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            name = "*" if path.endswith("options.") else key  # a cfg's own keys
            yield path + name
            if type(item) in KINDS:
                yield f"{path}{name}: {KINDS[type(item)]}"
            yield from fields_of(item, f"{path}{name}.")
