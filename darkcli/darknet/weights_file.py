"""A weights file without NumPy: its header, and why its size does not fit a network."""

from __future__ import annotations

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from darkcli.common.files import identify
from darkcli.common.wording import layer_span, numbered, option, plural
from darkcli.darknet.cfg.edit import Edit, apply_edits, set_option
from darkcli.darknet.dialects import ALEXEYAB, DIALECTS, Dialect
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.units import NormalizedLayer
from darkcli.darknet.network import Network, Slot, draft_network
from darkcli.errors import DarkcliError

RIGHT_CFG = "use the cfg that these weights were trained with"
_USUAL_SIZES = (28, 32, 64, 112, 128, 224, 227, 256, 288, 320, 416, 448, 512, 608)
# Bytes after the header that the best-known published cfgs need.
PUBLISHED = {
    203934244: "yolov2", 202704244: "yolov2-voc", 44948580: "yolov2-tiny",
    63471540: "yolov2-tiny-voc", 248007028: "yolov3", 252209524: "yolov3-spp",
    35434936: "yolov3-tiny", 259229368: "yolov3-openimages", 257717620: "yolov4",
    24251256: "yolov4-tiny", 211944820: "yolov4-csp", 399388148: "yolov4x-mish",
    147898228: "yolov7", 24967540: "yolov7-tiny", 285638740: "yolov7x",
    83427104: "darknet19", 166582560: "darknet53",
}  # fmt: skip


class Header(NamedTuple):
    """`bytes(header)` is the header as it was read."""

    major: int = 0
    minor: int = 2
    revision: int = 5
    seen: int = 0  # training images so far
    size: int = 20  # 16 where `seen` has 32 bits

    @property
    def transposed(self) -> bool:
        """Whether connected matrices are stored as inputs x outputs."""
        return self.major > 1000 or self.minor > 1000

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}.{self.revision}"

    @property
    def most_seen(self) -> int:
        return 2**64 - 1 if self.size == 20 else 2**32 - 1

    def __bytes__(self) -> bytes:
        return struct.pack("<iiiQ" if self.size == 20 else "<iiiI", *self[:4])


def header_size(major: int, minor: int, dialect: Dialect) -> int:
    old = 10 * major + minor < 2 or (dialect.old_header_if_transposed and max(major, minor) >= 1000)
    return 16 if old else 20


def read_header(file: BinaryIO, name: object, dialect: Dialect = ALEXEYAB) -> tuple[Header, int]:
    """The header, and the number of bytes that follow it. Leaves `file` at the first of them."""
    if not file.seekable():
        raise DarkcliError("weights must be a file, not a pipe", file=name)
    head = file.read(512)
    if found := identify(head):
        raise DarkcliError(f"this is {found[0]}, not Darknet weights", hint=found[1], file=name)
    major, minor, revision = struct.unpack("<iii", head[:12].ljust(12, b"\0"))
    size = header_size(major, minor, dialect)
    if len(head) < size:
        what = f"has only {plural(len(head), 'byte')}, too few for a header" if head else "is empty"
        raise DarkcliError(f"the weights file {what}", hint="download or copy it again", file=name)
    payload = file.seek(0, os.SEEK_END) - size
    file.seek(size)
    return Header(major, minor, revision, int.from_bytes(head[12:size], "little"), size), payload


class Spread(NamedTuple):
    """The values of one array. The first four figures leave out NaN and infinity."""

    slot: Slot
    min: float
    max: float
    mean: float
    std: float
    nan: int
    inf: int


class Misfit(NamedTuple):
    message: str
    hint: str
    usable: int  # how many leading layers can be trusted to have their own weights
    backbone: bool = False  # it ends where a layer does, as a file to start training from would
    headerless: bool = False


def misfit_error(network: Network, misfit: Misfit, path: object, more: str = "") -> DarkcliError:
    message = f"these weights do not fit {network.document.file}: {misfit.message}"
    return DarkcliError(message, hint=misfit.hint + more, file=path)


def payload_of(network: Network) -> int:
    return 4 * network.floats_through(len(network.layers) - 1)


def has_odd_version(header: Header) -> bool:
    """Whether no Darknet writes such a header, as when floats are read in its place."""
    return not all(0 <= part < 2000 for part in header[:3])


def explain_misfit(network: Network, header: Header, payload: int) -> Misfit | None:
    """None if `payload`, the number of bytes after the header, is what the network needs.

    A size can have several explanations. The likeliest is given, but only the layers that are
    in place under all of them count as usable.
    """
    needed = payload_of(network)
    if payload == needed:
        return None
    sizes = f"{payload + header.size:,} bytes, where the cfg needs {needed + header.size:,}"
    if payload + header.size == needed and (has_odd_version(header) or not any(header[:3])):
        message = f"it has no header, and is just as long as the values alone ({needed:,} bytes)"
        hint = "put 20 bytes in front: 0, 2 and 5 as 32-bit integers, and 0 as a 64-bit one"
        return Misfit(message, hint, 0, headerless=True)
    guesses = [] if payload % 4 else list(_guesses(network, header, payload))
    partial = _partial(network, payload) if payload < needed else None
    published = PUBLISHED.get(payload)
    if guesses:
        usable = min(guess.usable for guess in [*guesses, *filter(None, [partial])])
        best, *others = [partial, *guesses] if partial and partial.backbone else guesses
        hint = "; or else ".join([best.hint, *(other.message for other in others)])
        best = best._replace(hint=hint, usable=usable)
    elif published:
        best = Misfit(f"it has exactly the size of weights for {published}.cfg", RIGHT_CFG, 0)
    elif partial:
        best = partial
    else:
        hint = "it was altered in transfer: copy it again as binary" if payload % 4 else RIGHT_CFG
        best = Misfit(f"it is {plural(payload - needed, 'byte')} too long", hint, 0)
    return best._replace(message=f"{best.message} ({sizes})")


def _partial(network: Network, payload: int) -> Misfit:
    index = next(slot.layer for slot in network.slots if 4 * slot.end > payload)
    start, end = 4 * network.floats_through(index - 1), 4 * network.floats_through(index)
    if not payload:
        return Misfit("it has a header but no weights", "download or copy it again", index)
    if payload == start:
        last = index - 1
        while not network.layers[last].params():
            last -= 1
        hint = "that is fine to start training from, but inference needs the whole file"
        return Misfit(f"it is a backbone only, {layer_span(0, last)}", hint, index, backbone=True)
    present = 100 * (payload - start) // (end - start)
    message = f"it is cut short inside layer {index}, of which {present}% is present"
    message += f", and has {100 * payload // payload_of(network)}% of all the weights"
    return Misfit(message, f"download or copy it again, or {RIGHT_CFG}", index)


def _guesses(network: Network, header: Header, payload: int) -> Iterator[Misfit]:
    surplus = payload - payload_of(network)
    # A 32-bit count read as 64 bits takes in the first weight, and comes out huge.
    if (header.size, surplus) == (16, 4) or (surplus == -4 and header.seen >> 32):
        message = (
            f"it fits exactly if its header has {header.size + surplus} bytes, "
            f"but version {header.version} means {header.size}"
        )
        right = "0.2.0" if surplus > 0 else "0.1.0"
        yield Misfit(message, f"the program that wrote it should write version {right}", 0)
    yield from _skipped_arrays(network, surplus)
    for what, hint, other in _variants(network, payload):
        if other and payload_of(other) == payload:
            moved = (a.layer for a, b in zip(network.slots, other.slots) if a != b)
            yield Misfit(f"it fits exactly if {what}", hint, next(moved, 0))
    yield from _batch_norm(network, surplus)


def _skipped_arrays(network: Network, surplus: int) -> Iterator[Misfit]:
    skipped = [(x, p) for x in network.layers for p in x.params() if not x.is_loaded(p)]
    if skipped and surplus == 4 * sum(param.size for _, param in skipped):
        layer = skipped[0][0]
        key = "dontload" if layer.dontload else "dontloadscales"
        message = (
            f"it is complete, but {key} in layer {layer.index} leaves arrays unread "
            "without passing over them, so all that follow would be read from the wrong place"
        )
        yield Misfit(message, f"delete {key} on line {layer.line_of(key)} of the cfg", layer.index)


def _variants(network: Network, payload: int) -> Iterator[tuple[str, str, Network | None]]:
    """Networks that the cfg may have been edited from: what differs, the cure, and the network."""
    document, net, shape = network.document, network.net, network.input_shape
    one, two = (_rebuilt(network, _class_edits(network, count)) for count in (1, 2))
    if one and two and (each := payload_of(two) - payload_of(one)) > 0:
        more, rest = divmod(payload - payload_of(one), each)
        if more >= 0 and not rest:
            count = more + 1
            what, cure = f"the last layer with weights has {count} outputs", "change it"
            if heads := network.heads:
                size = f"{heads[0].count_key}={heads[0].needed(count)}"
                what, cure = f"classes={count}", f"set that, with {size} before the head"
            hint = f"{cure}; to train for other classes, start from the layers before"
            if heads and all(head.classes == count for head in heads):
                what = f"there is {size} before the head, as classes={count} needs"
                hint = "set that in the cfg; the weights are right"
            yield what, hint, _rebuilt(network, _class_edits(network, count))
    for channels in sorted({1, 3, 4} - {shape.c}) if net.channels else ():
        edit = set_option(document, net.section, "channels", str(channels))
        yield f"channels={channels}", "set that in [net]", _rebuilt(network, [edit])
    if any(layer.kind in ("connected", "local") for layer in network.layers) and net.channels:
        hint = "connected and local layers work only at the size that they were trained for"
        for side in dict.fromkeys([net.width, net.height, *_USUAL_SIZES]):
            yield f"the input is {side}x{side}", hint, _rebuilt(network, [], side=side)
    if any(layer.kind in ("batchnorm", "rnn", "crnn") for layer in network.layers):
        for name in DIALECTS.keys() - {network.dialect.name}:
            other = _rebuilt(network, [], dialect=DIALECTS[name])
            yield f"it is read in the {name} dialect", f"give {option('dialect', name)}", other


def _class_edits(network: Network, count: int) -> list[Edit]:
    changes: list[tuple[Layer, str, int]] = []
    for head in network.heads:
        if head.feeder:
            changes.append((head.feeder, head.count_key, head.needed(count)))
    if not network.heads and network.classes and network.slots:
        last = network.layers[network.slots[-1].layer]
        changes = [(last, key, count) for key in ("filters", "output") if key in last.declared]
    return [set_option(network.document, x.section, key, str(value)) for x, key, value in changes]


def _rebuilt(
    network: Network, edits: Iterable[Edit], side: int = 0, dialect: Dialect | None = None
) -> Network | None:
    net = network.net
    size = (side or net.width, side or net.height)
    document = apply_edits(network.document, edits)
    draft = draft_network(document, dialect or network.dialect, size if min(size) > 0 else None)
    return None if draft.shape_faults else draft.network()


def _batch_norm(network: Network, surplus: int) -> Iterator[Misfit]:
    """One layer has gained or lost its three arrays of batch norm, or all have lost theirs."""
    wanted, normed, fitting = int(surplus > 0), [], []
    for layer in network.layers:
        roles = {p.role: p.size for p in layer.params() if layer.is_loaded(p)}
        if not isinstance(layer, NormalizedLayer) or not roles:
            continue
        if "scales" in roles:
            normed.append((layer.index, 12 * roles["scales"]))
        if ("scales" in roles) != wanted and 12 * roles["biases"] == abs(surplus):
            fitting.append(layer)
    if fitting:
        # Layers with batch norm seldom lack an activation, and those without it seldom have one.
        odd = [x for x in fitting if (x.value("activation") != "linear") == wanted] or fitting
        which = numbered("layer", [layer.index for layer in odd], "or")
        hint = f"see {numbered('line', [layer.line for layer in odd], 'or')} of the cfg"
        message = f"it fits exactly if {which} had batch_normalize={wanted}"
        yield Misfit(message, hint, fitting[0].index)
    elif normed and -surplus == sum(size for _, size in normed):
        message = "it fits exactly if no layer had batch_normalize, as after fusing batch norm"
        yield Misfit(message, "use the cfg that was written along with it", normed[0][0])
