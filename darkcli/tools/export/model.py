"""The ONNX model that `export` writes, and its outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import onnx

from darkcli.common.machine import require_memory
from darkcli.common.wording import option
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.ops import Program
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.graph import INPUT, Graph
from darkcli.runtime.onnx.rules import outputs_of, translate
from darkcli.runtime.runner import Runner
from darkcli.runtime.weights.constants import Constants
from darkcli.tools.export.boxes import add_decoding
from darkcli.tools.export.editing import name_input

Shapes = dict[str, Sequence[int]]  # by name, without the batch


class Form(NamedTuple):
    """How the file looks from outside."""

    batch: int | None  # None is dynamic
    boxes: bool
    metadata: Mapping[str, str] | None = None
    input_name: str = INPUT


def require_boxes(network: Network) -> None:
    require_detector(network)
    if not network.classes:
        message = "this detector has no classes, so it has no scores"
        line = network.heads[0].line_of("classes")
        raise network.document.error(line, message, f"use {option('outputs', 'raw')}")


def build_graph(
    runner: Runner, form: Form, program: Program, constants: Constants
) -> tuple[Graph, Shapes]:
    """The graph and its outputs. The program is the runner's, or one with the same layers."""
    g = translate(program, constants, form.batch)
    outputs = add_decoding(g, runner.network, program.trees) if form.boxes else {}
    return g, outputs | outputs_of(program, () if form.boxes else runner.outputs)


def build_model(runner: Runner, form: Form) -> tuple[bytes, Shapes]:
    """The bytes of the float32 file, and its outputs."""
    needed = COPIES * sum(array.nbytes for array in runner.constants.values())
    require_memory(needed, runner.settings.max_memory, "exporting it", runner.network.document.file)
    g, outputs = build_graph(runner, form, runner.program, runner.constants)
    model = g.finish(outputs, form.metadata)
    if form.input_name != INPUT:
        parsed = onnx.load_from_string(model)
        name_input(parsed, form.input_name)
        model = parsed.SerializeToString()
    return model, outputs
