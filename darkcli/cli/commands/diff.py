from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from darkcli.cli.app import FOUND
from darkcli.cli.options.model import Request, sort_files
from darkcli.cli.options.running import max_memory_option
from darkcli.cli.options.shared import PATH, dialect_option, examples, format_option, size_option
from darkcli.cli.render.diff import echo_cfg_diff, echo_checkpoint_diff
from darkcli.cli.render.output import Record, echo_json
from darkcli.common.memory import require_memory
from darkcli.errors import DarkcliError

Size = tuple[int, int] | None


@click.command(
    "diff",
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
    size: Size,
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
    if [*files, cfg].count("-") > 1:
        raise DarkcliError("standard input can be read only once")
    checkpoints = bool(found["weights"] or cfg)
    cfgs = [*found["cfg"], *filter(None, [cfg])] if checkpoints else []
    pair = [name for name in files if not (checkpoints and name in found["cfg"])]
    if len(pair) != 2:
        hint = "to see whether weights fit a cfg, give both to `darkcli check`" * checkpoints
        raise DarkcliError("two cfgs, or two weights files of one cfg, are needed", hint=hint)
    if checkpoints:
        request = _request(cfgs, pair[:1], dialect, size)
        result = _checkpoints(request, pair, max_memory)
    else:
        result = _cfgs([_request([name], [], dialect, size) for name in pair])
    show = echo_checkpoint_diff if checkpoints else echo_cfg_diff
    (echo_json if form == "json" else show)(result)
    if not result["same"]:
        raise SystemExit(FOUND)


def _request(cfgs: list[str], weights: list[str], dialect: str, size: Size) -> Request:
    return Request({**sort_files([]), "cfg": cfgs, "weights": weights}, ["weights"], dialect, size)


def _cfgs(requests: Sequence[Request]) -> Record:
    from darkcli.tools.diff.cfgs import diff_networks, totals

    a, b = ({**request.about(), **totals(request.network)} for request in requests)
    return {"kind": "cfgs", "a": a, "b": b, **diff_networks(*(r.network for r in requests))}


def _checkpoints(request: Request, pair: Sequence[str], max_memory: int | None) -> Record:
    from darkcli.runtime.weights.available import read_available
    from darkcli.tools.diff.checkpoints import diff_checkpoints, progress

    network = request.network
    require_memory(2 * network.weights_bytes, max_memory, "comparing them", network.document.file)
    both = [read_available(name, network) for name in pair]
    a, b = ({**request.about(Path(name)), **progress(w)} for name, w in zip(pair, both))
    return {"kind": "checkpoints", "a": a, "b": b, **diff_checkpoints(*both)}
