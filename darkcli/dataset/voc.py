"""Pascal VOC's XML: one file for each picture, with named boxes in pixels."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from darkcli.common.files import read_small
from darkcli.common.text import encoding_of, warn_of_guess
from darkcli.common.wording import short
from darkcli.dataset.classes import Classes, LabelError, one_line
from darkcli.dataset.geometry import Canvas
from darkcli.dataset.records import Label
from darkcli.errors import DarkcliError

MOST_DEPTH = 32
_DECLARATION = re.compile(r"\A(\s*)<\?xml[^>\n]*>")  # of an encoding that is already undone
_MARKS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


@dataclass
class _Element:
    """ElementTree's would not know its line."""

    tag: str
    line: int
    texts: list[str] = field(default_factory=list)
    children: list[_Element] = field(default_factory=list)

    def every(self, tag: str) -> list[_Element]:
        return [child for child in self.children if child.tag == tag]

    def text(self, *tags: str) -> str:
        """Of the element at that path below this one; empty if there is none."""
        if not tags:
            return "".join(self.texts).strip()
        return next((child.text(*tags[1:]) for child in self.every(tags[0])), "")


class NamedBox(NamedTuple):
    name: str
    xywhn: list[float]
    difficult: bool
    line: int


def read_voc(path: str, picture: str) -> list[NamedBox]:
    root = _parse(path)
    if root.tag != "annotation":
        message = f"this XML starts with <{short(root.tag)}>, not with Pascal VOC's <annotation>"
        raise DarkcliError(message, file=path, line=root.line)
    found, element = [], root
    try:
        if objects := root.every("object"):
            sides = (_number(root, "size", side, default=0) for side in ("width", "height"))
            canvas = Canvas(picture, *sides)
        for element in objects:
            found.append(_object(element, canvas))
    except LabelError as error:
        raise DarkcliError(error.message, hint=error.hint, file=path, line=element.line) from None
    return found


def numbered(boxes: list[NamedBox], classes: Classes, path: str) -> list[Label]:
    labels = []
    for name, xywhn, difficult, line in boxes:
        try:
            labels.append(Label(classes.by_name(name), xywhn, difficult))
        except LabelError as error:
            raise DarkcliError(error.message, hint=error.hint, file=path, line=line) from None
    return labels


def _object(element: _Element, canvas: Canvas) -> NamedBox:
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
    corners = [_number(element, "bndbox", key) - 1 for key in ("xmin", "ymin", "xmax", "ymax")]
    for start, end in ((0, 2), (1, 3)):
        if -1 <= corners[start] <= corners[end] <= 0:  # its tool counted from 0, at the very edge
            corners[start], corners[end] = corners[start] + 1, corners[end] + 1
    return NamedBox(name, canvas.box(corners), _MARKS[mark], element.line)


def _number(element: _Element, *tags: str, default: float | None = None) -> float:
    text = element.text(*tags)
    if not text and default is not None:
        return default
    try:
        return float(text.replace(",", "."))
    except ValueError:
        found = f'"{short(text)}", not a number' if text else "missing"
        raise LabelError(f"<{tags[-1]}> is {found}") from None


def _parse(path: str) -> _Element:
    data = read_small(path)
    encoding, parser = encoding_of(data), expat.ParserCreate()
    text, open_elements = encoding.decode(data), [_Element("", 0)]

    def refuse(message: str) -> None:
        raise DarkcliError(message, file=path, line=parser.CurrentLineNumber)

    def start(tag: str, _: object) -> None:
        if len(open_elements) > MOST_DEPTH:
            refuse(f"it is over the limit of {MOST_DEPTH} levels of nesting")
        element = _Element(tag, parser.CurrentLineNumber)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda part: open_elements[-1].texts.append(part)
    parser.EntityDeclHandler = lambda *_: refuse("it declares entities, which labels never need")
    try:
        parser.Parse(_DECLARATION.sub(r"\1", text).rstrip("\0\x1a"), True)
    except expat.ExpatError as error:
        message = f"this is not sound XML: {expat.ErrorString(error.code)}"
        raise DarkcliError(message, file=path, line=error.lineno) from None
    warn_of_guess(text, encoding, path)
    return open_elements[0].children[0]
