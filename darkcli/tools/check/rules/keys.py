"""Entries that Darknet ignores, or reads as something other than they say."""

from __future__ import annotations

from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.misreadings import keys
from darkcli.darknet.misreadings.entries import (
    header_of,
    unread_values,
)
from darkcli.tools.check.registry import rule
from darkcli.tools.check.subject import Cfg


@rule("K001", WARNING)
def unknown_key(cfg: Cfg) -> Findings:
    """A key is not one that its section has in any fork.

    Darknet ignores it, in `[net]` without a word, and the hank-ai fork refuses the file. Letter
    case matters. There is no fix, since the right spelling would change what the cfg computes.
    `thresh` and `nms_threshold` in `[yolo]` are for OpenCV, which does read them.
    """
    yield from keys.unknown_key(cfg)


@rule("K002", WARNING)
def repeated_key(cfg: Cfg) -> Findings:
    """A key is set twice in one section.

    Darknet reads the first value, so editing the second changes nothing, and the hank-ai fork
    refuses the file. `--fix` deletes a repeat only if it says the same as the first.
    """
    yield from keys.repeated_key(cfg)


@rule("K003", WARNING)
def key_of_another_fork(cfg: Cfg) -> Findings:
    """A key belongs to another fork than the one that the cfg is checked for.

    It is ignored, or refused by the hank-ai fork. A key that matters only to training is a note.
    """
    yield from keys.key_of_another_fork(cfg)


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
    cfg have learnt the substitute, so there is no fix. The hank-ai fork cuts a `#` comment off,
    and refuses a word that it does not know.
    """
    yield from keys.unknown_word(cfg)


@rule("K006", WARNING)
def misread_number(cfg: Cfg) -> Findings:
    """Darknet reads a number, or a list of them, as something other than it seems to say.

    It deletes blanks and takes the longest number that the text starts with, or 0. So as whole
    numbers `1e3` is 1, `0.9` and `true` are 0, and `3 3` is 33. A list has one more item than it
    has commas: a trailing comma adds a 0, which in `layers` is layer 0, and in most lists so does
    a comma in a comment. The hank-ai fork takes whatever numbers it finds in a list, so there
    `steps=4800.0` is 4800 and 0. `--fix` mends such a `mask` if the head does not load with it.
    """
    yield from keys.misread_number(cfg)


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
    yield from keys.pad_is_a_flag(cfg)


@rule("K010", NOTE)
def default_activation(cfg: Cfg) -> Findings:
    """A layer with weights names no activation, and so gets logistic, not linear."""
    for options in cfg.sections:
        option = options.declared.get("activation")
        if option and option.default == "logistic" and not options.entry("activation"):
            message = f"{header_of(options)} has no activation=, so it uses logistic"
            yield Finding(options.line, message, "for none at all, write activation=linear")
