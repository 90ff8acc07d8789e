"""Entries that Darknet ignores, or reads as something other than they say."""

from __future__ import annotations

from itertools import groupby

from darkcli.common.wording import listed, plural, short
from darkcli.darknet.cfg.document import Entry
from darkcli.darknet.cfg.edit import Edit
from darkcli.darknet.cfg.options import Choice, FileName, Options
from darkcli.darknet.dialects import HK, LEFT_OVER_KEYS, Fork
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.layers import layer_types
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.misreadings.spelling import (
    REAL,
    mask_fix,
    number_hint,
    unknown_key_hint,
    word_hint,
)
from darkcli.darknet.misreadings.view import (
    REFUSED,
    ForkView,
    affects_output,
    as_text,
    disagreement,
    fork_titles,
    hank_ai_refuses,
    header_of,
    is_unreadable,
    read_entries,
    unread_values,
)


def unknown_key(cfg: ForkView) -> Findings:
    """A key is not one that its section has in any fork."""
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
            yield from map(cfg.strictly, _each_unknown_key(options, entries))


def repeated_key(cfg: ForkView) -> Findings:
    """A key is set twice in one section."""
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
        if not first:  # a bare key hides this line, though not from the hank-ai fork
            message = f"{key} is set twice; {effect}, but the hank-ai fork skips a bare {key}"
        elif cfg.fork is HK:
            message = f"{key} is set twice, so {cfg.title} refuses the file; the others use {used}"
        hint = f"line {first.line} already sets it; keep one" if first else "keep one"
        fix = (Edit(line, ()),) if same else ()
        misleads = affects_output(options, key) and not same
        yield Finding(line, message, hint, cfg.unless_hank(WARNING), fix, misleads)


def key_of_another_fork(cfg: ForkView) -> Findings:
    """A key belongs to another fork than the one that the cfg is checked for."""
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


def unknown_word(cfg: ForkView) -> Findings:
    """An activation, policy or other word is not one that the fork knows."""
    for options, (key, _, line), option, word in read_entries(cfg):
        if not isinstance(option, Choice) or cfg.fork in option.choices.get(word, Fork(0)):
            continue
        if option.objection(options.value(key)):
            continue  # no network can be built, which is reported as that
        alike, others = disagreement(cfg, options, key, line)
        hint = word_hint(option, word)
        if word in option.choices:
            hint = f"it is known only to {fork_titles(option.choices[word])}"
        refused = cfg.fork is HK or option.unknown is None
        effect = "refuses the file" if refused else f"uses {option.unknown} instead"
        lacks = f'has no {key} "{short(word)}" and {effect}'
        if cfg.fork is HK:
            message = f"{cfg.title} {lacks}{others}"
        elif word in option.choices or word.partition("#")[0] in option.choices:
            like = f", like {fork_titles(alike ^ cfg.fork)}," if alike is not cfg.fork else ""
            message = f"{others}; {cfg.title}{like} {lacks}".removeprefix("; ")
        else:
            message = f"Darknet {lacks}"
        misleads = bool(option.about) and option.unknown is not None
        yield Finding(line, message, hint, ERROR if refused else WARNING, misleads=misleads)


def misread_number(cfg: ForkView) -> Findings:
    """Darknet reads a number, or a list of them, as something other than it seems to say."""
    for options, (key, _, line), option, text in read_entries(cfg):
        if isinstance(option, Choice | FileName):
            continue
        written = cfg.document.source(line).partition("=")[2].partition("#")[0].strip()
        if written == text and text.isascii() and text.isdigit() and len(text) < 8:
            continue
        if cfg.fork is HK and is_unreadable(option, text):
            continue  # which is reported as that
        value = options.value(key)
        if not (hint := number_hint(cfg, option, text, written)) or option.objection(value):
            continue
        values = value if isinstance(value, tuple) else (value,)
        read = as_text(value) or "no value"
        message = f"{key}={short(written)} is read as {read}"
        if read != short(read):
            pairs = zip(written.split(","), read.split(","))
            odd = next(((a, b) for a, b in pairs if not REAL.fullmatch(a.strip())), None)
            message = f"{key} is read as {plural(len(values), 'value')}"
            message += f', with "{short(odd[0].strip())}" as {odd[1]}' if odd else ""
        alike, others = disagreement(cfg, options, key, line)
        if others:
            message += f" by {fork_titles(alike)}{others}"
        # What follows the last anchor or scale that is needed does no harm.
        harmless = key in ("anchors", "scales") and hint.endswith(("last comma", "own line"))
        severity = NOTE if harmless else WARNING
        fix = mask_fix(cfg, options, line) if key == "mask" else ()
        yield Finding(line, message, hint, severity, fix, bool(option.about) and not harmless)


def unreadable_number(cfg: ForkView) -> Findings:
    """The hank-ai fork stops on a number that the others take, or cuts one in a list in two."""
    for options, (key, _, line), option, text in read_entries(cfg) if cfg.fork is HK else ():
        if not is_unreadable(option, text):
            continue
        if hank_ai_refuses(option, text):
            severity, effect = ERROR, REFUSED
            hint = "write one number, of digits with at most a minus sign and a point"
        else:
            severity, effect = WARNING, f"takes it for {short(as_text(options.value(key)))}"
            hint = "write plain digits, without an exponent"
        others = disagreement(cfg, options, key, line)[1]
        message = f"{cfg.title} cannot read {key}={short(text)}, and {effect}{others}"
        yield Finding(line, message, hint, severity, misleads=bool(option.about))


def pad_is_a_flag(cfg: ForkView) -> Findings:
    """A convolution's `pad` is used as a number of cells, or overrides its `padding`."""
    for conv in cfg.every(Convolutional):
        if conv.pad not in (0, 1, conv.margin):
            message = f"pad={conv.pad} is only a flag, and pads by size // 2 = {conv.margin}"
            hint = f"to pad by {conv.pad}, write padding={conv.pad} in its place"
            yield Finding(conv.line_of("pad"), message, hint, misleads=True)
        elif conv.pad and conv.entry("padding") and conv.padding != conv.margin:
            message = f"padding={conv.padding} is ignored, because pad pads by {conv.margin}"
            yield Finding(conv.line_of("padding"), message, "keep one of them", misleads=True)


def _each_unknown_key(options: Options, entries: list[Entry]) -> Findings:
    for key, _, line in entries:
        hint, misleads = unknown_key_hint(options, key)
        message = f'"{short(key)}" is not a key of {header_of(options)} and is ignored'
        yield Finding(line, message, hint, misleads=misleads)
