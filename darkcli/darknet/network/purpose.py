"""What a network is for, and refusing one that cannot do what is asked of it."""

from __future__ import annotations

from darkcli.common.hints import command
from darkcli.darknet.layers.recurrent import Recurrent
from darkcli.darknet.network.exported import ExportedNetwork, needs_cfg
from darkcli.darknet.network.records import Network
from darkcli.errors import DarkcliError


def finds_boxes(network: Network) -> bool:
    if isinstance(network, ExportedNetwork):
        return network.description.finds_boxes
    return bool(network.heads)


def nms_penalty(network: Network) -> float | None:
    """A detector's kind of NMS, which is its last head's."""
    if isinstance(network, ExportedNetwork):
        return network.description.penalty
    return network.heads[-1].overlap()


def is_recurrent(network: Network) -> bool:
    if isinstance(network, ExportedNetwork):
        return network.description.recurrent
    return any(isinstance(layer, Recurrent) for layer in network.layers)


def source_of(network: Network) -> str:
    """The file that messages about the whole network name: its cfg, or an exported file."""
    return network.file if isinstance(network, ExportedNetwork) else network.document.file


def require_layers(network: Network, what: str) -> None:
    if isinstance(network, ExportedNetwork):
        raise needs_cfg(network.file, what)


def require_detector(network: Network) -> None:
    """Raise unless the network's outputs can be decoded into boxes."""
    if not finds_boxes(network):
        hint = f"use {command('classify')}" if network.classes else _any_network()
        what = "is a classifier" if network.classes else "has no detection head"
        message = f"this network {what}, so it finds no boxes"
        raise DarkcliError(message, hint=hint, file=source_of(network))
    if isinstance(network, ExportedNetwork):
        return
    first = network.heads[0]
    for head in network.heads:
        if fault := next(head.decoding_faults(), None):
            raise network.error(fault)
        if head.classes != first.classes:
            message = f"this head has {head.classes} classes, but the first has {first.classes}"
            raise network.document.error(head.line_of("classes"), message, "make them equal")


def require_classifier(network: Network) -> None:
    if finds_boxes(network):
        message = "this network is a detector, so it does not classify whole pictures"
        raise DarkcliError(message, hint=f"use {command('detect')}", file=source_of(network))
    if network.classes is None:
        shape = network.layers[network.outputs[0]].shape
        message = f"this network outputs {shape}, not one score for each class"
        raise network.document.error(None, message, _any_network())


def _any_network() -> str:
    return f"{command('forward')} runs any network"
