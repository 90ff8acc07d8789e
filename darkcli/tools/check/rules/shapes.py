"""Layers that do not fit together."""

from __future__ import annotations

import os
from pathlib import Path

from darkcli.common.wording import layer_span, listed, plural, short
from darkcli.darknet.cfg.options import INT_MAX
from darkcli.darknet.cfg.sidecars import read_tree
from darkcli.darknet.dialects import PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.head import Head
from darkcli.darknet.layers.merging import Route, Shortcut
from darkcli.errors import DarkcliError
from darkcli.project.data_file import folder_title, path_that_works, working_directory
from darkcli.tools.check.sizes import CLASHES, larger_size, size_to_blame
from darkcli.tools.check.subject import Cfg

_FLAT = ("softmax", "cost", "detection", "contrastive", "gru")
_NEED_IMAGE = (
    "convolutional", "deconvolutional", "local", "crop", "reorg", "reorg3d",
    "maxpool", "local_avgpool", "avgpool",
)  # fmt: skip


@rule("S001", ERROR)
def bad_reference(cfg: Cfg) -> Findings:
    """`layers`, `from` or a similar key names a layer that does not come before this one.

    Layers count from 0 after `[net]`, and a negative number counts back, so `layers=-4` in layer 14
    is layer 10. Darknet does not check, and crashes. Absolute numbers go out of date when layers
    are added or deleted; `darkcli summary` shows the current ones.
    """
    yield from cfg.faults("bad-reference")
    for head in cfg.heads:
        value = head.value("embedding_layer") if "embedding_layer" in head.declared else None
        if value is not None and not -head.index <= value < head.index:
            message = f"embedding_layer={value} is not one of the layers before this one"
            yield Finding(head.line_of("embedding_layer"), message, f"use 0 to {head.index - 1}")


@rule("S002", ERROR)
def sizes_do_not_meet(cfg: Cfg) -> Findings:
    """A layer joins inputs of different widths or heights, or cannot divide its input evenly.

    Often the input size is to blame. The stride of yolov3 is 32, so at `width=400` one of its
    routes gets a grid 26 wide and one 25 wide. The finding is then on `width` or `height`, and
    gives the nearest sizes that work. Otherwise it is on the layer.

    A route of unequal sizes gives a flat vector. If nothing after it needs a width and a height,
    this is only a warning.
    """
    clashes = list(cfg.faults(*CLASHES))
    if clashes and (blame := size_to_blame(cfg)):
        first = next(clash for clash in clashes if clash.line in blame.lines)
        clashes = [clash for clash in clashes if clash.line not in blame.lines]
        effect = f"on line {first.line} {first.message.partition(';')[0]}"
        for key, stride, sizes in blame.sides:
            cause = f"{key}={cfg.net.value(key)} is not a multiple of the network's stride {stride}"
            yield Finding(cfg.net.line_of(key), f"{cause}, so {effect}", f"use {sizes}")
    yield from clashes
    yield from cfg.faults("state-size")
    for route in cfg.sound(Route):
        if route.flat:
            sizes = listed(list(dict.fromkeys(f"{x.w}x{x.h}" for x in route.inputs)))
            message = f"the route joins {sizes}, so its output is flat, with no width or height"
            meant = any(
                x.kind == "connected" for x in cfg.layers[route.index + 1 : route.index + 2]
            )
            hint = "check the layer numbers, and that the network's stride divides its size"
            yield Finding(route.line_of("layers"), message, hint, NOTE if meant else WARNING)


@rule("S003", ERROR)
def input_too_small(cfg: Cfg) -> Findings:
    """The input has shrunk so far by this layer that its kernel, window or crop no longer fits."""
    found = list(cfg.faults("too-small"))
    size = larger_size(cfg) if found else None
    for finding in found:
        hint = size and f"the smallest input that works is width={size[0]}, height={size[1]}"
        yield finding._replace(hint=hint or finding.hint)


@rule("S004", ERROR)
def indivisible_channels(cfg: Cfg) -> Findings:
    """`groups`, or the stride of a reorg, does not divide the number of channels.

    Darknet does not check, and drops channels or reads past them. It is common after pruning, or
    after changing `filters` in the layer before a depthwise convolution, whose `groups` has to
    change with it.
    """
    yield from cfg.faults("groups", "channels-indivisible")


@rule("S005", ERROR)
def channels_do_not_meet(cfg: Cfg) -> Findings:
    """A layer's input has the wrong number of channels.

    `[sam]` and `[scale_channels]` multiply two layers channel by channel, so both need the same
    number. A convolution with `share_index` needs filters of exactly the shape of those that it
    shares.
    """
    yield from cfg.faults("channels-differ", "shared-filters", "too-few-channels")


@rule("S006", ERROR)
def too_large(cfg: Cfg) -> Findings:
    """The input, a layer's output or one of its arrays has more than 2,147,483,647 values.

    Darknet counts them in 32 bits. Only the first such place is reported.
    """
    limit = f"and Darknet can count only {INT_MAX:,}"
    if (shape := cfg.draft.input_shape).size > INT_MAX:
        key = max(("width", "height", "channels", "inputs"), key=lambda k: _written(cfg, k))
        message = f"the input, {shape}, has {shape.size:,} values, {limit}"
        yield Finding(cfg.net.line_of(key), message, f"use a smaller {key}")
        return
    for layer in cfg.sound(Layer):
        most = max([layer.shape.size, *(param.size for param in layer.params())])
        if most > INT_MAX:
            message = f"layer {layer.index} needs an array of {most:,} values, {limit}"
            line = layer.line_of("filters", "output", "stride")
            yield Finding(line, message, "check the sizes in this section, and the input's")
            return
    yield from cfg.faults("too-large")


def _written(cfg: Cfg, key: str) -> int:
    return int(cfg.net.value(key)) if cfg.net.entry(key) else 0


@rule("S007", ERROR)
def flat_input(cfg: Cfg) -> Findings:
    """A convolution or pool follows a layer whose output has no width and height.

    To Darknet the outputs of `[softmax]`, `[cost]`, `[detection]`, `[contrastive]` and `[gru]`
    are flat, and it stops with "Layer before ... must output image".
    """
    kinds = (*_FLAT, "rnn", "lstm") if cfg.fork is PJ else _FLAT
    flat: dict[int, Layer] = {}  # for each flat output, the layer that made it so
    for layer in cfg.every(Layer):
        origin = flat.get(layer.sources[0]) if layer.sources else None
        if layer.kind in kinds:
            flat[layer.index] = layer
        elif origin and layer.kind in ("route", "dropout", "empty"):
            flat[layer.index] = origin
        elif origin and layer.kind in _NEED_IMAGE:
            source = f"[{origin.kind}] on line {origin.line}"
            message = f"[{layer.kind}] needs an image, but gets the flat output of {source}"
            yield Finding(layer.line, message, "route to a layer before that one")


@rule("S008", WARNING)
def unused_layer(cfg: Cfg) -> Findings:
    """Nothing reads a layer's output.

    A `[route]` ignores the layer before it, so a wrong number there cuts off a branch, which still
    costs time and takes up room in the weights file. In a detector, layers after the last head
    are unused too.
    """
    layers = cfg.layers
    if cfg.draft.broken:  # whose sources are guesses
        return
    ends = [x.index for x in layers if x.only_trains] + [head.index for head in cfg.heads]
    used = set(ends if cfg.heads else [*ends, len(layers) - 1])
    read = {source for layer in layers for source in layer.sources}
    for layer in reversed(layers):
        if layer.index in used:
            used.update(layer.sources)
            for key in {"embedding_layer", "share_index"} & layer.declared.keys():
                if (value := layer.value(key)) is not None:
                    used.add(value + layer.index if value < 0 else value)
    first = 0
    for layer in layers:
        if layer.index in used:
            first = layer.index + 1
        elif layer.index not in read:
            dead = layers[first : layer.index + 1]
            message = f"nothing uses the output of {layer_span(first, layer.index)}"
            hint = "check the routes below; if you delete layers, fix later references and weights"
            costly = any(x.flops() for x in dead)
            yield Finding(layer.line, message, hint, WARNING if costly else NOTE)
            first = layer.index + 1


@rule("S009", NOTE)
def partial_shortcut(cfg: Cfg) -> Findings:
    """A shortcut adds layers with different numbers of channels.

    Darknet adds those that they have in common. Some published networks do this on purpose, but
    most ports refuse it, and after pruning it is usually a mistake.
    """
    for layer in cfg.sound(Shortcut):
        if any(shape.c != layer.x.c for shape in layer.inputs):
            message = "the shortcut's inputs differ in channels, so only the common ones are added"
            hint = "if that is not intended, make the filters of its inputs equal"
            yield Finding(layer.line_of("from"), message, hint)


@rule("S010", NOTE)
def unusable_tree(cfg: Cfg) -> Findings:
    """Darknet would not find the file that `tree` or `map` names.

    Darknet opens the path from its working directory, looks nowhere else, and stops if the file is
    not there. If darkcli finds the tree file, there or nearby, and it is malformed or has the wrong
    number of classes, that is an error.
    """
    entries = [(x, e) for x in cfg.layers for e in map(x.entry, ("tree", "map")) if e]
    if not entries:
        return
    sound, file = set(cfg.sound(Layer)), cfg.document.path or Path(cfg.document.file)
    start = cfg.setting.start or working_directory(file, [e.text or "" for _, e in entries])
    for layer, entry in entries:
        written = entry.text or ""
        path: str | None = written
        if not os.path.exists(start / written):
            path, where = path_that_works(written, start, file), folder_title(start)
            message = f"{short(written)} does not exist for a Darknet that is started in {where}"
            hint = f"write {entry.key}={path}" if path else "the network cannot run without it"
            yield Finding(entry.line, message, hint)
        if path and entry.key == "tree" and layer in sound:
            classes = layer.classes if isinstance(layer, Head) else layer.shape.size
            yield from _tree_findings(entry.line, start / path, classes)


def _tree_findings(line: int, path: Path, classes: int) -> Findings:
    try:
        count = len(read_tree(path).parents)
    except DarkcliError as error:
        yield Finding(line, error.headline, error.hint, ERROR)
        return
    if count != classes:
        message = f"{path} has {plural(count, 'class', 'classes')}, but this layer has {classes}"
        yield Finding(line, message, "use the tree that the model was trained with", ERROR)
