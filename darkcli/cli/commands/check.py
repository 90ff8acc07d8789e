from __future__ import annotations

from collections.abc import Sequence

import click

import darkcli
from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.shared import (
    PATH,
    dialect_option,
    examples,
    file_option,
    format_option,
)
from darkcli.cli.options.streams import text_source
from darkcli.cli.render.check import (
    coverage,
    echo_annotations,
    echo_findings,
    echo_fixes,
    echo_rules,
    totals,
)
from darkcli.cli.render.output import echo_json, say
from darkcli.cli.render.progress import progress_bars
from darkcli.cli.render.remarks import show_error
from darkcli.errors import DarkcliError, note
from darkcli.tools.check import FORKS
from darkcli.tools.check.registry import codes_of, rules


@click.command(
    "check",
    cls=GroupedCommand,
    epilog=examples(
        "check my.cfg my.weights obj.data",
        "check models/ --strict --target hank-ai",
        "check my.cfg my.weights --diff",
        "check --explain H001",
    ),
)
@click.argument("files", nargs=-1, type=PATH)
@file_option("cfg")
@file_option("weights")
@file_option("names")
@click.option(
    "--target",
    type=click.Choice(list(FORKS)),
    help="Add what this fork would refuse or misread. It sets the dialect.",
)
@dialect_option
@click.option("--gpu", metavar="SIZE", help="Add whether training fits a card, such as 8GB.")
@click.option("--strict", is_flag=True, help="Exit with status 1 on warnings too.")
@click.option("--select", multiple=True, metavar="CODES", help="Only these, such as H,W101.")
@click.option("--ignore", multiple=True, metavar="CODES", help="All but these.")
@click.option("--fix", is_flag=True, help="Correct in place what has only one right answer.")
@click.option("--diff", is_flag=True, help="Print what --fix would change, and write nothing.")
@click.option("--skip-foreign", is_flag=True, help="Pass over other programs' cfgs, as in folders.")
@click.option("--explain", metavar="CODE", help="Describe a rule, or a group of them, and exit.")
@format_option("github")
def command(
    files: Sequence[str],
    cfg: str | None,
    weights: str | None,
    names: str | None,
    target: str | None,
    dialect: str,
    gpu: str | None,
    strict: bool,
    select: Sequence[str],
    ignore: Sequence[str],
    fix: bool,
    diff: bool,
    skip_foreign: bool,
    explain: str | None,
    form: str,
) -> None:
    """Find what is wrong with cfgs, weights, names and .data files.

    Files are checked against the only cfg given, or else against the one named like them. A folder
    stands for every cfg in it, each with the .data, names and weights files of its project. A
    .data file without a cfg is checked with its project's, if there is just one.

    An error breaks loading or inference, and gives status 1. A warning breaks only training, or
    runs but not as meant.
    """
    if explain is not None:
        if files or form != "table":
            raise click.UsageError("--explain prints text about a rule, and checks no files.")
        from darkcli.tools.log.rules import log_rules

        of_logs = [rule for rule in log_rules() if rule.code.startswith(explain.upper())]
        echo_rules(of_logs or rules(tuple(codes_of([explain]))))
        return
    if diff and form != "table":
        raise click.UsageError(f"--diff prints a patch, so it cannot have --format {form}.")
    if "-" in files:
        raise DarkcliError("its name does not say what it is", hint="use --cfg -", file="-")
    with progress_bars():
        result = darkcli.check(
            *files,
            cfg=text_source(cfg) if cfg else None,
            weights=weights,
            names=names,
            target=target,
            dialect=dialect,
            gpu=gpu,
            select=select,
            ignore=ignore,
            fix=fix,
            diff=diff,
            skip_foreign=skip_foreign,
        )
    for failure in result.failures:
        show_error(failure)
    found = result.diagnostics
    if diff:
        echo_fixes(result.patch)
    elif form == "json":
        echo_json(result)
    elif form == "github":
        echo_annotations(found)
    else:
        echo_findings(found)
    if form != "json" and (found or not result.failures):
        for line in (*coverage(result), totals(result, every_rule=not select and not ignore)):
            if diff or form == "github":
                note(str(line))
            else:
                say(line)
    if not result.passed(strict):
        raise SystemExit(FAILED if result.failures else FOUND)
