from __future__ import annotations

from collections.abc import Iterator

import click

from darkcli.cli.app import FAILED
from darkcli.cli.options.model import Request
from darkcli.cli.options.shared import examples, format_option, layers_option, model_options
from darkcli.cli.render.output import Record, echo, echo_json, folded, show_error, styled
from darkcli.darknet.cfg.options import Options
from darkcli.darknet.selection import select_layers
from darkcli.errors import DarkcliError
from darkcli.tools.parse import section_records

_RARE = ("dontload", "dontloadscales", "numload")  # so their defaults are not worth listing


@click.command(
    "parse",
    epilog=examples(
        "parse yolov3.cfg", "parse yolov3.cfg --layers yolo --all", "parse my.cfg --json"
    ),
)
@model_options("weights", fallback=True, size=False)
@layers_option
@click.option("--all", "everything", is_flag=True, help="Also show training keys left at defaults.")
@format_option()
def command(request: Request, layers: str | None, everything: bool, form: str) -> None:
    """Show what a cfg says, as Darknet reads it.

    Each section has its line number, its typed values, the defaults that apply, and any keys that
    nothing reads. Of a broken file, it shows what could be read and exits with status 2.
    """
    if request.given.keys() >= {"cfg", "weights"}:
        message = "parse uses weights only to find their cfg"
        raise DarkcliError(message, hint="`darkcli check` tells if they fit", file=request.weights)
    draft = request.draft
    sections = list(zip(section_records(draft), (draft.net, *draft.layers)))
    if not draft.shape_faults:
        chosen = select_layers(request.network, layers)
        sections = sections if layers is None else [sections[index + 1] for index in chosen]
    if form == "json":
        echo_json({**request.about(), "sections": [record for record, _ in sections]})
    else:
        echo(*[line for section in sections for line in _lines(*section, everything)][:-1])
    for fault in draft.shape_faults:
        show_error(draft.document.error(fault.line, fault.message, fault.hint))
    if draft.shape_faults:
        raise SystemExit(FAILED)


def _lines(record: Record, options: Options, everything: bool) -> Iterator[str]:
    number = "" if record["index"] is None else f"  layer {record['index']}"
    yield styled(f"{record['line']:>5}  [{record['type']}]{number}", bold=True)
    written: dict[int, tuple[str, Record]] = {}
    defaults = []
    for key, option in record["options"].items():
        if option["line"]:
            written[option["line"]] = f"{key} = {_value(option['value'], ', ')}", {}
        elif everything or (options.declared[key].about and key not in _RARE):
            defaults.append(f"{key}={_value(option['value'], ',')}")
    for entry in record["unread"]:
        text = "" if entry["text"] is None else f" = {entry['text']}"
        written[entry["line"]] = f"{entry['key']}{text}  (unread)", {"fg": "yellow"}
    for line, (text, style) in sorted(written.items()):
        yield from (styled(part, **style) for part in folded(f"{line:>5}    {text}", " " * 11))
    if defaults:
        parts = folded(f"{'':9}defaults: {' '.join(defaults)}", " " * 11)
        yield from (styled(part, dim=True) for part in parts)
    yield ""


def _value(value: object, comma: str) -> str:
    if isinstance(value, tuple):
        return comma.join(str(item).removesuffix(".0") for item in value) or "none"
    return "none" if value is None else str(value)
