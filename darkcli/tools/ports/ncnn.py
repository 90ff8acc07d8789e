"""A .param and its .bin as a port."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from darkcli.common.machine import usable_cores
from darkcli.errors import DarkcliError
from darkcli.runtime.exported import COPY_AGAIN
from darkcli.runtime.ncnn.predictor import bin_of, new_net, read_param, read_weights, run_net
from darkcli.tools.ports.base import Declared, Input, Runtime
from darkcli.tools.ports.isolated import IsolatedPort

_LISTS = ("Yolov3DetectionOutput", "YoloDetectionOutput")  # they decode, and give rows of six
_THRESHOLD, _USUAL_THRESHOLD = "2", 0.01  # their parameter, and its default
_INT8 = "8"  # the parameter of a convolution that says how it is quantised


class _Layer(NamedTuple):
    kind: str
    inputs: list[str]
    outputs: list[str]
    parameters: dict[str, str]


class NcnnPort(IsolatedPort):
    runtime_name = "ncnn"

    def read(self) -> None:
        param = read_param(self.file, self.settings.max_memory)
        weights = read_weights(self.file, self.settings.max_memory)
        self._text, self.weights_bytes = param.decode(errors="replace"), len(weights)
        try:
            layers = _layers(self._text)
            self._declared = _declared(layers)
            lists = (own.parameters for own in layers if own.kind in _LISTS)
            self._limits = [float(own.get(_THRESHOLD, _USUAL_THRESHOLD)) for own in lists]
        except ValueError:
            raise DarkcliError("it is damaged, or cut short", hint=COPY_AGAIN) from None
        self.read_own_metadata(param + weights)
        steps = (own for own in layers if own.kind not in ("Input", "Split"))
        self._inner = [name for own in steps for name in own.outputs] if self.inside else []

    @property
    def thresholds(self) -> tuple[float, ...]:
        return tuple(self._limits[:1]) * (self.network.classes or 0)

    def opener(self) -> Callable[[], Runtime]:
        threads = self.settings.threads or usable_cores()
        return partial(_open, self._text, bin_of(self.file), self._declared, self._inner, threads)


def _layers(text: str) -> list[_Layer]:
    """A ValueError if the lines do not hold what the header counts."""
    _, header, *lines = filter(str.strip, text.splitlines())
    count, blobs = map(int, header.split())
    layers = []
    for line in lines[:count]:
        kind, _, taken, given, *words = line.split()
        first, end = int(taken), int(taken) + int(given)
        parameters = dict(word.split("=", 1) for word in words[end:] if "=" in word)
        layers.append(_Layer(kind, words[:first], words[first:end], parameters))
    if len(layers) != count or sum(len(layer.outputs) for layer in layers) > blobs:
        raise ValueError
    return layers


def _declared(layers: list[_Layer]) -> Declared:
    """An input need not state its width, height and channels."""
    inputs = [
        Input(name, [1, *(int(own.parameters.get(key, 0)) or None for key in "210")], "float")
        for own in layers
        if own.kind == "Input"
        for name in own.outputs
    ]
    read = {name for own in layers for name in own.inputs}
    outputs = [n for own in layers if own.kind != "Input" for n in own.outputs if n not in read]
    convolutions = (own for own in layers if own.kind.startswith("Convolution"))
    quantised = any(own.parameters.get(_INT8, "0") != "0" for own in convolutions)
    return Declared(inputs, outputs, quantised)


def _open(param: str, weights: str, declared: Declared, inner: list[str], threads: int) -> Runtime:
    """It gives the `inner` blobs if there are any, or else the outputs."""
    net = new_net(threads)
    if net.load_param_mem(param):
        raise ValueError  # with no text, since ncnn prints the reason
    if net.load_model(weights):  # which, unlike `load_model_mem`, notices its end
        raise ValueError(f"{weights} is cut short, or belongs to another model")
    wanted = inner or declared.outputs
    return Runtime(declared, partial(run_net, net, wanted=wanted, keep_inner=bool(inner)))
