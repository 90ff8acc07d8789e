"""An ONNX graph under construction. A tensor is its name, and every activation has a batch axis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from darkcli import __version__
from darkcli.common.wording import bytes_text, option
from darkcli.darknet import ops
from darkcli.errors import DarkcliError
from darkcli.runtime.translation import require_unused
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

OPSET, IR_VERSION = 13, 7
MAX_BYTES = 2**31 - 2**24  # of the arrays: a protocol buffer ends at 2 GiB

Operand = str | float | Array | ops.Const  # numbers and arrays become initializers


def ints(*values: int) -> Array:
    return np.array(values, np.int64)


class _Node(NamedTuple):
    kind: str
    inputs: list[str]
    attributes: dict[str, Any]
    further_outputs: tuple[str, ...] = ()


class Graph:
    """`batch` is None where it is dynamic. New tensors' names start with `scope`."""

    def __init__(self, constants: Constants, batch: int | None, for_cpu: bool = False) -> None:
        self.constants, self.batch, self.scope = constants, batch, ""
        self.for_cpu = for_cpu  # prefer what onnxruntime's CPU runs quickly to what others can fuse
        self.values: dict[int, str] = {}  # the tensor that first holds each value of a program
        self._nodes: dict[str, _Node] = {}  # by their output
        self._arrays: dict[str, Array] = {}
        self._stored: dict[ops.Const, str] = {}
        self._indices: dict[object, str] = {}
        self._inputs: dict[str, Sequence[int]] = {}
        self._names: dict[str, str] = {}

    def input(self, name: str, shape: Sequence[int]) -> str:
        require_unused(name, self._inputs)
        self._inputs[name] = shape
        return name

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        inputs = [self._tensor(operand) for operand in operands]
        output = f"{self.scope}_{kind}_{len(self._nodes)}"
        self._nodes[output] = _Node(kind, inputs, attributes)
        return output

    def op_with_outputs(
        self, kind: str, count: int, *operands: Operand, **attributes: Any
    ) -> list[str]:
        """An operator with `count` outputs, of which the first has to be used."""
        first = self.op(kind, *operands, **attributes)
        further = tuple(f"{first}_{number}" for number in range(1, count))
        self._nodes[first] = self._nodes[first]._replace(further_outputs=further)
        return [first, *further]

    def _tensor(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if isinstance(operand, ops.Const):  # stored once, however many layers share it
            if operand not in self._stored:
                self._stored[operand] = self._tensor(self.constants[operand])
            return self._stored[operand]
        array, name = np.asarray(operand), f"{self.scope}_const_{len(self._arrays)}"
        indices = isinstance(operand, np.ndarray) and array.dtype.kind == "i"
        array = array.astype(np.int64 if indices else np.float32, copy=False)
        if indices:  # most are the same few axes and steps
            name = self._indices.setdefault((array.shape, array.tobytes()), name)
        self._arrays[name] = array
        return name

    def named(self, tensor: str, name: str) -> str:
        """The tensor under this name; a copy of it if it already has one."""
        if tensor not in self._nodes or tensor in self._names:
            tensor = self.op("Identity", tensor)
        self._names[tensor] = name
        return name

    def value_name(self, value: int) -> str:
        """What `finish` calls the program's value with this id."""
        return self._names.get(self.values[value], self.values[value])

    def constant_name(self, const: ops.Const) -> str:
        return self._stored[const]

    def reshape(self, x: Operand, *shape: int) -> str:
        return self.op("Reshape", x, ints(self.batch or -1, *shape))

    def transpose(self, x: str, *axes: int) -> str:
        """Here and below, axes count from the one after the batch."""
        return self.op("Transpose", x, perm=[0, *(axis + 1 for axis in axes)])

    def take(self, x: str, axis: int, start: int, count: int, step: int = 1) -> str:
        end = start + (count - 1) * step + 1
        return self.op("Slice", x, ints(start), ints(end), ints(axis + 1), ints(step))

    def concat(self, parts: Sequence[str], axis: int) -> str:
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=axis + 1)

    def pad(self, x: Operand, before: Sequence[int], after: Sequence[int], value: float) -> str:
        return self.op("Pad", x, ints(0, *before, 0, *after), value)

    def finish(
        self, outputs: Mapping[str, Sequence[int]], metadata: Mapping[str, str] | None = None
    ) -> bytes:
        """The model with these outputs, less whatever they do not need."""
        model = helper.make_model(
            helper.make_graph([], "darknet", [], [self._declared(*o) for o in outputs.items()]),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="darkcli",
            producer_version=__version__,
        )
        helper.set_model_props(model, dict(metadata or {}))
        picture = next(iter(self._inputs))  # an input even if nothing reads it
        require_unused(picture, [*self._nodes, *self._names.values(), *self._arrays])
        needed, nodes = {picture, *outputs}, []
        for tensor, (kind, operands, attributes, further) in reversed(self._nodes.items()):
            if (name := self._names.get(tensor, tensor)) in needed:
                inputs = [self._names.get(operand, operand) for operand in operands]
                needed.update(inputs)
                nodes.append(helper.make_node(kind, inputs, [name, *further], name, **attributes))
        arrays = {name: array for name, array in self._arrays.items() if name in needed}
        if (size := sum(array.nbytes for array in arrays.values())) > MAX_BYTES:
            message = f"the model takes {bytes_text(size)}, and an ONNX file holds 2 GiB at most"
            raise DarkcliError(message, hint=f"{option('until')} takes the first layers only")
        model.graph.node.extend(reversed(nodes))
        model.graph.input.extend(self._declared(*i) for i in self._inputs.items() if i[0] in needed)
        model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in arrays.items())
        return bytes(model.SerializeToString())

    def _declared(self, name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
        sizes = [self.batch or "batch", *shape]
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, sizes)
