"""Refusing a network that cannot do what is asked of it."""

from __future__ import annotations

from darkcli.common.hints import command
from darkcli.darknet.network.records import Network


def require_detector(network: Network) -> None:
    """Raise unless the network's outputs can be decoded into boxes."""
    if not network.heads:
        hint = f"use {command('classify')}" if network.classes else _any_network()
        what = "is a classifier" if network.classes else "has no detection head"
        raise network.document.error(None, f"this network {what}, so it finds no boxes", hint)
    first = network.heads[0]
    for head in network.heads:
        if fault := next(head.decoding_faults(), None):
            raise network.error(fault)
        if head.classes != first.classes:
            message = f"this head has {head.classes} classes, but the first has {first.classes}"
            raise network.document.error(head.line_of("classes"), message, "make them equal")


def require_classifier(network: Network) -> None:
    if network.heads:
        message = "this network is a detector, so it does not classify whole pictures"
        raise network.document.error(None, message, f"use {command('detect')}")
    if network.classes is None:
        shape = network.layers[network.outputs[0]].shape
        message = f"this network outputs {shape}, not one score for each class"
        raise network.document.error(None, message, _any_network())


def _any_network() -> str:
    return f"{command('forward')} runs any network"
