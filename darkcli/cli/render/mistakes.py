"""Where a detector errs, for people."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from darkcli.cli.render.output import Styled, rich_text, say, terminal
from darkcli.cli.render.table import percent
from darkcli.tools.evaluate.records import LabelFault, Mistakes, SizeRecall

_LABEL_WIDTH = 13
_SHOWN = 3  # confusions, pictures, and faults of labels


class Hints(NamedTuple):
    """The commands to suggest next. One that is None is left out."""

    propose: str | None
    apply: str | None
    why: str | None


def echo_mistakes(mistakes: Mistakes, hints: Hints) -> None:
    costs = [f"{error.kind.replace('_', ' ')} {percent(error.cost)}" for error in mistakes.kinds]
    echo_fact("mAP lost to", costs)
    by_count = sorted(mistakes.kinds, key=lambda error: -error.count)
    counts = [
        f"{error.kind.replace('_', ' ')} {error.count:,}" for error in by_count if error.count
    ]
    echo_fact("errors", [f"at {mistakes.thresh_text}: {', '.join(counts) or 'none'}"])
    pairs = mistakes.confusions[:_SHOWN]
    echo_fact(
        "confusions", [f"{pair.labelled} as {pair.detected} {pair.count:,}" for pair in pairs]
    )
    echo_fact("recall", list(map(_band, mistakes.sizes or [])))
    worst = [(row.picture, row.missed + row.false_alarms) for row in mistakes.worst_pictures]
    echo_fact("most errors", [f"{picture} {errors:,}" for picture, errors in worst[:_SHOWN]])
    count = mistakes.label_fault_count
    labels = ["bad labels?", f"{_SHOWN} of {count:,}" if count > _SHOWN else ""]
    for label, fault in zip([*labels, ""], mistakes.label_faults):
        echo_fact(label, [_fault(fault)])
    for label, command in zip(["list fixes", "review, then", "why missed?"], hints):
        if command:
            echo_command(label, command)
    if not mistakes.cause:  # which came first
        say(mistakes.advice, style="bold")


def echo_fact(label: str, items: Sequence[str]) -> None:
    if items:
        say(Styled(label.ljust(_LABEL_WIDTH), "bold"), ", ".join(items), indent=_LABEL_WIDTH)


def echo_command(label: str, command: str) -> None:
    """Only the terminal wraps it, so that it can be copied."""
    if console := terminal():
        console.print(rich_text(Styled(label.ljust(_LABEL_WIDTH), "bold"), command), soft_wrap=True)
    else:
        echo_fact(label, [command])


def _band(band: SizeRecall) -> str:
    sides = f"{band.least}-{band.under}" if band.under else f"{band.least}+"
    return f"{sides} px {band.found:,}/{band.objects:,}"


def _fault(fault: LabelFault) -> str:
    where = "{},{}".format(*fault.at) if fault.at else "{:.3f} {:.3f}".format(*fault.xywhn)
    fix, file = fault.fix, fault.label_file or "a new label file"
    if os.path.dirname(file) == os.path.dirname(fault.picture):
        file = os.path.basename(file)
    change = {
        "add": f"add {fault.detected} to",
        "relabel": f"change {fault.labelled} to {fault.detected} in",
        "move": f"move the box of {fault.labelled} in",
        "drop": f"drop a repeated {fault.labelled} from",
    }[fix.action]
    return f"{fault.picture} at {where}: {change} {file} ({fix.confidence:.2f})"
