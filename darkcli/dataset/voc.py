"""Pascal VOC's XML: one file for each picture, with named boxes in pixels."""

from __future__ import annotations

from darkcli.common.wording import short
from darkcli.darknet.cfg.sidecars import one_line
from darkcli.dataset.annotations import Annotation, Shape
from darkcli.dataset.classes import LabelError, at
from darkcli.dataset.documents import Element, number
from darkcli.errors import DarkcliError

_MARKS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read_voc(root: Element, path: str) -> Annotation:
    if root.tag != "annotation":
        message = f"this XML starts with <{short(root.tag)}>, not with Pascal VOC's <annotation>"
        raise DarkcliError(message, file=path, line=root.line)
    found = Annotation(path, root.text("filename"))
    with at(path, root.line):
        width, height = (number(root.text("size", k), f"<{k}>", 0) for k in ("width", "height"))
        found.size = width, height
    for element in root.every("object"):
        with at(path, element.line):
            found.shapes.append(_object(element))
    return found


def _object(element: Element) -> Shape:
    name, mark = one_line(element.text("name")), element.text("difficult").lower()
    if not name:
        raise LabelError("this <object> has no <name>")
    if mark not in _MARKS:
        raise LabelError(f'<difficult> is "{short(mark)}", not 0 or 1')
    if len(element.every("bndbox")) != 1:
        raise LabelError(
            "this <object> must have one <bndbox>", "Darknet learns upright boxes only"
        )
    # VOC counts pixels from 1. Like Darknet's own script, this moves both corners back by one.
    keys = ("xmin", "ymin", "xmax", "ymax")
    corners = [number(element.text("bndbox", key), f"<{key}>") - 1 for key in keys]
    for start, end in ((0, 2), (1, 3)):
        if -1 <= corners[start] <= corners[end] <= 0:  # its tool counted from 0, at the very edge
            corners[start], corners[end] = corners[start] + 1, corners[end] + 1
    return Shape(name, corners, element.line, _MARKS[mark])
