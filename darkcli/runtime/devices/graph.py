"""A graph under construction, for one sample. A format supplies the few operators that it asks for.

`rules` builds every op out of those.
"""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from math import prod
from typing import Any, ClassVar, NamedTuple

from darkcli.common.wording import bytes_text, option
from darkcli.darknet import ops
from darkcli.darknet.shape import Pair, Shape, Window
from darkcli.errors import DarkcliError
from darkcli.runtime.devices.checksum import metadata_line, with_checksum
from darkcli.runtime.exported import MAX_FILE_BYTES
from darkcli.runtime.npz import layer_key
from darkcli.runtime.translation import DECODE, Shapes, require_unused
from darkcli.runtime.weights.constants import Constants
from darkcli.tensor import Array

Axes = tuple[int, ...]
CHW = (0, 1, 2)
MAX_BYTES = MAX_FILE_BYTES - 2**24  # of the arrays


class Tensor(NamedTuple):
    id: int  # the place of the operator that gives it
    shape: Shape  # as the ops see it
    order: Axes = CHW  # in which the file keeps those axes


class Operator(NamedTuple):
    kind: str
    name: str  # of its result too
    inputs: list[int]
    dims: Sequence[int]  # of its result, as the file has them
    options: Any
    arrays: Sequence[Array]


class Slide(NamedTuple):
    """A window over an input, with the padding below and to the right, and the result's shape."""

    window: Window
    after: Pair
    shape: Shape


Operand = Tensor | float | Array  # an array is C x H x W, and broadcasts


class Graph(ABC):
    """Given `float_layers`, even none, it stores the weights of all the others in 16 bits."""

    RULES: ClassVar[Mapping[type[ops.Op], Callable[..., Tensor]]]
    FUSED: ClassVar[Collection[str]]  # the activations that `convolve` can apply itself

    def __init__(self, constants: Constants, float_layers: Collection[int] | None = None) -> None:
        self.constants, self.scope, self._fp16 = constants, "", float_layers is not None
        self._float_scopes = {DECODE, *map(layer_key, float_layers or ())}
        self.values: dict[int, Tensor] = {}
        self.tensors: dict[str, Tensor] = {}  # those that may become outputs
        self.operators: list[Operator] = []
        self._inputs: dict[int, Shape] = {}

    def add(
        self,
        kind: str,
        inputs: Sequence[int],
        dims: Sequence[int],
        options: Any = None,
        arrays: Sequence[Array] = (),
        name: str = "",
    ) -> int:
        place = len(self.operators)
        name = name or f"{self.scope}_{place}"
        self.operators.append(Operator(kind, name, list(inputs), dims, options, arrays))
        return place

    @property
    def weights_type(self) -> str:
        return "<f2" if self._fp16 and self.scope not in self._float_scopes else "<f4"

    def input(self, name: str, shape: Sequence[int]) -> Tensor:
        tensor = self.declare_input(name, Shape(*shape))
        self._inputs[tensor.id] = tensor.shape
        return tensor

    def named(self, tensor: Tensor, name: str) -> Tensor:
        self.tensors[name] = tensor
        return tensor

    def finish(self, outputs: Shapes, metadata: Mapping[str, str] | None = None) -> bytes:
        return with_checksum(self.serialise(*self.contents(outputs, metadata)))

    def contents(
        self, outputs: Shapes, metadata: Mapping[str, str] | None
    ) -> tuple[dict[int, Operator], list[int], bytes]:
        """For `serialise`: the model with these outputs, less whatever they do not need."""
        results = [
            self.declare_output(name, self.tensors[name], output_dims(name, shape))
            for name, shape in outputs.items()
        ]
        needed = {0, *results}  # the picture is an input even if nothing reads it
        for place in reversed(range(len(self.operators))):
            if place in needed:
                needed.update(self.operators[place].inputs)
        kept = {place: self.operators[place] for place in sorted(needed)}
        _require_writable(list(kept.values()))
        shapes = {
            "inputs": {kept[i].name: shape for i, shape in self._inputs.items() if i in kept},
            "outputs": outputs,
            "largest": max(prod(operator.dims) for operator in kept.values()),
        }
        line = metadata_line({**(metadata or {}), "shapes": json.dumps(shapes)})
        return kept, results, line

    @abstractmethod
    def serialise(
        self, operators: dict[int, Operator], outputs: list[int], metadata: bytes
    ) -> bytes: ...

    @abstractmethod
    def declare_input(self, name: str, shape: Shape) -> Tensor: ...

    @abstractmethod
    def declare_output(self, name: str, x: Tensor, dims: Sequence[int]) -> int:
        """`dims` have the channels first, and no batch."""

    @abstractmethod
    def constant(self, array: Array) -> Tensor: ...

    @abstractmethod
    def convolve(
        self, x: Tensor, weights: Array, biases: Array, slide: Slide, activation: ops.Activation
    ) -> Tensor:
        """Padded with zeros. The weights are as in `ops.Conv`, and their shape gives the groups."""

    @abstractmethod
    def pool(self, kind: str, x: Tensor, slide: Slide) -> Tensor:
        """The "max", which ignores its padding, or the "mean", which has none."""

    @abstractmethod
    def upsample(self, x: Tensor, shape: Shape) -> Tensor: ...

    @abstractmethod
    def function(self, x: Tensor, activation: ops.Activation) -> Tensor | None:
        """None if the format has no operator for it, so that it is built of others."""

    @abstractmethod
    def binary(self, kind: str, x: Tensor, other: Operand) -> Tensor:
        """add, sub, mul, div, max, min or pow; rsub and rdiv put `other` first."""

    @abstractmethod
    def softmax(self, x: Tensor) -> Tensor:
        """Along axis 1."""

    @abstractmethod
    def reshape(self, x: Tensor, shape: Shape) -> Tensor: ...

    @abstractmethod
    def transpose(self, x: Tensor, axes: Axes) -> Tensor: ...

    @abstractmethod
    def crop(self, x: Tensor, start: Axes, shape: Shape) -> Tensor: ...

    @abstractmethod
    def pad(self, x: Tensor, before: Axes, shape: Shape, fill: float) -> Tensor: ...

    @abstractmethod
    def concat(self, parts: Sequence[Tensor], axis: int, shape: Shape) -> Tensor: ...


def output_dims(name: str, shape: Sequence[int]) -> Sequence[int]:
    """A flat layer, such as a classifier's scores, has one axis, as apps expect."""
    return shape[:1] if re.fullmatch(r"layer_\d+", name) and prod(shape[1:]) == 1 else shape


def _require_writable(operators: Sequence[Operator]) -> None:
    picture, *others = (operator.name for operator in operators)
    require_unused(picture, others)
    size = sum(array.nbytes for operator in operators for array in operator.arrays)
    if size > MAX_BYTES:
        message = f"the model takes {bytes_text(size)}, and a file may have 2 GiB at most"
        raise DarkcliError(message, hint=f"{option('until')} takes the first layers only")
