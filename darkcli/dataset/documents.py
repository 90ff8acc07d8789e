"""JSON and XML files, parsed within limits, and the values that a reader takes from them."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass, field
from math import isfinite, nan
from typing import Any, TypeVar
from xml.parsers import expat

from darkcli.common.files import MAX_TEXT_BYTES, reading
from darkcli.common.machine import require_memory
from darkcli.common.text import encoding_of, refuse_non_text, warn_of_guess
from darkcli.common.wording import short
from darkcli.dataset.classes import LabelError
from darkcli.errors import DarkcliError

T = TypeVar("T")
Entry = dict[str, Any]
MOST_BYTES = 2**30
MOST_DEPTH = 32  # of XML
_DECLARATION = re.compile(r"\A(\s*)<\?xml[^>\n]*>")  # of an encoding that is already undone
_KINDS: dict[type, str] = {str: "text", list: "list", dict: "object"}


def read_document(path: str, kind: str, copies: int) -> str:
    """`copies` is how many times the file's size its reader will need in memory."""
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= MOST_BYTES:
            if size > MAX_TEXT_BYTES:
                require_memory(copies * size, None, "reading it", path)
            data = file.read(size + 1 if size else MOST_BYTES + 1)
            size = len(data)  # a pipe has none until it is read
    if size > MOST_BYTES:
        raise DarkcliError(f"it is over the limit of 1 GiB for {kind}", file=path)
    encoding = encoding_of(data)
    text = encoding.decode(data)
    if kind != "XML":
        refuse_non_text(data, text, kind, path)
    warn_of_guess(text, encoding, path)
    return text.rstrip("\0\x1a")


def read_json(path: str) -> Any:
    """Without COCO's outlines of objects, which take most of the memory."""
    text = read_document(path, "JSON", copies=6)
    try:
        return json.loads(text, object_hook=_without_outline)
    except json.JSONDecodeError as error:
        message = f"this is not sound JSON: {error.msg.lower()} at column {error.colno}"
        raise DarkcliError(message, file=path, line=error.lineno) from None
    except (RecursionError, ValueError):
        message = "it is nested too deeply, or has a number of thousands of digits"
        raise DarkcliError(message, file=path) from None


def _without_outline(entry: Entry) -> Entry:
    entry.pop("segmentation", None)
    return entry


def member(entry: object, key: str, kind: type[T]) -> T:
    """The text, list or object that a JSON object must have under this key."""
    if not isinstance(entry, dict) or not isinstance(value := entry.get(key), kind):
        raise LabelError(f'it has no {_KINDS[kind]} as its "{key}"')
    return value


def number(value: object, what: str, default: float | None = None) -> float:
    """A finite one, which may be text with a decimal comma. `default` is for one that is absent."""
    if value in (None, ""):
        if default is None:
            raise LabelError(f"{what} is missing")
        return default
    try:
        found = float(str(value).replace(",", "."))
    except ValueError:
        found = nan
    if not isfinite(found):
        raise LabelError(f'{what} is "{short(str(value))}", not a number')
    return found


@dataclass(slots=True)
class Element:
    """ElementTree's would not know its line."""

    tag: str
    line: int
    attributes: dict[str, str]
    texts: list[str] = field(default_factory=list)
    children: list[Element] = field(default_factory=list)

    def every(self, tag: str) -> list[Element]:
        return [child for child in self.children if child.tag == tag]

    def text(self, *tags: str) -> str:
        """Of the element at that path below this one; empty if there is none."""
        if not tags:
            return "".join(self.texts).strip()
        return next((child.text(*tags[1:]) for child in self.every(tags[0])), "")


def read_xml(path: str) -> Element:
    text = read_document(path, "XML", copies=15)
    parser, open_elements = expat.ParserCreate(), [Element("", 0, {})]

    def refuse(message: str) -> None:
        raise DarkcliError(message, file=path, line=parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > MOST_DEPTH:
            refuse(f"it is over the limit of {MOST_DEPTH} levels of nesting")
        element = Element(tag, parser.CurrentLineNumber, attributes)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda part: open_elements[-1].texts.append(part)
    parser.EntityDeclHandler = lambda *_: refuse("it declares entities, which labels never need")
    try:
        parser.Parse(_DECLARATION.sub(r"\1", text), True)
    except expat.ExpatError as error:
        message = f"this is not sound XML: {expat.ErrorString(error.code)}"
        raise DarkcliError(message, file=path, line=error.lineno) from None
    return open_elements[0].children[0]
