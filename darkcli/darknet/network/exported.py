"""What is left of a network in an exported file: what it takes and gives, but not its layers."""

from __future__ import annotations

from typing import NamedTuple, NoReturn

from darkcli.darknet.cfg.sidecars import Names, Tree
from darkcli.darknet.dialects import Dialect
from darkcli.darknet.network.records import Network
from darkcli.darknet.shape import Shape
from darkcli.errors import DarkcliError


class Description(NamedTuple):
    """What the file says of itself, in its metadata and in the shapes of its tensors."""

    cfg: str  # the name of the one that it was made from
    dialect: Dialect
    names: Names
    seed: int | None  # of random weights
    fit: str
    input_shape: Shape
    classes: int
    finds_boxes: bool  # or else it is a classifier
    penalty: float | None  # of a detector's NMS, as `Head.overlap` gives it
    tree: Tree | None  # a classifier's
    recurrent: bool
    flops: int


class ExportedNetwork(Network):
    """It answers what the file can answer. To ask for its cfg or its layers is an error that
    tells the user so, which is how every tool that looks inside a network refuses such a file.
    """

    def __init__(self, file: str, description: Description) -> None:
        self.file, self.description = file, description

    @property
    def dialect(self) -> Dialect:
        return self.description.dialect

    @property
    def input_shape(self) -> Shape:
        return self.description.input_shape

    @property
    def classes(self) -> int:
        return self.description.classes

    @property
    def default_fit(self) -> str:
        return self.description.fit

    @property
    def flops(self) -> int:
        return self.description.flops

    @property
    def document(self) -> NoReturn:
        raise needs_cfg(self.file)

    @property
    def net(self) -> NoReturn:
        raise needs_cfg(self.file)

    @property
    def layers(self) -> NoReturn:
        raise needs_cfg(self.file)

    def __repr__(self) -> str:
        return f"<Network {self.file}: exported from {self.description.cfg}, on {self.input_shape}>"


def needs_cfg(file: object, what: str = "this") -> DarkcliError:
    message = f"{what} needs a network's cfg and layers, which an ONNX file does not hold"
    hint = "give the cfg and the weights; detect, classify and eval take an exported file"
    return DarkcliError(message, hint=hint, file=file)
