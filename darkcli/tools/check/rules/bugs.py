"""Cfgs that make sense, but on which Darknet computes garbage or crashes."""

from __future__ import annotations

from darkcli.common.wording import short
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.convolutional import Convolutional
from darkcli.darknet.layers.merging import Shortcut
from darkcli.darknet.layers.pooling import MaxPool
from darkcli.darknet.misreadings import bugs
from darkcli.tools.check.registry import rule
from darkcli.tools.check.subject import Cfg


@rule("B001", WARNING)
def zeros_on_cpu(cfg: Cfg) -> Findings:
    """Darknet silently outputs zeros here.

    On the CPU, relu6 gives zeros in AlexeyAB's fork. swish and mish give zeros except in
    convolutions and shortcuts. hard_mish and the normalize_channels family give zeros except in
    convolutions. A layer that reads `[cost]` or `[contrastive]` gets zeros too, since those never
    write their outputs.
    """
    yield from bugs.zeros_on_cpu(cfg)


@rule("B002", WARNING)
def wrong_sampling(cfg: Cfg) -> Findings:
    """Darknet scrambles this layer's output, because it reads the input at the wrong positions.

    This happens in a dilated convolution whose padding is not (size - 1) / 2, and in a `[local]`
    layer whose `pad` is neither 0 nor that. It happens in a 1x1 convolution that has padding or a
    vertical stride, but no horizontal stride; in pjreddie's fork, with any padding or stride. It
    also happens in an `[upsample]` with a negative stride that does not divide the input's size.
    """
    yield from bugs.wrong_sampling(cfg)


@rule("B003", WARNING)
def reads_wrong_buffer(cfg: Cfg) -> Findings:
    """Darknet reads the wrong memory for one of the layers that this one refers to.

    A route or shortcut to a layer with `antialiasing` takes that layer to have the size that it had
    before its blur.

    A shortcut may also read past the end of the layer in `from`. That happens if this layer's input
    has the shortcut's shape, but its output has fewer channels, because Darknet compares the wrong
    one of the two.
    """
    yield from bugs.reads_wrong_buffer(cfg)


@rule("B004", WARNING)
def broken_xnor(cfg: Cfg) -> Findings:
    """Darknet's binary kernels do not work for this layer on the CPU.

    Unless the input channels are a multiple of 32, AlexeyAB's `xnor` works only at size 3, stride 1
    and padding 1. It never works inside a recurrent layer. In the hank-ai fork, `binary=1` gives
    all-zero weights on every second pass.
    """
    yield from bugs.broken_xnor(cfg)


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


@rule("B009", WARNING)
def option_not_applied(cfg: Cfg) -> Findings:
    """One option keeps another from working in Darknet. darkcli does the same.

    `antialiasing` does not work together with `maxpool_depth`, or with `xnor` in AlexeyAB's fork.
    The output shrinks as if it had been blurred, but the next layer just gets as many of the
    unblurred values as fit. In that fork, `xnor` also makes a convolution ignore `dilation` and
    `groups`.
    """
    yield from bugs.option_not_applied(cfg)
