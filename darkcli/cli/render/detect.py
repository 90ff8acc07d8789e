"""What `detect` and `classify` print in each `--format`, one result at a time, and `--why`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from darkcli.cli.render.output import Styled, echo, echo_csv, echo_json, json_text, say
from darkcli.cli.render.table import Bar, Numbers, bars, echo_table, folding, right
from darkcli.common.wording import plural
from darkcli.errors import InputError, note
from darkcli.media.feed import AboutFrame
from darkcli.model.base import Model
from darkcli.predict.classes import class_label
from darkcli.predict.formats import ImageIds, coco_results, darknet_frame, is_coco
from darkcli.predict.records import Prediction
from darkcli.tools.classify import Classification
from darkcli.tools.detect import Detections
from darkcli.tools.explain.why import Candidate, Why

_CSV_COLUMNS = ("class_id", "name", "confidence", "x1", "y1", "x2", "y2")


@contextmanager
def writer(
    form: str,
    model: Model,
    has_frames: bool,
    many: bool,
) -> Iterator[Callable[[Detections], None]]:
    """Yields the function to call with each result. `many` says that there are several inputs."""
    if form == "json":
        yield echo_json
    elif form == "csv":
        echo_csv([[*_input_heading(has_frames), *_CSV_COLUMNS]])
        yield partial(_csv, has_frames)
    elif form == "darknet":
        with _json_array() as extend:
            frames = count(1)
            yield lambda r: extend([_darknet(next(frames), r)])
    elif form == "coco":
        coco = is_coco(model.network.classes, model.names)
        note("category_id is " + ("COCO's, 1 to 90" if coco else "class_id + 1"))
        with _json_array() as extend:
            ids = ImageIds()
            yield lambda r: extend(coco_results(_image_id(ids, r, many), r.detections, coco))
    elif form == "yolo":
        yield lambda _: None  # each has its file
    else:
        yield _table


def _table(result: Detections) -> None:
    found, size = result.detections, f"{result.width}x{result.height}"
    say(f"{_title(result)} ({size}): {plural(len(found), 'detection')}", style="bold")
    if found:
        figures = map(right, ("confidence", "x1", "y1", "x2", "y2"))
        echo_table(
            [right("class"), folding("name"), *figures, bars()],
            (
                [
                    *(d.class_id, d.name or "-", f"{d.confidence:.3f}"),
                    *(f"{n:.0f}" for n in d.xyxy),
                    Bar(d.confidence),
                ]
                for d in found
            ),
        )
    if result.why:
        _echo_why(result.why)


def _darknet(number: int, result: Detections) -> dict[str, object]:
    entry = darknet_frame(number, str(result.input), result.detections)
    return entry if result.frame is None else {**entry, "frame": result.frame, "time": result.time}


def _image_id(ids: ImageIds, result: Detections, many: bool) -> int | str:
    if result.frame is None:
        return ids.claim(str(result.input))
    return ids.claim_frame(str(result.input), result.frame, alone=not many)


def _csv(has_frames: bool, result: Detections) -> None:
    first = _input_cells(result, has_frames)
    echo_csv(
        [*first, d.class_id, d.name, round(d.confidence, 6), *(round(n, 2) for n in d.xyxy)]
        for d in result.detections
    )


@contextmanager
def _json_array() -> Iterator[Callable[[Iterable[object]], None]]:
    """One JSON array, written as its items come, and closed however the run ends."""
    separator = ""

    def extend(items: Iterable[object]) -> None:
        nonlocal separator
        for item in items:
            sys.stdout.write(f"{separator}\n{json_text(item)}")
            separator = ","
        sys.stdout.flush()

    sys.stdout.write("[")
    try:
        yield extend
    finally:
        echo("", "]")


def echo_heading(has_frames: bool) -> None:
    echo_csv([[*_input_heading(has_frames), "class_id", "name", "confidence"]])


def echo_classes(result: Classification, form: str, has_frames: bool) -> None:
    best = result.predictions
    if form == "json":
        echo_json(result)
    elif form == "csv":
        first = _input_cells(result, has_frames)
        echo_csv([*first, p.class_id, p.name, round(p.confidence, 6)] for p in best)
    else:
        say(_title(result), style="bold")
        echo_table(
            [right("class"), folding("name"), right("confidence"), bars()],
            ([p.class_id, p.name or "-", f"{p.confidence:.4f}", Bar(p.confidence)] for p in best),
        )


def _title(result: AboutFrame) -> str:
    frame = "" if result.frame is None else f" frame {result.frame}"
    time = "" if result.time is None else f" at {result.time:.3f} s"
    return f"{result.input}{frame}{time}"


def _input_heading(has_frames: bool) -> list[str]:
    """The first columns of a CSV."""
    return ["input", "frame", "time"] if has_frames else ["input"]


def _input_cells(result: AboutFrame, has_frames: bool) -> list[object]:
    if result.frame is not None and not has_frames:
        message = "this is a video, and the CSV was begun without columns for frame and time"
        raise InputError(message, hint="--frames : adds them", file=result.input)
    return [getattr(result, column) for column in _input_heading(has_frames)]


def _echo_why(why: Why) -> None:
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
    if lost := [(i, box, box.lost_to) for i, box in enumerate(candidates) if box.lost_to]:
        say(f"NMS: {_lost_to_another_class(*lost[0])}.")
    if removed := [box.overlap for box in candidates if box.overlap and not box.lost_to]:
        say(f"NMS: the least of these overlaps is {min(removed):.3f}, and --nms is {why.nms:g}.")
    if low := [(i, box) for i, box in enumerate(candidates) if box.verdict == "threshold"]:
        say(_diagnosis(*low[0], why))


def _score(value: float) -> str:
    return f"{value:.3f}" if abs(value) >= 0.001 or not value else f"{value:.0e}"


def _verdict(box: Candidate) -> Styled:
    if box.lost_to:
        return Styled(f"NMS by {box.lost_to.name or f'class {box.lost_to.class_id}'}", "yellow")
    if box.verdict == "nms":
        return Styled(f"NMS by #{box.suppressed_by}", "yellow")
    return Styled(box.verdict, "green" if box.verdict == "kept" else "dim")


def _answer(why: Why, reason: str, place: int) -> str:
    """What became of the object at the point, as the box at `place` shows it."""
    box, thresh = why.candidates[place], f"--thresh {why.thresh:g}"
    score, best = _score(box.confidence), box.best_class
    if reason == "found":
        corners = ",".join(f"{n:.0f}" for n in box.xyxy)
        return f"Found: #{place}, the box {corners}, is kept with a score of {score}."
    if box.lost_to:
        text = f"Missed by NMS: {_lost_to_another_class(place, box, box.lost_to)}"
    elif reason == "nms":
        text = (
            f"Missed by NMS: #{place} scores {score}, but #{box.suppressed_by} is better and "
            f"overlaps it by {box.overlap:.3f}, which is over --nms {why.nms:g}"
        )
    elif reason == "other_class":
        winner, asked = class_label(best.class_id, best.name), class_label(why.class_id, why.name)
        text = (
            f"Missed, as another class won: #{place} gives {winner} {_score(best.confidence)}, "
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


def _lost_to_another_class(place: int, box: Candidate, rival: Prediction) -> str:
    where = (
        "in the same box" if box.overlap == 1 else f"in a box that overlaps by {box.overlap:.3f}"
    )
    return (
        f"#{place} scores {_score(box.confidence)}, but {class_label(rival.class_id, rival.name)} "
        f"has {_score(rival.confidence)} {where}, and --agnostic-nms keeps only the better"
    )


def _diagnosis(place: int, box: Candidate, why: Why) -> str:
    """Of the best box that the threshold removed."""
    text, best = f"Threshold: #{place} comes closest", box.best_class
    sure_of_both = min(box.objectness, box.class_score) > max(why.thresh, 0.5)
    if sure_of_both and best.class_id == why.class_id:
        return f"{text}, but {_score(box.confidence)} is not over --thresh {why.thresh:g}."
    if box.objectness < box.class_score:
        text += "; the network doubts that there is any object"
    else:
        text += "; the network doubts the class"
    if best.class_id != why.class_id and best.confidence > box.confidence:
        label = class_label(best.class_id, best.name)
        text += f", and prefers {label} at {_score(best.confidence)}"
    return f"{text}."
