"""Darknet's rules for sliding windows, shared by convolutions and pools."""

from __future__ import annotations

from darkcli.darknet.layers.base import Layer, Reach
from darkcli.darknet.shape import Pair, Shape, Window


def positions(layer: Layer, area: Pair, size: int, stride: Pair, padding: int) -> Pair:
    """Rows and columns of the output. `padding` is the total of both sides."""
    # C's division truncates, so Darknet finds one position for a kernel that is a little too big.
    rows, cols = (_truncate(n + padding - size, s) + 1 for n, s in zip(area, stride))
    if rows < 1 or cols < 1:
        message = (
            f"a {size}x{size} window does not fit in this layer's input, "
            f"which is {area[1]} wide and {area[0]} high"
        )
        raise layer.refuse("too-small", "size", message, "enlarge the input, or add padding")
    return rows, cols


def _truncate(a: int, b: int) -> int:
    return a // b if a >= 0 else -(-a // b)


def blur_window(antialiasing: int, stride: Pair) -> Window:
    """The low-pass filter that takes over an antialiased layer's stride."""
    return Window((2, 2), stride) if antialiasing == 2 else Window((3, 3), stride, (1, 1))


def blurred_shape(layer: Layer, shape: Shape, blur: Window) -> Shape:
    area = positions(layer, shape.area, blur.kernel[0], blur.stride, 2 * blur.pad[0])
    return Shape(shape.c, *area)


def window_reach(window: Window, blur: Window | None = None) -> Reach:
    if blur is None:
        return Reach(window.span, window.stride)
    more = blur.kernel[0] - 1
    return Reach((window.span[0] + more, window.span[1] + more), blur.stride)


def window_text(size: int, stride: Pair) -> str:
    """`3x3/2`; unequal strides read down, then across."""
    return f"{size}x{size}/{stride[0]}" + (f"x{stride[1]}" if stride[0] != stride[1] else "")
