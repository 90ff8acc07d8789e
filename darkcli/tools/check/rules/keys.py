"""Entries that Darknet ignores, or reads as something other than they say."""

from __future__ import annotations

from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.misreadings import keys
from darkcli.darknet.misreadings.view import header_of, unread_values
from darkcli.tools.check.registry import rule
from darkcli.tools.check.subject import Cfg


@rule("K001", WARNING)
def unknown_key(cfg: Cfg) -> Findings:
    """No fork knows this key in this section, as with the typo `filtres=32`.

    Darknet ignores it, silently in `[net]`, and the hank-ai fork refuses the file. Letter case
    matters. `--fix` leaves it alone, since the right spelling would change what the cfg computes.

    `thresh` and `nms_threshold` in `[yolo]` mean nothing to Darknet, but OpenCV does read them.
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
    """Only another fork knows this key, as with `dilation` under `--target pjreddie`.

    The fork that you check for ignores it or, if that is hank-ai's, refuses the file. For a key
    that matters only to training, this is a note.
    """
    yield from keys.key_of_another_fork(cfg)


@rule("K004", WARNING)
def key_not_in_effect(cfg: Cfg) -> Findings:
    """A key of `[net]` is ignored, because it needs another `policy`, or `adam=1`.

    For example, `steps=4800,5400` does nothing without `policy=steps`. With no `policy` at all the
    learning rate stays constant, which is seldom what was meant. If you chose another policy and
    the key is only left over, this is a note.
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

    Darknet carries on with a substitute: any unknown activation is relu. A comment or quotes become
    part of the word, so `activation=leaky # note` is relu too. Weights that were trained with such
    a cfg expect the substitute, so `--fix` leaves the line alone.

    The hank-ai fork cuts a `#` comment off, and refuses a word that it does not know.
    """
    yield from keys.unknown_word(cfg)


@rule("K006", WARNING)
def misread_number(cfg: Cfg) -> Findings:
    """Darknet reads a number, or a list of them, as something other than it seems to say.

    It deletes all spaces, and then reads as much of the text as makes a number, or else takes 0. So
    where it expects an integer, `1e3` is 1, `0.9` and `true` are 0, and `3 3` is 33.

    In a list, every comma starts another item. So `layers=-1,` means -1 and 0, and also routes
    layer 0. In most lists, even a comma in a comment adds a 0. The hank-ai fork instead takes every
    number that it can find, so there `steps=4800.0` is 4800 and 0.

    `--fix` corrects a misread `mask`, if that keeps the head from loading.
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
    """A convolution's `pad` is used as an amount of padding, or overrides its `padding`.

    `pad` is only a switch: any value but 0 pads each side by `size // 2`. So with `size=3`, `pad=2`
    pads by 1. To choose the amount, write `padding=2`, and leave `pad` out or set it to 0.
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
