"""What every command says about a cfg that does not compute what it seems to."""

from __future__ import annotations

from darkcli.common.wording import command, plural
from darkcli.darknet.findings import Finding
from darkcli.darknet.misreadings import bugs, lines
from darkcli.darknet.misreadings.view import ForkView
from darkcli.darknet.network import Draft, Network
from darkcli.darknet.network.records import Guessed

_MOST = 10
_RULES = (
    lines.line_without_value,
    lines.invisible_character,
    lines.conflict_marker,
    lines.unknown_key,
    lines.repeated_key,
    lines.key_of_another_fork,
    lines.unknown_word,
    lines.misread_number,
    lines.unreadable_number,
    lines.pad_is_a_flag,
    bugs.zeros_on_cpu,
    bugs.wrong_sampling,
    bugs.reads_wrong_buffer,
    bugs.broken_xnor,
    bugs.option_not_applied,
)


def misreadings(network: Network) -> list[str]:
    """One `file:line: message` for each way in which the text misleads about the numbers."""
    n, guesses = network, (Guessed(),) * len(network.layers)
    draft = Draft(
        n.document, n.dialect, n.net, n.input_shape, n.layers, frozenset(), guesses, (), ()
    )
    cfg = ForkView(draft)
    found = [finding for check in _RULES for finding in check(cfg) if finding.misleads]
    alike: dict[str, list[Finding]] = {}
    for finding in sorted(found, key=lambda f: f.line or 0):
        alike.setdefault(finding.message, []).append(finding)
    messages = [
        f"{n.document.file}:{first.line}: {first.message}"
        + (f" (and on {plural(len(rest), 'more line')})" if rest else "")
        for first, *rest in alike.values()
    ]
    if len(messages) > _MOST:
        more = len(messages) - _MOST + 1
        messages[_MOST - 1 :] = [
            f"{n.document.file}: {command('check')} lists {more:,} more like these"
        ]
    return messages
