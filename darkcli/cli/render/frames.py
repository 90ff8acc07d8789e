"""Saying which input, and which frame of it, a result is about."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from darkcli.media.feed import AboutFrame


def title(result: AboutFrame) -> str:
    frame = "" if result.frame is None else f" frame {result.frame}"
    time = "" if result.time is None else f" at {result.time:.3f} s"
    return f"{result.input}{frame}{time}"


def input_heading(has_frames: bool) -> list[str]:
    """The first columns of a CSV."""
    return ["input", "frame", "time"] if has_frames else ["input"]


def input_cells(result: AboutFrame, has_frames: bool) -> list[object]:
    return [getattr(result, column) for column in input_heading(has_frames)]
