from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import click

from darkcli.cli.app import FAILED, FOUND
from darkcli.cli.options.model import read_cfg
from darkcli.cli.options.shared import PATH, dialect_option, examples, file_option, format_option
from darkcli.cli.render.check import echo_diagnostics, echo_diff, say_totals
from darkcli.cli.render.output import echo, note, say, show_error
from darkcli.common.files import is_missing, writing
from darkcli.common.units import plural
from darkcli.darknet.bundled import is_bundled
from darkcli.darknet.companions import cfg_named_like, kind_of
from darkcli.darknet.dialects import FORK_NAMES
from darkcli.darknet.findings import Severity
from darkcli.errors import DarkcliError
from darkcli.tools.check import Setting
from darkcli.tools.check.bundles import COMPANIONS, Bundle, bundles_of
from darkcli.tools.check.model import ModelCheck
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.registry import chosen_codes, codes_of, rules

_FORKS = {name: fork for fork, name in FORK_NAMES.items()}


def _codes(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> list[str]:
    return [code for text in texts for code in text.replace(",", " ").split()]


@click.command(
    "check",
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
    type=click.Choice(list(_FORKS)),
    help="Add what this fork would refuse or misread. It sets the dialect.",
)
@dialect_option
@click.option("--strict", is_flag=True, help="Exit with status 1 on warnings too.")
@click.option(
    "--select", multiple=True, callback=_codes, metavar="CODES", help="Only these, such as H,W101."
)
@click.option("--ignore", multiple=True, callback=_codes, metavar="CODES", help="All but these.")
@click.option("--fix", is_flag=True, help="Mend in place what has only one right answer.")
@click.option("--diff", is_flag=True, help="Print what --fix would change, and write nothing.")
@click.option("--explain", metavar="CODE", help="Describe a rule, or a group of them, and exit.")
@format_option("github")
def command(
    files: Sequence[str],
    target: str | None,
    dialect: str,
    strict: bool,
    select: list[str],
    ignore: list[str],
    fix: bool,
    diff: bool,
    explain: str | None,
    form: str,
    **named: str | None,
) -> None:
    """Find what is wrong with cfgs, weights, names and .data files.

    Files are checked against the only cfg given, or else against the one named like them. A folder
    stands for every cfg in it, each with the files beside it that are named like it.

    An error breaks loading or inference, and gives status 1. A warning breaks only training, or
    runs but not as meant.
    """
    if explain is not None:
        if files or form != "table":
            raise click.UsageError("--explain prints text about a rule, and checks no files.")
        _explain(explain)
        return
    if target and dialect not in ("auto", "pjreddie" if target == "pjreddie" else "alexeyab"):
        raise click.UsageError(f"--dialect {dialect} contradicts --target {target}.")
    if diff and form != "table":
        raise click.UsageError(f"--diff prints a patch, so it cannot have --format {form}.")
    if fix and not diff and named["cfg"] == "-":
        raise click.UsageError("--fix cannot write to standard input; use --diff.")
    codes, setting = chosen_codes(select, ignore), Setting(dialect, _FORKS.get(target or ""))
    bundles = _bundles(files, named)
    found: list[Diagnostic] = []
    failed = False
    for bundle in bundles:
        try:
            found += _check(bundle, setting, codes, fix, diff)
        except DarkcliError as error:
            show_error(error)
            failed = True
    found = list(dict.fromkeys(found))
    if not diff and (found or not failed or len(bundles) > 1):
        echo_diagnostics(found, form)
    if form != "json" and (found or not failed):
        say_totals(found, aside=diff or form == "github")
    bad = (Severity.ERROR, Severity.WARNING) if strict else (Severity.ERROR,)
    if failed or any(diagnostic.severity in bad for diagnostic in found):
        raise SystemExit(FAILED if failed else FOUND)


def _bundles(files: Sequence[str], named: dict[str, str | None]) -> list[Bundle]:
    kinds = {kind: [*filter(None, [named.get(kind)])] for kind in ("cfg", *COMPANIONS)}
    folders = [name for name in files if os.path.isdir(name)]
    for name in files:
        if name != "-" and is_missing(name):
            raise DarkcliError("there is no such file", file=name)
        if name not in folders:
            if kind_of(name) not in kinds:
                hint = f"say what it is with --cfg {name}, --weights or --names"
                raise DarkcliError("its name does not say what it is", hint=hint, file=name)
            kinds[kind_of(name)].append(name)
    if not folders and not any(kinds.values()):
        raise DarkcliError("there is nothing to check", hint="name a cfg, other files or a folder")
    bundles = bundles_of(kinds, folders)
    for stray in bundles if bundles[0].cfg else ():
        for path in () if stray.cfg else (*stray.names, *stray.data):
            note(f"{path} is named like none of the cfgs, so it is checked alone")
    return bundles


def _check(
    bundle: Bundle, setting: Setting, codes: Collection[str], fix: bool, diff: bool
) -> list[Diagnostic]:
    """What is left after fixing; but with `diff`, what is in the files as they are."""
    before = read_cfg(bundle.cfg) if bundle.cfg else None
    check = ModelCheck(bundle, before, setting)
    found = check.diagnostics() if diff or not fix else None
    count = check.fix(codes) if fix or diff else 0
    if count and before and check.document:
        if diff:
            echo_diff(before, check.document)
        else:
            with writing(before.file) as file:
                file.write(bytes(check.document))
            note(f"fixed {plural(count, 'fault')} in {before.file}")
    found = check.diagnostics() if found is None else found
    if check.unmatched:
        for path in bundle.weights:
            why = f"{bundle.cfg} gives no network" if bundle.cfg else "no cfg was given for it"
            if not bundle.cfg and (cfg := cfg_named_like(Path(path))):
                why += f"; add {cfg.name if is_bundled(cfg) else cfg} to check it all"
            note(f"only the header of {path} was checked, since {why}")
    return [diagnostic for diagnostic in found if diagnostic.code in codes]


def _explain(prefix: str) -> None:
    for number, rule in enumerate(rules(tuple(codes_of([prefix])))):
        echo(*[""] * bool(number))
        say(rule.heading, bold=True)
        for paragraph in rule.paragraphs:
            echo("", *click.wrap_text(paragraph, 78).splitlines())
