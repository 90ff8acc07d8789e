"""`detect --why` for people."""

from __future__ import annotations

from darkcli.cli.render.output import Record, echo, say
from darkcli.cli.render.table import echo_table
from darkcli.predict.classes import class_label


def echo_why(why: Record) -> None:
    counts, candidates = why["counts"], why["candidates"]
    echo("")
    say(
        f"{class_label(why['class_id'], why['name'])}: {counts['kept']:,} kept, "
        f"{counts['nms']:,} removed by NMS, {counts['threshold']:,} by --thresh {why['thresh']:g}",
        bold=True,
    )
    if not candidates:
        return say("No box has a finite score; `darkcli forward` shows where that starts.")
    numbers = (">score", ">object", ">class", ">head", ">anchor", ">row,col")
    echo_table(
        [">#", *numbers, "~x1,y1,x2,y2", "~verdict"],
        (
            [
                place,
                *(_score(box[key]) for key in ("confidence", "objectness", "class_score")),
                box["head"],
                box["anchor"],
                "{},{}".format(*box["cell"]),
                ",".join(f"{n:.0f}" for n in box["xyxy"]),
                _verdict(box),
            ]
            for place, box in enumerate(candidates)
        ),
    )
    if removed := [box["overlap"] for box in candidates if box["verdict"] == "nms"]:
        say(f"NMS: the least of these overlaps is {min(removed):.3f}, and --nms is {why['nms']:g}.")
    low = [(i, box) for i, box in enumerate(candidates) if box["verdict"] == "threshold"]
    return say(_diagnosis(*low[0], why)) if low else None


def _score(value: float) -> str:
    return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.0e}"


def _verdict(box: Record) -> str:
    return f"NMS by #{box['suppressed_by']}" if box["verdict"] == "nms" else box["verdict"]


def _diagnosis(place: int, box: Record, why: Record) -> str:
    """Of the best box that the threshold removed."""
    text, rival = f"Threshold: #{place} comes closest", box["best_class"]
    if box["objectness"] < box["class_score"]:
        text += "; the network guesses that there is any object"
    else:
        text += "; the network guesses the class"
    if rival["class_id"] != why["class_id"] and rival["confidence"] > box["confidence"]:
        label = class_label(rival["class_id"], rival["name"])
        text += f", and prefers {label} at {_score(rival['confidence'])}"
    return f"{text}."
