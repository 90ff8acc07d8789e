"""A cfg with its references resolved and its shapes known."""

from darkcli.network.build import draft_network, network_of, read_network
from darkcli.network.lowering import lower
from darkcli.network.records import Draft, Network, Slot, UnknownLayer

__all__ = [
    "Draft",
    "Network",
    "Slot",
    "UnknownLayer",
    "draft_network",
    "lower",
    "network_of",
    "read_network",
]
