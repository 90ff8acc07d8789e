"""The GPU memory that training takes, and what makes it fit a card.

The arrays are those that AlexeyAB's fork, built with cuDNN, allocates in its `make_*_layer`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from math import floor, inf, isqrt, sqrt
from typing import NamedTuple

from darkcli.common.arguments import wrong
from darkcli.common.records import NOT_IN_JSON, Record
from darkcli.common.wording import bytes_text, listed, parse_bytes
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.layers.pooling import MaxPool
from darkcli.darknet.layers.recurrent import Recurrent
from darkcli.darknet.layers.units import ConvUnit, DenseUnit
from darkcli.darknet.network import Network, draft_network

USUAL_BATCH = 64
_SIZE_STEP = 32
# For the CUDA context, cuDNN's workspace, the truth, half-precision copies and `-map`'s network.
_FIXED_ALLOWANCE, _ALLOWED_FRACTION = 10**9, 0.1

# Arrays of a layer's output size, where they are not just the output and its gradient.
_ARRAYS = {
    "maxpool": 3, "yolo": 3, "softmax": 3, "batchnorm": 3, "normalization": 4,
    "dropout": 1, "crop": 1, "empty": 0,
}  # fmt: skip
# Arrays of a recurrent layer's state size: for each time step, and for each sequence.
_STATE_ARRAYS = {
    "rnn": (1, 1), "crnn": (1, 1), "gru": (2, 7), "lstm": (3, 13), "conv_lstm": (3, 17),
}  # fmt: skip
_KEEP_THEIR_INPUT = ("mish", "swish", "hard_mish")
_LEANER_WHEN_FROZEN = ("convolutional", "maxpool", "shortcut", "batchnorm")


@dataclass(kw_only=True)
class Training(Record):
    bytes: int  # of the arrays alone
    allowance: int  # for all else that is on the card
    largest_size: tuple[int, int]  # width and height
    batch: int
    subdivisions: int
    batch_assumed: bool  # since the cfg has batch=1, for inference
    least_bytes: int = field(metadata=NOT_IN_JSON)  # with one picture at a time


@dataclass(kw_only=True)
class TrainingOnGpu(Training):
    gpu_bytes: int
    fits: bool  # with the cfg's own subdivisions
    least_subdivisions: int | None  # None if none fits at the cfg's size
    fitting_size: tuple[int, int] | None  # then the largest width and height that do
    changes: dict[str, int]  # to [net], with which it trains on this card
    command: str | None = None  # that makes them

    @property
    def verdict(self) -> str:
        needed, card = bytes_text(self.bytes + self.allowance), bytes_text(self.gpu_bytes)
        return (
            f"{'fits' if self.fits else 'does not fit'} in {card}: it needs about {needed}, "
            f"with an allowance of {bytes_text(self.allowance)} for CUDA and cuDNN"
        )

    @property
    def advice(self) -> str:
        if self.changes:
            return f"set {listed([f'{key}={value}' for key, value in self.changes.items()])}"
        return "" if self.fits else "no subdivisions or size fits; use a smaller network"

    @property
    def settings(self) -> tuple[str, ...]:
        """The changes as `retarget --set` takes them."""
        return tuple(f"net.{key}={value}" for key, value in self.changes.items())


class _Arrays(NamedTuple):
    """In bytes, at the largest size that training reaches."""

    size: tuple[int, int]
    parameters: int  # and their updates
    each: int  # picture of a mini-batch, or sequence of `time_steps`
    adam: bool

    def bytes(self, pictures: int) -> int:
        return self.parameters + pictures * self.each

    def allowance(self, pictures: int) -> int:
        moments = self.parameters if self.adam else 0
        return _FIXED_ALLOWANCE + round(_ALLOWED_FRACTION * self.bytes(pictures)) + moments

    def needed(self, pictures: int) -> int:
        return self.bytes(pictures) + self.allowance(pictures)


def gpu_bytes(gpu: int | str) -> int:
    """A card's memory, given in bytes or like "8GB". One under a megabyte has lost its unit."""
    with suppress(ValueError):
        if (size := parse_bytes(str(gpu))) >= 10**6:
            return size
    raise wrong("gpu", "a size such as 8GB or 8192MiB", gpu)


def training_of(network: Network) -> Training:
    net, arrays = network.net, _arrays_of(network)
    batch, parts = net.batch if net.batch > 1 else USUAL_BATCH, max(net.subdivisions, 1)
    pictures = max(batch // parts, 1)
    return Training(
        bytes=arrays.bytes(pictures),
        allowance=arrays.allowance(pictures),
        largest_size=arrays.size,
        batch=batch,
        subdivisions=parts,
        batch_assumed=batch != net.batch,
        least_bytes=arrays.bytes(1),
    )


def training_on_gpu(network: Network, card: int) -> TrainingOnGpu:
    """Whether it fits in `card` bytes; else the least subdivisions, or else the largest size."""
    training, arrays = training_of(network), _arrays_of(network)
    batch, fits = training.batch, training.bytes + training.allowance <= card
    choices = _divisors(batch)[:-1] if network.net.contrastive else _divisors(batch)
    least = next((n for n in choices if arrays.needed(batch // n) <= card), None)
    size = None if least or fits else _largest_size(network, arrays, batch // choices[-1], card)
    changes = {"batch": batch} if training.batch_assumed and (least or size) else {}
    if size:
        changes |= {"subdivisions": choices[-1], "width": size[0], "height": size[1]}
    elif least and not fits:
        changes["subdivisions"] = least
    return TrainingOnGpu(
        **vars(training),
        gpu_bytes=card,
        fits=fits,
        least_subdivisions=least,
        fitting_size=size,
        changes=changes,
    )


def _divisors(number: int) -> list[int]:
    small = [n for n in range(1, isqrt(number) + 1) if not number % n]
    return sorted({*small, *(number // n for n in small)})


def _largest_size(
    network: Network, arrays: _Arrays, pictures: int, card: int
) -> tuple[int, int] | None:
    """Of about the same proportions, at which the layers and the weights still fit together."""
    room, sides = card - arrays.needed(0), (network.net.width, network.net.height)
    if room <= 0 or min(sides) < 1 or network.net.channels < 1:
        return None
    # Memory grows with the area, so nothing much above this can fit.
    start = min(sqrt(room / (pictures * arrays.each)), 1) * max(sides)
    for steps in range(min(int(start) // _SIZE_STEP + 2, max(sides) // _SIZE_STEP), 0, -1):
        width, height = (max(round(steps * n / max(sides)), 1) * _SIZE_STEP for n in sides)
        smaller = _at_size(network, (width, height))
        if smaller and _arrays_of(smaller).needed(pictures) <= card:
            return width, height
    return None


def _at_size(network: Network, size: tuple[int, int]) -> Network | None:
    draft = draft_network(network.document, network.dialect, size)
    if draft.shape_faults or draft.network().params != network.params:
        return None
    return draft.network()


def _largest_random_size(network: Network) -> tuple[int, int]:
    """Where `random=` in the last layer starts, and ends, each run."""
    shape, step = network.input_shape, network.net.resize_step
    random = getattr(network.layers[-1], "random", 0)
    if not (0 < random < inf and 1 <= step < inf and network.net.channels):
        return shape.w, shape.h
    factor = 1.4 if random == 1 else max(random, 1 / random)
    steps = (floor(round(factor * side, 3) / step + 1.5) for side in (shape.w, shape.h))
    width, height = (int(count * step) for count in steps)
    return width, height


def _arrays_of(network: Network) -> _Arrays:
    size, shape = _largest_random_size(network), network.input_shape
    resized = size != (shape.w, shape.h)
    largest = (_at_size(network, size) if resized else None) or network
    frozen = max((layer.index for layer in network.layers if layer.stopbackward == 1), default=0)
    each = sum(_floats(largest, frozen, resized))
    # If its layers clash at that size, it was counted at its own.
    each = each * size[0] * size[1] // (largest.input_shape.w * largest.input_shape.h)
    parameters = sum(x.param_count * (1 if _is_lean(x, frozen) else 2) for x in network.layers)
    return _Arrays(size, 4 * parameters, 4 * each, bool(network.net.adam))


def _is_lean(layer: Layer, frozen: int) -> bool:
    """Whether it lies before `stopbackward=1`, and so lacks the arrays for going back."""
    return layer.index < frozen and layer.kind in _LEANER_WHEN_FROZEN


def _floats(network: Network, frozen: int, resized: bool) -> Iterator[int]:
    """For one picture, or one sequence."""
    steps = max(network.net.time_steps, 1)
    merges = (x for x in network.layers[frozen:] if x.kind == "route" or len(x.sources) > 1)
    need_gradients = {source for merge in merges for source in merge.sources}
    yield steps * network.input_shape.size
    for layer in network.layers:
        if isinstance(layer, Recurrent):
            units = list(layer.units().values())
            each_step, each_sequence = _STATE_ARRAYS[layer.kind]
            yield (steps * each_step + each_sequence) * units[0].shape.size
            yield steps * sum(map(_unit_floats, units))
        elif not _is_lean(layer, frozen):
            yield steps * _layer_floats(layer)
        else:
            kept = layer.shape.size
            if resized and isinstance(layer, Convolutional):  # which adds all but the gradient
                kept = _layer_floats(layer) - layer.shape.size
            yield steps * (kept + (layer.shape.size if layer.index in need_gradients else 0))


def _layer_floats(layer: Layer) -> int:
    """A blur takes a copy of what it blurs, and its own output and gradient."""
    size = layer.shape.size
    if isinstance(layer, Convolutional):
        unit = layer.unit()
        blur = unit.shape.size + 2 * size if layer.blur else 0
        return _unit_floats(unit) + blur + (layer.x.size if layer.xnor else 0)
    if isinstance(layer, MaxPool) and layer.blur:
        return 4 * layer.pooled_shape().size + 2 * size
    if layer.kind == "connected" and layer.value("batch_normalize"):
        return 4 * size
    if layer.kind == "shortcut" and layer.value("activation") in ("mish", "swish"):
        return 3 * size
    return _ARRAYS.get(layer.kind, 2) * size


def _unit_floats(unit: ConvUnit | DenseUnit) -> int:
    if isinstance(unit, DenseUnit):
        return (4 if unit.tail.normalized else 2) * unit.shape.size
    arrays = 2 + unit.tail.normalized + (unit.activation in _KEEP_THEIR_INPUT)
    return arrays * unit.shape.size
