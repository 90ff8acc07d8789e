"""Reading the metadata that `runtime/onnx/metadata.py` writes. None of it is taken on trust."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any

from darkcli.common.files import MAX_TEXT_BYTES
from darkcli.common.text import printable
from darkcli.darknet.cfg.sidecars import Names, Tree
from darkcli.darknet.dialects import FORK_NAMES, Dialect, dialect_named
from darkcli.errors import DarkcliError
from darkcli.media.fitting import FITS
from darkcli.runtime.exported.faults import AGAIN, damaged
from darkcli.runtime.onnx.gains import GAINS, decode_gains
from darkcli.runtime.onnx.metadata import CLASSIFY, DETECT, FEATURES
from darkcli.tensor import Array

_LONGEST_NAME = 255  # of a file
_PREPROCESSING: dict[str, Sequence[object]] = {  # the values that darkcli can honour
    "layout": ["NCHW"],
    "color": ["grey", "RGB", "RGBA", None],
    "range": [[0, 1]],
    "fit": FITS,
    "fill": [0.5, None],
}


class Metadata:
    """Each value is checked when it is asked for. Keys that darkcli does not know are ignored."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self._values = values

    def __contains__(self, key: str) -> bool:
        return key in self._values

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
