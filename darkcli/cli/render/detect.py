"""Writing detections in each `--format`, one picture at a time."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count

from darkcli.cli.render.frames import input_cells, input_heading, title
from darkcli.cli.render.output import echo, echo_csv, echo_json, json_text, say
from darkcli.cli.render.table import Bar, bars, echo_table, folding, right
from darkcli.cli.render.why import echo_why
from darkcli.common.wording import plural
from darkcli.errors import note
from darkcli.model.base import Model
from darkcli.predict.formats import ImageIds, coco_results, darknet_frame, is_coco
from darkcli.tools.detect import Detections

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
        echo_csv([[*input_heading(has_frames), *_CSV_COLUMNS]])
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
    say(f"{title(result)} ({size}): {plural(len(found), 'detection')}", style="bold")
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
        echo_why(result.why)


def _darknet(number: int, result: Detections) -> dict[str, object]:
    entry = darknet_frame(number, str(result.input), result.detections)
    return entry if result.frame is None else {**entry, "frame": result.frame, "time": result.time}


def _image_id(ids: ImageIds, result: Detections, many: bool) -> int | str:
    if result.frame is None:
        return ids.claim(str(result.input))
    return ids.claim_frame(str(result.input), result.frame, alone=not many)


def _csv(has_frames: bool, result: Detections) -> None:
    first = input_cells(result, has_frames)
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
