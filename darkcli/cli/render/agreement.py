"""The verdict by predictions, for people."""

from __future__ import annotations

from typing import TYPE_CHECKING

from darkcli.cli.render.output import echo, say
from darkcli.cli.render.table import echo_table, folding, percent, right
from darkcli.common.wording import listed, plural

if TYPE_CHECKING:
    from darkcli.tools.agreement.records import Agreement, Change, ClassAgreement

_NAMED = 5  # classes


def echo_agreement(result: Agreement, port: str = "the port") -> None:
    """The counts, the scores, the worst picture and the verdict. `port` is what to call it."""
    say(_counts(result))
    if scores := result.scores:
        metric, factor = "mAP" if scores.metric == "map" else "top-1", 1.0
        if metric == "mAP" and scores.empty_classes:
            count = scores.classes - scores.empty_classes
            metric += f" of the {plural(count, 'class', 'classes')} with objects"
            factor = scores.classes / count
        line = f"{metric}: {factor * scores.model:.2%} for the model, "
        line += f"{factor * scores.port:.2%} for {port}"
        say(line, f" ({scores.port / scores.model:.3f} of it)" if scores.model else "")
    for picture in result.worst[:1]:
        say(f"worst picture: {picture.input}, where {_change(picture.change)}")
    basis = " by the labels" if result.drop_from == "labels" else ""
    digits = 3 if abs(result.drop - result.max_drop) > 0.001 or not result.drop else 6
    verdict = f"the drop{basis} is {result.drop:.{digits}f}"
    if result.passed:
        say(f"{port} passes: {verdict}, within {result.max_drop:g}", style="bold green")
        return
    if failing := _failing(result):
        drops = listed([f"{own.drop:.3f} for {_name(own)}" for own in failing], limit=_NAMED)
        verdict += f" in all, {'and' if result.drop > result.max_drop else 'but'} {drops}"
    say(f"{port} fails: {verdict}, over --max-drop {result.max_drop:g}", style="bold red")


def _failing(result: Agreement) -> list[ClassAgreement]:
    return [own for own in result.classes if not own.passed]


def advice(result: Agreement, cures: str) -> str:
    names = listed([_name(own) for own in _failing(result)], limit=_NAMED)
    return f"to keep {names}, try {cures}" if names else f"try {cures}"


def echo_worst_pictures(result: Agreement) -> None:
    """A table, followed by a blank line; nothing unless several pictures differ."""
    if len(result.worst) < 2:
        return
    keys = ["kept", "lost", "new"] if result.kind == "boxes" else []
    rows = [
        [picture.input, *(getattr(picture, key) for key in keys), _change(picture.change)]
        for picture in result.worst
    ]
    echo_table([folding("worst pictures"), *map(right, keys), folding("largest change")], rows)
    echo("")


def _counts(result: Agreement) -> str:
    total, pictures = result.kept + result.lost, plural(result.pictures, "picture")
    kept = f"{result.kept:,} kept" + (f" ({percent(result.kept / total)})" if total else "")
    if result.kind == "answers":
        line = f"first answers for {pictures}: {kept}, {result.lost:,} changed"
        return line + (f", {result.borderline:,} in a near tie" if result.borderline else "")
    line = f"{plural(total, 'box', 'boxes')} above {result.thresh:g} in {pictures}: "
    line += f"{kept}, {result.lost:,} lost, {result.new:,} new"
    if result.borderline:
        verb = "is" if result.borderline == 1 else "are"
        line += f"; {result.borderline:,} of those {verb} borderline"
    return line


def _name(own: Change | ClassAgreement) -> str:
    return own.name or f"class {own.class_id}"


def _change(change: Change) -> str:
    digits = 2 if abs(change.model - change.port) >= 0.01 else 4
    return f"{_name(change)} goes from {change.model:.{digits}f} to {change.port:.{digits}f}"
