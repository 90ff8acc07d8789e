"""`anchors` for people."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import Bar, bars, echo_table, percent, right
from darkcli.common.text import printable
from darkcli.common.wording import plural

if TYPE_CHECKING:
    from darkcli.tools.anchors import AnchorSet, FittedAnchors

_WORTHWHILE = 0.02  # a gain in mean IoU


def echo_anchors(fitted: FittedAnchors, resized: bool, dialect: str) -> None:
    shape, boxes = fitted.input_shape, plural(sum(fitted.objects), "box", "boxes")
    size = f"{shape.w}x{shape.h} ({fitted.fit})"
    say(f"{boxes} of {fitted.split}, at {size}; anchors in {fitted.unit}")
    if current := fitted.current:
        _echo_set(f"In {fitted.cfg}", current, fitted.heads)
    _echo_set("Fitted", fitted, fitted.heads)
    echo("")
    if not (current and fitted.cfg):
        echo("anchors=" + ", ".join(f"{w:g},{h:g}" for w, h in fitted.anchors))
        return
    gain = fitted.mean_iou - current.mean_iou
    if gain < _WORTHWHILE and len(current.anchors) == len(fitted.anchors):
        say(
            "The cfg's anchors fit about as well, so they are hardly worth changing.", style="green"
        )
    say("This writes a cfg with the fitted anchors, which has to be trained anew:")
    words = ["darkcli", "retarget", fitted.cfg]
    words += ["--size", f"{shape.w}x{shape.h}"] if resized else []
    words += [] if dialect == "auto" else ["--dialect", dialect]
    words += [word for setting in fitted.settings for word in ("--set", setting)]
    echo(printable(shlex.join([*words, "--no-weights", "-o", "refitted"])))


def _echo_set(title: str, found: AnchorSet, heads: Sequence[int]) -> None:
    total, most = sum(found.objects), max(found.objects)
    users = [
        [str(head) for head, mask in zip(heads, found.masks) if index in mask]
        for index in range(len(found.anchors))
    ]

    def cells(index: int) -> Iterator[object]:
        count = found.objects[index]
        yield index
        yield "{:g}x{:g}".format(*found.anchors[index])
        yield ",".join(users[index]) or (Styled("none", "yellow") if heads else "-")
        yield f"{count:,}"
        yield percent(count / total) if count else Styled("idle", "yellow")
        yield Bar(count / most)

    echo("")
    say(f"{title}: mean IoU {found.mean_iou:.3f}", style="bold")
    columns = [*map(right, ("anchor", "WxH", "head", "objects", "share")), bars()]
    echo_table(columns, (list(cells(index)) for index in range(len(found.anchors))))
    if len(heads) > 1:
        counts = (sum(found.objects[index] for index in set(mask)) for mask in found.masks)
        say(", ".join(f"head {head}: {plural(n, 'object')}" for head, n in zip(heads, counts)))
