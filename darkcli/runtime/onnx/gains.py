"""The factors by which an int8 export multiplies a layer's channels, as its metadata stores them.

The tensor `layer_003_scaled` is layer 3 times its gains. Each gain is a power of 2 ** (1 / 8), so
one signed byte holds it exactly: a small file has thousands of channels, and no room for more.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping

import numpy as np

from darkcli.tensor import Array

GAINS, SCALED = "gains", "_scaled"  # the key in the metadata, and the end of a tensor's name
_STEPS = 8  # in a doubling


def _exponents(gains: Array) -> Array:
    return np.asarray(np.rint(_STEPS * np.log2(gains)), np.int8)


def _powers(exponents: Array) -> Array:
    return np.asarray(np.exp2(exponents / _STEPS), np.float32)


def storable(gains: Array) -> Array:
    """The nearest that can be stored."""
    return _powers(_exponents(gains))


def encode_gains(by_layer: Mapping[str, Array]) -> str:
    texts = {k: base64.b64encode(_exponents(g).tobytes()).decode() for k, g in by_layer.items()}
    return json.dumps(texts, separators=(",", ":"))


def decode_gains(text: str) -> Array:
    """Those of one layer."""
    return _powers(np.frombuffer(base64.b64decode(text, validate=True), np.int8))
