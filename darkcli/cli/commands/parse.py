from __future__ import annotations

import click

import darkcli
from darkcli.cli.app import FAILED
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.model import ModelArguments, model_options
from darkcli.cli.options.shared import examples, format_option
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.parse import echo_sections
from darkcli.cli.render.remarks import show_error


@click.command(
    "parse",
    cls=GroupedCommand,
    epilog=examples(
        "parse yolov3.cfg", "parse yolov3.cfg --layers net,yolo --all", "parse my.cfg --json"
    ),
)
@model_options("weights", fallback=True, size=False)
@click.option("--layers", metavar="LAYERS", help="Only these, such as net,58,50-60,-1,yolo.")
@click.option("--all", "everything", is_flag=True, help="Also show training keys left at defaults.")
@format_option()
def command(given: ModelArguments, layers: str | None, everything: bool, form: str) -> None:
    """Show what a cfg says, as Darknet reads it.

    Each section has its line number, its typed values, the defaults that apply, and any keys that
    nothing reads. Of a broken file, it shows what could be read and exits with status 2.
    """
    parsed = darkcli.parse(given.cfg_source(), given.weights, dialect=given.dialect, layers=layers)
    if form == "json":
        echo_json(parsed)
    else:
        echo_sections(parsed, everything)
    for error in parsed.errors:
        show_error(error)
    if parsed.errors:
        raise SystemExit(FAILED)
