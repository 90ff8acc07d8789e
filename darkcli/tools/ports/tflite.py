"""A .tflite file as a port. Its quantised tensors go in and come out as real numbers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from darkcli.common.machine import usable_cores
from darkcli.darknet.shape import Shape
from darkcli.runtime.tflite.predictor import TflitePredictor, read_tensor, write_tensor
from darkcli.tensor import Array
from darkcli.tools.ports.base import Declared, Input, Runtime
from darkcli.tools.ports.isolated import IsolatedPort

_TYPES = {"float32": "float", "float64": "double"}
_BYTES_FROM = 128  # a quantised input whose range is this wide takes pixels from 0 to 255


class TflitePort(IsolatedPort):
    runtime_name, channels_last = "LiteRT", True

    def read(self) -> None:
        self._data = TflitePredictor.read_bytes(self.file, self.settings.max_memory)
        self.weights_bytes = len(self._data)
        self.read_own_metadata(self._data)

    def opener(self) -> Callable[[], Runtime]:
        threads = self.settings.threads or usable_cores()
        return partial(_open, self._data, self.network.input_shape, threads, self.inside)


def _open(model: bytes, shape: Shape, threads: int, inside: bool) -> Runtime:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(
        model_content=model, num_threads=threads, experimental_preserve_all_tensors=inside
    )
    for own in interpreter.get_input_details():
        declared = own["shape_signature"]
        if len(declared) == 4 and -1 in declared[1:]:
            free = (1, *shape) if declared[1] == shape.c else (1, *shape.area, shape.c)
            interpreter.resize_tensor_input(own["index"], np.where(declared < 0, free, declared))
    interpreter.allocate_tensors()
    entries, wanted = interpreter.get_input_details(), interpreter.get_output_details()
    inputs = [Input(own["name"], own["shape"].tolist(), _type(own)) for own in entries]
    outputs = [own["name"] for own in wanted]
    if inside:
        details = {own["index"]: own for own in interpreter.get_tensor_details()}
        wanted = [details[i] for i in _computed(model) if i in details]

    def run(arrays: Mapping[str, Array]) -> dict[str, Any]:
        for own in entries:
            levels = 2 ** (8 * np.dtype(own["dtype"]).itemsize)
            takes_bytes = own["quantization"][0] * levels > _BYTES_FROM
            write_tensor(interpreter, own, arrays[own["name"]] * (255 if takes_bytes else 1))
        interpreter.invoke()
        found = {}
        for own in wanted:
            # Names need not differ, and some converters strip them.
            name = own["name"] if own["name"] not in found else f"{own['name']}#{own['index']}"
            if (array := _tensor(interpreter, own)).dtype.kind in "fiu":
                found[name] = array
        return found

    return Runtime(Declared(inputs, outputs, any(own["quantization"][0] for own in wanted)), run)


def _tensor(interpreter: Any, details: Mapping[str, Any]) -> Array:
    try:
        return np.asarray(read_tensor(interpreter, details))
    except ValueError:  # it has no data: it is an empty list, or nothing needs it
        now = interpreter.get_tensor_details()
        shape = next(own["shape"] for own in now if own["index"] == details["index"])
        return np.zeros(shape if 0 in shape else 0, np.float32)


def _type(details: Mapping[str, Any]) -> str:
    name = np.dtype(details["dtype"]).name
    return "float" if details["quantization"][0] else _TYPES.get(name, name)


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
