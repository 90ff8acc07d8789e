"""Layers for which Darknet does not compute what their options say."""

from __future__ import annotations

from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import WARNING, Finding, Findings, rule
from darkcli.darknet.layers import Layer
from darkcli.darknet.layers.convolutional import Convolutional, Local
from darkcli.darknet.layers.merging import Shortcut
from darkcli.darknet.layers.pooling import MaxPool
from darkcli.darknet.layers.resizing import Upsample
from darkcli.darknet.misreadings.view import ForkView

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
def zeros_on_cpu(cfg: ForkView) -> Findings:
    """Darknet silently outputs zeros here.

    On the CPU, relu6 gives zeros in AlexeyAB's fork. swish and mish give zeros except in
    convolutions and shortcuts. hard_mish and the normalize_channels family give zeros except in
    convolutions. A layer that reads `[cost]` or `[contrastive]` gets zeros too, since those never
    write their outputs.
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
def wrong_sampling(cfg: ForkView) -> Findings:
    """Darknet scrambles this layer's output, because it reads the input at the wrong positions.

    This happens in a dilated convolution whose padding is not (size - 1) / 2, and in a `[local]`
    layer whose `pad` is neither 0 nor that. It happens in a 1x1 convolution that has padding or a
    vertical stride, but no horizontal stride; in pjreddie's fork, with any padding or stride. It
    also happens in an `[upsample]` with a negative stride that does not divide the input's size.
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
def reads_wrong_buffer(cfg: ForkView) -> Findings:
    """Darknet reads the wrong memory for one of the layers that this one refers to.

    A route or shortcut to a layer with `antialiasing` takes that layer to have the size that it had
    before its blur.

    A shortcut may also read past the end of the layer in `from`. That happens if this layer's input
    has the shortcut's shape, but its output has fewer channels, because Darknet compares the wrong
    one of the two.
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
def broken_xnor(cfg: ForkView) -> Findings:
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


@rule("B009", WARNING)
def option_not_applied(cfg: ForkView) -> Findings:
    """One option keeps another from working in Darknet. darkcli does the same.

    `antialiasing` does not work together with `maxpool_depth`, or with `xnor` in AlexeyAB's fork.
    The output shrinks as if it had been blurred, but the next layer just gets as many of the
    unblurred values as fit. In that fork, `xnor` also makes a convolution ignore `dilation` and
    `groups`.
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
