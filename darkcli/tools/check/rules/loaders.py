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

    A batch's labels are laid out with the last head's `max` boxes for each picture, but each head
    steps through them by its own. In pjreddie's fork the step is always 90 for `[yolo]` and 30 for
    `[region]`. So pictures are trained against the labels of others. Inference is not affected.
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

    Up to that fraction is cut from each of the two sides. pjreddie's fork stretches the picture
    instead, which fails from 1. Only the last head's value is used, so in another it is a note.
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
    """A detector sets `angle`. Only the pictures of a classifier are rotated in training."""
    if cfg.heads and cfg.net.angle:
        message = f"angle={cfg.net.angle:g} does nothing: detector training rotates no pictures"
        hint = "to learn turned objects, add turned copies of the pictures and their labels"
        yield Finding(cfg.net.line_of("angle"), message, hint)


@rule("I004", WARNING)
def channels_not_loaded(cfg: Cfg) -> Findings:
    """Darknet cannot load pictures with this number of `channels`.

    For a detector it delivers 1 or 3, and pjreddie's fork only 3. For a classifier it always
    delivers 3, which is reported if a .data file names a training set. The network still runs on
    arrays that your own program prepares.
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
    """Two classes differ as left and right do, and `flip` is on, as it is by default.

    Training mirrors half of the pictures and keeps their classes, so it cannot learn which is
    which. It is a warning if a .data file names a training set.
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
