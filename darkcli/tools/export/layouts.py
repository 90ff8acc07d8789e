"""The layouts of a file's outputs. To add one, write its function and enter it in `LAYOUTS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from darkcli.common.wording import option
from darkcli.darknet.decoding import lower_decoding, lower_ultralytics
from darkcli.darknet.network import Network
from darkcli.darknet.network.purpose import require_detector
from darkcli.darknet.ops import Fragment
from darkcli.errors import DarkcliError
from darkcli.runtime.metadata import BOX_LAYOUT, DETECTIONS, PIXELS, RAW, ULTRALYTICS
from darkcli.runtime.predictor import BOXES, CONFS, OBJECTNESS
from darkcli.runtime.runner import Runner
from darkcli.runtime.translation import Shapes
from darkcli.tools.export.formats import Format


class Decoding(NamedTuple):
    """What follows the heads in the file."""

    fragment: Fragment
    shapes: Shapes  # of the file's outputs, which are the fragment's first
    box_units: str | None = None  # of Ultralytics' layout


def _boxes(runner: Runner, format: Format) -> Decoding:
    fragment = lower_decoding(runner.network, runner.program.trees)
    _, count, classes = fragment.outputs[1].shape
    shapes: Shapes = {BOXES: (count, 1, 4), CONFS: (count, classes)}
    if gives_objectness(runner.network):
        shapes[OBJECTNESS] = (count, 1)
    return Decoding(fragment, shapes)


def _before_nms(runner: Runner, format: Format) -> Decoding:
    """The model is built and proved with these outputs, and then gets its NMS."""
    decoding = _boxes(runner, format)
    if all(head.needs_objectness for head in runner.network.heads):
        decoding.shapes[OBJECTNESS] = (decoding.shapes[CONFS][0], 1)
    return decoding


def _ultralytics(runner: Runner, format: Format) -> Decoding:
    fragment = lower_ultralytics(runner.network, runner.program.trees, format.box_units == PIXELS)
    rows, _, count = fragment.outputs[0].shape
    return Decoding(fragment, {format.ultralytics_output: (rows, count)}, format.box_units)


LAYOUTS: dict[str, Callable[[Runner, Format], Decoding | None]] = {
    BOX_LAYOUT: _boxes,
    ULTRALYTICS: _ultralytics,
    DETECTIONS: _before_nms,
    RAW: lambda runner, format: None,
}


def choose_layout(network: Network, format: Format, asked: str | None, whole: bool) -> str:
    """Unless it is `whole`, the network is cut short."""
    if asked == RAW or (asked is None and not (whole and network.heads)):
        return RAW
    if not whole:
        hint = f"leave out {option('until')} or {option('outputs')}"
        raise DarkcliError("boxes need the whole network", hint=hint)
    require_detector(network)
    first = network.heads[0]
    if not network.classes:
        message = "this detector has no classes, so it has no scores"
        raise network.document.error(
            first.line_of("classes"), message, f"use {option('outputs', RAW)}"
        )
    if not gives_objectness(network):
        return asked or format.default_outputs
    if asked == ULTRALYTICS:
        message = "this tree's scores leave out the objectness, for which that layout has no row"
        hint = f"use {option('outputs', BOX_LAYOUT)}"
        raise network.document.error(first.line_of("tree"), message, hint)
    return asked or BOX_LAYOUT


def gives_objectness(network: Network) -> bool:
    return not all(head.scores_include_objectness for head in network.heads)
