"""Shapes, and the sliding windows that turn one shape into another."""

from __future__ import annotations

from typing import NamedTuple

Pair = tuple[int, int]  # rows, columns


class Shape(NamedTuple):
    """Channels, height and width. Something flat is N x 1 x 1."""

    c: int
    h: int = 1
    w: int = 1

    @property
    def size(self) -> int:
        return self.c * self.h * self.w

    @property
    def area(self) -> Pair:
        return self.h, self.w

    def __str__(self) -> str:
        return f"{self.c}x{self.h}x{self.w}"


class Window(NamedTuple):
    """Where a kernel looks. Output cell (i, j) starts at input cell `(i, j) * stride - pad`.

    The number of positions is not part of it: Darknet declares output sizes by rules of its
    own, and the padding below and to the right is whatever those sizes need.
    """

    kernel: Pair
    stride: Pair = (1, 1)
    pad: Pair = (0, 0)
    dilation: Pair = (1, 1)

    @property
    def span(self) -> Pair:
        """Rows and columns from the kernel's first tap to its last."""
        (kh, kw), (dh, dw) = self.kernel, self.dilation
        return dh * (kh - 1) + 1, dw * (kw - 1) + 1

    def extent(self, out: Pair) -> Pair:
        """Rows and columns, padding included, that `out` positions cover."""
        (sh, sw), (rows, cols) = self.stride, self.span
        return (out[0] - 1) * sh + rows, (out[1] - 1) * sw + cols

    def pad_after(self, area: Pair, out: Pair) -> Pair:
        """Padding below and to the right; negative where the last cells are never reached."""
        rows, cols = self.extent(out)
        return rows - self.pad[0] - area[0], cols - self.pad[1] - area[1]


def dims(shape: tuple[int, ...]) -> str:
    """Any shape as `2x3x4`."""
    return "x".join(map(str, shape)) or "a single number"
