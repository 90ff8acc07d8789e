"""The ONNX model that `export` writes, and its outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from darkcli.common.hints import option
from darkcli.common.memory import require_memory
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.runtime.onnx import COPIES
from darkcli.runtime.onnx.translate import outputs_of, translate
from darkcli.runtime.runner import Runner
from darkcli.tools.export.boxes import add_decoding


def require_boxes(network: Network) -> None:
    require_detector(network)
    if not network.classes:
        message = "this detector has no classes, so it has no scores"
        line = network.heads[0].line_of("classes")
        raise network.document.error(line, message, f"use {option('outputs', 'raw')}")


def build_model(
    runner: Runner, batch: int | None, boxes: bool, metadata: Mapping[str, str] | None = None
) -> tuple[bytes, dict[str, Sequence[int]]]:
    """The file's bytes, and the shapes of its outputs. A `batch` of None is dynamic."""
    needed = COPIES * sum(array.nbytes for array in runner.constants.values())
    require_memory(needed, runner.settings.max_memory, "exporting it", runner.network.document.file)
    program = runner.program
    g = translate(program, runner.constants, batch)
    outputs = add_decoding(g, runner.network, program.trees) if boxes else {}
    outputs |= outputs_of(program, () if boxes else runner.outputs)
    return g.finish(outputs, metadata), outputs
