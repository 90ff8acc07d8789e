"""A label file: whether Darknet reads it as it was meant, and what becomes of each box."""

from __future__ import annotations

from math import isfinite

from darkcli.common.wording import plural
from darkcli.darknet.dialects import AB, HK, PJ
from darkcli.darknet.findings import CURES, FAILS, NOTE, WARNING, Finding, Findings, rule
from darkcli.dataset.classes import FROM_PIXELS
from darkcli.tools.check.labelled.label_file import PJREDDIE_SMALLEST, Flaw, LabelFile, is_outside
from darkcli.tools.check.labelled.scanning import Box

_SCORED = "scoring takes it as an object that is never found"


def _boxes(count: int) -> str:
    return plural(count, "box", "boxes")


def _numbers(box: Box) -> str:
    return f"x={box.x:g} y={box.y:g} w={box.w:g} h={box.h:g}"


def _fate(file: LabelFile, box: Box) -> str:
    """What the fork does with a box that does not lie in its picture."""
    fork, title = file.expected.fork, file.expected.title
    sizeless = box.w <= 0 or box.h <= 0
    if fork is HK and (sizeless or (file.training and box.x <= 0 and box.y <= 0)):
        return f"{title} stops"
    if not file.training:
        return _SCORED
    if not isfinite(box.x + box.y + box.w + box.h):
        return "Darknet does not check for this"
    if fork is PJ and box.x == box.y == 0:
        return f"{title} trains on it as a box at 999999, and may crash"
    if sizeless or is_outside(box) or box.x == box.y == 0:
        return f"{title} drops it"
    return f"{title} clips it to the picture"


@rule("A001", WARNING)
def misread_label(file: LabelFile) -> Findings:
    """A label file has something other than `class x y w h` for each box, with an integer class.

    Darknet reads five numbers at a time, whatever the lines are. It silently stops at the first
    thing that is not a number, such as a byte-order mark, a comma, a class name or a comment. That
    box and all after it are lost.

    A class written as `1.0`, a sixth column or a polygon does not stop it, but shifts the later
    numbers into the wrong fields. For example, `1.0 0.5 0.5 0.2 0.2` is read as class 1 with x = 0.

    Text after the last box does no harm, and is a note.
    """
    if not file.line_faults or not (
        file.meant or file.data.strip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")
    ):
        return  # an empty file is read as meant, however it was saved
    cures: set[str] = set()
    for line, fault in file.line_faults:
        if fault.cure in cures:
            continue
        fate = "Darknet cannot read this either" if cures else _reading(file)
        cures.add(fault.cure)
        harmless = bool(file.boxes) and not (file.misread or file.garbled or fault.boxes)
        severity, copy = NOTE if harmless else WARNING, CURES if fault.repairable else FAILS
        yield Finding(line, f"{fault.what}; {fate}", fault.cure, severity, copy=copy)


def _reading(file: LabelFile) -> str:
    """What Darknet does from the first odd line on."""
    lost = f"loses {file.misread:,} of the file's {_boxes(file.meant)}"
    if file.misread == file.meant:
        lost = "loses the file's only box" if file.meant == 1 else f"loses all {_boxes(file.meant)}"
    if file.garbled:
        wrong = plural(len(file.garbled), "wrong box", "wrong boxes")
        first = f"class {file.garbled[0].class_id} at {_numbers(file.garbled[0])}"
        made_up = f"reads {wrong} ({first}{', and so on' if len(file.garbled) > 1 else ''})"
        return f"Darknet {lost}, and {made_up}" if file.misread else f"Darknet {made_up}"
    if file.misread:
        return f"Darknet stops reading, and {lost}"
    return (
        "Darknet would lose any box after it" if file.boxes else "Darknet finds no box in the file"
    )


@rule("A101", WARNING, copy=FAILS)
def class_out_of_range(file: LabelFile) -> Findings:
    """A box's class is negative, or is not below the number of classes."""
    expected = file.expected
    for box in file.boxes:
        if box.class_id >= 0 and (expected.classes is None or box.class_id < expected.classes):
            continue
        fate = "uses it unchecked, and may crash"
        if expected.fork is HK and (file.training or box.class_id < 0):
            fate = "stops"
        elif expected.fork is AB and file.training:
            fate = "drops the box"
        last = f" to {expected.classes - 1}" if expected.classes else ""
        message = f"there is no class {box.class_id}; {expected.title} {fate}"
        yield Finding(
            box.line, message, f"number the classes from 0{last}, as the names are ordered"
        )


@rule("A102", WARNING, copy=FAILS)
def box_in_pixels(file: LabelFile) -> Findings:
    """A box is in pixels or percent, not in fractions of the picture's width and height."""
    for box in file.having(Flaw.PIXELS):
        message = f"the box seems to be in pixels, not in fractions from 0 to 1; {_fate(file, box)}"
        yield Finding(box.line, message, FROM_PIXELS)


@rule("A103", WARNING, copy=FAILS)
def box_without_size(file: LabelFile) -> Findings:
    """A box's width or height is zero or negative.

    Some labelling tools write a negative size for a box that was dragged up or to the left.
    """
    for box in file.having(Flaw.NO_SIZE):
        name, value = ("width", box.w) if box.w <= 0 else ("height", box.h)
        what = f"a negative {name}, {value:g}" if value else f"a {name} of 0"
        message = f"the box has {what}; {_fate(file, box)}"
        yield Finding(box.line, message, "give it a positive size, or delete the line")


@rule("A104", WARNING, copy=FAILS)
def box_outside(file: LabelFile) -> Findings:
    """A box lies wholly outside its picture, has `nan` or `inf`, or has its centre at 0, 0.

    Darknet uses that centre as a mark for a box that is not valid.
    """
    for box in file.having(Flaw.OUTSIDE):
        what = "lies outside the picture"
        if not isfinite(box.x + box.y + box.w + box.h):
            what = "has a number that is not finite"
        elif box.x == box.y == 0:
            what = "has x = y = 0, which marks it as not valid"
        hint = "give the box's centre and size as fractions of the picture, or delete the line"
        yield Finding(box.line, f"the box {what}; {_fate(file, box)}", hint)


@rule("A105", WARNING)
def box_over_the_edge(file: LabelFile) -> Findings:
    """A box reaches beyond its picture by more than rounding explains.

    Half a percent of the picture, or a pixel and a half, is allowed for rounding. If most boxes
    reach further, they were probably written as corners instead of a centre and a size, or divided
    by the wrong picture size.
    """
    hint = "x and y are the centre, w and h the size; if they are right, cut the box at the edge"
    for box in file.having(Flaw.OVER_THE_EDGE):
        beyond = max(abs(box.x - 0.5) + box.w / 2, abs(box.y - 0.5) + box.h / 2) - 0.5
        what = f"reaches outside the picture by {beyond:.1%} of it"
        if max(box.w, box.h) > 1:
            what = f"is larger than the picture, with w={box.w:g} and h={box.h:g}"
        fate = _fate(file, box) if file.training else "scoring may count a right detection as wrong"
        yield Finding(box.line, f"the box {what}; {fate}", hint)


@rule("A106", WARNING)
def tiny_box(file: LabelFile) -> Findings:
    """A training box is under one pixel wide or high, once it is resized to the network's input.

    Darknet drops it, and learns the object as background. To see this, `check` needs the cfg.
    pjreddie's fork instead drops a box under a thousandth of the picture's width or height, which
    needs no cfg.
    """
    for box in file.having(Flaw.TINY):
        what, hint = f"under {PJREDDIE_SMALLEST} of the picture", "cut the pictures into tiles"
        if file.expected.fork is not PJ and (size := file.network_pixels()):
            what = f"{box.w * size[0]:.3g} x {box.h * size[1]:.3g} pixels in the network's input"
            hint = f"raise width and height in the cfg, or {hint}"
        message = f"the box is {what}, so small that {file.expected.title} drops it"
        yield Finding(box.line, message, f"{hint}; or delete the line")


@rule("A107", WARNING, copy=CURES)
def repeated_box(file: LabelFile) -> Findings:
    """A file has the same box twice, with the same class."""
    first_of: dict[object, Box] = {}
    for box in file.boxes:
        if (first := first_of.setdefault(box[1:], box)) is not box:
            fate = "training counts it twice" if file.training else _SCORED
            yield Finding(box.line, f"the box repeats line {first.line}; {fate}", "keep one")


@rule("A108", WARNING)
def too_many_boxes(file: LabelFile) -> Findings:
    """A training picture has more boxes than the last head's `max`.

    Each time Darknet loads it, it keeps `max` boxes at random, and learns the others as background.
    The finding points to the file with the most boxes. Without a cfg, the default of `max` is
    assumed, and this is a note.
    """
    if not file.surplus:
        return
    expected = file.expected
    limit = f"max={file.max_boxes}" if expected.max_boxes is not None else "the default of max"
    message = (
        f"the file has {_boxes(len(file.boxes))}, and with {limit} Darknet keeps only "
        f"{file.max_boxes} of them, chosen at random"
    )
    hint = "cut the pictures into tiles"
    if expected.fork is not PJ:
        hint = f"set max= in every head to at least that many, or {hint}"
    line = file.boxes[max(file.max_boxes, 0)].line if file.boxes else None
    yield Finding(line, message, hint, NOTE if expected.max_boxes is None else WARNING)
