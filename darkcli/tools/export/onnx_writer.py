"""The writer of .onnx files."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from darkcli.runtime.onnx.graph import OPSET
from darkcli.runtime.onnx.rules import translate
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.translation import outputs_of
from darkcli.tools.export.calibration import Calibration
from darkcli.tools.export.onnx_graph import build_graph
from darkcli.tools.export.steps import Steps
from darkcli.tools.export.writer import Writer


class OnnxWriter(Writer):
    session, opset = Session, OPSET

    def build_float(self) -> bytes:
        g, outputs = build_graph(self.runner, self.form, self.runner.program, self.runner.constants)
        return g.finish(outputs, self.form.metadata)

    def build_layers(self, layers: Sequence[int], batch: int | None, fed_from: int | None) -> bytes:
        program = self.runner.program
        graph = translate(program, self.runner.constants, batch, fed_from)
        return graph.finish(outputs_of(program, layers))

    def build_fp16(self, steps: Steps, float_layers: Collection[int]) -> bytes:
        from darkcli.tools.export.onnx_reduced import build_fp16  # slow to import

        return build_fp16(self.form, steps, float_layers)

    def build_int8(
        self, steps: Steps, float_layers: Collection[int], calibration: Calibration
    ) -> bytes:
        from darkcli.tools.export.onnx_reduced import build_int8

        return build_int8(self.form, steps, float_layers, calibration)
