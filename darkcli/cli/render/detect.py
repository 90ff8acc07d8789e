"""Writing detections in each `--format`, one picture at a time."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from darkcli.cli.options.model import Request
from darkcli.cli.render.output import echo, echo_csv, echo_json, json_text, note, say
from darkcli.cli.render.table import echo_table
from darkcli.common.files import make_folder, writing
from darkcli.common.units import plural
from darkcli.darknet.shape import Pair
from darkcli.errors import DarkcliError
from darkcli.predict.formats import coco_results, darknet_frame, is_coco, yolo_labels
from darkcli.predict.records import Detection

Report = Callable[[str, Pair, Sequence[Detection]], None]  # input, its size, what was found


@contextmanager
def reporter(
    form: str, request: Request, weights: Path | int, folder: str | None
) -> Iterator[Report]:
    if form == "json":
        about = request.about(weights)
        yield lambda name, size, found: echo_json(detections_record(name, about, size, found))
    elif form == "csv":
        echo_csv([["input", "class_id", "name", "confidence", "x1", "y1", "x2", "y2"]])
        yield _csv
    elif form == "darknet":
        with _json_array() as extend:
            frames = count(1)
            yield lambda name, size, found: extend([darknet_frame(next(frames), name, found)])
    elif form == "coco":
        coco = is_coco(request.network.classes, request.names)
        note("category_id is " + ("COCO's, 1 to 90" if coco else "class_id + 1"))
        with _json_array() as extend:
            yield lambda name, size, found: extend(coco_results(name, found, coco))
    elif folder:
        place = make_folder(folder)
        yield lambda name, size, found: _label(place, name, size, found)
    else:
        yield _table


def detections_record(
    name: str, about: dict[str, object], size: Pair, detections: Sequence[Detection]
) -> dict[str, object]:
    found = list(map(vars, detections))
    return {"input": name, **about, "width": size[1], "height": size[0], "detections": found}


def _table(name: str, size: Pair, detections: Sequence[Detection]) -> None:
    say(f"{name} ({size[1]}x{size[0]}): {plural(len(detections), 'detection')}", bold=True)
    if detections:
        echo_table(
            [">class", "~name", ">confidence", ">x1", ">y1", ">x2", ">y2"],
            (
                [d.class_id, d.name or "-", f"{d.confidence:.3f}", *(f"{n:.0f}" for n in d.xyxy)]
                for d in detections
            ),
        )


def _csv(name: str, size: Pair, detections: Sequence[Detection]) -> None:
    echo_csv(
        [name, d.class_id, d.name, round(d.confidence, 6), *(round(n, 2) for n in d.xyxy)]
        for d in detections
    )


def _label(folder: Path, name: str, size: Pair, detections: Sequence[Detection]) -> None:
    path = folder / (("stdin" if name == "-" else Path(name).stem) + ".txt")
    if os.path.lexists(path):
        message = f"it exists already, so the labels of {name} were not written"
        raise DarkcliError(
            message, hint="labels are never overwritten; use a new folder", file=path
        )
    with writing(path) as file:
        file.write(yolo_labels(detections, size[1], size[0]).encode())
    say(str(path))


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
