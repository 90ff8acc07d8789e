"""Entries that Darknet ignores, or reads as something other than they say."""

from __future__ import annotations

from itertools import groupby

from darkcli.cfg.document import Entry
from darkcli.cfg.edit import Edit
from darkcli.cfg.options import Choice, FileName, Options
from darkcli.dialect import HK, LEFT_OVER_KEYS, Fork
from darkcli.layers import layer_types
from darkcli.layers.convolutional import Convolutional
from darkcli.lint.entries import affects_output, header_of, read_entries, unread_values
from darkcli.lint.registry import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.lint.spelling import REAL, number_hint, stranger_hint, word_hint
from darkcli.lint.subject import Cfg, fork_titles
from darkcli.units import plural
from darkcli.wording import listed, short


@rule("K001", WARNING)
def unknown_key(cfg: Cfg) -> Findings:
    """A key is not one that its section has in any fork.

    Darknet ignores it, in `[net]` without a word, and the hank-ai fork refuses the file. Letter
    case matters. There is no fix, since the right spelling would change what the cfg computes.
    """
    unknown = ((options, e) for options, e in unread_values(cfg) if e.key not in options.declared)
    for options, pairs in groupby(unknown, lambda pair: pair[0]):
        entries = [entry for _, entry in pairs]
        keys = {entry.key for entry in entries}
        kinds = [f"[{kind.kind}]" for kind in layer_types() if keys <= kind.declared.keys()]
        links = {"from", "layers"}
        if kinds and (len(keys) > 2 or (keys & links and not links & options.declared.keys())):
            message = f"{header_of(options)} ignores {listed([e.key for e in entries], limit=3)}"
            hint = f"is a header such as {kinds[-1]} missing above this line?"
            yield cfg.strictly(Finding(entries[0].line, message, hint, misleads=True))
        else:
            yield from map(cfg.strictly, _strangers(options, entries))


def _strangers(options: Options, entries: list[Entry]) -> Findings:
    for key, _, line in entries:
        hint, misleads = stranger_hint(options, key)
        message = f'"{short(key)}" is not a key of {header_of(options)} and is ignored'
        yield Finding(line, message, hint, misleads=misleads)


@rule("K002", WARNING)
def repeated_key(cfg: Cfg) -> Findings:
    """A key is set twice in one section.

    Darknet reads the first value, so editing the second changes nothing, and the hank-ai fork
    refuses the file. `--fix` deletes a repeat only if it says the same as the first.
    """
    for options, (key, text, line) in unread_values(cfg):
        if key not in options.declared or not options.declared[key].is_read(options):
            continue
        first = options.entry(key)
        used = f"the first ({short(first.text)})" if first else "its default"
        same = first is not None and first.text == text
        effect = (
            "the repeat is ignored" if same else f"Darknet uses {used} and ignores {short(text)}"
        )
        message = f"{key} is set twice; {effect}, and the hank-ai fork refuses the file"
        hint = f"line {first.line} already sets it; keep one" if first else "keep one"
        fix = (Edit(line, ()),) if same else ()
        misleads = affects_output(options, key) and not same
        yield Finding(line, message, hint, cfg.unless_hank(WARNING), fix, misleads)


@rule("K003", WARNING)
def key_of_another_fork(cfg: Cfg) -> Findings:
    """A key belongs to another fork than the one that the cfg is checked for.

    It is ignored, or refused by the hank-ai fork. A key that matters only to training is a note.
    """
    for options in cfg.sections:
        if cfg.fork not in getattr(options, "forks", cfg.fork):
            continue
        for key, text, line in options.section.entries:
            option = options.declared.get(key)
            if not (text and option) or cfg.fork in option.forks:
                continue
            value = text if isinstance(option, Choice) else option.parse(text, options.dialect)
            idle = value == option.fallback(options)
            matters = bool(option.about) and not idle and key not in LEFT_OVER_KEYS
            message = f"{key} is ignored by {cfg.title}"
            if cfg.fork is HK:
                message = f"{key} is unknown to {cfg.title}, which refuses the file"
            hint = f"it is read only by {fork_titles(option.forks)}"
            severity = cfg.unless_hank(WARNING if matters else NOTE)
            yield Finding(line, message, hint, severity, misleads=matters)


@rule("K004", WARNING)
def key_not_in_effect(cfg: Cfg) -> Findings:
    """A key of `[net]` is read only under another `policy`, or only with `adam=1`.

    If no policy is set the learning rate stays constant, which is seldom what `steps` was written
    for. Keys left over from another policy are a note.
    """
    net = cfg.net
    for options, (key, _, line) in unread_values(cfg):
        option = options.declared.get(key)
        if not option or cfg.fork not in option.forks or option.is_read(options):
            continue
        if key in ("B1", "B2", "eps"):
            found = Finding(
                line, f"{key} is ignored without adam=1", "add adam=1 or delete it", NOTE
            )
        elif not (policy := net.entry("policy")):
            message = f"{key} is ignored, because without policy= the learning rate is constant"
            found = Finding(line, message, f"add policy={'steps' if key[-1] == 's' else 'step'}")
        elif policy.text == net.policy:
            found = Finding(line, f"{key} is ignored under policy={net.policy}", "delete it", NOTE)
        else:
            continue  # the policy is misspelt, which is reported as that
        yield cfg.strictly(found)


@rule("K005", WARNING)
def unknown_word(cfg: Cfg) -> Findings:
    """An activation, policy or other word is not one that the fork knows.

    Darknet carries on with a substitute: any unknown activation is relu. A comment or quotes
    become part of the word, so `activation=leaky # note` is relu too. Weights trained with such a
    cfg have learnt the substitute, so there is no fix.
    """
    for options, (key, _, line), option, text in read_entries(cfg):
        word = text.partition("#")[0] if cfg.fork is HK else text
        if not isinstance(option, Choice) or cfg.fork in option.choices.get(word, Fork(0)):
            continue
        if option.objection(options.value(key)):
            continue  # no network can be built, which is reported as that
        who, hint = "Darknet", word_hint(option, word)
        if word in option.choices:
            who, hint = cfg.title, f"it is known only to {fork_titles(option.choices[word])}"
        refused = cfg.fork is HK or option.unknown is None
        effect = "refuses the file" if refused else f"uses {option.unknown} instead"
        message = f'{who} has no {key} "{short(word)}" and {effect}'
        severity = ERROR if refused else WARNING
        yield Finding(line, message, hint, severity, misleads=bool(option.about) and not refused)


@rule("K006", WARNING)
def misread_number(cfg: Cfg) -> Findings:
    """Darknet reads a number, or a list of them, as something other than it seems to say.

    It deletes blanks and takes the longest number that the text starts with, or 0. So as whole
    numbers `1e3` is 1, `0.9` and `true` are 0, and `3 3` is 33. A list has one more item than it
    has commas: a trailing comma adds a 0, which in `layers` is layer 0, and in most lists so does
    a comma in a comment.
    """
    for options, (key, _, line), option, text in read_entries(cfg):
        if isinstance(option, Choice | FileName):
            continue
        value = options.value(key)
        written = cfg.document.source(line).partition("=")[2].partition("#")[0].strip()
        if not (hint := number_hint(cfg, option, text, written)) or option.objection(value):
            continue
        values = value if isinstance(value, tuple) else (value,)
        read = ",".join(f"{v:g}" if isinstance(v, float) else str(v) for v in values)
        message = f"{key}={short(written)} is read as {read}"
        if read != short(read):
            pairs = zip(written.split(","), read.split(","))
            odd = next(((a, b) for a, b in pairs if not REAL.fullmatch(a.strip())), None)
            message = f"{key} is read as {plural(len(values), 'value')}"
            message += f', with "{short(odd[0].strip())}" as {odd[1]}' if odd else ""
        # What follows the last anchor or scale that is needed does no harm.
        harmless = key in ("anchors", "scales") and hint.endswith(("last comma", "own line"))
        severity = NOTE if harmless else WARNING
        yield Finding(line, message, hint, severity, misleads=bool(option.about) and not harmless)


@rule("K007", ERROR)
def impossible_value(cfg: Cfg) -> Findings:
    """No network can be built or decoded with this value.

    Examples are `stride=0`, `filters=0`, and a `group_id` that is not below `groups`.
    """
    yield from cfg.faults("bad-value")
    for head in cfg.heads:
        for fault in head.decoding_faults():
            if fault.kind == "bad-value":
                yield Finding(fault.line, fault.message, fault.hint)


@rule("K008", ERROR)
def missing_key(cfg: Cfg) -> Findings:
    """A required key is absent: the input's size, a route's `layers` or a shortcut's `from`."""
    yield from cfg.faults("no-input-size", "missing-key")


@rule("K009", WARNING)
def pad_is_a_flag(cfg: Cfg) -> Findings:
    """A convolution's `pad` is used as a number of cells, or overrides its `padding`.

    Any `pad` but 0 means `size // 2` cells on each side. The number of cells is `padding`, which
    is read only if `pad` is 0 or absent.
    """
    for conv in cfg.every(Convolutional):
        if conv.pad not in (0, 1, conv.margin):
            message = f"pad={conv.pad} is only a flag, and pads by size // 2 = {conv.margin}"
            hint = f"to pad by {conv.pad}, write padding={conv.pad} in its place"
            yield Finding(conv.line_of("pad"), message, hint, misleads=True)
        elif conv.pad and conv.entry("padding") and conv.padding != conv.margin:
            message = f"padding={conv.padding} is ignored, because pad pads by {conv.margin}"
            yield Finding(conv.line_of("padding"), message, "keep one of them", misleads=True)


@rule("K010", NOTE)
def default_activation(cfg: Cfg) -> Findings:
    """A layer with weights names no activation, and so gets logistic, not linear."""
    for options in cfg.sections:
        option = options.declared.get("activation")
        if option and option.default == "logistic" and not options.entry("activation"):
            message = f"{header_of(options)} has no activation=, so it uses logistic"
            yield Finding(options.line, message, "for none at all, write activation=linear")
