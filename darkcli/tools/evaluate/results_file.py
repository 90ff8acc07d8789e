"""The JSON formats of stored detections, read into one table in the file's own terms."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from darkcli.common.wording import short
from darkcli.dataset.classes import LabelError
from darkcli.dataset.coco import as_id
from darkcli.dataset.documents import Entry, read_document
from darkcli.errors import DarkcliError, warn

FORMATS = "results are COCO's, Darknet's result.json, or the lines of `darkcli detect --json`"

# Entries lie in a list or on lines. Old builds for Windows leave a comma after the last.
_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
# Darknet escapes nothing, so in its own layout C:\new is a path, and 12" pizza a name.
_RAW_PATH = re.compile(r'^( "filename":)"(.*)"(?=, *\r*$)', re.MULTILINE)
_RAW_NAME = re.compile(r'^(  \{"class_id":\d+, "name":)"(.*)"(?=, "relative_c)', re.MULTILINE)
_DARKNETS_COCO = re.compile(r'\[\s*\{"image_id":-?\d+, "category_id":\d+, "bbox":\[')

Box = list[float]
ClassKey = tuple[Any, str | None]  # a number or COCO's category id, and a name
Row = tuple[ClassKey, Box, float]  # a class, a box and a score

LARGEST = 1e18  # whose square still fits a float32
_DARKNETS_BOX = ("center_x", "center_y", "width", "height")


class Place(NamedTuple):
    number: int  # of the entry, from 1
    offset: int  # in the text


class Results(Protocol):
    """A file or a folder of them."""

    path: str

    def error(self, place: Place, message: str, hint: str = "") -> DarkcliError: ...


class ResultsFile:
    def __init__(self, path: str) -> None:
        self.path, text = path, read_document(path, "JSON", copies=3)
        self.by_detector_valid = bool(_DARKNETS_COCO.match(text))
        if '"frame_id"' in text[:100]:
            text = _RAW_NAME.sub(_escaped, _RAW_PATH.sub(_escaped, text))
        self._text = text

    def entries(self) -> Iterator[tuple[Place, dict[str, Any]]]:
        """A file that breaks off gives the entries that are whole, with a warning."""
        text, decode = self._text, json.JSONDecoder(strict=False).raw_decode
        number, end = 0, 0
        while (start := self._next(end)) < len(text):
            place = Place(number + 1, start)
            try:
                entry, end = decode(text, start)
            except json.JSONDecodeError as error:
                if not number or text[start] != "{" or text.find("}", error.pos) >= 0:
                    raise self._unsound(place, error) from None
                break
            except (RecursionError, ValueError):
                message = "it is nested too deeply, or has a number of thousands of digits"
                raise self.error(place, message) from None
            if not isinstance(entry, dict):
                raise self.error(place, "it is not an object in braces", FORMATS)
            for own in _of_document(entry) or [entry]:
                number += 1
                yield Place(number, start), own
        if not number and "]" not in text:
            raise DarkcliError("it is empty", hint=FORMATS, file=self.path)
        if start < len(text) or ("[" in text[: self._next(0)] and "]" not in text[end:]):
            warn(f"{self.path} breaks off after entry {number:,}, as if its writer was stopped")

    def error(self, place: Place, message: str, hint: str = "") -> DarkcliError:
        line = self._text.count("\n", 0, place.offset) + 1
        message = f"entry {place.number:,}: {message}"
        return DarkcliError(message, hint=hint, file=self.path, line=line)

    def _next(self, offset: int) -> int:
        between = _BETWEEN.match(self._text, offset)
        return between.end() if between else offset

    def _unsound(self, place: Place, error: json.JSONDecodeError) -> DarkcliError:
        place = place._replace(offset=error.pos)
        if self._text.startswith(("nan", "-nan", "inf", "-inf"), error.pos):
            return self.error(place, "it has NaN or infinity in it", "the model may have diverged")
        reason = error.msg.lower().removesuffix(" at")
        message = f"this is not sound JSON: {reason} at column {error.colno}"
        return self.error(place, message, FORMATS if place.number == 1 else "")


def _of_document(document: Entry) -> list[Entry]:
    """A whole COCO document's annotations as entries, if they have scores."""

    def entries(key: str) -> list[Entry]:
        items = document.get(key)
        return [own for own in items if isinstance(own, dict)] if isinstance(items, list) else []

    if "annotations" not in document or not any("score" in own for own in entries("annotations")):
        return []
    files = {str(own.get("id")): own.get("file_name") for own in entries("images")}
    names = {str(own.get("id")): own.get("name") for own in entries("categories")}
    for own in entries("annotations"):
        own.setdefault("file_name", files.get(str(own.get("image_id"))))
        own.setdefault("category_name", names.get(str(own.get("category_id"))))
    return entries("annotations")


def _escaped(found: re.Match[str]) -> str:
    return found[1] + json.dumps(found[2].strip())


class Keys:
    """The distinct pictures or classes of a file, numbered as they first occur."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}
        self.places: dict[Any, Place] = {}

    def number(self, key: Any, place: Place) -> int:
        if key not in self.numbers:
            self.numbers[key], self.places[key] = len(self.numbers), place
        return self.numbers[key]


@dataclass
class Table:
    """COCO's has category ids and its own boxes; the others have class numbers and `xywhn`."""

    is_coco: bool = False
    is_sparse: bool = False  # a picture in which nothing was found may be absent
    has_paths: bool = True  # or else its pictures are COCO's image ids
    pictures: Keys = field(default_factory=Keys)
    classes: Keys = field(default_factory=Keys)
    failed: dict[str, str] = field(default_factory=dict)  # the error, by path
    picture: array[int] = field(default_factory=lambda: array("i"))
    class_: array[int] = field(default_factory=lambda: array("i"))
    box: array[float] = field(default_factory=lambda: array("d"))
    score: array[float] = field(default_factory=lambda: array("f"))

    def add(self, place: Place, picture: Any, rows: list[Row]) -> None:
        number = self.pictures.number(picture, place)
        for class_key, box, score in rows:
            self.picture.append(number)
            self.class_.append(self.classes.number(class_key, place))
            self.box.extend(box)
            self.score.append(score)


def read_table(file: ResultsFile) -> Table:
    table, contents, image_ids = Table(), dict[str, int](), dict[str, Any]()
    for place, entry in file.entries():
        if place.number == 1:
            table.is_sparse = table.is_coco = "image_id" in entry or "bbox" in entry
            table.has_paths = not table.is_coco or bool(entry.get("file_name"))
        try:
            if not table.has_paths:
                table.add(place, _id(entry, "image_id"), [_coco_row(entry)])
            elif table.is_coco:
                path = _path(entry, "file_name")
                if image_ids.setdefault(path, entry.get("image_id")) != entry.get("image_id"):
                    message = f"several image_ids have the file_name {short(path, 200)}"
                    raise LabelError(message, "give the paths their folders")
                table.add(place, path, [_coco_row(entry)])
            elif "input" in entry and "error" in entry:
                table.failed[_path(entry, "input")] = str(entry["error"])
            else:
                path, rows = _picture(entry)
                content = hash(repr(rows))
                if path not in contents:
                    table.add(place, path, rows)
                if contents.setdefault(path, content) != content:  # a list may name it twice
                    first = table.pictures.places[path].number
                    message = f"entry {first:,} has other detections for {short(path, 200)}"
                    raise LabelError(message, "keep one run in a file, and no videos")
        except LabelError as error:
            raise file.error(place, error.message, error.hint) from None
    return table


def _picture(entry: Entry) -> tuple[str, list[Row]]:
    if "objects" in entry:
        return _path(entry, "filename"), _rows(entry, "objects", _darknet_row)
    if "detections" in entry:
        return _path(entry, "input"), _rows(entry, "detections", _detect_row)
    if "annotations" in entry:
        raise LabelError("these seem to be COCO's labels", 'results have a "score" for each box')
    raise LabelError('it has no "objects" or "detections"', FORMATS)


def _rows(entry: Entry, key: str, read: Callable[[Entry], Row]) -> list[Row]:
    items, rows = entry[key], []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise LabelError(f'its "{key}" are not a list of objects')
    for index, item in enumerate(items):
        try:
            rows.append(read(item))
        except LabelError as error:
            raise LabelError(f"{key}[{index}]: {error.message}", error.hint) from None
    return rows


def _coco_row(entry: Entry) -> Row:
    name = _name(entry.get("category_name", entry.get("name")))
    return (
        (_id(entry, "category_id"), name),
        _box(entry.get("bbox"), "bbox"),
        _score(entry, "score"),
    )


def _darknet_row(item: Entry) -> Row:
    sides = item.get("relative_coordinates")
    box = [sides.get(key) for key in _DARKNETS_BOX] if isinstance(sides, dict) else None
    return _class(item), _box(box, "relative_coordinates"), _score(item, "confidence")


def _detect_row(item: Entry) -> Row:
    return _class(item), _box(item.get("xywhn"), "xywhn"), _score(item, "confidence")


def _path(entry: Entry, key: str) -> str:
    if not isinstance(path := entry.get(key), str) or not path.strip() or "\0" in path:
        hint = "" if key == "file_name" else "frames of a video cannot be scored"
        raise LabelError(f'it has no path as its "{key}"', hint)
    return path


def _id(entry: Entry, key: str) -> Any:
    value = entry.get(key)
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) not in (int, str):
        raise LabelError(f'it has no whole number or text as its "{key}"')
    return as_id(value)


def _class(item: Entry) -> ClassKey:
    number = None if item.get("class_id") is None else _id(item, "class_id")
    name = _name(item.get("name"))
    if isinstance(number, str) or (number is None and not name):
        raise LabelError('it has no number as its "class_id"')
    return number, name


def _name(name: Any) -> str | None:
    return (" ".join(name.split()).lstrip("\ufeff") or None) if isinstance(name, str) else None


def _box(box: Any, key: str) -> Box:
    try:
        x, y, w, h = map(float, box if isinstance(box, list) else [])  # some are written as text
    except (TypeError, ValueError, OverflowError):
        raise LabelError(f'its "{key}" is not four numbers') from None
    if not abs(x) + abs(y) + abs(w) + abs(h) < LARGEST:
        raise LabelError("its box has NaN, infinity or a vast number in it")
    # For a box wholly outside the picture, `detector valid` clips one side past the other.
    if min(w, h) < 0 and key != "bbox":
        raise LabelError("its box has a negative size")
    return [x, y, w, h]


def _score(item: Entry, key: str) -> float:
    try:
        score = float(item[key])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise LabelError(f'it has no number as its "{key}"') from None
    if not 0 <= score <= 1.001:  # half precision can round a score up
        hint = "divide percentages by 100" if 1 < score <= 100 else ""
        raise LabelError(f'its "{key}" is {score:g}, which is not from 0 to 1', hint)
    return score
