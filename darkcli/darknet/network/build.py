"""From a document to layers with shapes, going on past faults so that all of them are found.

Unless a dialect is given, the cfg's sections, keys and words tell which fork it was written for.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

from darkcli.common.arguments import wrong
from darkcli.common.files import File
from darkcli.common.text import refuse_non_text
from darkcli.common.wording import closest, option
from darkcli.darknet.bundled import open_cfg
from darkcli.darknet.cfg.document import Document, Section
from darkcli.darknet.cfg.net import NET_NAMES, Net
from darkcli.darknet.cfg.options import Choice, Options
from darkcli.darknet.dialects import (
    AB,
    ALEXEYAB,
    EVERY_FORK,
    LEFT_OVER_KEYS,
    PJ,
    PJREDDIE,
    PJREDDIE_KEYS,
    Dialect,
    Fork,
    dialect_named,
)
from darkcli.darknet.findings import Fault, FaultError
from darkcli.darknet.layers import INPUT, REGISTRY, Layer
from darkcli.darknet.layers.yolo import MaskedHead
from darkcli.darknet.network.records import Draft, Evidence, Guessed, Network, UnknownLayer
from darkcli.darknet.shape import Shape

Size = int | tuple[int, int] | None  # width, height

_MAX_VALUES = 2**63  # of one layer's output; beyond it, even the arithmetic on shapes gets slow
_GUESSED_INPUT = Shape(3, 416, 416)
_ABOUT_AREA = {"too-small", "size-indivisible", "too-large"}
_ABOUT_CHANNELS = {
    "groups", "shared-filters", "head-size", "too-few-channels", "too-large",
    "channels-indivisible", "channels-differ",
}  # fmt: skip


def read_network(cfg: File, *, dialect: str = "auto", size: Size = None) -> Network:
    """Read a cfg into its layers, shapes and costs, without NumPy.

    `cfg` is a path or the name of a bundled cfg. `dialect` is "auto", "alexeyab", "pjreddie" or
    "hank-ai". `size`, one number or (width, height), replaces the cfg's input size.
    """
    return network_of(open_cfg(cfg), dialect, size)


def network_of(document: Document, dialect: str | Dialect = "auto", size: Size = None) -> Network:
    return draft_network(document, dialect, size).network()


def draft_network(document: Document, dialect: str | Dialect = "auto", size: Size = None) -> Draft:
    """Raises only if the document is no cfg at all; any other fault is in the draft."""
    _require_cfg(document)
    size = None if size is None else as_size(size)
    if not isinstance(dialect, Dialect) and dialect != "auto":
        dialect = dialect_named(dialect)
    if isinstance(dialect, Dialect):
        return _Drafter(document, dialect, size).draft()
    # The dialect belongs to the file, so a clash that only another size brings is no evidence.
    draft = _Drafter(document, ALEXEYAB, None).draft()
    if evidence := pjreddie_evidence(draft):
        return replace(_Drafter(document, PJREDDIE, size).draft(), evidence=evidence)
    return draft if size is None else _Drafter(document, ALEXEYAB, size).draft()


def as_size(size: int | Sequence[int]) -> tuple[int, int]:
    """Width and height."""
    sides = list(size) if isinstance(size, Iterable) else [size, size]
    if len(sides) != 2 or not all(isinstance(side, Integral) for side in sides):
        raise wrong("size", "a whole number, or (width, height)", size)
    return int(sides[0]), int(sides[1])


def _require_cfg(document: Document) -> None:
    refuse_non_text(bytes(document), document.text, "a cfg", document.file)
    if not document.text.strip():
        raise document.error(None, "the file is empty", "a cfg starts with a [net] section")
    if not document.sections:
        line = document.preamble[0].line if document.preamble else 1
        is_data = document.file.lower().endswith(".data")
        hint = f"a .data file gives the class names, as {option('names')}" if is_data else ""
        raise document.error(line, "there is no [net] section, so this is not a Darknet cfg", hint)


def _is_net(section: Section) -> bool:
    return section.name.lower() in NET_NAMES


class _Drafter:
    def __init__(self, document: Document, dialect: Dialect, size: tuple[int, int] | None) -> None:
        document = document.split_anew(dialect.trims_lines)
        self.document, self.dialect = document, dialect
        self.shape_faults: list[Fault] = []
        self.run_faults: list[Fault] = []
        self.broken: set[int] = set()
        first, *rest = document.sections
        if not _is_net(first):
            message = f"the first section must be [net], not [{first.name}]"
            hint = "start with [net] and its width, height and channels"
            self.shape_faults.append(Fault("no-net", first.line, message, hint))
            if first.name.lower() in REGISTRY:
                first, rest = Section("net", "[net]", first.line, ()), [first, *rest]
        self.net = Net(first, dialect)
        self.layers = [REGISTRY.get(s.name.lower(), UnknownLayer)(s, dialect) for s in rest]
        for index, layer in enumerate(self.layers):
            layer.index = index
        self.input_shape = self._input_shape(size)
        self.guesses = {INPUT: Guessed(INPUT, INPUT) if self.shape_faults else Guessed()}

    def _input_shape(self, size: tuple[int, int] | None) -> Shape:
        if size is not None:
            width, height = size
            if min(width, height) < 1:
                raise self.document.error(None, f"the size {width}x{height} is not positive")
            if self.net.channels < 1 and self.net.entry("inputs"):
                message = "this network takes a flat input, so it has no size to change"
                raise self.document.error(self.net.line_of("inputs"), message)
            vars(self.net).update(width=width, height=height)
        self.shape_faults += self.net.value_faults()
        try:
            return self.net.input_shape()
        except FaultError as error:
            if not self.shape_faults:
                self.shape_faults.append(error.fault)
            return _GUESSED_INPUT

    def draft(self) -> Draft:
        if not self.layers:
            hint = "add sections such as [convolutional] below [net]"
            self.shape_faults.append(Fault("no-layers", self.net.line, "there are no layers", hint))
        for layer in self.layers:
            self._place(layer)
        return Draft(
            self.document,
            self.dialect,
            self.net,
            self.input_shape,
            tuple(self.layers),
            frozenset(self.broken),
            tuple(self.guesses[layer.index] for layer in self.layers),
            tuple(self.shape_faults),
            tuple(self.run_faults),
        )

    def _place(self, layer: Layer) -> None:
        self._connect(layer, (layer.index - 1,))
        faults = [_unknown(layer)] if isinstance(layer, UnknownLayer) else [*layer.value_faults()]
        try:
            self._connect(layer, layer.link(self.layers))
            if not faults:
                layer.shape = _within_limits(layer, layer.out_shape())
        except FaultError as error:
            faults.append(error.fault)
        before = [self.guesses[source] for source in layer.sources]
        guessed = Guessed(_latest(d.channels for d in before), _latest(d.area for d in before))
        if faults:
            self.shape_faults += (f for f in faults if not _follows(f, layer, before))
            self.broken.add(layer.index)
            layer.shape = layer.x if layer.inputs else self.input_shape
            guessed = Guessed(layer.index, layer.index)
        else:
            self.run_faults += (f for f in layer.faults() if not _follows(f, layer, before))
            flattens = layer.sets_area and layer.takes_flat and not layer.sets_channels
            channels = _latest(guessed) if flattens else guessed.channels
            guessed = Guessed(
                None if layer.sets_channels else channels, None if layer.sets_area else guessed.area
            )
        self.guesses[layer.index] = guessed

    def _connect(self, layer: Layer, sources: tuple[int, ...]) -> None:
        layer.sources = sources
        layer.inputs = tuple(self.layers[i].shape if i >= 0 else self.input_shape for i in sources)


def _latest(origins: Iterable[int | None]) -> int | None:
    return max((origin for origin in origins if origin is not None), default=None)


def _follows(fault: Fault, layer: Layer, before: Sequence[Guessed]) -> bool:
    """Whether a fault may be no more than the echo of an earlier one."""
    if fault.kind == "sizes-differ":  # branches that parted after the same guess can be compared
        return len({guessed.area for guessed in before}) > 1
    about_channels = fault.kind in _ABOUT_CHANNELS
    about_area = fault.kind in _ABOUT_AREA or (about_channels and layer.takes_flat)
    return any(
        (about_area and guessed.area is not None)
        or (about_channels and guessed.channels is not None)
        for guessed in before
    )


def _within_limits(layer: Layer, shape: Shape) -> Shape:
    if shape.size >= _MAX_VALUES:
        message = f"layer {layer.index} would output {shape}, more than any machine can hold"
        raise layer.refuse("too-large", "", message, "check the sizes and strides up to here")
    return shape


def _unknown(layer: Layer) -> Fault:
    name = layer.section.name
    if _is_net(layer.section):
        hint = "merge it into the first one"
        return Fault("second-net", layer.line, "only the first section may be [net]", hint)
    close = closest(name, REGISTRY)
    hint = f"did you mean [{REGISTRY[close[0]].kind}]?" if close else "no fork of Darknet has it"
    return Fault("unknown-section", layer.line, f"[{name}] is not a layer type", hint)


class _Sign(NamedTuple):
    """Something in a cfg that only some forks know."""

    forks: Fork
    what: str
    line: int
    key: str = ""


def _signs(draft: Draft) -> Iterator[_Sign]:
    yield from _key_signs(draft.net)
    for layer in draft.layers:
        if layer.forks and layer.forks != EVERY_FORK:
            yield _Sign(layer.forks, f"[{layer.kind}]", layer.line)
        if layer.forks:
            yield from _key_signs(layer)


def _key_signs(options: Options) -> Iterator[_Sign]:
    for key, text, line in options.section.entries:
        option = options.declared.get(key)
        if option and option.forks != EVERY_FORK:
            yield _Sign(option.forks, f"{key}=", line, key)
        if isinstance(option, Choice) and option.choices.get(text or "", EVERY_FORK) != EVERY_FORK:
            yield _Sign(option.choices[text or ""], f"{key}={text}", line, key)


def pjreddie_evidence(draft: Draft) -> Evidence | None:
    """Why a cfg, drafted in AlexeyAB's dialect, is pjreddie's after all; None if it is not."""
    found = None
    for sign in _signs(draft):
        if AB in sign.forks and PJ not in sign.forks and sign.key not in LEFT_OVER_KEYS:
            return None
        if sign.forks is PJ and (not sign.key or sign.key in PJREDDIE_KEYS):
            found = found or Evidence(sign.what, sign.line)
    if found or any(isinstance(layer, MaskedHead) for layer in draft.layers):
        return found
    clashes = {fault.line for fault in draft.shape_faults if fault.kind == "sizes-differ"}
    for layer in draft.layers:
        if layer.kind == "shortcut" and layer.line_of("from") in clashes:
            return Evidence("a shortcut of unequal sizes", layer.line_of("from"))
    return None
