"""Settings that Darknet's loaders of pictures and labels ignore, or cannot serve."""

from __future__ import annotations

import re
from collections.abc import Iterable

from darkcli.common.wording import short
from darkcli.darknet.dialects import HK, PJ
from darkcli.darknet.findings import NOTE, WARNING, Finding, Findings
from darkcli.darknet.layers.head import AnchorHead
from darkcli.tools.check.registry import rule
from darkcli.tools.check.subject import Cfg

_PJREDDIE_BOXES = {"yolo": 90, "region": 30}  # by which it steps through labels, whatever `max` is
# An L that is a word of its own, as in l_eye, "hand L", eyeL and LHand.
_LONE_L = re.compile(
    r"(?<![A-Za-z])[lL](?![A-Za-z])|(?<=[a-z])L(?![a-z])|(?<![A-Z])L(?=[A-Z][a-z])"
)


@rule("I001", WARNING)
def max_boxes(cfg: Cfg) -> Findings:
    """`max` differs between the heads, or is not the number that pjreddie's fork has built in.

    `max` is the most boxes that a training picture may have. Say that the last head has `max=200`
    and another has `max=90`. Darknet then stores 200 boxes for each picture of a batch, but the
    other head looks for a new picture's boxes every 90, and so trains pictures on the wrong labels.

    In pjreddie's fork a head always assumes 90 for `[yolo]` and 30 for `[region]`, so any other
    `max` does the same harm. Inference is not affected.
    """
    heads = cfg.every(AnchorHead)
    harm = "so training gives pictures the wrong labels"
    for head in heads:
        own, last = head.value("max"), heads[-1].value("max")
        if cfg.fork is PJ:
            if own != (fixed := _PJREDDIE_BOXES.get(head.kind, own)):
                message = f"max={own}, but {cfg.title} steps through labels {fixed} boxes at a time"
                yield Finding(head.line_of("max"), f"{message}, {harm}", "delete it")
        elif own != last:
            stated = f"max={own}" if head.entry("max") else f"max={own} (the default)"
            message = f"this head has {stated} and the last one has max={last}, {harm}"
            most = max(x.value("max") for x in heads)
            yield Finding(head.line_of("max"), message, f"set max={most} in every head")


@rule("I002", WARNING)
def jitter_too_large(cfg: Cfg) -> Findings:
    """`jitter` is 0.5 or more, so that training can crop a picture to nothing.

    Training cuts up to that fraction of the picture from each side, and two halves leave nothing.
    pjreddie's fork stretches the picture instead, and fails only from `jitter=1`. Darknet uses the
    last head's value alone, so in any other head this is a note.
    """
    limit, verb = (1, "squeeze") if cfg.fork is PJ else (0.5, "crop")
    for head in cfg.heads:
        if head.jitter < limit:
            continue
        line, message = head.line_of("jitter"), f"jitter={head.jitter:g}"
        if cfg.heads[-1].jitter >= limit:
            message += f" lets training {verb} a picture to nothing"
            yield Finding(line, message, f"keep it under {limit}; 0.3 is usual")
        else:
            message += " is too large, but only the last head's is used"
            yield Finding(line, message, "give every head the same value", NOTE)


@rule("I003", NOTE)
def angle_in_detector(cfg: Cfg) -> Findings:
    """A detector sets `angle`, which does nothing: Darknet rotates only a classifier's pictures."""
    if cfg.heads and cfg.net.angle:
        message = f"angle={cfg.net.angle:g} does nothing: detector training rotates no pictures"
        hint = "to learn turned objects, add turned copies of the pictures and their labels"
        yield Finding(cfg.net.line_of("angle"), message, hint)


@rule("I004", WARNING)
def channels_not_loaded(cfg: Cfg) -> Findings:
    """Darknet cannot load pictures with this number of `channels`.

    It loads a detector's pictures with 1 or 3 channels, and in pjreddie's fork only with 3. It
    always loads a classifier's with 3, but this is reported only if a .data file has a `train`
    list. The network still runs on arrays that your own program prepares.
    """
    channels = cfg.net.channels
    able = (1, 3) if cfg.heads and cfg.fork is not PJ else (3,)
    if channels < 1 or channels in able or not (cfg.heads or cfg.setting.training):
        return
    who, fate = cfg.title, "so the network gets garbled input"
    if not cfg.heads:
        who = "classifier training"
    elif cfg.fork is HK:
        fate = "and stops at any other number"
    elif cfg.fork is not PJ:
        who += ", if built with OpenCV,"
    numbers = "1 or 3 channels" if 1 in able else "3 channels"
    message = f"channels={channels}, but {who} loads pictures with {numbers}, {fate}"
    hint = "use channels=3, unless your own program prepares the input"
    yield Finding(cfg.net.line_of("channels"), message, hint)


@rule("I005", NOTE)
def mirrored_classes(cfg: Cfg) -> Findings:
    """Two classes are mirror images, such as `left_hand` and `right_hand`, and `flip` is on.

    `flip` is on by default. Training then mirrors half of the pictures and keeps their classes, so
    it cannot learn which is which. Set `flip=0` in `[net]`. If a .data file has a `train` list,
    this is a warning.
    """
    pairs = _mirrored_pairs(cfg.setting.class_names)
    if not pairs or not (cfg.fork is PJ or cfg.net.flip):
        return
    left, right = map(short, pairs[0])
    message = f'training flips half of the pictures, and so mixes up "{left}" and "{right}"'
    hint = "set flip=0 in [net]"
    if cfg.fork is PJ:
        hint = f"{cfg.title} always flips; train with another fork, and set flip=0 in [net]"
    yield Finding(cfg.net.line_of("flip"), message, hint, WARNING if cfg.setting.training else NOTE)


def _mirrored_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    by_lower = {name.lower(): name for name in names}
    pairs = []
    for lower, name in by_lower.items():
        mirrors = [lower.replace("left", "right")] if "left" in lower else []
        if len(name) > 1 and _LONE_L.search(name):
            as_r, as_k, as_n = (_LONE_L.sub(letter, name).lower() for letter in "rkn")
            if as_k not in by_lower and as_n not in by_lower:  # or they are an alphabet's letters
                mirrors.append(as_r)
        pairs += [(name, by_lower[mirror]) for mirror in mirrors if mirror in by_lower]
    return pairs
