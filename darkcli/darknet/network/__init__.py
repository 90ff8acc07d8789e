"""A cfg with its references resolved and its shapes known."""

from darkcli.darknet.network.build import draft_network, network_of, read_network
from darkcli.darknet.network.lowering import lower
from darkcli.darknet.network.records import Draft, Network, Slot, UnknownLayer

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
