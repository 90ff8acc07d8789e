"""The forks of Darknet, and every way in which their reading, arithmetic and file layout differ.

Which fork knows which section or key is declared with that section or key.
"""

from __future__ import annotations

from enum import Flag
from typing import NamedTuple

from darkcli.common.arguments import wrong


class Fork(Flag):
    ALEXEYAB = 1
    PJREDDIE = 2
    HANK_AI = 4


AB, PJ, HK = Fork.ALEXEYAB, Fork.PJREDDIE, Fork.HANK_AI
NOT_PJ, NOT_HK, EVERY_FORK = AB | HK, AB | PJ, AB | PJ | HK
FORK_NAMES = {AB: "alexeyab", PJ: "pjreddie", HK: "hank-ai"}


class Dialect(NamedTuple):
    """How one fork reads and runs a cfg."""

    name: str
    fork: Fork
    trims_lines: bool  # as cfg/hank_ai.py says; or else it deletes every blank
    norm_epsilon: tuple[float, float]  # batch norm divides by sqrt(variance + first) + second
    batchnorm_has_bias: bool
    shortcut_resamples: bool  # or else it adds by flat index, and sizes must agree
    lists_stop_at_comments: bool
    region_class_activation: str  # without softmax
    uses_classfix: bool
    packed_xnor: bool  # bit-packed: folds batch norm first, pads with -1, ignores dilation
    gru_order: tuple[str, ...]
    lstm_order: tuple[str, ...]
    always_letterbox: bool
    map_stretches_bytes: bool  # `detector map` ignores letter_box, and resizes as OpenCV does
    valid_thresh: float  # `detector valid` keeps the scores above it
    valid_nms: float
    walks_tree_down: bool  # when it picks a [region] box's class
    classifies_leaves_only: bool
    old_header_if_transposed: bool


ALEXEYAB = Dialect(
    name="alexeyab",
    fork=AB,
    trims_lines=False,
    norm_epsilon=(1e-5, 0.0),
    batchnorm_has_bias=True,
    shortcut_resamples=False,
    lists_stop_at_comments=True,
    region_class_activation="linear",
    uses_classfix=True,
    packed_xnor=True,
    gru_order=("uz", "ur", "uh", "wz", "wr", "wh"),
    lstm_order=("wf", "wi", "wg", "wo", "uf", "ui", "ug", "uo"),
    always_letterbox=False,
    map_stretches_bytes=False,
    valid_thresh=0.001,
    valid_nms=0.6,
    walks_tree_down=False,
    classifies_leaves_only=False,
    old_header_if_transposed=False,
)
PJREDDIE = Dialect(
    name="pjreddie",
    fork=PJ,
    trims_lines=False,
    norm_epsilon=(0.0, 1e-6),
    batchnorm_has_bias=False,
    shortcut_resamples=True,
    lists_stop_at_comments=False,
    region_class_activation="logistic",
    uses_classfix=False,
    packed_xnor=False,
    gru_order=("wz", "wr", "wh", "uz", "ur", "uh"),
    lstm_order=("wi", "wf", "wo", "wg", "ui", "uf", "uo", "ug"),
    always_letterbox=True,
    map_stretches_bytes=False,
    valid_thresh=0.005,
    valid_nms=0.45,
    walks_tree_down=True,
    classifies_leaves_only=True,
    old_header_if_transposed=True,
)
HANK_AI = ALEXEYAB._replace(name="hank-ai", fork=HK, trims_lines=True, map_stretches_bytes=True)
DIALECT_OF = {dialect.fork: dialect for dialect in (ALEXEYAB, PJREDDIE, HANK_AI)}
# One for each way to compute and to store weights. hank-ai's does both as AlexeyAB's does.
DIALECTS = {dialect.name: dialect for dialect in (ALEXEYAB, PJREDDIE)}

# Keys that show a cfg to be written for pjreddie's fork. It has other keys of its own, such as
# `random` in [net], but those also turn up by mistake in files meant for AlexeyAB's.
PJREDDIE_KEYS = frozenset({
    "alpha", "beta", "flatten", "extra", "output_filters", "hidden_filters", "tanh", "background",
    "numload", "dontsave", "max_ratio", "min_ratio", "center", "notruth",
})  # fmt: skip

# Keys that pjreddie's fork once had, and that its own cfgs still carry: no sign of AlexeyAB's.
LEFT_OVER_KEYS = frozenset({"hidden", "logistic", "flip"})


def dialect_named(name: str) -> Dialect:
    for dialect in DIALECT_OF.values():
        if dialect.name == name:
            return dialect
    raise wrong("dialect", f"'auto' or one of {', '.join(map(repr, FORK_NAMES.values()))}", name)
