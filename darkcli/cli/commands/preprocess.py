from __future__ import annotations

import click

from darkcli.cli.options.inputs import single_feed
from darkcli.cli.options.model import Request
from darkcli.cli.options.running import max_memory_option
from darkcli.cli.options.shared import NPY, examples, fit_option, layout_option, model_options
from darkcli.cli.render.output import binary_output, note
from darkcli.common.memory import require_memory
from darkcli.darknet.shape import dims


@click.command(
    "preprocess",
    epilog=examples(
        "preprocess yolov3.cfg dog.jpg -o image.npy",
        "preprocess my.cfg dog.jpg --fit letterbox -o - | darkcli tensor show -",
    ),
)
@model_options("weights", "input")
@fit_option
@layout_option
@click.option(
    "-o", "--output", type=NPY, metavar="OUT.npy", required=True, help="- is standard output."
)
@max_memory_option
def command(
    request: Request, fit: str | None, layout: str | None, output: str, max_memory: int | None
) -> None:
    """Save a picture as the exact tensor that the network sees.

    The array is float32, CxHxW, RGB, from 0 to 1.
    """
    import numpy as np

    from darkcli.runtime.arrays.npy import write_npy

    feed = single_feed(request, "preprocess", fit, layout)
    request.protect(output, inputs=[feed.name])
    needed = 8 * len(feed) * feed.shape.size
    require_memory(needed, max_memory, f"an input of {feed.shape}", request.document.file)
    samples = np.stack([x for x, _ in feed])
    array = samples if feed.leading else samples[0]
    with binary_output(output) as file:
        write_npy(file, array)
    if output != "-":
        note(f"wrote {output}: {dims(array.shape)} float32, fit by {feed.fit}")
