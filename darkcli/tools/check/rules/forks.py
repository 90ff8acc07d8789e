"""Cfgs that make sense, but that a fork of Darknet refuses, crashes on or computes wrongly."""

from __future__ import annotations

import re
from typing import Any

from darkcli.common.wording import listed, option, short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.edit import Edit, plain_number, with_value
from darkcli.darknet.cfg.options import Float, Floats, Option
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.layers.merging import Shortcut
from darkcli.darknet.layers.pooling import MaxPool
from darkcli.darknet.misreadings.lines import unreadable_number
from darkcli.darknet.misreadings.view import fork_titles, read_entries
from darkcli.tools.check.sizes import multiples_around
from darkcli.tools.check.subject import Cfg

_SIGNED = re.compile(r"[+-]?[0-9]+")
_SCIENTIFIC = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,2})?", re.I)


@rule("B005", WARNING)
def crashes_darknet(cfg: Cfg) -> Findings:
    """A fork stops or crashes on a network that is well defined, and that darkcli can run.

    AlexeyAB's fork divides by zero if no layer works on an image, as in a network of `[connected]`
    layers alone. pjreddie's cannot load weights for `[deconvolutional]`, and on the CPU cannot run
    `[batchnorm]` or a `[region]` with a tree. Every fork stops if a head's `map` file is missing.
    These are warnings, or errors with `--target`.

    Two cases are always errors: `[dropout]` as the first layer, and in AlexeyAB's fork a weighted
    shortcut without `weights_normalization`.
    """
    severity = ERROR if cfg.setting.target else WARNING

    def crash(line: int, what: str, hint: str) -> Finding:
        return Finding(line, f"{cfg.title} {what}", hint, severity)

    if cfg.layers and cfg.layers[0].kind in ("dropout", "empty"):
        what = f"crashes on [{cfg.layers[0].kind}] as the first layer"
        yield crash(cfg.layers[0].line, what, "delete it")._replace(severity=ERROR)
    for shortcut in cfg.every(Shortcut):
        if cfg.fork is AB and shortcut.weighted and shortcut.weights_normalization == "none":
            what = "refuses a weighted shortcut without weights_normalization"
            found = crash(shortcut.line_of("weights_type"), what, "set it to relu or softmax")
            yield found._replace(severity=ERROR)
    for head in cfg.heads:
        if (name := head.values().get("map")) and not find_beside(name, cfg.document.path):
            what = f"stops while loading, because there is no file {short(name)}"
            yield crash(head.line_of("map"), what, "fix the path, or delete the line")
    if cfg.fork is not PJ:
        spatial = (x for x in cfg.layers if not x.takes_flat and x.kind != "route" and x.inputs)
        if cfg.network and not any(min(layer.x.area) > 1 for layer in spatial):
            what = "divides by zero while loading a network in which no layer works on an image"
            yield crash(cfg.net.line, what, "pjreddie's fork runs it")
        return
    for layer in cfg.every(Layer):
        if layer.kind == "deconvolutional":
            what = "divides by zero when it loads weights for [deconvolutional]"
            yield crash(layer.line, what, "use [upsample] and a convolution")
        elif layer.kind == "batchnorm":
            yield crash(layer.line, "crashes on [batchnorm] on the CPU", "use a GPU build")
        elif layer.kind == "region" and layer.value("tree"):
            what = "gives garbage for a [region] with a tree on the CPU"
            yield crash(layer.line_of("tree"), what, "use a GPU build")
        elif isinstance(layer, Convolutional) and layer.flipped and layer.groups > 1:
            what = "reads past the weights of a flipped convolution with groups"
            yield crash(layer.line_of("flipped"), what, "store the weights unflipped")
        elif layer.kind == "crnn" and layer.x.h != layer.x.w:
            yield crash(layer.line, "swaps width and height in [crnn]", "use a square input")


@rule("B006", WARNING)
def no_cpu_inference(cfg: Cfg) -> Findings:
    """Neither darkcli nor Darknet on a CPU can run this layer for inference.

    `[iseg]` needs labels, `[history]` fills only in training, and `[conv_lstm]` with
    `bottleneck=1` needs a GPU.
    """
    for layer in cfg.every(Layer):
        if reason := getattr(layer, "reason", ""):
            yield Finding(layer.line, f"[{layer.kind}] cannot be used for inference: {reason}")
        elif layer.kind == "conv_lstm" and layer.value("bottleneck"):
            message = "[conv_lstm] with bottleneck=1 cannot run on a CPU"
            yield Finding(layer.line_of("bottleneck"), message, "use a GPU build of Darknet")


@rule("B007", WARNING)
def skipped_in_loading(cfg: Cfg) -> Findings:
    """`dontload`, `dontloadscales` or `numload` makes Darknet misread a complete weights file.

    Darknet saves all of the layer's arrays. But when it loads, it does not seek past those that it
    leaves out. The next layer reads them as its own, and every later layer gets the wrong values.
    """
    stored = [layer for layer in cfg.every(Layer) if layer.params()]
    for layer in stored:
        skips = layer.value("numload") or not all(map(layer.is_loaded, layer.params()))
        if skips and layer is not stored[-1]:
            key = next(k for k in ("dontload", "dontloadscales", "numload") if layer.value(k))
            message = f"with {key}, a complete weights file is misread from this layer on"
            yield Finding(layer.line_of(key), message, "delete it, unless the file was cut to suit")


@rule("B008", NOTE)
def inexact_arithmetic(cfg: Cfg) -> Findings:
    """Darknet's result differs from the textbook's, and so from that of most other frameworks.

    `[normalization]` leaves one channel out of every sum, and a kernel a little larger than its
    padded input still gives one output; darkcli does the same. With `--target`, this also notes
    that AVX builds get the left edge of a stride-1 `[maxpool]` wrong, as in SPP blocks.
    """
    for layer in cfg.every(Layer):
        if layer.kind == "normalization":
            message = "Darknet leaves channel size // 2 out of every sum, unlike other frameworks"
            yield Finding(layer.line, message, "darkcli does too, since weights depend on it")
    for conv in cfg.sound(Convolutional):
        if conv.size > min(conv.x.area) + 2 * conv.margin:
            message = f"the kernel is larger than its {conv.x.w}x{conv.x.h} input with the padding"
            yield Finding(
                conv.line_of("size"), message, "enlarge the input, or add padding", WARNING
            )
    if cfg.setting.target in (AB, HK):
        for pool in cfg.sound(MaxPool):
            if pool.strides == (1, 1) and pool.padding > 1 and pool.x.w > 8 + pool.size:
                message = "AVX builds get the left edge of a stride-1 [maxpool] wrong on the CPU"
                yield Finding(pool.line, message, "GPU builds and builds without AVX are right")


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
                near = multiples_around(size, 32)
                hint, settings = f"use {listed(near, 'or')}", (f"net.{key}={near[0]}",)
                yield Finding(cfg.net.line_of(key), message, hint, settings=settings)


def _with_fix(finding: Finding, declared: Option[Any], text: str, source: str) -> Finding:
    """If the other forks read the numbers as they seem, they can be spelt so that all do."""
    code, semicolon, _ = text.partition(";")
    items = [item.strip() for item in code.split(",")] if isinstance(declared, Floats) else [code]
    pattern = _SCIENTIFIC if isinstance(declared, Float | Floats) else _SIGNED
    if not finding.line or not all(pattern.fullmatch(item.strip()) for item in items):
        return finding
    plain = ",".join(plain_number(item.strip()) for item in items)
    corrected = with_value(source.replace(";", "#", 1) if semicolon else source, plain)
    if corrected == source:
        return finding
    hint = "start the comment with #" if semicolon else f"write {declared.key}={short(plain)}"
    return finding._replace(hint=hint, fix=(Edit(finding.line, (corrected,)),))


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
