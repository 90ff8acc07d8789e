"""A .tflite file as a port. Its quantised tensors go in and come out as real numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from darkcli.common.machine import usable_cores
from darkcli.common.wording import option
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError
from darkcli.runtime.tflite.predictor import TflitePredictor
from darkcli.tensor import Array
from darkcli.tools.ports.base import Declared, Input, Port, Runtime
from darkcli.tools.ports.isolated import IsolatedPort

_TYPES = {"float32": "float", "float64": "double"}
_BYTES_FROM = 128  # a quantised input whose range is this wide takes pixels from 0 to 255


class TflitePort(IsolatedPort):
    runtime_name = "LiteRT"

    def read(self) -> None:
        self._data = TflitePredictor.read_bytes(self.file, self.settings.max_memory)
        self.weights_bytes = len(self._data)
        self.read_own_metadata(self._data)

    def in_real_numbers(self, port: Port) -> Port:
        if port.quantised and "dialect" in self.metadata:
            message = "an int8 export rescales its channels, so its tensors are not the layers'"
            hint = f"{option('boxes', True)} judges it by its predictions"
            raise DarkcliError(message, hint=hint, file=self.file)
        return port

    def opener(self) -> Callable[[], Runtime]:
        threads = self.settings.threads or usable_cores()
        return partial(_Interpreter, self._data, self.network.input_shape, threads, self.inside)


class _Interpreter:
    def __init__(self, model: bytes, shape: Shape, threads: int, inside: bool) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = interpreter = Interpreter(
            model_content=model, num_threads=threads, experimental_preserve_all_tensors=inside
        )
        for own in interpreter.get_input_details():
            declared = own["shape_signature"]
            if len(declared) == 4 and -1 in declared[1:]:
                free = (1, *shape) if declared[1] == shape.c else (1, *shape.area, shape.c)
                interpreter.resize_tensor_input(
                    own["index"], np.where(declared < 0, free, declared)
                )
        interpreter.allocate_tensors()
        self._entries = {own["name"]: own for own in interpreter.get_input_details()}
        self._wanted = interpreter.get_output_details()
        inputs = [
            Input(name, own["shape"].tolist(), _type(own)) for name, own in self._entries.items()
        ]
        outputs = [own["name"] for own in self._wanted]
        if inside:
            details = {own["index"]: own for own in interpreter.get_tensor_details()}
            self._wanted = [details[i] for i in _computed(model) if i in details]
        quantised = any(own["quantization"][0] for own in self._wanted)
        self.declared = Declared(inputs, outputs, quantised)

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        for name, own in self._entries.items():
            self._interpreter.set_tensor(own["index"], _quantised(arrays[name], own))
        self._interpreter.invoke()
        found = {}
        for own in self._wanted:
            array, (step, zero) = self._tensor(own["index"]), own["quantization"]
            # Names need not differ, and some converters strip them.
            name = own["name"] if own["name"] not in found else f"{own['name']}#{own['index']}"
            if array.dtype.kind in "fiu":
                found[name] = (array.astype(np.float32) - zero) * step if step else array
        return found

    def _tensor(self, index: int) -> Array:
        try:
            return np.asarray(self._interpreter.get_tensor(index))
        except ValueError:  # it has no data: it is an empty list, or nothing needs it
            details = self._interpreter.get_tensor_details()
            shape = next(own["shape"] for own in details if own["index"] == index)
            return np.zeros(shape if 0 in shape else 0, np.float32)


def _type(details: Mapping[str, Any]) -> str:
    name = np.dtype(details["dtype"]).name
    return "float" if details["quantization"][0] else _TYPES.get(name, name)


def _quantised(x: Array, details: Mapping[str, Any]) -> Array:
    step, zero = details["quantization"]
    if not step:
        return x
    levels = np.iinfo(details["dtype"])
    x = x * 255 if step * (levels.max - levels.min) > _BYTES_FROM else x
    return np.asarray(np.clip(np.rint(x / step) + zero, levels.min, levels.max), levels.dtype)


def _computed(model: bytes) -> list[int]:
    """The tensors that depend on an input, in running order."""
    from ai_edge_litert.schema_py_generated import Model

    graph = Model.GetRootAs(model).Subgraphs(0)
    known, order = set(graph.InputsAsNumpy().tolist()), []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        if known.intersection(map(operator.Inputs, range(operator.InputsLength()))):
            results = list(map(operator.Outputs, range(operator.OutputsLength())))
            order += results
            known.update(results)
    return order
