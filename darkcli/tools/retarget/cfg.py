"""The edits that retarget makes to a cfg. Every line that they do not need stays as it was."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import unified_diff

from darkcli.common.wording import closest, command, listed, option, short
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.cfg.edit import Edit, apply_edits, plain_number, set_option
from darkcli.darknet.cfg.net import NET_NAMES, Net
from darkcli.darknet.cfg.options import FLT_MAX, Choice, FileName, Option, Options
from darkcli.darknet.dialects import FORK_NAMES, Fork
from darkcli.darknet.findings import Severity
from darkcli.darknet.layers.head import Head
from darkcli.darknet.misreadings.view import fork_titles
from darkcli.darknet.network import Network, draft_network, network_of
from darkcli.darknet.selection import select_layers
from darkcli.errors import DarkcliError, warn
from darkcli.tools.check.records import Diagnostic
from darkcli.tools.check.subject import Setting, check_document
from darkcli.tools.retarget.classes import COUNT_KEYS, Classes, class_layers

NET = -1  # stands for [net] among layer numbers
Changes = dict[tuple[int, str], str]  # by layer and key; an empty text deletes the key

_WHOLE, _REAL = r"[+-]?[0-9]+", r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?"
_FORMS = {
    "int": (_WHOLE, "a whole number"),
    "layer": (_WHOLE, "a layer's number"),
    "float": (_REAL, "a number"),
    "ints": (f"{_WHOLE}(?: *, *{_WHOLE})*", "whole numbers joined by commas"),
    "floats": (f"{_REAL}(?: *, *{_REAL})*", "numbers joined by commas"),
    "file": (r"[^\s\x00-\x1f#;]+", "a path without blanks"),
}
_LOADS_ALL_THE_SAME = "F004"  # a head from which the fork reports no boxes


def edit_network(
    old: Network, settings: Sequence[str], size: tuple[int, int] | None, classes: Classes | None
) -> Network:
    """`settings` are like `net.batch=64`. They win over the recipe, which follows from them."""
    asked = _parse_settings(old, settings, size)
    document = _edited(old.document, _sections(old.net, old.layers), asked)
    document = as_asked = _without_idle_keys(old, document, asked)
    draft = draft_network(document, old.dialect)
    sections = _sections(draft.net, draft.layers)
    for (index, key), text in asked.items():
        if text and not sections[index].entry(key):
            message = f"Darknet would not read {key} in {_title(sections[index], index)}"
            hint = f"it belongs to another fork than {old.dialect.name}, or needs another option"
            raise DarkcliError(message, hint=hint)
    if classes and not draft.shape_faults:
        middle = draft.network()
        changes = dict(_class_changes(middle, classes))
        if classes.training and middle.heads:
            changes |= _schedule(middle.net, len(classes.names), asked)
        document = _edited(document, sections, {k: v for k, v in changes.items() if k not in asked})
    _check(old, document, bool(classes and classes.training))
    _check_other_forks(old, as_asked, document)
    new = network_of(document, old.dialect)
    if classes and new.classes != len(classes.names):
        raise DarkcliError(
            f"{option('set')} leaves {new.classes} classes, not {len(classes.names)}"
        )
    return new


def _without_idle_keys(old: Network, document: Document, asked: Changes) -> Document:
    """Delete the keys that the edits put out of use, as `policy=poly` does `steps`.

    The hank-ai fork refuses a cfg with a key that it does not read.
    """
    net = draft_network(document, old.dialect).net
    idle = (e for e in net.unread() if old.net.entry(e.key) and not net.entry(e.key))
    return apply_edits(document, [Edit(e.line, ()) for e in idle if (NET, e.key) not in asked])


def _sections(net: Net, layers: Sequence[Options]) -> dict[int, Options]:
    return dict(enumerate([net, *layers], start=NET))


def _title(options: Options, index: int) -> str:
    return "[net]" if index == NET else f"layer {index}, [{options.section.name}]"


def _parse_settings(old: Network, settings: Sequence[str], size: tuple[int, int] | None) -> Changes:
    sections, changes = _sections(old.net, old.layers), Changes()
    if size:
        draft_network(old.document, old.dialect, size)  # refuses a flat network
        changes = {(NET, "width"): str(size[0]), (NET, "height"): str(size[1])}
    for setting in settings:
        target, equals, text = (part.strip() for part in setting.partition("="))
        where, _, key = target.rpartition(".")
        quoted = option("set", short(setting))
        if not (where and key and equals):
            hint = "for example net.batch=64, 12.activation=mish or yolo.random=0"
            raise DarkcliError(f"{quoted} is not LAYERS.KEY=VALUE", hint=hint)
        for index in [NET] if where.lower() in NET_NAMES else select_layers(old, where):
            options = sections[index]
            if key == "classes" and isinstance(options, Head):
                ways = listed([option(name) for name in ("classes", "to", "keep")], "or")
                hint = f"use {ways}, which change filters, weights and names too"
                raise DarkcliError(f"{option('set')} does not change the classes", hint=hint)
            if key not in options.declared and (text or not _lines(options, key)):
                close = listed(closest(key, options.declared), "or")
                message = f"{_title(options, index)} has no option {short(key)}"
                raise DarkcliError(message, hint=f"did you mean {close}?" if close else "")
            if text and (needed := _objection(options.declared[key], text)):
                raise DarkcliError(f"{quoted}: {key} must be {needed}")
            if size and index == NET and key in ("width", "height"):
                raise DarkcliError(f"{quoted} contradicts {option('size')}")
            changes[index, key] = text and _for_every_fork(options.declared[key], text)
    return changes


def _objection(declared: Option[object], text: str) -> str:
    """Darknet would take a wrong word or half a number for something else, and go on."""
    if isinstance(declared, Choice):
        return declared.objection(text)
    pattern, needed = _FORMS[declared.type_name]
    if not re.fullmatch(pattern, text):
        return needed
    too_large = declared.type_name != "file" and any(
        abs(float(n)) > FLT_MAX for n in text.split(",")
    )
    return f"{needed} within the range of a float32" if too_large else ""


def _for_every_fork(declared: Option[object], text: str) -> str:
    if isinstance(declared, Choice | FileName):
        return text
    return re.sub(_REAL, lambda number: plain_number(number[0]), text)


def _lines(options: Options, key: str) -> list[int]:
    return [entry.line for entry in options.section.entries if entry.key == key]


def _edited(document: Document, sections: Mapping[int, Options], changes: Changes) -> Document:
    edits: list[Edit] = []
    for (index, key), text in changes.items():
        options = sections[index]
        if not text:
            edits += (Edit(line, ()) for line in _lines(options, key))
        elif not options.entry(key) or (
            options.declared[key].parse(text, options.dialect) != options.value(key)
        ):
            edit = set_option(document, options.section, key, text)
            edits.append(edit)
            if not options.entry(key):  # a bare key may have hidden a line, which would now repeat
                edits += (Edit(n, ()) for n in _lines(options, key) if edit.keep or n != edit.line)
    return apply_edits(document, edits)


def _joined(values: Sequence[float]) -> str:
    return ",".join(re.sub(r"^0\.", ".", plain_number(f"{value:.10g}")) for value in values)


def _class_changes(network: Network, classes: Classes) -> Iterator[tuple[tuple[int, str], str]]:
    count = len(classes.names)
    for index, output in class_layers(network).items():
        layer, head = network.layers[index], network.layers[output]
        if key := COUNT_KEYS.get(layer.kind):
            yield (index, key), str(head.needed(count) if isinstance(head, Head) else count)
        if isinstance(layer, Head):
            yield (index, "classes"), str(count)
            if counters := layer.values().get("counters_per_class"):
                known = not classes.training and len(counters) == layer.classes
                carried = [counters[i] for i in classes.origins if known and i is not None]
                yield (index, "counters_per_class"), _joined(carried)


def _schedule(net: Net, classes: int, asked: Changes) -> Changes:
    """2,000 iterations a class and at least 6,000, with the rate cut tenfold at 80% and 90%."""
    end = net.max_batches if (NET, "max_batches") in asked else max(2000 * classes, 6000)
    changes = {(NET, "max_batches"): str(end)}
    if 2 * net.burn_in > end:
        changes[NET, "burn_in"] = str(min(1000, end // 6))
    if net.policy == "steps" and (NET, "steps") not in asked:
        steps = [end * 8 // 10, end * 9 // 10]
        early = [scale for step, scale in zip(net.steps, net.scales) if step < steps[0]]
        warm = max((i + 1 for i, scale in enumerate(early) if scale > 1), default=0)
        changes[NET, "steps"] = _joined([*net.steps[:warm], *steps])  # a warm-up stays
        changes[NET, "scales"] = _joined([*net.scales[:warm], 0.1, 0.1])
    return changes


def _check(old: Network, document: Document, training: bool) -> None:
    """Refuse an error that the edits bring. Warn of those that were there, and of new warnings."""

    def identity(found: Diagnostic) -> tuple[object, ...]:
        return found.code, found.severity, found.source

    setting = Setting(old.dialect.name)
    before = Counter(map(identity, check_document(old.document, setting)))
    warnings, inherited = [], []
    for found in check_document(document, setting._replace(training=training)):
        before[identity(found)] -= 1
        known = before[identity(found)] >= 0
        if found.severity is Severity.ERROR and not known:
            message = f"the edited cfg would not work: {found.message}"
            raise document.error(found.line, message, found.hint)
        if found.severity is Severity.ERROR:
            inherited.append(found)
        elif found.severity is Severity.WARNING and not known:
            warnings.append(f"line {found.line} of the new cfg: {found.message} ({found.hint})")
    if inherited:
        first = inherited[0].message
        warnings.append(f"the new cfg keeps an error of the old: {first}; see {command('check')}")
    for message in warnings:
        warn(message)


def changed_lines(old: Network, new: Network, name: str) -> Iterator[str]:
    """A unified diff, in which each hunk names the section of its first change."""
    before, after = ([line.rstrip("\r\n") for line in n.document.lines] for n in (old, new))
    titles = [(x.line, f" layer {x.index} [{x.kind}]") for x in old.layers]
    for line in unified_diff(before, after, old.document.file, name, n=2, lineterm=""):
        if hunk := re.match(r"@@ -(\d+)", line):
            first = 1 if hunk[1] == "1" else int(hunk[1]) + 2  # past the lines of context
            line += next((title for start, title in reversed(titles) if start < first), " [net]")
        yield line.expandtabs(4)


def _check_other_forks(old: Network, as_asked: Document, new: Document) -> None:
    """The cfg is edited in one dialect, but should load in every fork that loaded it before.

    `as_asked` has only the caller's own edits, and `new` those of the classes too. A fork that the
    caller's edits rule out gets a warning. One that ours would is an error.
    """
    for fork, name in FORK_NAMES.items():
        if fork is old.dialect.fork or not (found := _refusal(new, fork)):
            continue
        if _refusal(old.document, fork):
            continue
        lost = f"{fork_titles(fork)} loads the old cfg, but not the new"
        if _refusal(as_asked, fork):
            warn(f"{lost}: line {found.line}: {found.message} ({found.hint})")
        else:
            hint = f"it reads the text otherwise: give {option('dialect', name)}, or fix the cfg"
            raise new.error(found.line, f"{lost}: {found.message}", hint)


def _refusal(document: Document, fork: Fork) -> Diagnostic | None:
    found = check_document(document, Setting(target=fork))
    errors = (d for d in found if d.severity is Severity.ERROR and d.code != _LOADS_ALL_THE_SAME)
    return next(errors, None)
