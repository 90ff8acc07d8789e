from __future__ import annotations

import os
from concurrent.futures import Executor
from typing import Any

import click

from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import (
    frames_option,
    list_option,
    named_inputs,
    recursive_option,
    worker_options,
)
from darkcli.cli.options.model import ModelArguments, model_options, run_options
from darkcli.cli.options.shared import (
    FILE,
    FOLDER,
    Probability,
    Threshold,
    agnostic_nms_option,
    examples,
    fit_option,
    format_option,
    layout_option,
    overwrite_option,
    tile_option,
)
from darkcli.cli.options.tensor import Sizes
from darkcli.cli.render.output import say
from darkcli.cli.render.progress import show_each
from darkcli.common.outputs import Outputs
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network.purpose import require_detector
from darkcli.predict.records import NMS, THRESH


@click.command(
    "detect",
    cls=GroupedCommand,
    epilog=examples(
        "detect yolov4-tiny.weights dog.jpg --draw out.png",
        "detect yolov4-tiny.weights street.jpg --class person,car --draw out.png --no-labels",
        "detect yolov4-tiny.weights dog.jpg --thresh dog=0.4,cat=0.6 --agnostic-nms",
        "detect yolov4-tiny.weights dog.jpg --why bicycle --at 340,280",
        "detect yolov4-tiny.weights street.mp4 --frames 100:400 --draw out.mp4",
        "detect my.cfg my_best.weights my.names pictures/ --json",
        "detect my.cfg --list valid.txt --thresh 0.001 --format coco > results.json",
        "detect my.cfg pictures/ --recursive --format yolo -o labels/",
    ),
)
@model_options("weights", "names", "input")
@list_option
@recursive_option
@frames_option
@fit_option
@layout_option
@click.option(
    "--thresh",
    type=Threshold(),
    default=THRESH,
    metavar="P",
    help="Keep scores above this; or by class, with one for the rest: dog=0.4,cat=0.6,0.3. "
    "Default: 0.25.",
)
@click.option(
    "--nms",
    type=Probability(),
    default=NMS,
    metavar="IOU",
    help="Drop boxes that overlap a better one by more; 0 keeps all. Default: 0.45.",
)
@agnostic_nms_option
@tile_option
@click.option(
    "--class",
    "wanted",
    multiple=True,
    metavar="NAME|ID",
    help="Keep only this class. Repeat it, or join several by commas.",
)
@click.option(
    "--draw",
    type=FILE,
    metavar="PATH",
    help="Save the annotated picture or video; a folder if there are many.",
)
@click.option("--no-labels", is_flag=True, help="Draw the boxes without any text.")
@click.option("-o", "--output", type=FOLDER, metavar="DIR", help="The folder for --format yolo.")
@click.option("--why", metavar="CLASS", help="Show this class's best boxes, and what removed each.")
@click.option(
    "--at",
    type=Sizes("X,Y in whole pixels from the top left, such as 120,45", 2, least=0),
    metavar="X,Y",
    help="With --why: explain the object whose middle is at this pixel.",
)
@overwrite_option
@run_options(engines=True)
@worker_options
@format_option("csv", "darknet", "coco", "yolo")
def command(
    given: ModelArguments,
    listing: str | None,
    recursive: bool,
    frames: range | None,
    wanted: tuple[str, ...],
    draw: str | None,
    no_labels: bool,
    output: str | None,
    jobs: int | None,
    executor: Executor | None,
    overwrite: bool,
    form: str,
    **options: Any,
) -> None:
    """Find objects in pictures and videos.

    Pictures are resized, decoded and filtered as Darknet does it, with the cfg's kind of NMS.
    There is one detection for each box and class.
    """
    from darkcli.batch import Workers
    from darkcli.cli.render.detect import writer
    from darkcli.tools.detect import plan_detecting
    from darkcli.tools.detect_inputs import DetectFiles

    if (form == "yolo") != bool(output):
        raise click.UsageError(
            "--format yolo and -o DIR go together.\n"
            "Save a picture or a video with --draw FILE, and other formats with >."
        )
    if options["why"] is not None and form not in ("table", "json"):
        raise click.UsageError(f"--format {form} has no place for --why; use table or json.")
    if options["at"] and options["why"] is None:
        raise click.UsageError("--at is for --why CLASS; name the class that was missed there.")
    if no_labels and not draw:
        raise click.UsageError("--no-labels is for --draw.")
    inputs = named_inputs(given, listing, recursive, frames, takes_video=True)
    model = given.load(reuse=inputs.reuse)
    require_detector(model.network)
    model = model.for_job(inputs.count if options["why"] is None else 0, executor, options["tile"])
    model.prepare()  # so that nothing is printed for a model that cannot run
    classes = _split(wanted, model.names) or None
    detecting = plan_detecting(model, classes=classes, labels=not no_labels, **options)
    outputs = Outputs([*model.paths(), listing, *inputs.known], overwrite)
    into_folder = inputs.many or _is_folder(draw or "")
    files = DetectFiles(model, detecting, inputs, outputs, draw, into_folder, output, on_label=say)
    batch = inputs.run(model, files.work, Workers(jobs, executor))
    with files.writing(), writer(form, model, inputs.has_frames, inputs.many) as write:
        show_each(inputs, batch, write, form, files.saving)


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) or path.endswith(("/", os.sep))


def _split(values: tuple[str, ...], names: Names) -> list[str]:
    """At commas, except in a class's own name, such as `tench, Tinca tinca`."""
    known = {name.casefold() for name in names if name}
    return [
        part.strip()
        for value in values
        for part in ([value] if value.casefold() in known else value.split(","))
    ]
