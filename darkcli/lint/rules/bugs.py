"""Cfgs that make sense, but on which Darknet computes garbage or crashes."""

from __future__ import annotations

from darkcli.dialect import AB, HK, PJ
from darkcli.layers import Layer
from darkcli.layers.convolutional import Convolutional
from darkcli.layers.local import Local
from darkcli.layers.pooling import MaxPool
from darkcli.layers.shortcut import Shortcut
from darkcli.layers.upsample import Upsample
from darkcli.lint.registry import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.lint.subject import Cfg

_AS_MEANT = "darkcli computes what was meant"
_WORKS_ONLY_IN = {
    **dict.fromkeys(("swish", "mish"), ("convolutional", "shortcut")),
    **dict.fromkeys(("hard_mish", "normalize_channels"), ("convolutional",)),
    "normalize_channels_softmax": ("convolutional",),
    "normalize_channels_softmax_maxval": ("convolutional",),
}


def _differs(line: int, message: str, hint: str) -> Finding:
    return Finding(line, f"{message}; {_AS_MEANT}", hint, misleads=True)


@rule("B001", WARNING)
def zeros_on_cpu(cfg: Cfg) -> Findings:
    """Darknet silently outputs zeros here.

    On the CPU, AlexeyAB's fork lacks relu6; swish and mish work only in convolutions and
    shortcuts; hard_mish and the normalize_channels family only in convolutions. `[cost]` and
    `[contrastive]` never fill their outputs.
    """
    for layer in cfg.every(Layer):
        name = layer.value("activation") if "activation" in layer.declared else ""
        homes = _WORKS_ONLY_IN.get(name, (layer.kind,))
        if name == "relu6" and cfg.fork is AB:
            message = "relu6 gives zeros on the CPU in AlexeyAB's fork"
            yield _differs(layer.line_of("activation"), message, "use its GPU build, or hank-ai's")
        elif layer.kind not in homes and layer.kind not in ("crnn", "conv_lstm"):
            message = f"{name} in [{layer.kind}] gives zeros on the CPU in Darknet"
            finding = _differs(layer.line_of("activation"), message, "apply it in a convolution")
            gate = layer.kind in ("sam", "scale_channels") and name in ("swish", "mish")
            yield cfg.strictly(finding) if gate else finding
        for source in (cfg.layers[i] for i in layer.sources if i >= 0):
            if source.only_trains and not layer.only_trains:
                message = f"in Darknet this layer reads only zeros from [{source.kind}]"
                yield _differs(layer.line, message, f"route past [{source.kind}]")


@rule("B002", WARNING)
def wrong_sampling(cfg: Cfg) -> Findings:
    """Darknet samples this layer's input on another grid than the one that it declares.

    It happens with dilation unless the padding is (size - 1) / 2, with a padded or unevenly strided
    1x1 convolution (any strided one in pjreddie's fork), with most values of `pad` in `[local]`,
    and with a negative `[upsample]` stride that does not divide the input.
    """
    for conv in cfg.every(Convolutional):
        down, across = (1, 1) if conv.antialiasing else conv.strides
        if conv.size == 1 and (across == 1 or cfg.fork is PJ) and (conv.margin or down > 1):
            what, keys = (
                ("padded", ["padding"]) if conv.margin else ("strided", ["stride_y", "stride"])
            )
            message = f"{cfg.title} scrambles a {what} 1x1 convolution on the CPU"
            yield _differs(conv.line_of(*keys), message, "pad or subsample in another layer")
        elif conv.size > 1 and conv.dilation > 1 and 2 * conv.margin != conv.size - 1:
            message = "Darknet scrambles a dilated convolution that is not padded to keep its size"
            yield _differs(conv.line_of("dilation"), message, "use an odd size and pad=1")
    for local in cfg.every(Local):
        if local.pad and 2 * local.pad != local.size - 1:
            message = f"Darknet scrambles [local] with size={local.size} and pad={local.pad}"
            yield _differs(local.line_of("pad"), message, "use pad=0, or (size - 1) / 2")
    for up in cfg.sound(Upsample):
        if up.stride < 0 and (up.x.h % up.stride or up.x.w % up.stride):
            message = f"Darknet scrambles a {up.x.w}x{up.x.h} input, as the stride leaves a rest"
            yield _differs(up.line_of("stride"), message, "change the network's size")


@rule("B003", WARNING)
def reads_wrong_buffer(cfg: Cfg) -> Findings:
    """Darknet reads the wrong memory for one of this layer's sources.

    A reference to an antialiased layer sees its shape before the blur. A shortcut picks its method
    by the source's input instead of its output, and so can read past a source with few channels.
    """
    for layer in cfg.sound(Layer):
        named = layer.sources if layer.kind == "route" else layer.sources[1:]
        for source in (cfg.layers[i] for i in named):
            blur = getattr(source, "blur", None)
            if blur and (blur.stride != (1, 1) or blur.kernel == (2, 2)):
                message = (
                    f"Darknet sees antialiased layer {source.index} at its size before the blur"
                )
                yield _differs(layer.line_of("layers", "from"), message, "name a layer after it")
    for layer in cfg.sound(Shortcut):
        source = cfg.layers[layer.sources[1]]
        plain = len(layer.sources) == 2 and not layer.weighted and cfg.fork is not PJ
        narrows = source.inputs[:1] == (layer.x,) and source.shape.size < layer.x.size
        if plain and narrows and source.kind != "route":
            message = f"on the CPU Darknet reads past the end of layer {source.index}'s output"
            yield _differs(layer.line_of("from"), message, "give both inputs the same channels")


@rule("B004", WARNING)
def broken_xnor(cfg: Cfg) -> Findings:
    """Darknet's binary kernels do not work for this layer on the CPU.

    Unless the input channels are a multiple of 32, AlexeyAB's `xnor` works only at size 3, stride 1
    and padding 1. It never works inside a recurrent layer. In the hank-ai fork, `binary=1` gives
    all-zero weights on every second pass.
    """
    for conv in cfg.sound(Convolutional):
        usual = (conv.size, conv.strides, conv.margin) == (3, (1, 1), 1)
        if conv.packed and conv.x.c % 32 and not usual and conv.unit().xnor:
            message = f"xnor on {conv.x.c} channels gives garbage on the CPU in {cfg.title}"
            hint = "use a multiple of 32 channels, or size=3, stride=1 and pad=1"
            yield _differs(conv.line_of("xnor"), message, hint)
        if conv.binary and cfg.fork is HK:
            message = f"binary=1 zeroes the weights on every second pass in {cfg.title}"
            yield Finding(conv.line_of("binary"), message, "delete it")
    for layer in cfg.every(Layer):
        if layer.kind in ("crnn", "conv_lstm") and layer.value("xnor"):
            message = f"xnor in [{layer.kind}] reads past the weights in Darknet"
            yield _differs(layer.line_of("xnor"), message, "delete it")


@rule("B005", WARNING)
def crashes_darknet(cfg: Cfg) -> Findings:
    """A fork stops or crashes on a network that is well defined, and that darkcli can run.

    AlexeyAB's divides by zero if no layer works on an image. pjreddie's cannot load weights for
    `[deconvolutional]`, and on the CPU cannot run `[batchnorm]` or a `[region]` with a tree. With
    `--target` these are errors. So, always, are `[dropout]` as the first layer, and in AlexeyAB's
    a weighted shortcut without `weights_normalization`.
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
    """`dontload`, `dontloadscales` or `numload` makes Darknet read less than it saves.

    It does not pass over the arrays that it skips, so in a complete weights file every later
    layer gets the wrong values.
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
    """Darknet's result differs from the textbook's, and so from that of most ports.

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
    """Darknet reads an option, but another one keeps it from being applied. darkcli does the same.

    With AlexeyAB's `xnor`, or with `maxpool_depth`, `antialiasing` changes the output's size but
    nothing is blurred: the next layer gets the start of the unblurred values. That `xnor` also
    ignores `dilation` and `groups`.
    """
    pools = [(pool, "maxpool_depth") for pool in cfg.sound(MaxPool) if pool.maxpool_depth]
    packed = [conv for conv in cfg.sound(Convolutional) if conv.packed]
    for layer, cause in [*pools, *((conv, "xnor") for conv in packed)]:
        if layer.value("antialiasing"):
            message = f"antialiasing blurs nothing with {cause}; it only cuts the output short"
            yield Finding(layer.line_of("antialiasing"), message, "delete it", misleads=True)
    for conv in packed:
        dilated = conv.size > 1 and conv.unit().xnor
        for key in ("groups", "dilation") if dilated else ("groups",):
            if conv.value(key) > 1:
                message = f"{key}={conv.value(key)} is ignored with xnor"
                yield Finding(conv.line_of(key), message, "delete one of them", misleads=True)
