"""The classes that a model is to have, and which of its layers have a channel for each."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, cast

from darkcli.common.arguments import as_list, wrong
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import Names, read_names
from darkcli.darknet.layers import INPUT, Layer
from darkcli.darknet.layers.head import Head
from darkcli.darknet.network import Network
from darkcli.dataset.changing import class_name, kept_ids
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.classes import find_class
from darkcli.project.kinds import file_type
from darkcli.project.names import check_class_count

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


class Classes(NamedTuple):
    names: tuple[str, ...]
    origins: tuple[int | None, ...]  # the old class whose rows each takes, or None for new rows
    training: bool
    file: str | None = None  # that new names were read from


def kept(keep: str | Iterable[str | int], names: Names, network: Network) -> Classes:
    """Some of the classes, by name or number and in the order given. Text is split at commas."""
    ids = kept_ids(keep, names, lambda item: [find_class(network, names, item, "each of keep")])
    return Classes(tuple(class_name(names, i) for i in ids), tuple(ids), training=False)


def counted(count: int) -> Classes:
    return Classes(tuple(class_name((), i) for i in range(count)), (None,) * count, training=True)


def _lists_names(text: str) -> bool:
    """Whether text such as `cat,dog` or `cat` is the names themselves, and not their file."""
    if "," in text:
        return is_missing(text) and file_type(text) not in ("names", "text")
    return not os.path.isfile(text) and bool(re.fullmatch(r"[^./\\]+", text))


def _new_names(to: PathLike | Iterable[str]) -> tuple[str, ...]:
    if isinstance(to, str) and _lists_names(to):
        if "," not in to:
            note(f"there is no file {to}, so that is taken as the name of the only class")
        to = [name.strip() for name in to.removesuffix(",").split(",")]
        if "" in to:
            raise DarkcliError(f"{option('to')} has an empty name", hint="delete the spare comma")
        if twice := [name for name, times in Counter(to).items() if name and times > 1]:
            raise DarkcliError(f"{option('to')} names {twice[0]} more than once")
    if not (path := path_of(to)):
        given = as_list("to", cast("Iterable[str]", to), "a names file or a list of names")
        if not given or not all(map(_is_name, given)):
            raise wrong("to", "a list of names, each of one line", to)
        return tuple(name.strip() for name in given)
    wanted = read_names(path)
    if not wanted:
        raise DarkcliError("it has no names", hint="write one on each line", file=path)
    if "" in wanted:
        message = "this line is empty, and Darknet would count it as a class"
        raise DarkcliError(message, hint="delete it", file=path, line=wanted.index("") + 1)
    return wanted


def _is_name(item: object) -> bool:
    return isinstance(item, str) and len(item.strip().splitlines()) == 1


def named(to: PathLike | Iterable[str], names: Names, count: int) -> Classes:
    """New classes. Each that has the name of an old one carries on from it."""
    wanted = _new_names(to)
    check_class_count(len(wanted), path_of(to))
    if not names:
        warn("the model has no names file, so no class can be carried over by its name")
    elif len(names) != count:  # as where the .data file of the new classes was given
        note("those names are not the model's, so no class is carried over by its name")
        names = ()
    exact = {name: i for i, name in reversed(list(enumerate(names))) if name}
    folded = {name.casefold(): i for name, i in exact.items()}
    origins = tuple(exact.get(name, folded.get(name.casefold())) for name in wanted)
    path = None if isinstance(to, str) and _lists_names(to) else path_of(to)
    return Classes(wanted, origins, training=True, file=path)


def class_layers(network: Network) -> dict[int, int]:
    """Every layer with a channel for each class, and the head or output that it leads to.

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
