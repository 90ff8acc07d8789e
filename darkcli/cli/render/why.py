"""`detect --why` for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import (
    Numbers,
    echo_table,
    folding,
    right,
)
from darkcli.predict.classes import class_label

if TYPE_CHECKING:
    from darkcli.tools.explain.why import Candidate, Why


def echo_why(why: Why) -> None:
    counts, candidates = why.counts, why.candidates
    echo("")
    say(
        f"{class_label(why.class_id, why.name)}: {counts.kept:,} kept, "
        f"{counts.nms:,} removed by NMS, {counts.threshold:,} by --thresh {why.thresh:g}",
        style="bold",
    )
    numbers = map(right, ("#", "score", "object", "class", "head", "anchor", "row,col"))
    echo_table(
        [*numbers, folding("x1,y1,x2,y2"), folding("verdict")],
        (
            [
                place,
                *map(_score, (box.confidence, box.objectness, box.class_score)),
                box.head,
                box.anchor,
                "{},{}".format(*box.cell),
                Numbers(f"{n:.0f}" for n in box.xyxy),
                _verdict(box),
            ]
            for place, box in enumerate(candidates)
        ),
    )
    if removed := [box.overlap for box in candidates if box.overlap is not None]:
        say(f"NMS: the least of these overlaps is {min(removed):.3f}, and --nms is {why.nms:g}.")
    if low := [(i, box) for i, box in enumerate(candidates) if box.verdict == "threshold"]:
        say(_diagnosis(*low[0], why))


def _score(value: float) -> str:
    return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.0e}"


def _verdict(box: Candidate) -> Styled:
    if box.verdict == "nms":
        return Styled(f"NMS by #{box.suppressed_by}", "yellow")
    return Styled(box.verdict, "green" if box.verdict == "kept" else "dim")


def _diagnosis(place: int, box: Candidate, why: Why) -> str:
    """Of the best box that the threshold removed."""
    text, rival = f"Threshold: #{place} comes closest", box.best_class
    if box.objectness < box.class_score:
        text += "; the network doubts that there is any object"
    else:
        text += "; the network doubts the class"
    if rival.class_id != why.class_id and rival.confidence > box.confidence:
        label = class_label(rival.class_id, rival.name)
        text += f", and prefers {label} at {_score(rival.confidence)}"
    return f"{text}."
