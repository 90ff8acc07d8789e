"""How to feed an exported file and read its outputs, in words."""

from __future__ import annotations

from collections.abc import Mapping

from darkcli.darknet.network import Network
from darkcli.runtime.metadata import COLOURS, PIXELS, BuiltInNms
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS
from darkcli.tools.export.formats import Format
from darkcli.tools.export.writer import Writer

_FITS = {
    "stretch": "stretched to {size}",
    "letterbox": "scaled to fit {size} and centred on 0.5",
    "crop": "scaled to cover {size} and cut to its centre",
}
_UNDO = {"letterbox": ", and undo the letterbox", "crop": ", and undo the crop"}


Levels = tuple[float, int]  # the scale and the zero point of an int8 tensor


def as_int8(feed: str, read: str, entry: Levels, outputs: Mapping[str, Levels]) -> tuple[str, str]:
    """`how_to_feed` and `how_to_read`, for a file whose input and outputs are int8."""
    scale, zero = entry
    feed = feed.replace(" as float32", "").replace(" float32", "")
    feed += f"; then as int8, round(x / {scale:.9g}) {'-' if zero < 0 else '+'} {abs(zero)}"
    values = (
        f"{name} is int8, and q stands for (q {'+' if zero < 0 else '-'} {abs(zero)}) * {scale:.9g}"
        for name, (scale, zero) in outputs.items()
    )
    return feed, "; ".join([*values, read])


def how_to_feed(network: Network, format: Format, fit: str) -> str:
    shape = network.input_shape
    order = "channels last" if format.layout == "NHWC" else "channels first"
    if shape.area == (1, 1):
        text = f"{shape.c:,} float32 values"
    else:
        colour = COLOURS.get(shape.c, f"{shape.c} channels")
        fitted = _FITS[fit].format(size=f"{shape.w}x{shape.h}")
        text = f"{colour} as float32 from 0 to 1, {order}, {fitted}"
    if network.recurrent:
        text += "; start each _in at zero, then give it the last run's _out"
    return text


def how_to_read(writer: Writer, fit: str, whole: bool, built_in: BuiltInNms | None) -> str:
    network, form = writer.runner.network, writer.form
    if built_in:
        return (
            "a row for each detection, best first: x1, y1, x2, y2 in pixels of the input, the "
            f"score and the class, after {built_in}; stop at a score of 0{_UNDO.get(fit, '')}"
        )
    if not (whole and (network.heads or network.classes)):
        return "the values of the last layer"
    if not network.heads:
        is_tree = writer.runner.tree
        return "each class's probability given its parent" if is_tree else "a score for each class"
    if not form.decoding:
        return "each head's values, sigmoids applied; decode them with the cfg's anchors"
    if form.decoding.box_units:
        units = "in pixels" if form.decoding.box_units == PIXELS else "as fractions"
        text = f"a column for each box: centre x, centre y, width and height {units} of the input"
        text += ", then each class's score"
    else:
        text = f"{BOXES} are x1, y1, x2, y2 as fractions of the input, and {CONFS} their scores"
    gate = f" (to {OBJECTNESS} too)" if OBJECTNESS in form.decoding.shapes else ""
    kind = "NMS" if network.nms_penalty is None else "DIoU NMS"
    return f"{text}; apply a threshold{gate} and {kind} for each class{_UNDO.get(fit, '')}"
