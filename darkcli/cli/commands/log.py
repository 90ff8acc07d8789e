from __future__ import annotations

from collections.abc import Sequence

import click

import darkcli
from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.shared import PATH, examples, format_option
from darkcli.cli.options.streams import input_source, read_once
from darkcli.cli.render.log import echo_logs, echo_series
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.remarks import show_error
from darkcli.errors import DarkcliError


@click.command(
    "log",
    cls=GroupedCommand,
    epilog=examples(
        "log nohup.out",
        "log training.ipynb",
        "log first.log second.log",
        "log train.log --format csv > curves.csv",
    ),
)
@click.argument("files", nargs=-1, type=PATH)
@format_option("csv")
def command(files: Sequence[str], form: str) -> None:
    """Show how a training run went, from what Darknet printed.

    It reads any fork's output, as text, gzipped or in a notebook, also while training goes on. A
    folder stands for the newest log in it, and - for standard input. Several logs are set side by
    side.

    The status is 1 if a run failed or learnt nothing. `darkcli check --explain R` has the rules.
    """
    if not files:
        raise click.UsageError("Name a log, a folder that has one, or - for standard input.")
    read_once(*files)
    logs = []
    for file in files:
        try:
            logs.append(darkcli.inspect_log(input_source(file)))
        except DarkcliError as error:
            show_error(error)
    if form == "json":
        for log in logs:
            echo_json(log)
    elif logs and form == "csv":
        echo_series(logs)
    elif logs:
        echo_logs(logs)
    if len(logs) < len(files):
        raise SystemExit(FAILED)
    if not all(log.passed() for log in logs):
        raise SystemExit(FOUND)
