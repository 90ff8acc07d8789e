"""Lines that Darknet ignores, or reads as something other than they say."""

from __future__ import annotations

import re
from itertools import groupby

from darkcli.common.wording import listed, plural, short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import Entry, entry_of
from darkcli.darknet.cfg.edit import Edit
from darkcli.darknet.cfg.options import Choice, FileName, Options
from darkcli.darknet.dialects import HK, LEFT_OVER_KEYS, Fork
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers import REGISTRY, layer_types
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.misreadings.spelling import (
    REAL,
    mask_fix,
    number_hint,
    unknown_key_hint,
    word_hint,
)
from darkcli.darknet.misreadings.view import (
    CONFLICT,
    REFUSED,
    ForkView,
    affects_output,
    as_text,
    disagreement,
    fork_titles,
    hank_ai_refuses,
    header_of,
    is_marker,
    is_unreadable,
    read_entries,
    unread_values,
)

INVISIBLE = re.compile(r"[^\S \t\r\n]|[\x00\x1a\u200b-\u200d\u2060\ufeff]")


@rule("T105", WARNING)
def line_without_value(cfg: ForkView) -> Findings:
    """A line has no `=`, or nothing after it.

    Darknet ignores the line and uses the key's default. For example, `batch_normalize 1` gives a
    layer without batch norm, so every later array of the weights file is read from the wrong place.

    The hank-ai fork also skips a line with a space inside its key, and refuses a line whose value
    is only a comment, such as `groups= # none`.
    """
    for options, entry in cfg.unread:
        if entry.text or is_marker(cfg, entry):
            continue
        source = cfg.document.source(entry.line).strip()
        if cfg.fork is HK and (finding := _in_hank_ai(cfg, options, entry)):
            yield finding
            continue
        starts = [key for key in options.declared if entry.key.startswith(key)]
        key = max(starts, key=len, default="")
        what = 'has no "="' if entry.text is None else "has no value"
        message, hint = f"the line {what} and is ignored", "start a comment with #"
        if (section := entry.key.strip("[](){}<>").lower()) in REGISTRY and not key:
            message += ", so the keys below it belong to the section above"
            hint, key = f"write [{REGISTRY[section].kind}]", ""
        elif key:
            value = source[len(key) :].strip(" \t:") if entry.text is None else ""
            hint = f"write {key}={short(value) or 'VALUE'}"
            if key == "batch_normalize" and not options.value(key):
                message += ", so this layer has no batch norm"
            elif not options.entry(key) and isinstance(default := options.value(key), int | str):
                message += f", so {key} stays {default}"
        misleads = affects_output(options, key) or section in REGISTRY
        yield Finding(entry.line, message, hint, misleads=misleads)


def _in_hank_ai(cfg: ForkView, options: Options, entry: Entry) -> Finding | None:
    """For a line that has an `=`, and from which that fork gets no value."""
    source = cfg.document.source(entry.line)
    key, text, line = entry_of(source, entry.line, trimmed=False)
    if entry.text == "" and hank_ai.assignment(source):
        option = options.declared.get(key)
        taken = option and option.is_read(options) and not hank_ai_refuses(option, "")
        if not taken or options.entry(key):
            message = f"{short(key)} has only a comment, so {cfg.title} refuses the file"
            hint = "give it a value, or start the line with #"
            return Finding(line, message, hint, ERROR, misleads=affects_output(options, key))
    elif entry.text is None and text:
        message = f"{cfg.title} skips this line, because it does not start with one word and ="
        if key not in options.declared:
            return Finding(line, message, "start a comment with #")
        message += disagreement(cfg, options, key, line)[1]
        hint = f"write {key}={short(text.partition('#')[0])}"
        return Finding(line, message, hint, misleads=affects_output(options, key))
    return None


def _stops_hank_ai(options: Options, source: str) -> bool:
    """Whether that fork refuses a line as it stands, with its invisible characters."""
    if not (found := hank_ai.assignment(source)):
        return False
    option = options.declared.get(found[0])
    return not option or hank_ai_refuses(option, found[1])


@rule("T106", WARNING)
def invisible_character(cfg: ForkView) -> Findings:
    """A line holds a character that looks like a space, such as a no-break space.

    Such characters come from copying a cfg out of a web page or a document. Darknet takes them for
    part of the key or value, and so ignores or misreads the line. darkcli reads it as it was meant.
    """
    document = cfg.document
    if not INVISIBLE.search(document.text):
        return
    headers = {section.line for section in document.sections}
    used = {e.line: (o, e.key) for o in cfg.sections for e in o.section.entries}
    for line, text in enumerate(document.lines, start=1):
        found = INVISIBLE.search(re.split("[#;]", text, maxsplit=1)[0])
        if not found or line in headers:
            continue
        message = f"Darknet does not take the invisible U+{ord(found[0]):04X} here for a blank"
        if line in used:
            hint, misleads = "type the line again", affects_output(*used[line])
            finding = Finding(line, f"{message}; darkcli does", hint, misleads=misleads)
            yield cfg.strictly(finding) if _stops_hank_ai(used[line][0], text) else finding
        else:
            fix = (Edit(line, (INVISIBLE.sub("", document.source(line)),)),)
            crashes = line < document.sections[0].line and cfg.fork is not HK
            severity = ERROR if crashes else NOTE
            yield Finding(line, message, "delete it", severity, fix)


@rule("T107", ERROR)
def conflict_marker(cfg: ForkView) -> Findings:
    """The cfg holds an unresolved merge conflict.

    Darknet skips the markers and reads both sides, which gives a network that neither side meant.
    """
    lines = [n for n, text in enumerate(cfg.document.lines, start=1) if CONFLICT.match(text)]
    opening = [n for n in lines if cfg.document.lines[n - 1].startswith("<")]
    for line in opening or [n for n in lines if cfg.document.lines[n - 1][0] != "="]:
        message = "this is a merge conflict marker, and both sides of the conflict are read"
        yield Finding(line, message, "keep one side and delete the markers", misleads=True)


@rule("K001", WARNING)
def unknown_key(cfg: ForkView) -> Findings:
    """No fork knows this key in this section, as with the typo `filtres=32`.

    Darknet ignores it, silently in `[net]`, and the hank-ai fork refuses the file. Letter case
    matters. `--fix` leaves it alone, since the right spelling would change what the cfg computes.

    `thresh` and `nms_threshold` in `[yolo]` mean nothing to Darknet, but OpenCV does read them.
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
            yield from map(cfg.strictly, _each_unknown_key(options, entries))


@rule("K002", WARNING)
def repeated_key(cfg: ForkView) -> Findings:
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
        if not first:  # a bare key hides this line, though not from the hank-ai fork
            message = f"{key} is set twice; {effect}, but the hank-ai fork skips a bare {key}"
        elif cfg.fork is HK:
            message = f"{key} is set twice, so {cfg.title} refuses the file; the others use {used}"
        hint = f"line {first.line} already sets it; keep one" if first else "keep one"
        fix = (Edit(line, ()),) if same else ()
        misleads = affects_output(options, key) and not same
        yield Finding(line, message, hint, cfg.unless_hank(WARNING), fix, misleads)


@rule("K003", WARNING)
def key_of_another_fork(cfg: ForkView) -> Findings:
    """Only another fork knows this key, as with `dilation` under `--target pjreddie`.

    The fork that you check for ignores it or, if that is hank-ai's, refuses the file. For a key
    that matters only to training, this is a note.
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


@rule("K005", WARNING)
def unknown_word(cfg: ForkView) -> Findings:
    """An activation, policy or other word is not one that the fork knows.

    Darknet carries on with a substitute: any unknown activation is relu. A comment or quotes become
    part of the word, so `activation=leaky # note` is relu too. Weights that were trained with such
    a cfg expect the substitute, so `--fix` leaves the line alone.

    The hank-ai fork cuts a `#` comment off, and refuses a word that it does not know.
    """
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


@rule("K006", WARNING)
def misread_number(cfg: ForkView) -> Findings:
    """Darknet reads a number, or a list of them, as something other than it seems to say.

    It deletes all spaces, and then reads as much of the text as makes a number, or else takes 0. So
    where it expects an integer, `1e3` is 1, `0.9` and `true` are 0, and `3 3` is 33.

    In a list, every comma starts another item. So `layers=-1,` means -1 and 0, and also routes
    layer 0. In most lists, even a comma in a comment adds a 0. The hank-ai fork instead takes every
    number that it can find, so there `steps=4800.0` is 4800 and 0.

    `--fix` corrects a misread `mask`, if that keeps the head from loading.
    """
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
    """Part of F003: the hank-ai fork stops on a number that others take, or cuts one in two."""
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


@rule("K009", WARNING)
def pad_is_a_flag(cfg: ForkView) -> Findings:
    """A convolution's `pad` is used as an amount of padding, or overrides its `padding`.

    `pad` is only a switch: any value but 0 pads each side by `size // 2`. So with `size=3`, `pad=2`
    pads by 1. To choose the amount, write `padding=2`, and leave `pad` out or set it to 0.
    """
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
