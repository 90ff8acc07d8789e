"""What an exported file says about itself: writing it, and reading it without taking it on trust.

It is the same in every format. Keys may be added at any time. `VERSION` rises only with a change
that an earlier darkcli would misread.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from operator import index
from typing import Any, NamedTuple

import numpy as np

from darkcli.common.files import MAX_TEXT_BYTES
from darkcli.common.paths import file_name
from darkcli.common.text import printable
from darkcli.common.wording import command, either
from darkcli.darknet.cfg.sidecars import Names, Tree
from darkcli.darknet.dialects import FORK_NAMES, Dialect, dialect_named
from darkcli.darknet.network import Network, lower
from darkcli.errors import DarkcliError
from darkcli.media.fitting import FITS
from darkcli.tensor import Array

VERSION = 1  # ONNX files from before it was stored are read as this one
BOX_LAYOUT, ULTRALYTICS, RAW = "boxes", "ultralytics", "raw"  # the values of `outputs`
DETECTIONS, MOST_DETECTIONS = "detections", 300  # and the one with NMS inside, and its rows
PIXELS, FRACTIONS = "pixels", "fractions"  # of the input: the values of `box_units`
DETECT, CLASSIFY, FEATURES = "detect", "classify", "features"  # the values of `task`
COLOURS = {1: "grey", 3: "RGB", 4: "RGBA"}  # by the number of channels
_MOST_CLASSES = 100_000  # of a file whose tensors do not show their number
_LONGEST_NAME = 255  # of a file
_PREPROCESSING: dict[str, Sequence[object]] = {  # the values that darkcli can honour
    "layout": ["NCHW", "NHWC", "CHW"],
    "color": [*COLOURS.values(), None],
    "range": [[0, 1]],
    "fit": FITS,
    "fill": [0.5, None],
}

# An int8 export multiplies a layer's channels by gains: `layer_003_scaled` is layer 3 times its
# own. Each is a power of 2 ** (1 / 8), so one signed byte holds it exactly: a small file has
# thousands of channels, and no room for more.
GAINS, SCALED = "gains", "_scaled"  # the key in the metadata, and the end of a tensor's name
_STEPS = 8  # in a doubling
AGAIN = "export it again from the cfg and the weights"
Sizes = tuple[int, ...]  # the batch first


class BuiltInNms(NamedTuple):
    """What a file with `--outputs detections` has already done to its boxes."""

    thresholds: tuple[float, ...]  # by class
    iou: float  # 0 keeps every box
    agnostic: bool
    tests_objectness: bool  # which its scores leave out, so no other threshold can follow

    def __str__(self) -> str:
        low, high = min(self.thresholds), max(self.thresholds)
        limit = f"a threshold of {low:g}" if low == high else f"thresholds of {low:g} to {high:g}"
        kind = "agnostic NMS" if self.agnostic else "NMS"
        return f"{limit} and {kind} at an IoU of {self.iou:g}" if self.iou else f"{limit} (no NMS)"


def describe(
    network: Network, names: Names, fit: str, seed: int | None, *, whole: bool, layout: str
) -> dict[str, str]:
    """What a program needs to know to use the model. Files are named without their folders.

    Unless it is `whole`, the file holds only the network's first layers.
    """
    colour = COLOURS.get(network.input_shape.c)
    preprocessing = {"layout": layout, "color": colour, "range": [0, 1], "fit": fit}
    return {
        "format_version": str(VERSION),
        "cfg": printable(file_name(network.document.file)),
        "dialect": network.dialect.name,
        "names": json.dumps(names),
        "preprocessing": json.dumps(preprocessing | ({"fill": 0.5} if fit == "letterbox" else {})),
        **({} if seed is None else {"random_weights_seed": str(seed)}),
        **(_predictions(network) if whole else {"task": FEATURES}),
    }


def _predictions(network: Network) -> dict[str, str]:
    """How the outputs of the whole network become predictions, and what a run costs."""
    said = {"task": FEATURES, "flops": str(network.flops)}
    if network.heads:
        nms = {"distance_exponent": network.heads[-1].overlap()}
        said |= {"task": DETECT, "nms": json.dumps(nms)}
    elif network.classes:
        said["task"] = CLASSIFY
        if tree := lower(network, len(network.layers) - 1).trees.get(network.outputs[0]):
            leaves_only = network.dialect.classifies_leaves_only
            said["tree"] = json.dumps({"parents": tree.parents, "leaves_only": leaves_only})
    return said


class Metadata:
    """Each value is checked when it is asked for. Keys that darkcli does not know are ignored."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def require_known_version(self) -> None:
        if (version := self.whole_number("format_version")) not in (None, VERSION):
            raise _unknown("the format_version", version)

    def box_units(self) -> str | None:
        """None unless its output has Ultralytics' layout."""
        layouts = BOX_LAYOUT, ULTRALYTICS, DETECTIONS, RAW
        if "outputs" not in self or self._choice("outputs", layouts) != ULTRALYTICS:
            return None
        return self._choice("box_units", (PIXELS, FRACTIONS))

    def built_in_nms(self) -> BuiltInNms | None:
        if self._values.get("outputs") != DETECTIONS:
            return None
        said = self._json("built_in_nms", dict)
        thresholds, iou, *flags = (said.get(key) for key in BuiltInNms._fields)
        if not isinstance(thresholds, list) or not 0 < len(thresholds) <= _MOST_CLASSES:
            raise _wrong("built_in_nms", "a threshold for each class")
        in_range = all(type(own) in (int, float) and 0 <= own <= 1 for own in (*thresholds, iou))
        if not in_range or not all(type(flag) is bool for flag in flags):
            raise _wrong("built_in_nms", "limits from 0 to 1, and flags that are true or false")
        return BuiltInNms(tuple(thresholds), iou, *flags)

    def is_fp16(self) -> bool:
        return self._values.get("precision") == "fp16"

    def shapes(self) -> tuple[dict[str, Sizes], dict[str, Sizes], int]:
        """Of a TFLite or ncnn model: its inputs, its outputs, and its largest tensor's size."""
        said = self._json("shapes", dict)
        try:
            inputs, outputs = (
                {name: (1, *map(index, sizes)) for name, sizes in said[key].items()}
                for key in ("inputs", "outputs")
            )
            return inputs, outputs, index(said["largest"])
        except (KeyError, TypeError, AttributeError):
            raise _wrong("shapes", "the sizes of its inputs and outputs") from None

    def task(self) -> str | None:
        """None in a file of the first release."""
        return self._choice("task", (DETECT, CLASSIFY, FEATURES)) if "task" in self else None

    def cfg(self) -> str:
        return printable(self._text("cfg")[:_LONGEST_NAME])

    def dialect(self) -> Dialect:
        return dialect_named(self._choice("dialect", FORK_NAMES.values()))

    def names(self) -> Names:
        names = self._json("names", list)
        if not all(name is None or isinstance(name, str) for name in names):
            raise _wrong("names", "a list of names")
        # JSON can spell half of a character, which no file or terminal would take.
        return tuple(name.encode(errors="replace").decode() if name else None for name in names)

    def fit(self) -> str:
        said = self._json("preprocessing", dict)
        for key, values in _PREPROCESSING.items():
            if said.get(key) not in values:
                raise _unknown(f"the {key} in preprocessing", said.get(key))
        return str(said["fit"])

    def penalty(self) -> float | None:
        exponent = self._json("nms", dict).get("distance_exponent", "")
        if exponent is None:
            return None
        if type(exponent) not in (int, float) or not abs(exponent) < 1e38:
            raise _wrong("nms", "a distance_exponent that is a number or null")
        return float(exponent)

    def tree(self, classes: int) -> Tree:
        parents = self._json("tree", dict).get("parents")
        if not isinstance(parents, list) or len(parents) != classes:
            raise _wrong("tree", "a parent for each class")
        if not all(type(parent) is int and -1 <= parent < i for i, parent in enumerate(parents)):
            raise _wrong("tree", "parents that come before their children")
        return Tree(tuple(parents), tuple(len(list(run)) for _, run in groupby(parents)))

    def gains(self) -> dict[str, Array]:
        """By the name of each layer whose channels an int8 export has scaled."""
        texts = self._json(GAINS, dict)
        try:
            return {layer: decode_gains(text) for layer, text in texts.items()}
        except (TypeError, ValueError):
            raise _wrong(GAINS, "base64 for each layer") from None

    def whole_number(self, key: str) -> int | None:
        if key not in self:
            return None
        if not re.fullmatch(r"[0-9]{1,100}", text := self._text(key)):
            raise _wrong(key, "a whole number")
        return int(text)

    def _text(self, key: str) -> str:
        if key not in self:
            raise damaged(f"its metadata lacks {key}")
        text = self._values[key]
        if not isinstance(text, str):  # protobuf gives bytes for what is not UTF-8
            raise _wrong(key, "text")
        if len(text) > MAX_TEXT_BYTES:
            raise damaged(f"{key} in its metadata is over the limit of 16 MiB")
        return text

    def _choice(self, key: str, choices: Collection[str]) -> str:
        if (text := self._text(key)) not in choices:
            raise _unknown(f"the {key}", text)
        return text

    def _json(self, key: str, kind: type) -> Any:
        try:
            value = json.loads(self._text(key))
        except (ValueError, RecursionError):
            raise _wrong(key, "JSON") from None
        if not isinstance(value, kind):
            raise _wrong(key, "a list" if kind is list else "an object")
        return value


def _wrong(key: str, wanted: str) -> DarkcliError:
    return damaged(f"{key} in its metadata must hold {wanted}")


def _unknown(what: str, value: object) -> DarkcliError:
    message = f"its metadata gives {what} as {value!r:.40}, which this darkcli does not know"
    return DarkcliError(message, hint=f"update darkcli if a newer one wrote it, or {AGAIN}")


def _exponents(gains: Array) -> Array:
    return np.asarray(np.rint(_STEPS * np.log2(gains)), np.int8)


def _powers(exponents: Array) -> Array:
    return np.asarray(np.exp2(exponents / _STEPS), np.float32)


def storable(gains: Array) -> Array:
    """The nearest gains that can be stored."""
    return _powers(_exponents(gains))


def encode_gains(by_layer: Mapping[str, Array]) -> str:
    texts = {k: base64.b64encode(_exponents(g).tobytes()).decode() for k, g in by_layer.items()}
    return json.dumps(texts, separators=(",", ":"))


def decode_gains(text: str) -> Array:
    """The gains of one layer."""
    return _powers(np.frombuffer(base64.b64decode(text, validate=True), np.int8))


def damaged(why: str) -> DarkcliError:
    return DarkcliError(f"it is not as darkcli wrote it: {why}", hint=AGAIN)


def not_ours(what: str) -> DarkcliError:
    message = f"darkcli did not export this {what}, so what its outputs mean is unknown"
    return DarkcliError(message, hint=how_to_judge())


def how_to_judge() -> str:
    """For a file that another tool has written."""
    against = either(shell="`darkcli compare --against`", python=command("compare"))
    results = either(shell="`darkcli eval --results`", python="darkcli.evaluate(results=)")
    return f"{against} holds it against its cfg and weights; {results} scores its stored detections"
