from __future__ import annotations

from collections.abc import Sequence

import click

import darkcli
from darkcli.cli.app import FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.shared import (
    PATH,
    dialect_option,
    examples,
    format_option,
    max_memory_option,
    size_option,
)
from darkcli.cli.options.streams import read_once, text_source
from darkcli.cli.render.diff import echo_cfg_diff, echo_checkpoint_diff
from darkcli.cli.render.output import echo_json
from darkcli.errors import DarkcliError
from darkcli.project.record import only_one, sort_files
from darkcli.tools.diff import CfgDiff, pair_needed


@click.command(
    "diff",
    cls=GroupedCommand,
    epilog=examples(
        "diff yolov3-tiny.cfg my-tiny.cfg",
        "diff my.cfg backup/my_1000.weights backup/my_last.weights",
    ),
)
@click.argument("files", nargs=-1, type=PATH, metavar="A B")
@click.option(
    "--cfg", type=PATH, metavar="FILE", help="The cfg of two checkpoints, under any name."
)
@dialect_option
@size_option
@max_memory_option
@format_option()
def command(
    files: Sequence[str],
    cfg: str | None,
    dialect: str,
    size: tuple[int, int] | None,
    max_memory: int | None,
    form: str,
) -> None:
    """Compare two cfgs, or two checkpoints, layer by layer.

    Cfgs are compared by meaning, so comments, order and spelling do not count. Checkpoints need
    their cfg, which is found as for any other command. The status is 1 if there is a difference.
    """
    found = sort_files(files)
    if unused := [*found["names"], *found["data"]]:
        raise DarkcliError("only cfgs and weights can be compared", file=unused[0])
    read_once(*files, cfg)
    checkpoints = bool(found["weights"] or cfg)
    cfgs = [*found["cfg"], *filter(None, [cfg])] if checkpoints else []
    pair = [name for name in files if not (checkpoints and name in found["cfg"])]
    if len(pair) != 2:
        raise pair_needed(checkpoints)
    cfg = only_one("cfg", cfgs)
    result = darkcli.diff(
        *map(text_source, pair),
        cfg=text_source(cfg) if cfg else None,
        dialect=dialect,
        size=size,
        max_memory=max_memory,
    )
    if form == "json":
        echo_json(result)
    elif isinstance(result, CfgDiff):
        echo_cfg_diff(result)
    else:
        echo_checkpoint_diff(result)
    if not result.same:
        raise SystemExit(FOUND)
