"""Whether Darknet can split a cfg into sections and keys as it was meant, and use their values."""

from __future__ import annotations

import re

from darkcli.common.wording import closest, short
from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import Document, parse_document
from darkcli.darknet.cfg.edit import Edit
from darkcli.darknet.cfg.net import NET_NAMES
from darkcli.darknet.dialects import HK, PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers import REGISTRY, Layer
from darkcli.darknet.misreadings.lines import INVISIBLE
from darkcli.darknet.misreadings.view import header_of, is_marker, unread_values
from darkcli.tools.check.registry import Unreadable
from darkcli.tools.check.subject import Cfg

_YOLOR = "YOLOR's PyTorch code"
_OTHER_PORTS = {
    **dict.fromkeys(("implicit_add", "implicit_mul", "implicit_cat"), _YOLOR),
    **dict.fromkeys(("shift_channels", "control_channels", "alternate_channels"), _YOLOR),
    **dict.fromkeys(("select_channels", "shift_channels_2d", "control_channels_2d"), _YOLOR),
    **dict.fromkeys(("route2", "route3", "route_lhalf", "jde", "dwt"), _YOLOR),
    **dict.fromkeys(("channel_shuffle", "channel_slice"), "gmayday1997's ShuffleNet fork"),
    **dict.fromkeys(("depthwise_convolutional", "depthwise"), "the MobileNet forks"),
    **dict.fromkeys(("batchnorm2d", "inception", "se", "eca", "cbam"), "PyTorch ports"),
    **dict.fromkeys(("focus", "spp", "sppf", "c3", "bottleneck", "detect"), "YOLOv5 ports"),
    **dict.fromkeys(("detect_v8", "detect_x", "c2f"), "DeepStream-Yolo"),
}
_INSTEAD = {
    "depthwise_convolutional": "use [convolutional] with groups and filters equal to the channels",
    "channel_slice": "[route] with groups= and group_id= takes a part of the channels",
    "route_lhalf": "[route] with groups=2 and group_id= takes half of the channels",
}


@rule("T001", ERROR)
def not_a_cfg(subject: Unreadable) -> Findings:
    """The file is not a Darknet cfg.

    It is empty, has no sections, or is something else under that name: most often the web page
    that shows a cfg, saved in place of the raw file.
    """
    yield subject.finding


@rule("T101", ERROR)
def encoding(cfg: Cfg) -> Findings:
    """The file has a byte-order mark, is UTF-16, or has line endings that Darknet cannot read.

    Darknet reads bytes, and crashes on these. pjreddie's fork also refuses Windows line endings,
    except on Windows; that is reported with `--target pjreddie`. `--fix` saves the file as plain
    UTF-8, or with LF endings.
    """
    document, first = cfg.document, cfg.document.lines[0]
    wide, mark = document.encoding.wide, document.encoding.mark
    hint = "save it as ASCII or UTF-8 without a BOM"
    if wide:
        message = f"the file is {wide}, which Darknet cannot read"
        yield Finding(1, message, hint, fix=_as_plain_bytes)
    elif mark:
        lost = cfg.fork is HK and cfg.net.line > 1
        effect = "so its first line is lost" if cfg.fork is HK else "which crashes Darknet"
        message = f"the file starts with a UTF-8 byte-order mark, {effect}"
        yield Finding(1, message, hint, NOTE if lost else ERROR, _as_plain_bytes)
    if first.endswith("\r"):
        message = "lines end in CR alone, so Darknet sees the file as one line"
        yield Finding(1, message, "save it with LF line endings", fix=_with_lf)
    elif cfg.setting.target is PJ:
        ends = (s.line for s in document.sections if document.lines[s.line - 1].endswith("\r\n"))
        if line := next(ends, None):
            message = f"lines end in CRLF, which {cfg.title} refuses except on Windows"
            yield Finding(line, message, "save it with LF line endings", fix=_with_lf)


def _as_plain_bytes(document: Document) -> Document:
    data = b"".join(document.narrow_lines())
    return parse_document(data, document.file, document.path)


def _with_lf(document: Document) -> Document:
    lines = _as_plain_bytes(document).raw_lines()
    data = b"".join(re.sub(rb"\r\n?\Z", b"\n", line) for line in lines)
    return parse_document(data, document.file, document.path)


@rule("T102", ERROR)
def malformed_header(cfg: Cfg) -> Findings:
    """A section's header has a comment, the wrong letter case or a stray character.

    Darknet compares the whole line with the names that it knows, so `[yolo] # small` and `[YOLO]`
    are unknown layers to it. darkcli reads them as they were meant. `--fix` spells the name
    properly and moves a comment to its own line.
    """
    for options in cfg.sections:
        name, header, line, _ = options.section
        names = options.names if isinstance(options, Layer) else NET_NAMES
        right = f"[{next(n for n in names if n.lower() == name.lower())}]"
        source = cfg.document.source(line)
        code, comment = re.split(r"(?=[#;])|$", source, maxsplit=1)
        if cfg.fork is HK:
            header = _header_in_hank_ai(source)
        elif hidden := INVISIBLE.search(code):
            header = re.sub(r"[ \t]", "", code).replace(hidden[0], ascii(hidden[0])[1:-1])
        rest = INVISIBLE.sub("", code).partition("]")[2].strip("] \t")
        if header == right:
            if rest:
                message = f'{cfg.title} skips "{short(rest)}" after this header'
                yield Finding(line, message, f"put {right} on a line of its own", WARNING)
            continue
        hint = "move the comment to its own line" if comment else f"write {right}"
        if rest:
            hint = f"put {right} on a line of its own"
        texts = (comment, right) if comment else (right,)
        message = f'Darknet reads this header as "{short(header or source)}", an unknown layer'
        if cfg.fork is not HK and _header_in_hank_ai(source) == right:
            message += f"; only the hank-ai fork reads {right}"
        yield Finding(line, message, hint, fix=() if rest else (Edit(line, texts),))


def _header_in_hank_ai(source: str) -> str:
    return source[: source.rfind("]") + 1].strip(" \t")


@rule("T103", ERROR)
def unknown_section(cfg: Cfg) -> Findings:
    """A section is not a layer type in any fork of Darknet.

    It is misspelt, or belongs to another program that borrowed the cfg format; the message names
    the best-known of those. `--fix` corrects a typo such as `[convolutionl]`, if only one layer
    type is close to it.
    """
    sections = {section.line: section for section in cfg.document.sections}
    for finding in cfg.faults("unknown-section"):
        name, _, line, _ = sections[finding.line or 0]
        if port := _OTHER_PORTS.get(name.lower()):
            hint = _INSTEAD.get(name.lower(), "only that program can run this file")
            yield Finding(line, f"[{name}] belongs to {port}, not to Darknet", hint)
            continue
        close, source = closest(name, REGISTRY, 0.9), cfg.document.source(line)
        if len(close) == 1 and name in source:
            right = source.replace(name, REGISTRY[close[0]].kind, 1)
            finding = finding._replace(fix=(Edit(line, (right,)),))
        yield finding._replace(message=f"[{short(name)}] is not a layer type")


@rule("T104", ERROR)
def misplaced_net(cfg: Cfg) -> Findings:
    """The file does not consist of one `[net]` section followed by layers.

    Only comments may come before `[net]`. Darknet crashes on anything else there, except that the
    hank-ai fork skips a line that sets no key.
    """
    yield from cfg.faults("no-net", "second-net", "no-layers")
    stray = [entry.line for entry in cfg.document.preamble if not is_marker(cfg, entry)]
    hint = "move it below [net], or start it with #"
    fatal = [n for n in stray if cfg.fork is not HK or hank_ai.assignment(cfg.document.source(n))]
    if fatal:
        message = "this line comes before the first section, which crashes Darknet"
        yield Finding(fatal[0], message, hint)
    elif stray:
        message = f"{cfg.title} skips this line before the first section; the others crash on it"
        yield Finding(stray[0], message, hint, WARNING)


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


@rule("K010", NOTE)
def default_activation(cfg: Cfg) -> Findings:
    """A layer with weights names no activation, and so gets logistic, not linear."""
    for options in cfg.sections:
        option = options.declared.get("activation")
        if option and option.default == "logistic" and not options.entry("activation"):
            message = f"{header_of(options)} has no activation=, so it uses logistic"
            yield Finding(options.line, message, "for none at all, write activation=linear")
