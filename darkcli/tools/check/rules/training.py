"""Settings that spoil a training run, or that Darknet's loaders of pictures cannot serve."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise

from darkcli.common.wording import listed, numbered, plural, short
from darkcli.darknet.dialects import HK, PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.layers.head import AnchorHead
from darkcli.darknet.layers.yolo import MaskedHead
from darkcli.tools.check.sizes import CLASHES, fault_lines, has_size, strides
from darkcli.tools.check.subject import Cfg

_PJREDDIE_RESIZES = {
    "convolutional", "crop", "maxpool", "region", "yolo", "route", "shortcut", "upsample", "reorg",
    "avgpool", "normalization", "cost",
}  # fmt: skip
_OTHERS_RESIZE = _PJREDDIE_RESIZES | {
    "crnn", "conv_lstm", "local_avgpool", "batchnorm", "Gaussian_yolo", "scale_channels", "sam",
    "dropout", "reorg3d",
}  # fmt: skip
_PJREDDIE_BOXES = {"yolo": 90, "region": 30}  # by which it steps through labels, whatever `max` is
# An L that is a word of its own, as in l_eye, "hand L", eyeL and LHand.
_LONE_L = re.compile(
    r"(?<![A-Za-z])[lL](?![A-Za-z])|(?<=[a-z])L(?![a-z])|(?<![A-Z])L(?=[A-Z][a-z])"
)


@rule("L001", WARNING)
def uneven_batch(cfg: Cfg) -> Findings:
    """`subdivisions` does not divide `batch`.

    Darknet rounds each mini-batch down, so `batch=64` with `subdivisions=24` trains on 24 x 2 = 48
    pictures at a time. `subdivisions=0` crashes it while loading, and is an error.
    """
    batch, parts, line = cfg.net.batch, cfg.net.subdivisions, cfg.net.line_of("subdivisions")
    if parts == 0:
        message = "subdivisions=0 crashes Darknet, which divides the batch by it"
        yield Finding(line, message, "use 1 or more", ERROR)
    elif min(batch, parts) < 1:
        key = "batch" if batch < 1 else "subdivisions"
        message = f"{key}={cfg.net.value(key)} leaves training with no pictures"
        yield Finding(cfg.net.line_of(key), message, "use 1 or more")
    elif parts > batch:
        message = (
            f"subdivisions={parts} exceeds batch={batch}; AlexeyAB's fork really trains with a "
            f"batch of {parts}, and pjreddie's divides by zero"
        )
        hint = f"use subdivisions={batch} or less, or a larger batch"
        yield Finding(line, message, hint, settings=(f"net.subdivisions={batch}",))
    elif batch % parts:
        message = (
            f"batch={batch} is not a multiple of subdivisions={parts}; "
            f"training really uses a batch of {batch - batch % parts}"
        )
        even = [n for n in range(1, min(batch, 1024) + 1) if not batch % n]
        near = [n for n in even if n < parts][-1:] + [n for n in even if n > parts][:1]
        hint = f"use subdivisions={listed(near, 'or')}"
        yield Finding(line, message, hint, settings=(f"net.subdivisions={near[-1]}",))


@rule("L002", ERROR)
def steps_without_scales(cfg: Cfg) -> Findings:
    """`policy=steps` lacks `steps`, or `scales` does not have one value for each step.

    Darknet reads these even for inference, and crashes if there are too few scales. The hank-ai
    fork makes the missing ones 0, so that the learning rate drops to 0. Surplus scales are a
    warning.
    """
    net = cfg.net
    missing = [key for key in ("steps", "scales") if not net.entry(key)]
    if net.policy == "steps" and missing:
        message = f"policy=steps needs {listed(missing)}; Darknet stops while loading"
        yield Finding(
            net.line_of("policy"), message, "for example steps=4800,5400 and scales=.1,.1"
        )
    elif not missing and len(net.scales) != len(net.steps):
        message = f"steps has {plural(len(net.steps), 'value')} and scales has {len(net.scales)}"
        line, hint = net.line_of("scales"), "give one scale for each step"
        if len(net.scales) > len(net.steps):
            if any(net.scales[len(net.steps) :]):
                yield Finding(line, f"{message}; the surplus is ignored", hint, WARNING)
        elif cfg.fork is HK:
            yield Finding(line, f"{message}; the learning rate then drops to 0", hint, WARNING)
        else:
            yield Finding(line, f"{message}; Darknet crashes while loading", hint)


@rule("L003", WARNING)
def steps_out_of_order(cfg: Cfg) -> Findings:
    """The values of `steps` are not in increasing order.

    Darknet takes them in the order in which they are written. With `steps=5400,4800`, nothing
    happens at iteration 4800, and both changes of the learning rate come at 5400.
    """
    steps = cfg.net.steps if cfg.net.policy == "steps" else ()
    for before, step in pairwise(steps):
        if step < before:
            message = (
                f"steps must increase; as written nothing happens at {step}, "
                f"and both changes come at {before}"
            )
            right = ",".join(map(str, sorted(steps)))
            hint, settings = f"write steps={short(right)}", (f"net.steps={right}",)
            yield Finding(cfg.net.line_of("steps"), message, hint, settings=settings)
            return


@rule("L004", WARNING)
def schedule_never_reached(cfg: Cfg) -> Findings:
    """Training ends before the first of `steps` or the end of `burn_in`, or has no learning rate.

    Usually `max_batches` was lowered for a small data set and the rest was left, as in
    `max_batches=6000` with `steps=400000,450000`. If the first step is reached and only later ones
    are not, this is a note.
    """
    net, end = cfg.net, cfg.net.max_batches
    if net.entry("learning_rate") and not net.learning_rate > 0:
        message = f"with learning_rate={net.learning_rate:g} nothing is learnt"
        yield Finding(net.line_of("learning_rate"), message, "0.001 is usual")
    if end < 1:
        return
    if net.burn_in >= end:
        message = f"burn_in={net.burn_in} outlasts max_batches={end}, so the rate is never reached"
        hint, settings = "lower burn_in, or raise max_batches", (f"net.burn_in={end // 6}",)
        yield Finding(net.line_of("burn_in"), message, hint, settings=settings)
    if net.policy == "steps" and (late := [step for step in net.steps if step >= end]):
        message = f"training ends at max_batches={end}, before {numbered('step', late)}"
        usual = f"steps={end * 8 // 10},{end * 9 // 10}"
        hint = f"80% and 90% of max_batches are usual: {usual}"
        if late[0] == net.steps[0]:
            cure = (f"net.{usual}", "net.scales=.1,.1")
            yield Finding(net.line_of("steps"), message, hint, settings=cure)
        else:
            yield Finding(net.line_of("steps"), message, hint, NOTE)


@rule("L005", WARNING)
def cannot_resize(cfg: Cfg) -> Findings:
    """`random` in the last head resizes the network in training, and this one cannot be resized.

    It has a layer that Darknet cannot resize, such as `[connected]`, or one with `antialiasing`,
    whose blur keeps its old size. Or the network's stride does not divide `resize_step`: with a
    stride of 64 and steps of 32, the layers do not fit together at every other size. Inference is
    not affected.
    """
    head = cfg.heads[-1] if cfg.heads else None
    if head is None or not head.random or head.kind == "detection":
        return
    if cfg.fork is PJ and head is not cfg.layers[-1]:  # it asks the last layer, not the last head
        return
    line, random = head.line_of("random"), f"random={head.random:g} resizes the network"
    hint, cure = "set random=0 (inference is fine)", (f"{head.index}.random=0",)
    able = _PJREDDIE_RESIZES if cfg.fork is PJ else _OTHERS_RESIZE
    if fixed := next((x for x in cfg.layers if x.kind not in able and x.forks), None):
        message = f"{random}, and [{fixed.kind}] on line {fixed.line} cannot be resized"
        yield Finding(line, f"{message}, so training aborts", hint, settings=cure)
        return
    blurred = (x for x in cfg.layers if x.entry("antialiasing") and x.value("antialiasing"))
    if cfg.fork is not PJ and (layer := next(blurred, None)):
        message = (
            f"{random}, but not the blur of antialiasing (line {layer.line_of('antialiasing')}), "
            "so training crashes or learns from garbage"
        )
        yield Finding(line, message, hint, settings=cure)
        return
    step, stride = cfg.net.resize_step, max(strides(cfg).values())
    if cfg.network and has_size(cfg) and 1 <= step < stride:
        size = cfg.net.width + int(step), cfg.net.height + int(step)
        if fault_lines(cfg, size, *CLASHES):
            message = f"{random} in steps of {step:g}, but its layers clash at {size[0]}x{size[1]}"
            if cfg.fork is not PJ:
                hint = f"set resize_step={stride} in [net], or {hint}"
                cure = (f"net.resize_step={stride}",)
            yield Finding(line, message, hint, settings=cure)


@rule("L006", WARNING)
def unusable_augmentation(cfg: Cfg) -> Findings:
    """A detector asks for `cutmix`, or for `mosaic` together with `letter_box`.

    `cutmix` works only for classifiers. `mosaic=1` with `letter_box=1` aborts training in
    AlexeyAB's and hank-ai's forks. Inference is not affected.
    """
    net = cfg.net
    if cfg.heads and net.cutmix:
        message = (
            "cutmix works only for classifiers; detector training ignores it, "
            "and aborts in a build without OpenCV"
        )
        hint = "delete it; detectors can use mosaic=1"
        yield Finding(net.line_of("cutmix"), message, hint, settings=("net.cutmix=",))
    if cfg.heads and net.mosaic and net.letter_box:
        message = "mosaic=1 with letter_box=1 aborts training in current AlexeyAB and hank-ai"
        hint = "keep one of them (inference is fine)"
        yield Finding(net.line_of("mosaic"), message, hint, settings=("net.mosaic=0",))


@rule("L007", WARNING)
def set_up_for_testing(cfg: Cfg) -> Findings:
    """The cfg is set up for inference, although its .data file has a `train` list.

    A detector cannot be trained with `batch=1`, or without `max_batches`. The rule also notes that
    `mosaic=1` needs a Darknet built with OpenCV. None of this matters to inference, so it is
    reported only if you give such a .data file.
    """
    net = cfg.net
    if not cfg.setting.training:
        return
    if cfg.heads and net.images_per_iteration == 1:
        message = "batch=1 is for inference; detector training refuses it"
        hint = "to train, use batch=64 and subdivisions=16"
        settings = ("net.batch=64", "net.subdivisions=16")
        yield Finding(net.line_of("batch"), message, hint, settings=settings)
    if cfg.heads and net.max_batches < 1:
        message = "max_batches is not set, so training ends before it starts"
        hint, end = "2000 for each class is usual", 2000 * max(cfg.heads[-1].classes, 3)
        yield Finding(
            net.line_of("max_batches"), message, hint, settings=(f"net.max_batches={end}",)
        )
    if cfg.heads and net.mosaic:
        message = "mosaic=1 needs a Darknet that was built with OpenCV"
        yield Finding(net.line_of("mosaic"), message, "without it, set mosaic=0", NOTE)


@rule("L008", ERROR)
def refused_training_option(cfg: Cfg) -> Findings:
    """Darknet refuses a training option while it loads the cfg, even for inference.

    `counters_per_class` needs one value for each class. `contrastive=1` needs `batch` /
    `subdivisions` to be at least 2. A `[contrastive]` layer needs `yolo_layer` to name an earlier
    `[yolo]` layer. A convolution may have only one of `sway`, `rotate`, `stretch` and
    `stretch_sway`, and none of them with `size=1`.
    """
    net = cfg.net
    if net.contrastive and net.batch // max(net.subdivisions, 1) < 2:
        message = "contrastive=1 needs a mini-batch (batch / subdivisions) of at least 2"
        yield Finding(net.line_of("contrastive"), message, "raise batch, or lower subdivisions")
    for head in cfg.every(MaskedHead):
        if (count := len(head.counters_per_class)) not in (0, head.classes):
            message = f"counters_per_class has {plural(count, 'value')} for {head.classes} classes"
            yield Finding(head.line_of("counters_per_class"), message, "give one for each class")
    for layer in cfg.layers:
        if layer.kind == "convolutional":
            on = [key for key in ("sway", "rotate", "stretch", "stretch_sway") if layer.value(key)]
            if len(on) > 1:
                message = f"{listed(on)} cannot be used together"
                yield Finding(layer.line_of(on[1]), message, "keep one")
            elif on and layer.value("size") == 1:
                yield Finding(layer.line_of(*on), f"{on[0]} needs size=3 or more", "delete it")
        elif layer.kind == "contrastive":
            value = layer.value("yolo_layer")
            index = value + layer.index if value < 0 else value
            if not 0 < index < layer.index or cfg.layers[index].kind != "yolo":
                message = "yolo_layer does not name a [yolo] layer before this one"
                yield Finding(layer.line_of("yolo_layer"), message, "name the head to be tracked")


@rule("L009", WARNING)
def out_of_gpu_memory(cfg: Cfg) -> Findings:
    """With `--gpu`: training needs more memory than the card has, and ends in "out of memory".

    The memory is that of Darknet's arrays at the largest size that `random` reaches, and an
    allowance of 1 GB and a tenth. The hint gives the least `subdivisions` that fits, or else the
    largest size. A cfg with `batch=1` is for inference, and is judged with `batch=64`.
    """
    if (found := cfg.on_gpu) and not found.fits:
        message = f"training {found.verdict}"
        if found.batch_assumed:
            message = f"batch=1 is not for training; with batch={found.batch}, {message}"
        line = cfg.net.line_of("subdivisions")
        yield Finding(line, message, found.advice, settings=found.settings)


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
                cure: tuple[str, ...] = (f"{head.index}.max=",)
                yield Finding(head.line_of("max"), f"{message}, {harm}", "delete it", settings=cure)
        elif own != last:
            stated = f"max={own}" if head.entry("max") else f"max={own} (the default)"
            message = f"this head has {stated} and the last one has max={last}, {harm}"
            most = max(x.value("max") for x in heads)
            hint = f"set max={most} in every head"
            cure = tuple(f"{x.index}.max={most}" for x in heads)
            yield Finding(head.line_of("max"), message, hint, settings=cure)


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
            hint = f"keep it under {limit}; 0.3 is usual"
            yield Finding(line, message, hint, settings=(f"{head.index}.jitter=.3",))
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
    severity = WARNING if cfg.setting.training else NOTE
    settings = () if cfg.fork is PJ else ("net.flip=0",)
    yield Finding(cfg.net.line_of("flip"), message, hint, severity, settings=settings)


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
