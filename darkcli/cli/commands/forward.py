from __future__ import annotations

from concurrent.futures import Executor
from functools import partial
from typing import Any

import click

import darkcli
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.batch import (
    list_option,
    named_inputs,
    recursive_option,
    require_single,
    worker_options,
)
from darkcli.cli.options.model import ModelArguments, model_options, run_options
from darkcli.cli.options.shared import (
    FOLDER,
    NPY,
    NPZ,
    examples,
    fit_option,
    format_option,
    layers_option,
    layout_option,
    overwrite_option,
    until_option,
)
from darkcli.cli.options.streams import destination
from darkcli.cli.render.explain import echo_activations
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import show_each
from darkcli.common.outputs import Outputs
from darkcli.darknet.selection import layer_index


@click.command(
    "forward",
    cls=GroupedCommand,
    epilog=examples(
        "forward image.npy",
        "forward yolov3.weights dog.jpg --layers 80-82 --dump layers.npz",
        "forward yolov3.weights dog.jpg --layers 0,36,61 --maps maps/",
        "forward yolov4.conv.137 dog.jpg --until 136 -o features.npy",
    ),
)
@model_options("weights", "input", fallback=True)
@list_option
@recursive_option
@fit_option
@layout_option
@layers_option
@until_option
@click.option("--dump", type=NPZ, metavar="OUT.npz", help="Save the input and the shown layers.")
@click.option(
    "-o", "--output", type=NPY, metavar="OUT.npy", help="Save the output, or the one layer chosen."
)
@click.option("--maps", type=FOLDER, metavar="DIR", help="Draw the channels of the shown layers.")
@click.option("--time", "timed", is_flag=True, help="Show each layer's time instead of its values.")
@overwrite_option
@run_options(engines=True)
@worker_options
@format_option()
def command(
    given: ModelArguments,
    listing: str | None,
    recursive: bool,
    until: int | None,
    dump: str | None,
    output: str | None,
    maps: str | None,
    timed: bool,
    jobs: int | None,
    executor: Executor | None,
    overwrite: bool,
    form: str,
    **options: Any,
) -> None:
    """Run inputs through a network and show each layer's activations.

    Inputs are pictures, .npy arrays or folders of them. An array's leading axis is a batch, or
    for a recurrent network a sequence. Without weights, it shows what random ones give.
    """
    from darkcli.batch import Workers
    from darkcli.model import as_darknet
    from darkcli.tools.explain.forward import Activations

    target = destination(output, form) if output else None
    inputs = named_inputs(given, listing, recursive)
    if dump or output or maps:
        require_single(inputs, "--dump" if dump else "-o" if output else "--maps")
    Outputs([listing], overwrite).claim(dump, target)
    if timed and (executor or (jobs or 1) > 1):
        raise click.UsageError("--time runs in one process, so that nothing else takes its time.")
    if executor and (dump or output or maps):
        raise click.UsageError("--dump, -o and --maps write files here; leave out --cluster.")
    model = as_darknet(given.load(reuse=inputs.reuse))
    work = partial(
        darkcli.forward,
        until=until,
        dump=dump,
        output=target,
        maps=maps,
        time=timed,
        overwrite=overwrite,
        **options,
    )

    def show(result: Activations) -> None:
        if form == "json":
            echo_json(result)
        elif output != "-":
            echo_activations(result)

    if not (dump or output):
        model = model.or_random()
    model = model.until(layer_index(model.network, -1 if until is None else until, "until"))
    batch = inputs.run(model, work, Workers(1 if timed else jobs, executor))
    show_each(inputs, batch, show, form)
