"""A weights file: whether it fits its cfg, and whether its values can be right."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from darkcli.common.wording import numbered, plural
from darkcli.darknet.dialects import AB, HK, Fork
from darkcli.darknet.findings import ERROR, NOTE, WARNING, Finding, Findings, rule
from darkcli.darknet.network import Network
from darkcli.darknet.weights_file import (
    PUBLISHED,
    RIGHT_CFG,
    Header,
    Misfit,
    Spread,
    has_odd_version,
)
from darkcli.tools.check.registry import Unreadable
from darkcli.tools.cures import file_words, retarget_command

_OVERRUN = 64  # iterations by which a run on up to 16 GPUs may pass max_batches


class WeightsFile(NamedTuple):
    path: str
    header: Header
    payload: int
    network: Network | None = None
    misfit: Misfit | None = None
    spreads: Sequence[Spread] = ()  # of the layers that are in place
    training: bool = False
    fork: Fork = AB
    checkpoint: bool = False  # found in a folder, under a name that training gives
    prefixes: tuple[str, ...] = ("W1",)

    @property
    def negative_variances(self) -> list[Spread]:
        """Those that outweigh the epsilon. Sound files have some like -7e-44, from rounding."""
        floor = -self.network.dialect.norm_epsilon[0] if self.network else 0
        return [s for s in self.spreads if s.slot.param.role == "variance" and s.min < floor]

    @property
    def out_of_step(self) -> bool:
        """Whether a file that looks cut short is more likely another network's."""
        return bool(self.misfit and self.negative_variances)

    @property
    def is_backbone(self) -> bool:
        return bool(self.misfit and self.misfit.backbone) and not self.out_of_step


def _layers(spreads: Sequence[Spread]) -> str:
    return numbered("layer", list(dict.fromkeys(spread.slot.layer for spread in spreads)))


@rule("W001", ERROR)
def not_weights(subject: Unreadable) -> Findings:
    """The file is not Darknet weights.

    It is empty, or is an HTML page, a Git LFS pointer, an archive or a PyTorch checkpoint under
    that name. Darknet loads any of these, says "Done!", and detects nothing.
    """
    yield Finding(None, subject.error.message, subject.error.hint)


@rule("W101", ERROR)
def weights_do_not_fit(file: WeightsFile) -> Findings:
    """The file is not as long as the cfg needs.

    A weights file has no shapes in it, so Darknet reads whatever is there and computes garbage;
    only the hank-ai fork stops. The message says what would explain the size. The file may be cut
    short, or its header may be missing or of another version. Or it may be for another class count,
    input size or number of channels, or differ in whether some layer has batch norm.
    """
    if not (file.network and file.misfit):
        if file.payload % 4 or not file.payload:
            what = "ends in the middle of a value" if file.payload else "has only a header"
            yield Finding(None, f"the file {what}", "download or copy it again")
        return
    message, hint = file.misfit.message, file.misfit.hint
    if file.out_of_step:
        layer = file.negative_variances[0].slot.layer
        message += (
            f"; but layer {layer} has negative variances, so it is probably another network's"
        )
        hint = RIGHT_CFG
    elif file.misfit.backbone:
        return
    yield Finding(None, f"it does not fit {file.network.document.file}: {message}", hint)


@rule("W102", NOTE)
def backbone_only(file: WeightsFile) -> Findings:
    """The file has weights for the first layers only, as the backbone `yolov4.conv.137` does.

    That is right for starting a training run. For inference the later layers would be random.
    """
    if file.misfit and file.is_backbone and file.fork is not HK:  # or else W108
        yield Finding(None, file.misfit.message, file.misfit.hint)


@rule("W103", ERROR)
def not_finite(file: WeightsFile) -> Findings:
    """Some weights are NaN or infinite, which spreads to every output. Training has diverged."""
    hint = "go back to an earlier checkpoint, and train with a lower learning rate"
    for noun, field in (("NaN", "nan"), ("infinite value", "inf")):
        bad = [spread for spread in file.spreads if getattr(spread, field)]
        if bad and not file.out_of_step:
            count = plural(sum(getattr(spread, field) for spread in bad), noun)
            message = f"it has {count} in {_layers(bad)}, first among the {bad[0].slot.param.name}"
            yield Finding(None, message, hint)


@rule("W104", ERROR)
def negative_variance(file: WeightsFile) -> Findings:
    """A rolling variance of batch norm is negative, so its square root is NaN.

    Training never gives one. Either the file is damaged, or it belongs to another cfg and only
    happens to have the right size.
    """
    if not file.out_of_step and (bad := file.negative_variances):
        least = min(spread.min for spread in bad)
        message = f"batch norm has a negative variance in {_layers(bad)} (down to {least:.3g})"
        hint = "the file is damaged, or was written for another cfg of the same size"
        yield Finding(None, message, hint)


@rule("W105", WARNING)
def all_zeros(file: WeightsFile) -> Findings:
    """All of a layer's weights, or all of its batch-norm scales, are zero.

    The layer ignores its input. If it is every layer from some point on, a download or a copy
    reserved the space and never filled it.
    """
    zeros = [s for s in file.spreads if s.min == s.max == 0 and not s.nan + s.inf]
    weights = [s for s in zeros if s.slot.param.fan_in]
    named = {spread.slot.layer for spread in weights}
    scales = [s for s in zeros if s.slot.param.role == "scales" and s.slot.layer not in named]
    for what, bad in (("weights", weights), ("batch-norm scales", scales)):
        if bad and not file.out_of_step:
            hint = "such a layer ignores its input; check the download or the converter"
            yield Finding(None, f"the {what} of {_layers(bad)} are all zero", hint)


@rule("W106", WARNING)
def already_trained(file: WeightsFile) -> Findings:
    """The weights have already been trained for `max_batches` iterations, or more.

    The file's header counts the images seen, and training resumes from that count. So Darknet saves
    the file and stops at once, unless you give it `-clear` or raise `max_batches`.

    Inference is not affected, so with a cfg that is set up for inference (`batch=1`) this is a
    note. Every finished run leaves checkpoints at `max_batches`, so in a folder only those past it
    are reported: `max_batches` or `batch` has been lowered since, or the cfg is another run's.
    """
    if not file.network:
        return
    net, seen = file.network.net, file.header.seen
    done = net.iterations(seen)
    if file.checkpoint and (net.batch == 1 or done <= net.max_batches + _OVERRUN):
        return
    if 0 < net.max_batches <= done and (not file.misfit or file.misfit.usable):
        message = (
            f"it has seen {plural(seen, 'image')}, or {plural(done, 'iteration')} of "
            f"{net.images_per_iteration}, and max_batches={net.max_batches}, "
            "so training from it stops at once"
        )
        hint = "train with -clear, or raise max_batches (inference is fine)"
        testing = net.entry("batch") and net.batch == 1 and not file.training
        yield Finding(None, message, hint, NOTE if testing else WARNING)


@rule("W107", WARNING)
def odd_header(file: WeightsFile) -> Findings:
    """The header has a version that no Darknet writes.

    The format has no signature, so this is the only sign that the file may be something else, or
    that a converter left the header out.
    """
    if file.misfit and file.misfit.headerless:  # which W101 says
        return
    if has_odd_version(file.header) and file.payload not in PUBLISHED:
        message = f"its header gives version {file.header.version}, which no Darknet writes"
        hint = "it may not be a weights file, or may lack the header"
        if model := PUBLISHED.get(file.payload + file.header.size):
            hint = f"it has exactly the size of weights for {model}.cfg with no header"
        yield Finding(None, message, hint)


@rule("W108", WARNING)
def not_for_hank_ai(file: WeightsFile) -> Findings:
    """The hank-ai fork loads only complete weights, from a file whose name ends in `.weights`.

    It silently ignores a file of any other name, so with `yolov4-tiny.conv.29` it trains from
    random weights. If that backbone is renamed to `.weights`, the fork stops, and this is an error.
    `darkcli retarget --complete` makes complete weights from a backbone.
    """
    if file.fork is not HK:
        return
    complete = "make whole weights of it with `darkcli retarget --complete`"
    command = None
    if file.network and file.is_backbone:
        words = [*file_words("weights", file.path), "--complete"]
        command = retarget_command(file.network.document, "hank-ai", [], *words, purpose="whole")
    if not file.path.endswith(".weights"):
        message = (
            "the hank-ai fork ignores a file whose name does not end in .weights, "
            "and would train from nothing"
        )
        whole = not file.misfit if file.network else ".conv." not in Path(file.path).name
        yield Finding(None, message, "rename it" if whole else complete, command=command)
    elif file.is_backbone:
        message = "it is a backbone only, and the hank-ai fork stops unless weights are whole"
        yield Finding(None, message, complete, ERROR, command=command)
