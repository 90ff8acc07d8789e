"""The writers of .tflite files, and of ncnn's .param and .bin."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pkgutil import resolve_name
from typing import ClassVar

from darkcli.common.machine import require_packages
from darkcli.common.outputs import Outputs
from darkcli.common.wording import command, option
from darkcli.darknet import ops
from darkcli.errors import ConflictError, DarkcliError
from darkcli.runtime.devices.checksum import is_intact
from darkcli.runtime.devices.graph import Graph, output_dims
from darkcli.runtime.devices.predictor import DevicePredictor
from darkcli.runtime.ncnn.predictor import NcnnPredictor, NcnnSession, bin_of, split
from darkcli.runtime.npz import layer_key
from darkcli.runtime.numpy.fragments import literals
from darkcli.runtime.predictor import is_finite
from darkcli.runtime.tflite.predictor import TflitePredictor, TfliteSession, is_layer
from darkcli.runtime.translation import DECODE, add_program, outputs_of
from darkcli.tools.export.calibration import Calibration
from darkcli.tools.export.layouts import Decoding
from darkcli.tools.export.steps import Steps
from darkcli.tools.export.writer import Writer


class DeviceWriter(Writer):
    graph: ClassVar[str]  # "module:Class" of its `Graph`, which may need an extra
    reader: ClassVar[type[DevicePredictor]]

    def build_float(self) -> bytes:
        self._require_finite_weights()
        return self._build(None)

    def build_fp16(self, steps: Steps, float_layers: Collection[int]) -> bytes:
        return self._build(float_layers)

    def build_layers(self, layers: Sequence[int], batch: int | None, fed_from: int | None) -> bytes:
        g: Graph = resolve_name(self.graph)(self.runner.constants)
        add_program(g, g.RULES, self.runner.program, fed_from)
        return g.finish(outputs_of(self.runner.program, layers))

    def _build(self, float_layers: Collection[int] | None) -> bytes:
        g: Graph = resolve_name(self.graph)(self.runner.constants, float_layers)
        self.add_model(g, self.runner.program)
        return g.finish(self.form.outputs(self.runner), self.form.metadata)

    def add_model(self, g: Graph, program: ops.Program) -> None:
        """The runner's program, or one that computes the same, and the decoding."""
        for node in program.nodes:
            self._require_rule(
                g, node.op, node.layer, f"export it as ONNX, or use {option('until')}"
            )
        add_program(g, g.RULES, program, input_name=self.form.input_name)
        if self.form.decoding:
            self._add_decoding(g, self.form.decoding)

    def _add_decoding(self, g: Graph, decoding: Decoding) -> None:
        fragment, heads = decoding.fragment, self.runner.outputs
        g.scope, g.constants = DECODE, {**g.constants, **literals(fragment)}
        known = {value: g.tensors[layer_key(i)] for value, i in zip(fragment.inputs, heads)}
        with_tree = next((i for i in heads if i in self.runner.program.trees), heads[0])
        hint = f"export it as TFLite or ONNX, or with {option('outputs', 'raw')}"
        for node in fragment.nodes:
            self._require_rule(g, node.op, with_tree, hint)
            inputs = [known[value] for value in node.inputs]
            known[node.output] = g.RULES[type(node.op)](g, node.op, node, *inputs)
        for name, value in zip(decoding.shapes, fragment.outputs):
            g.named(known[value], name)

    def _require_rule(self, g: Graph, op: ops.Op, layer: int, hint: str) -> None:
        if type(op) not in g.RULES:
            raise self._refusal(layer, f"needs {type(op).__name__}, which this format lacks", hint)

    def _require_finite_weights(self) -> None:
        """The outputs need not show it: a runtime's relu or max pooling may pass over NaN."""
        for node in self.runner.program.nodes:
            if not all(is_finite(self.runner.constants[own]) for own in ops.constants_of(node.op)):
                hint = f"training may have diverged; {command('check')} judges a checkpoint"
                raise self._refusal(node.layer, "has NaN or infinity in its weights", hint)

    def _refusal(self, index: int, why: str, hint: str) -> DarkcliError:
        network = self.runner.network
        layer = network.layers[index]
        return network.document.error(layer.line, f"layer {index} ([{layer.kind}]) {why}", hint)

    @classmethod
    def claim(cls, path: str, files: Outputs) -> None:
        """An export that is still as darkcli wrote it can be made again, and so is replaced."""
        if not files.overwrite and os.path.isfile(path):
            with suppress(DarkcliError):
                files.overwrite = is_intact(cls.reader.read_bytes(path, None))
        files.claim(path)


class TfliteWriter(DeviceWriter):
    graph = "darkcli.runtime.tflite.graph:TfliteGraph"
    session, reader = TfliteSession, TflitePredictor

    def build_int8(
        self, steps: Steps, float_layers: Collection[int], calibration: Calibration
    ) -> bytes:
        require_packages("tflite", "int8 for TFLite")
        from darkcli.tools.export.tflite_reduced import build_int8

        return build_int8(self.form, self.add_model, steps, float_layers, calibration)

    def input_shape(self) -> list[int | None]:
        channels, height, width = self.runner.program.input.shape
        return [1, height, width, channels]

    def output_shape(self, name: str, shape: Sequence[int]) -> list[int | None]:
        dims = output_dims(name, shape)
        return [1, *dims[1:], dims[0]] if is_layer(name) else [1, *dims]


class NcnnWriter(DeviceWriter):
    graph = "darkcli.runtime.ncnn.graph:NcnnGraph"
    session, reader = NcnnSession, NcnnPredictor

    def input_shape(self) -> list[int | None]:
        return [*self.runner.program.input.shape]

    def output_shape(self, name: str, shape: Sequence[int]) -> list[int | None]:
        return [*output_dims(name, shape)]

    @classmethod
    def claim(cls, path: str, files: Outputs) -> None:
        super().claim(path, files)
        weights = bin_of(path)
        # `Outputs` takes a .bin for an array that `preprocess` wrote, but nobody named this one.
        if not files.overwrite and os.path.isfile(weights):
            message = f"it is there already, and would be lost to the weights of {path}"
            hint = f"choose another name, or replace it with {option('overwrite', True)}"
            raise ConflictError(message, hint=hint, file=weights)
        files.claim(path, weights)

    def files(self, path: str, model: bytes) -> dict[str, bytes]:
        return dict(zip([path, bin_of(path)], split(model)))
