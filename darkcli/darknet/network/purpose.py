"""What a model takes and gives, and refusing one that cannot do what is asked of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from darkcli.common.wording import command
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.dialects import Dialect
from darkcli.darknet.network.records import Network
from darkcli.darknet.shape import Shape
from darkcli.engines import engine_for
from darkcli.errors import DarkcliError


@dataclass(frozen=True, repr=False)
class Description:
    """What an exported file says of the network that it was made from. It has no layers."""

    file: str
    dialect: Dialect
    input_shape: Shape
    classes: int
    default_fit: str
    finds_boxes: bool  # or else it is a classifier
    flops: int
    nms_penalty: float | None = None  # as `Head.overlap` gives it
    recurrent: bool = False
    # A `Network` has all of the above too, and none of these.
    cfg: str = ""  # the name of the one that it was made from
    names: Names = ()
    seed: int | None = None  # of random weights

    if not TYPE_CHECKING:  # so that mypy still finds such a use in our own code

        def __getattr__(self, name: str) -> object:
            """Users get this as `model.network`, and may well ask it for layers."""
            if name[0] != "_" and name in (*vars(Network), *Network.__annotations__):
                raise needs_cfg(self.file)
            raise AttributeError(name)

    def __repr__(self) -> str:
        return f"<Network {self.file}: exported from {self.cfg}, on {self.input_shape}>"


Signature: TypeAlias = Network | Description  # for code that needs only what both have


def needs_cfg(file: object, what: str = "this") -> DarkcliError:
    kind = engine.file_kind if (engine := engine_for(file)) else "an exported file"
    message = f"{what} needs a network's cfg and layers, which {kind} does not hold"
    hint = "give the cfg and the weights; detect, classify and eval take an exported file"
    return DarkcliError(message, hint=hint, file=file)


def require_detector(network: Signature) -> None:
    """Raise unless the network's outputs can be decoded into boxes."""
    if not network.finds_boxes:
        hint = f"use {command('classify')}" if network.classes else _any_network()
        what = "is a classifier" if network.classes else "has no detection head"
        message = f"this network {what}, so it finds no boxes"
        raise DarkcliError(message, hint=hint, file=network.file)
    if isinstance(network, Network):
        _require_decodable(network)


def _require_decodable(network: Network) -> None:
    first = network.heads[0]
    for head in network.heads:
        if fault := next(head.decoding_faults(), None):
            raise network.error(fault)
        if head.classes != first.classes:
            message = f"this head has {head.classes} classes, but the first has {first.classes}"
            raise network.document.error(head.line_of("classes"), message, "make them equal")


def require_classifier(network: Signature) -> None:
    if network.finds_boxes:
        message = "this network is a detector, so it does not classify whole pictures"
        raise DarkcliError(message, hint=f"use {command('detect')}", file=network.file)
    if isinstance(network, Network) and network.classes is None:
        shape = network.layers[network.outputs[0]].shape
        message = f"this network outputs {shape}, not one score for each class"
        raise network.document.error(None, message, _any_network())


def _any_network() -> str:
    return f"{command('forward')} runs any network"
