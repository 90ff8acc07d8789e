"""The `[net]` section: the input's size, and the settings of a training run."""

from __future__ import annotations

from collections.abc import Callable

from darkcli.darknet.cfg.options import Choice, Float, Floats, Int, Ints, Options, words
from darkcli.darknet.dialects import AB, EVERY_FORK, NOT_HK, NOT_PJ, PJ
from darkcli.darknet.findings import FaultError
from darkcli.darknet.shape import Shape

NET_NAMES = ("net", "network")
POLICIES = words(EVERY_FORK, "constant", "step", "steps", "exp", "poly", "sigmoid", "random")
POLICIES["sgdr"] = NOT_PJ


def _under(*policies: str) -> Callable[[Net], bool]:
    return lambda net: net.policy in policies


def _with_adam(net: Net) -> int:
    return net.adam


class Net(Options):
    """The first section. It gives the size of the input; all else in it is about training."""

    width = Int(0, "columns of the input", minimum=0)
    height = Int(0, "rows of the input", minimum=0)
    channels = Int(0, "planes of the input", minimum=0)
    inputs = Int(
        lambda n: n.width * n.height * n.channels,
        "length of a flat input; by default width x height x channels",
        minimum=0,
    )
    letter_box = Int(0, "letterbox pictures instead of stretching them", forks=NOT_PJ)

    batch = Int(1)
    subdivisions = Int(1)
    time_steps = Int(1)

    learning_rate = Float(0.001)
    momentum = Float(0.9)
    decay = Float(0.0001)
    max_batches = Int()
    burn_in = Int()
    power = Float(4.0)
    policy = Choice(POLICIES, "constant", unknown="constant")
    step = Int(1, when=_under("step", "sigmoid"))
    scale = Float(1.0, when=_under("step"))
    gamma = Float(1.0, when=_under("exp", "sigmoid"))
    steps = Ints(stops_at_comment=True, when=_under("steps", "sgdr"))
    scales = Floats(when=_under("steps", "sgdr"))
    seq_scales = Floats(forks=NOT_PJ, when=_under("steps", "sgdr"))
    sgdr_cycle = Int(lambda n: n.max_batches, forks=NOT_PJ)
    sgdr_mult = Int(2, forks=NOT_PJ)
    learning_rate_min = Float(1e-5, forks=NOT_PJ)
    adam = Int()
    B1 = Float(0.9, when=_with_adam)
    B2 = Float(0.999, when=_with_adam)
    eps = Float(1e-6, pjreddie_default=1e-7, when=_with_adam)

    angle = Float(0.0)
    aspect = Float(1.0)
    saturation = Float(1.0)
    exposure = Float(1.0)
    hue = Float(0.0)
    max_crop = Int(lambda n: 2 * n.width, forks=NOT_HK)
    min_crop = Int(lambda n: n.width, forks=NOT_HK)
    flip = Int(1, forks=NOT_PJ)
    blur = Int(forks=NOT_PJ)
    gaussian_noise = Int(forks=NOT_PJ)
    mixup = Int(forks=NOT_PJ)
    cutmix = Int(forks=NOT_PJ)
    mosaic = Int(forks=NOT_PJ)
    mosaic_bound = Int(forks=NOT_PJ)
    resize_step = Float(32.0, forks=NOT_PJ)

    sequential_subdivisions = Int(lambda n: n.subdivisions, forks=NOT_PJ)
    augment_speed = Int(2, forks=NOT_PJ)
    track = Int(forks=NOT_PJ)
    try_fix_nan = Int(forks=NOT_PJ)
    weights_reject_freq = Int(forks=NOT_PJ)
    equidistant_point = Int(forks=NOT_PJ)
    use_cuda_graph = Int(forks=NOT_PJ)
    dynamic_minibatch = Int(forks=NOT_PJ)
    optimized_memory = Int(forks=NOT_PJ)
    contrastive = Int(forks=NOT_PJ)
    contrastive_jit_flip = Int(forks=NOT_PJ)
    contrastive_color = Int(forks=NOT_PJ)
    attention = Int(forks=NOT_PJ)
    show_receptive_field = Int(forks=NOT_PJ)
    unsupervised = Int(forks=AB)
    loss_scale = Float(1.0, forks=NOT_PJ)
    workspace_size_limit_MB = Float(1024.0, forks=NOT_PJ)
    max_chart_loss = Float(20.0, forks=NOT_PJ)
    badlabels_rejection_percentage = Float(0.0, forks=NOT_PJ)
    num_sigmas_reject_badlabels = Float(0.0, forks=NOT_PJ)
    ema_alpha = Float(0.0, forks=NOT_PJ)
    label_smooth_eps = Float(0.0, forks=NOT_PJ)
    adversarial_lr = Float(0.0, forks=NOT_PJ)

    notruth = Int(forks=PJ)
    random = Int(forks=PJ)
    center = Int(forks=PJ)
    clip = Float(0.0, forks=PJ)
    max_ratio = Float(lambda n: n.max_crop / (n.width or 1), forks=PJ)
    min_ratio = Float(lambda n: n.min_crop / (n.width or 1), forks=PJ)

    def input_shape(self) -> Shape:
        missing = [key for key in ("width", "height", "channels") if self.value(key) < 1]
        if not missing:
            return Shape(self.channels, self.height, self.width)
        if self.inputs > 0:
            return Shape(self.inputs)
        has = (f"{key}={self.value(key)}" if self.entry(key) else f"no {key}=" for key in missing)
        message = f"[net] has {' and '.join(has)}; width, height and channels are all needed"
        hint = "set each to 1 or more, or give inputs=N for a flat network"
        for key, text, line in self.section.entries:
            if key.lower() in missing and (key not in missing or not (text or "x")[0].isdigit()):
                hint = f"line {line} must be {key.lower()}=N: lower case, and digits only"
                break
        raise FaultError(self.fault("no-input-size", missing[0], message, hint))

    @property
    def images_per_iteration(self) -> int:
        """The batch that training really uses, by which it divides `seen`."""
        parts = max(self.subdivisions, 1)
        return max(self.batch // parts, 1) * max(self.time_steps, 1) * parts

    def iterations(self, seen: int) -> int:
        """Of a training run that has seen this many images."""
        return seen // self.images_per_iteration
