"""COCO's JSON: one file for all pictures, with boxes in pixels."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from math import inf, isfinite, nan
from pathlib import PurePath
from typing import Any

from darkcli.common.wording import plural, short
from darkcli.darknet.cfg.sidecars import Names, one_line
from darkcli.dataset.classes import ClassMap, LabelError, at
from darkcli.dataset.documents import Entry, read_json
from darkcli.dataset.geometry import Canvas
from darkcli.dataset.images import Images
from darkcli.dataset.records import CocoImage, Label, LabelledPicture, mapped
from darkcli.errors import DarkcliError, note
from darkcli.project.names import ClassNames, check_class_count
from darkcli.project.splits import Splits


class CocoFile:
    """Its classes are the `names`, or else its own categories in the order of their ids."""

    def __init__(
        self, path: str, names: Names = (), may_leave_out: bool = False, document: Any = None
    ) -> None:
        self.path, document = path, document or read_json(path)
        self._images = self._by_id(document, "images")
        for key, image in self._images.items():
            self._text(image, "file_name", f"image {key}")
        categories = self._by_id(document, "categories")
        check_class_count(len(categories), path)
        self._annotations: dict[Any, list[tuple[int, Entry]]] = defaultdict(list)
        for place, entry in enumerate(self._entries(document, "annotations")):
            for key, known in (("image_id", self._images), ("category_id", categories)):
                if (value := self._id(entry, key, f"annotations[{place}]")) not in known:
                    message = f"annotations[{place}]: there is no {key} {short(str(value))}"
                    raise self._error(message)
            self._annotations[as_id(entry["image_id"])].append((place, entry))
        own = self._names_by_id(categories)
        self.names: Names = tuple(own.values())
        self._places = {key: place for place, key in enumerate(own)}
        self.use(names, may_leave_out)
        self._matched: set[Any] = set()
        files = {key: image["file_name"].replace("\\", "/") for key, image in self._images.items()}
        self.images = Images(path, files)

    def use(self, names: Names, may_leave_out: bool = False) -> None:
        """Number the labels by these names, if there are any."""
        own = ClassNames(names).or_else(ClassNames(self.names)).names
        self.classes = ClassMap(self.names, own, self.path, may_leave_out)
        self._class_ids = mapped(self._places, self.classes)

    def splits(self) -> Splits:
        """One, with a path for each image of the file, whether or not its picture is there."""
        return {PurePath(self.path).stem: self.images.paths}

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
            with at(self.path, f"annotations[{place}], of {short(image['file_name'])}"):
                labels.append(self._label(entry, canvas))
        about = CocoImage(key, canvas.upright_size, self._class_ids)
        return LabelledPicture.of(picture, self.path, labels, about)

    def tell(self) -> None:
        self.classes.tell()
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
            self.classes.by_number(self._places[as_id(entry["category_id"])]),
            canvas.box([x, y, x + w, y + h]),
            crowd=bool(crowd),
            area=_number(entry.get("area"), nan),
        )

    def _names_by_id(self, categories: dict[Any, Entry]) -> dict[Any, str | None]:
        """In order. Roboflow adds a category for the project, which is only the others' parent."""
        keys = sorted(categories, key=lambda key: (isinstance(key, str), key))
        names = {key: self._text(categories[key], "name", f"category {key}") for key in keys}
        used = {as_id(e["category_id"]) for own in self._annotations.values() for _, e in own}
        parents = {key: str(entry.get("supercategory")) for key, entry in categories.items()}
        roots = {key for key in keys if parents[key] == "none"} - used
        has_children = set(parents.values()) - {"none"}
        return {
            key: one_line(name) or None
            for key, name in names.items()
            if not (key in roots and name in has_children)
        }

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
