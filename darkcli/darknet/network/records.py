"""A network, and the draft of one that may still have faults."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from darkcli.common.wording import layer_title
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.net import Net
from darkcli.darknet.dialects import Dialect, Fork
from darkcli.darknet.findings import Fault
from darkcli.darknet.layers import Layer, Param
from darkcli.darknet.layers.head import Head
from darkcli.darknet.layers.recurrent import Recurrent
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError

HEADER_BYTES = 20  # of a weights file as every current Darknet writes it


class UnknownLayer(Layer):
    """Holds the place of a section that is no layer type, so that later numbers stay right."""

    kind, names, forks = "unknown", (), Fork(0)


class Slot(NamedTuple):
    """Where a weights file has one array: `offset` floats after the header."""

    layer: int
    param: Param
    offset: int

    @property
    def end(self) -> int:
        return self.offset + self.param.size


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """The layers of a cfg, with their shapes and costs. It holds no weights and never changes."""

    document: Document
    dialect: Dialect
    net: Net
    input_shape: Shape
    layers: tuple[Layer, ...]

    @property
    def params(self) -> int:
        """Learned values; rolling means and variances do not count."""
        return sum(layer.param_count for layer in self.layers)

    @property
    def flops(self) -> int:
        return sum(layer.flops() for layer in self.layers)

    @property
    def weights_bytes(self) -> int:
        """The size of the weights file, with a 20-byte header."""
        return HEADER_BYTES + 4 * self.floats_through(len(self.layers) - 1)

    @property
    def outputs(self) -> tuple[int, ...]:
        """The detection heads, or else the last layer that is not a loss."""
        rest = [layer.index for layer in self.layers if not layer.only_trains]
        return tuple(head.index for head in self.heads) or tuple(rest[-1:]) or (0,)

    @cached_property
    def heads(self) -> tuple[Head, ...]:
        return tuple(layer for layer in self.layers if isinstance(layer, Head))

    @property
    def classes(self) -> int | None:
        """How many classes it tells apart, if it is a detector or a classifier."""
        if self.heads:
            return self.heads[-1].classes
        shape = self.layers[self.outputs[0]].shape
        return shape.c if shape.area == (1, 1) else None

    @property
    def default_fit(self) -> str:
        """How Darknet's own command for this kind of network makes a picture meet its size."""
        if any(head.kind == "detection" for head in self.heads):
            return "stretch"
        if self.dialect.always_letterbox:
            return "letterbox"
        if not self.heads and self.classes:
            return "crop"
        return "letterbox" if self.net.letter_box else "stretch"

    @property
    def file(self) -> str:
        """The cfg, as messages name it."""
        return self.document.file

    @property
    def finds_boxes(self) -> bool:
        return bool(self.heads)

    @property
    def nms_penalty(self) -> float | None:
        """A detector's kind of NMS, which is its last head's."""
        return self.heads[-1].overlap()

    @property
    def recurrent(self) -> bool:
        return any(isinstance(layer, Recurrent) for layer in self.layers)

    @cached_property
    def slots(self) -> tuple[Slot, ...]:
        """The arrays that Darknet loads, in the order of the file."""
        slots: list[Slot] = []
        for layer in self.layers:
            for param in filter(layer.is_loaded, layer.params()):
                slots.append(Slot(layer.index, param, slots[-1].end if slots else 0))
        return tuple(slots)

    def floats_through(self, last: int) -> int:
        """Values that a weights file has for layers 0 to `last`."""
        return next((slot.end for slot in reversed(self.slots) if slot.layer <= last), 0)

    def error(self, fault: Fault) -> DarkcliError:
        return self.document.error(fault.line, fault.message, fault.hint)

    def title(self, index: int) -> str:
        """A layer as messages name it."""
        return layer_title(index, self.layers[index].kind, self.layers[index].line)

    def __repr__(self) -> str:
        return f"<Network {self.document.file}: {len(self.layers)} layers on {self.input_shape}>"


class Evidence(NamedTuple):
    """Something in a cfg that only pjreddie's fork accepts."""

    what: str  # a key ends in `=`
    line: int


class Guessed(NamedTuple):
    """Which parts of a shape are guesses, because a layer before it is broken.

    Each field is the last such layer, or None where the size is sure.
    """

    channels: int | None = None
    area: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Draft:
    """As much of a network as a cfg gives, however broken it is.

    Every layer has `sources`, `inputs` and a `shape`, but those of a broken layer are guesses,
    and its other methods must not be called. Faults that merely follow from a guess are left out.
    """

    document: Document
    dialect: Dialect
    net: Net
    input_shape: Shape
    layers: tuple[Layer, ...]
    broken: frozenset[int]
    guesses: tuple[Guessed, ...]  # about each layer's output
    shape_faults: tuple[Fault, ...]  # with any of these there is no network
    run_faults: tuple[Fault, ...]  # these stop only the layer that has them
    evidence: Evidence | None = None  # why `auto` chose pjreddie's dialect, if it did

    def network(self) -> Network:
        """The network, or the error for the first fault in its shapes."""
        if self.shape_faults:
            first = self.shape_faults[0]
            raise self.document.error(first.line, first.message, first.hint)
        return Network(self.document, self.dialect, self.net, self.input_shape, self.layers)
