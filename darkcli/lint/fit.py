"""Why a weights file does not fit a network."""

from __future__ import annotations

from typing import NamedTuple

from darkcli.network import Network
from darkcli.weights_header import Header


class Misfit(NamedTuple):
    message: str
    hint: str
    usable: int  # how many leading layers can be trusted to have their own weights


def explain_misfit(network: Network, header: Header, payload: int) -> Misfit | None:
    """None if `payload`, the number of bytes after the header, is what the network needs."""
    needed = 4 * network.floats_through(len(network.layers) - 1)
    if payload == needed:
        return None
    usable = next((slot.layer for slot in network.slots if 4 * slot.end > payload), 0)
    message = f"it has {payload + header.size:,} bytes, but the cfg needs {needed + header.size:,}"
    return Misfit(message, "use the cfg that these weights were trained with", usable)
