"""Which layers of a detector or classifier have a channel for each class."""

from __future__ import annotations

from darkcli.common.wording import option
from darkcli.darknet.layers import INPUT, Layer
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError

# Layers that make each channel from parameters of its own, and the key that counts them.
COUNT_KEYS = {
    "convolutional": "filters", "deconvolutional": "filters", "local": "filters",
    "implicit": "filters", "connected": "output",
}  # fmt: skip
_CHANNELWISE = {
    "activation", "avgpool", "batchnorm", "cost", "crop", "dropout", "empty", "local_avgpool",
    "logistic", "maxpool", "route", "sam", "scale_channels", "shortcut", "softmax", "upsample",
}  # fmt: skip
_MIXING = {"groups": 1, "maxpool_depth": 0, "scale_wh": 0}  # above these values


def class_layers(network: Network) -> dict[int, int]:
    """Every such layer, and the head or the classifier's output that it leads to.

    Raises unless the classes can be told apart in all of them, and nothing else depends on them.
    """
    if network.classes is None:
        shape = network.layers[network.outputs[0]].shape
        message = f"it has no classes: there is no detection head, and the output is {shape}"
        hint = f"{option('size')} and {option('set')} work on any cfg"
        raise network.document.error(None, message, hint)
    found: dict[int, int] = {}
    for output in network.outputs:
        waiting = [network.layers[output]]
        while waiting:
            layer = waiting.pop()
            if layer.index not in found:
                found[layer.index] = output
                waiting += _before(network, layer, layer.index == output)
    for layer in network.layers:
        shared: Layer | None = getattr(layer, "shared", None)
        if shared and (shared.index in found) != (layer.index in found):
            raise _refusal(network, layer, f"shares its filters with layer {shared.index}")
        used = [source for source in layer.sources if source in found]
        if used and layer.index not in found and not layer.only_trains:
            raise _refusal(network, layer, f"computes on the class scores of layer {used[0]}")
    return found


def _before(network: Network, layer: Layer, is_output: bool) -> list[Layer]:
    """The layers whose channels this one passes on."""
    values = layer.values()
    if values.get("tree"):
        hint = "to do without the tree, add " + option("set", f"{layer.index}.tree=")
        raise _refusal(network, layer, "takes its classes from a tree", hint)
    for key, most in _MIXING.items():
        if values.get(key, 0) > most:
            raise _refusal(network, layer, f"has {key}={values[key]}")
    if layer.kind in COUNT_KEYS:
        return []
    if isinstance(layer, Head) and is_output:
        channels = layer.given
    else:
        channels = layer.shape.c if layer.kind in _CHANNELWISE else 0
    if any(shape.c != channels for shape in layer.inputs):
        raise _refusal(network, layer, "does not keep each class in a channel of its own")
    if INPUT in layer.sources:
        raise _refusal(network, layer, "has no layer with weights before it")
    return [network.layers[source] for source in layer.sources]


def _refusal(network: Network, layer: Layer, why: str, hint: str = "") -> DarkcliError:
    message = f"the classes cannot be changed, because layer {layer.index}, [{layer.kind}], {why}"
    return network.document.error(layer.line, message, hint)


def normalizes_classes(layer: Layer) -> bool:
    """Whether, in one of those layers, each class's score depends on the other classes."""
    values = layer.values()
    across = values.get("activation", "").startswith("normalize_channels")
    return bool(layer.kind == "softmax" or values.get("softmax") or across)
