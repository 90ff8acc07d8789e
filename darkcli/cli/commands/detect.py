from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from darkcli.cli.options.inputs import Inputs, list_option
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import Run, run_options
from darkcli.cli.options.shared import (
    FILE,
    FOLDER,
    Share,
    examples,
    fit_option,
    format_option,
    layout_option,
    model_options,
)
from darkcli.cli.render.output import echo_json, note_written
from darkcli.common.files import make_folder
from darkcli.errors import DarkcliError
from darkcli.predict.records import NMS, THRESH

if TYPE_CHECKING:
    from darkcli.runtime.inputs.feed import Feed


@click.command(
    "detect",
    epilog=examples(
        "detect yolov4-tiny.weights dog.jpg --draw out.png",
        "detect yolov4-tiny.weights dog.jpg --why bicycle",
        "detect my.cfg my_best.weights my.names pictures/ --json",
        "detect my.cfg --list valid.txt --thresh 0.001 --format coco > results.json",
        "detect my.cfg pictures/ --format yolo -o labels/",
    ),
)
@model_options("weights", "names", "input")
@list_option
@fit_option
@layout_option
@click.option(
    "--thresh",
    type=Share(),
    default=THRESH,
    metavar="P",
    help="Keep scores above this. Default: 0.25.",
)
@click.option(
    "--nms",
    type=Share(),
    default=NMS,
    metavar="IOU",
    help="Drop boxes that overlap a better one by more; 0 keeps all. Default: 0.45.",
)
@click.option(
    "--draw",
    type=FILE,
    metavar="PATH",
    help="Save the annotated picture; a folder if there are many.",
)
@click.option("-o", "--output", type=FOLDER, metavar="DIR", help="The folder for --format yolo.")
@click.option("--why", metavar="CLASS", help="Show this class's best boxes, and what removed each.")
@run_options(engines=True)
@format_option("csv", "darknet", "coco", "yolo")
def command(
    request: Request,
    listing: str | None,
    fit: str | None,
    layout: str | None,
    thresh: float,
    nms: float,
    draw: str | None,
    output: str | None,
    why: str | None,
    run: Run,
    form: str,
) -> None:
    """Find objects in pictures.

    Pictures are resized, decoded and filtered as Darknet does it, with the cfg's kind of NMS.
    There is one detection for each box and class.
    """
    from darkcli.cli.render.detect import detections_record, reporter
    from darkcli.cli.render.why import echo_why
    from darkcli.predict.classes import find_class
    from darkcli.predict.decoding import require_detector
    from darkcli.predict.detect import detections_in
    from darkcli.tools.explain.why import explain

    if (form == "yolo") != bool(output):
        raise click.UsageError(
            "--format yolo and -o DIR go together.\n"
            "Save a picture with --draw, and other formats with >."
        )
    if why is not None and form not in ("table", "json"):
        raise click.UsageError(f"--format {form} has no place for --why; use table or json.")
    require_detector(request.network)
    inputs = Inputs(request, listing, fit, layout)
    weights, names = run.weights(request), request.names
    asked = None if why is None else find_class(request.network, names, why)
    drawings = _Drawings(draw, request, inputs) if draw else None
    runner = run.open(request, weights, reuse=inputs.reuse)
    inputs.announce_frames(runner)
    with reporter(form, request, weights, output) as report:

        def work(feed: Feed) -> None:
            x, placed = feed.single()
            outputs = dict(runner.run(x, runner.outputs))
            detections = detections_in(runner, outputs, placed, names, thresh, nms)
            if drawings:  # first, so that an input has a result or an error, never both
                from darkcli.draw.boxes import draw_detections, original_picture, save_picture

                picture = draw_detections(original_picture(feed), detections)
                save_picture(picture, drawings.path_for(feed.name))
            reasons = None
            if asked is not None:
                reasons = explain(runner, outputs, placed, names, asked, thresh, nms)
            if reasons and form == "json":
                about = request.about(weights)
                record = detections_record(feed.name, about, placed.original, detections)
                echo_json({**record, "why": reasons})
            else:
                report(feed.name, placed.original, detections)
                if reasons:
                    echo_why(reasons)

        inputs.each(work, form)
    note_written(draw)


class _Drawings:
    """Where each annotated picture goes: never onto an input, nor onto another of this run."""

    def __init__(self, target: str, request: Request, inputs: Inputs) -> None:
        from darkcli.draw.boxes import FORMATS, picture_format

        self._target = target
        self._folder = inputs.many or os.path.isdir(target) or target.endswith(("/", os.sep))
        self._taken: dict[Path, str] = {}
        self._inputs = set(map(os.path.realpath, inputs.known))
        if self._folder:
            if Path(target).suffix.lower() in FORMATS and not os.path.isdir(target):
                message = "with many inputs, --draw takes a folder"
                raise DarkcliError(message, hint="name one, such as drawn/", file=target)
            make_folder(target)
        else:
            picture_format(target)
            request.protect(target)

    def path_for(self, name: str) -> Path:
        if not self._folder:
            return Path(self._target)
        self._refuse_own_folder(name)
        source = Path("stdin" if name == "-" else name)
        kept = source.suffix.lower() in (".png", ".jpg", ".jpeg")
        path = Path(self._target, source.name + ".png" * (not kept))
        if self._taken.setdefault(path, name) != name:
            message = f"it already holds the drawing of {self._taken[path]}"
            raise DarkcliError(message, hint=f"rename {name}", file=path)
        if os.path.realpath(path) in self._inputs:
            raise DarkcliError("it is also an input, and inputs are never overwritten", file=path)
        return path

    def _refuse_own_folder(self, name: str) -> None:
        if name != "-" and os.path.samefile(Path(name).parent, self._target):
            message = "its drawing would be written over it, or among the inputs"
            raise DarkcliError(message, hint="give --draw another folder", file=name)
