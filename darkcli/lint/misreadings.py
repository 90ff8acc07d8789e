"""What every command says about a cfg that does not compute what it seems to."""

from __future__ import annotations

from darkcli.network import Network


def misreadings(network: Network) -> list[str]:
    """One `file:line: message` for each place where the text misleads about the numbers."""
    return [
        f"{network.document.file}:{entry.line}: {entry.key} is ignored"
        for layer in network.layers
        for entry in layer.unread()
    ]
