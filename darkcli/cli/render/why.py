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
    where = f" at {why.at.x:g},{why.at.y:g}" if why.at else ""
    echo("")
    say(
        f"{class_label(why.class_id, why.name)}{where}: {counts.kept:,} kept, "
        f"{counts.nms:,} removed by NMS, {counts.threshold:,} by --thresh {why.thresh:g}",
        style="bold",
    )
    if not candidates:
        say("Missed: no box of any class covers this point.")
        return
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
    if why.at and why.at.candidate is not None:
        say(_answer(why, why.at.reason, why.at.candidate))
        return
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


def _answer(why: Why, reason: str, place: int) -> str:
    """What became of the object at the point, as the box at `place` shows it."""
    box, thresh = why.candidates[place], f"--thresh {why.thresh:g}"
    score, rival = _score(box.confidence), box.best_class
    if reason == "found":
        corners = ",".join(f"{n:.0f}" for n in box.xyxy)
        return f"Found: #{place}, the box {corners}, is kept with a score of {score}."
    if reason == "nms":
        text = (
            f"Missed by NMS: #{place} scores {score}, but #{box.suppressed_by} is better and "
            f"overlaps it by {box.overlap:.3f}, which is over --nms {why.nms:g}"
        )
    elif reason == "other_class":
        winner, asked = class_label(rival.class_id, rival.name), class_label(why.class_id, why.name)
        text = (
            f"Missed, as another class won: #{place} gives {winner} {_score(rival.confidence)}, "
            f"and {asked} only {score}"
        )
    elif reason == "objectness":
        text = (
            f"Missed by low objectness: #{place} comes closest, but with {_score(box.objectness)} "
            f"for there being any object, no class of it can pass {thresh}"
        )
    else:
        text = f"Missed by the threshold: #{place} scores {score}, and needs more than {thresh}"
    kept = [i for i, other in enumerate(why.candidates) if other.verdict == "kept"]
    if kept and reason != "nms":
        return f"{text}. The kept box #{kept[0]} covers the point, but has its middle elsewhere."
    return f"{text}."


def _diagnosis(place: int, box: Candidate, why: Why) -> str:
    """Of the best box that the threshold removed."""
    text, rival = f"Threshold: #{place} comes closest", box.best_class
    sure_of_both = min(box.objectness, box.class_score) > max(why.thresh, 0.5)
    if sure_of_both and rival.class_id == why.class_id:
        return f"{text}, but {_score(box.confidence)} is not over --thresh {why.thresh:g}."
    if box.objectness < box.class_score:
        text += "; the network doubts that there is any object"
    else:
        text += "; the network doubts the class"
    if rival.class_id != why.class_id and rival.confidence > box.confidence:
        label = class_label(rival.class_id, rival.name)
        text += f", and prefers {label} at {_score(rival.confidence)}"
    return f"{text}."
