"""Choosing layers: `58`, `50-60`, `-1` and `convolutional`, joined by commas."""

from __future__ import annotations

import re
from collections.abc import Iterable

from darkcli.common.arguments import as_list, check_whole
from darkcli.common.wording import command
from darkcli.darknet.layers import INPUT, REGISTRY
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError

Layers = str | Iterable[int]

_NUMBERS = re.compile(r"(-?[0-9]{1,9})(?:-(-?[0-9]{1,9}))?")


def layer_index(network: Network, number: int, name: str = "a layer") -> int:
    """A layer's number from 0. Negative numbers count back from the end."""
    check_whole(name, number)
    count = len(network.layers)
    if not -count <= number < count:
        message = f"there is no layer {number}; this network has layers 0 to {count - 1}"
        raise DarkcliError(message, hint=f"{command('summary')} lists them")
    return int(number % count)


def select_layers(network: Network, layers: Layers | None, name: str = "layers") -> list[int]:
    """The chosen layers in order; all of them for None. `name` is the parameter's."""
    if layers is None:
        return list(range(len(network.layers)))
    if isinstance(layers, str):
        return _named(network, layers)
    numbers = as_list(name, layers, "a list of layer numbers, or text such as '0-9,yolo'")
    return sorted({layer_index(network, number, f"each of {name}") for number in numbers})


def _named(network: Network, text: str) -> list[int]:
    chosen: set[int] = set()
    for item in (item.strip() for item in text.split(",")):
        if numbers := _NUMBERS.fullmatch(item):
            first, last = (layer_index(network, int(n or numbers[1])) for n in numbers.groups())
            if first > last:
                raise DarkcliError(f"the range {item} runs backwards", hint=f"use {last}-{first}")
            chosen.update(range(first, last + 1))
        elif kind := REGISTRY.get(item.strip("[]").lower()):
            chosen.update(layer.index for layer in network.layers if type(layer) is kind)
        else:
            hint = "use numbers, ranges or types, such as 58,50-60,-1,convolutional"
            raise DarkcliError(f"{item!r} does not name layers", hint=hint)
    if not chosen:
        kinds = ", ".join(sorted({layer.kind for layer in network.layers}))
        raise DarkcliError(f"this network has no {text} layer", hint=f"it has {kinds}")
    return sorted(chosen)


def upstream(network: Network, indices: Iterable[int]) -> set[int]:
    """These layers, and all that feed them; the input is not one."""
    found = set(indices)
    for layer in reversed(network.layers):
        if layer.index in found:
            found.update(layer.sources)
    return found - {INPUT}
