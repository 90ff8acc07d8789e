"""What one fork of Darknet refuses or misreads, although another takes it."""

from __future__ import annotations

import re
from typing import Any

from darkcli.common.wording import listed, option, short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.edit import Edit, plain_number, with_value
from darkcli.darknet.cfg.options import Float, Floats, Option
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.layers.merging import Shortcut
from darkcli.darknet.misreadings.keys import unreadable_number
from darkcli.darknet.misreadings.view import fork_titles, read_entries
from darkcli.tools.check.input_size import multiples_around
from darkcli.tools.check.registry import rule
from darkcli.tools.check.subject import Cfg

_SIGNED = re.compile(r"[+-]?[0-9]+")
_SCIENTIFIC = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,2})?", re.I)


@rule("F001", WARNING)
def pjreddie_only(cfg: Cfg) -> Findings:
    """The cfg has something that only pjreddie's fork knows, so it is read in that dialect.

    AlexeyAB's fork, which most people use, refuses the file or ignores those keys. Give
    `--target pjreddie` if that is the fork you run, or `--target alexeyab` to see what to change.
    """
    if cfg.draft.evidence:
        what, line = cfg.draft.evidence
        effect = "ignores it" if what.endswith("=") else "refuses the file"
        message = f"only pjreddie's fork accepts {what}; AlexeyAB's {effect}"
        hint = f"give {option('target', 'pjreddie')} if that is the fork you run"
        yield Finding(line, message, hint)


@rule("F002", ERROR)
def layer_of_another_fork(cfg: Cfg) -> Findings:
    """The fork does not have this layer type, as hank-ai's has no `[reorg]`.

    A shortcut with several layers in `from` gets a warning for pjreddie's fork, which adds only the
    first.
    """
    for layer in cfg.layers:
        if layer.forks and cfg.fork not in layer.forks:
            message = f"{cfg.title} has no [{layer.kind}]"
            yield Finding(layer.line, message, f"it is known only to {fork_titles(layer.forks)}")
    for layer in cfg.every(Shortcut):
        if cfg.fork is PJ and len(layer.from_) > 1:
            message = f"{cfg.title} adds only the first layer of from="
            yield Finding(layer.line_of("from"), message, "use one shortcut for each", WARNING)


@rule("F003", ERROR)
def refused_by_hank_ai(cfg: Cfg) -> Findings:
    """With `--target hank-ai`: that fork refuses something that the others accept.

    Numbers may hold only digits, a point and a minus sign, `;` does not start a comment, and a
    detector's size must be a multiple of 32. `--fix` writes `5e-4` as `0.0005`, drops plus signs,
    and turns `;` into `#`.
    """
    if cfg.fork is not HK:
        return
    for line, text in enumerate(cfg.document.lines, start=1):
        if text.lstrip().startswith(";") and hank_ai.assignment(text):
            edit = Edit(line, (cfg.document.source(line).replace(";", "#", 1),))
            message = f"{cfg.title} takes this comment for an unknown key, and refuses the file"
            yield Finding(line, message, "start it with #", fix=(edit,))
    refused = {finding.line: finding for finding in unreadable_number(cfg)}
    for _, (key, _, line), declared, text in read_entries(cfg):
        if key in ("steps", "scales") and cfg.net.policy == "steps" and not cfg.net.value(key):
            message = f"{cfg.title} finds no number in {key}, and refuses the file"
            refused[line] = Finding(line, message, "write plain numbers with commas between them")
        if line in refused:
            yield _with_fix(refused[line], declared, text, cfg.document.source(line))
    if cfg.layers and cfg.layers[-1].kind in ("yolo", "region"):
        for key in ("width", "height"):
            if (size := cfg.net.value(key)) % 32:
                message = f"{cfg.title} refuses {key}={size}, which is not a multiple of 32"
                hint = f"use {listed(multiples_around(size, 32), 'or')}"
                yield Finding(cfg.net.line_of(key), message, hint)


def _with_fix(finding: Finding, declared: Option[Any], text: str, source: str) -> Finding:
    """If the other forks read the numbers as they seem, they can be spelt so that all do."""
    code, semicolon, _ = text.partition(";")
    items = [item.strip() for item in code.split(",")] if isinstance(declared, Floats) else [code]
    pattern = _SCIENTIFIC if isinstance(declared, Float | Floats) else _SIGNED
    if not finding.line or not all(pattern.fullmatch(item.strip()) for item in items):
        return finding
    plain = ",".join(plain_number(item.strip()) for item in items)
    mended = with_value(source.replace(";", "#", 1) if semicolon else source, plain)
    if mended == source:
        return finding
    hint = "start the comment with #" if semicolon else f"write {declared.key}={short(plain)}"
    return finding._replace(hint=hint, fix=(Edit(finding.line, (mended,)),))


@rule("F004", ERROR)
def never_decoded(cfg: Cfg) -> Findings:
    """With `--target`: the fork runs this head, but its detector reports no boxes from it.

    The hank-ai fork decodes only `[yolo]`, and has no command for classifiers. AlexeyAB's decodes
    `[detection]` only in `darknet yolo test`, which is a note.
    """
    for head in cfg.heads:
        if cfg.setting.target is HK and head.kind in ("region", "Gaussian_yolo"):
            message = f"{cfg.title} never reports boxes from [{head.kind}]"
            yield Finding(head.line, message, "use AlexeyAB's fork, or retrain with [yolo]")
        elif cfg.setting.target is AB and head.kind == "detection":
            message = "`darknet detector test` reports nothing for [detection]"
            yield Finding(head.line, message, "use `darknet yolo test`", NOTE)
    if cfg.setting.target is HK and cfg.network and not cfg.heads:
        message = f"{cfg.title} has commands only for detectors, and this network has no head"
        yield Finding(cfg.layers[-1].line, message, "use AlexeyAB's fork", NOTE)
