"""Numbers and classes as colours."""

from __future__ import annotations

import colorsys

import numpy as np

from darkcli.tensor import Array

# From black through violet and orange to pale yellow. It only gets lighter, so it survives grey.
_STOPS = np.array([(8, 6, 24), (70, 20, 120), (170, 45, 110), (245, 120, 50), (255, 245, 160)])
_RAMP = np.stack(
    [np.interp(np.linspace(0, 4, 256), range(5), channel) for channel in _STOPS.T], axis=1
).astype(np.uint8)
NOT_FINITE = (0, 230, 255)


def coloured(fractions: Array) -> Array:
    """Values from 0 to 1 as RGB bytes, along a new last axis."""
    finite = np.isfinite(fractions)
    pixels: Array = _RAMP[
        np.rint(255 * np.clip(np.where(finite, fractions, 0), 0, 1)).astype(np.uint8)
    ]
    pixels[~finite] = NOT_FINITE
    return pixels


def stretched(values: Array) -> Array:
    """From 0 at the least finite value to 1 at the greatest; all 0 if they are equal."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    return (values.astype(np.float64) - low) / (high - low or 1)


def class_colour(class_id: int) -> tuple[int, int, int]:
    """Light enough for black text. The golden angle keeps neighbouring classes apart, and
    three strengths part those to which it gives nearly the same hue.
    """
    strength = (0.7, 0.3, 1.0)[class_id // 13 % 3]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, strength, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
