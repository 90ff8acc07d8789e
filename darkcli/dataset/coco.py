"""COCO's JSON: one file for all pictures, with boxes in pixels; and where those pictures lie."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from math import inf, isfinite, nan
from pathlib import PurePath
from typing import Any

from darkcli.common.files import reading
from darkcli.common.machine import require_memory
from darkcli.common.paths import ByEnding, Parts
from darkcli.common.text import encoding_of, refuse_non_text, warn_of_guess
from darkcli.common.wording import listed, plural, short
from darkcli.dataset.classes import Classes, LabelError, one_line
from darkcli.dataset.geometry import Canvas
from darkcli.dataset.records import CocoImage, Label, LabelledPicture
from darkcli.errors import DarkcliError, note
from darkcli.project.names import check_class_count
from darkcli.project.pictures import pictures_in
from darkcli.project.splits import Splits

Entry = dict[str, Any]
MOST_BYTES = 2**30


def read_json_text(path: str, copies: int) -> str:
    """`copies` is how many times the file's size its reader will need in memory."""
    with reading(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= MOST_BYTES:
            require_memory(copies * size, None, "reading it", path)
            data = file.read(MOST_BYTES + 1)
            size = len(data)  # a pipe has none until it is read
    if size > MOST_BYTES:
        raise DarkcliError("it is over the limit of 1 GiB for a JSON file", file=path)
    encoding = encoding_of(data)
    text = encoding.decode(data)
    refuse_non_text(data, text, "JSON", path)
    warn_of_guess(text, encoding, path)
    return text.rstrip("\0\x1a")


def read_json(path: str) -> Any:
    """Without COCO's outlines of objects, which take most of the memory."""
    text = read_json_text(path, copies=6)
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


class CocoFile:
    """`classes` are those given, or else its own categories in the order of their ids."""

    def __init__(self, path: str, classes: Classes) -> None:
        self.path, document = path, read_json(path)
        self._images = self._by_id(document, "images")
        for key, image in self._images.items():
            self._text(image, "file_name", f"image {key}")
        categories = self._by_id(document, "categories")
        check_class_count(len(categories), path)
        self._annotations: dict[Any, list[tuple[int, Entry]]] = defaultdict(list)
        for place, entry in enumerate(self._entries(document, "annotations")):
            for key, known in (("image_id", self._images), ("category_id", categories)):
                if (value := self._id(entry, key, f"annotations[{place}]")) not in known:
                    raise self._error(
                        f"annotations[{place}]: there is no {key} {short(str(value))}"
                    )
            self._annotations[as_id(entry["image_id"])].append((place, entry))
        self.classes, self._class_ids = self._numbered(categories, classes)
        self._matched: set[Any] = set()

    @property
    def file_names(self) -> dict[Any, str]:
        """By image id."""
        return {key: image["file_name"].replace("\\", "/") for key, image in self._images.items()}

    def labelled(self, picture: str, key: Any) -> LabelledPicture:
        """With the labels of the image whose id is `key`; or without any, if that is None."""
        if key is None:
            return LabelledPicture.of(picture, None, [])
        self._matched.add(key)
        image, entries = self._images[key], self._annotations.get(key, [])
        sides = [_number(image.get(side), 0) for side in ("width", "height")]
        if not entries and not all(0 < side < inf for side in sides):
            return LabelledPicture.of(picture, self.path, [], CocoImage(key, None, self._class_ids))
        canvas, labels = Canvas(picture, *sides), []
        for place, entry in entries:
            try:
                labels.append(self._label(entry, canvas))
            except LabelError as error:
                where = f"annotations[{place}], of {short(image['file_name'])}"
                raise self._error(f"{where}: {error.message}", error.hint) from None
        about = CocoImage(key, canvas.upright_size, self._class_ids)
        return LabelledPicture.of(picture, self.path, labels, about)

    def note_unmatched(self) -> None:
        if left := len(self._images) - len(self._matched):
            note(f"{self.path} also describes {plural(left, 'picture')} besides those given")

    def _label(self, entry: Entry, canvas: Canvas) -> Label:
        box = entry.get("bbox")
        numbers = [_number(value, nan) for value in box] if isinstance(box, list) else []
        if len(numbers) != 4 or not all(map(isfinite, numbers)):
            message = f"its bbox, {short(json.dumps(box))}, is not four numbers"
            raise LabelError(message, "write it as [x, y, width, height]")
        if (crowd := _number(entry.get("iscrowd") or 0, nan)) not in (0, 1):
            raise LabelError(f"its iscrowd is {short(json.dumps(entry['iscrowd']))}, not 0 or 1")
        x, y, w, h = numbers
        return Label(
            self._class_ids[as_id(entry["category_id"])],
            canvas.box([x, y, x + w, y + h]),
            crowd=bool(crowd),
            area=_number(entry.get("area"), nan),
        )

    def image_of(self, picture: str) -> Any:
        """The id of the image that has the picture's name, and most of its folders; or None."""
        _, best = self._by_ending.closest(PurePath(os.path.abspath(picture)).parts)
        if len(best) > 1:
            hint = "give each file_name its folder"
            raise self._error(f"images {listed(best)} could each be {picture}", hint)
        return best[0] if best else None

    @cached_property
    def _by_ending(self) -> ByEnding[Any]:
        return ByEnding((PurePath(name).parts, key) for key, name in self.file_names.items())

    def _numbered(
        self, categories: dict[Any, Entry], given: Classes
    ) -> tuple[Classes, dict[Any, int]]:
        keys = sorted(categories, key=lambda key: (isinstance(key, str), key))
        names = {
            key: one_line(self._text(categories[key], "name", f"category {key}")) for key in keys
        }
        in_order = {key: class_id for class_id, key in enumerate(keys)}
        same_count = len(given.names) == len(keys)
        if not given.names or (same_count and not given.named):
            return Classes(tuple(name or None for name in names.values())), in_order
        found = {key: class_id for key in keys if (class_id := given.find(names[key])) is not None}
        used = {as_id(e["category_id"]) for own in self._annotations.values() for _, e in own}
        strangers = [f'"{short(names[key])}"' for key in keys if key in used and key not in found]
        if not strangers:
            return given, found
        if same_count:
            others = f"{self.path} has other names ({listed(strangers, limit=3)})"
            note(f"{others}, so its categories go by the order of their ids")
            return given, in_order
        counts = f"{plural(len(keys), 'category', 'categories')} for {len(given.names)} classes"
        message = f"it has {counts}, and no class is called {listed(strangers, 'or')}"
        raise self._error(message, "give the names file that goes with these labels")

    def _entries(self, document: Any, key: str) -> Sequence[Entry]:
        entries = document.get(key) if isinstance(document, dict) else None
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            hint = "COCO's labels are an object with images, annotations and categories"
            raise self._error(f'it has no list of "{key}"', hint)
        return entries

    def _by_id(self, document: Any, key: str) -> dict[Any, Entry]:
        found: dict[Any, Entry] = {}
        for place, entry in enumerate(self._entries(document, key)):
            own = self._id(entry, "id", f"{key}[{place}]")
            if found.setdefault(own, entry) is not entry:
                raise self._error(f"two of its {key} have the id {short(str(own))}")
        return found

    def _id(self, entry: Entry, key: str, where: str) -> Any:
        if not isinstance(entry.get(key), int | float | str):
            raise self._error(f"{where} has no {key}")
        return as_id(entry[key])

    def _text(self, entry: Entry, key: str, where: str) -> str:
        if not isinstance(value := entry.get(key), str):
            raise self._error(f"{where} has no {key}")
        return value

    def _error(self, message: str, hint: str = "") -> DarkcliError:
        return DarkcliError(message, hint=hint, file=self.path)


def as_id(value: Any) -> Any:
    """Some tools write an id as 7 in one place and as "7" in another."""
    is_number = isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 19
    return int(value) if is_number else value


def _number(value: Any, default: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return default


def splits_of_coco(coco: CocoFile) -> Splits:
    """One split, with a path for each image of the file, whether or not its picture is there.

    The pictures lie below the file's folder; or beside that, if it is called annotations.
    """
    folder = os.path.dirname(coco.path) or os.curdir
    if os.path.basename(os.path.abspath(folder)) == "annotations":
        folder = os.path.normpath(os.path.join(folder, os.pardir))
    title = PurePath(coco.path).stem
    return {title: lambda: _paths(list(coco.file_names.values()), folder, title)}


def coco_files(pictures: Sequence[str]) -> dict[str, str]:
    """For each folder of pictures, the COCO file that lies where some tool puts it."""
    folders = dict.fromkeys(map(os.path.dirname, pictures))
    found = {folder: next(filter(os.path.isfile, _coco_places(folder)), None) for folder in folders}
    return {folder: path for folder, path in found.items() if path}


def _coco_places(folder: str) -> list[str]:
    instances = f"annotations/instances_{os.path.basename(os.path.abspath(folder))}.json"
    places = [
        "_annotations.coco.json",  # Roboflow
        f"../{instances}",  # COCO itself
        f"../../{instances}",  # CVAT, whose splits lie in `images`
    ]
    return [os.path.normpath(os.path.join(folder, place)) for place in places]


def _paths(names: list[str], folder: str, title: str) -> list[str]:
    stated = [os.path.normpath(os.path.join(folder, name)) for name in names]
    if all(map(os.path.isfile, stated)):
        return stated
    found = [
        path if os.path.isfile(path) else likeliest
        for path, likeliest in zip(stated, _likeliest(names, folder, title))
    ]
    claims = Counter(found)
    paths = [own if own and claims[own] == 1 else path for own, path in zip(found, stated)]
    if absent := [path for path in paths if not os.path.isfile(path)]:
        count = f"{len(absent):,} of {plural(len(paths), 'picture')}"
        note(f"for {count}, such as {absent[0]}, there are labels but no file that is surely it")
    return paths


def _likeliest(names: list[str], folder: str, title: str) -> list[str | None]:
    """The picture with most of a name's folders; then val2017/a.jpg, for instances_val2017.json."""
    pictures = []
    with suppress(DarkcliError):  # there may be no picture at all
        pictures = [os.path.normpath(path) for path in pictures_in(folder, recursive=True)]
    by_ending = ByEnding((PurePath(path).parts, path) for path in pictures)
    words = {title, *title.replace("-", "_").split("_")}

    @cache
    def choose(ending: Parts) -> str | None:
        _, namesakes = by_ending.closest(ending)
        best = [own for own in namesakes if words.intersection(PurePath(own).parts)] or namesakes
        return best[0] if len(best) == 1 else None

    return [choose(by_ending.closest(PurePath(name).parts)[0]) for name in names]
