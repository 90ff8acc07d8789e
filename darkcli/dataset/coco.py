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
from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.classes import Classes, ClassMap, LabelError, one_line
from darkcli.dataset.geometry import Canvas
from darkcli.dataset.records import CocoImage, Label, LabelledPicture, digest_of, mapped
from darkcli.errors import DarkcliError, note
from darkcli.project.names import ClassNames, check_class_count
from darkcli.project.pictures import pictures_in
from darkcli.project.splits import Splits, split_called, split_in_name, split_twins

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

    def __init__(self, path: str, classes: Classes, may_leave_out: bool = False) -> None:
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
        own = self._names_by_id(categories)
        self.names: Names = tuple(own.values())
        self._places = {key: place for place, key in enumerate(own)}
        self.use(classes.names, may_leave_out)
        self._matched: set[Any] = set()
        self._split = split_in_name(PurePath(path).stem)[0]
        self._twins = cache(lambda folder: split_twins(folder, self._split))

    def use(self, names: Names, may_leave_out: bool = False) -> None:
        """Number the labels by these names, if there are any."""
        own = ClassNames(names).or_else(ClassNames(self.names)).names
        self.classes = ClassMap(self.names, own, self.path, may_leave_out)
        self._class_ids = mapped(self._places, self.classes)

    @cached_property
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

    def images_of(self, pictures: Sequence[str]) -> list[Any]:
        """As `image_of`. Of namesakes, an image goes to the one that has most of its folders."""
        keys = list(map(self.image_of, pictures))
        claims: dict[Any, list[str]] = defaultdict(list)
        for picture, key in zip(pictures, keys):
            claims[key].append(picture)
        for key, own in claims.items():
            if key is None or len(own) == 1:
                continue
            namesakes = ByEnding((_parts(picture), picture) for picture in own)
            _, claims[key] = namesakes.closest(PurePath(self.file_names[key]).parts)
            if len(set(map(digest_of, claims[key]))) > 1:
                message = f"image {short(str(key))} could be {listed(claims[key], 'or')}"
                raise self._error(message, "give each file_name its folder")
        return [
            key if key is not None and picture in claims[key] else None
            for picture, key in zip(pictures, keys)
        ]

    def image_of(self, picture: str) -> Any:
        """The id of the image that has the picture's name, and most of its folders; or None."""
        _, best = self._by_ending.closest(_parts(picture))
        best = [key for key in best if not self._is_elsewhere(self.file_names[key], picture)]
        if len(best) > 1:
            hint = "give each file_name its folder"
            raise self._error(f"images {listed(best)} could each be {picture}", hint)
        return best[0] if best else None

    def _is_elsewhere(self, name: str, picture: str) -> bool:
        """Whether the image is a namesake of the picture, as valid/1.jpg is of train/1.jpg."""
        if _in_other_splits(name, picture):
            return True
        folder, file = os.path.split(picture)
        places = [os.path.join(_home(self.path), name)]
        if not os.path.dirname(name):
            places += [os.path.join(twin, file) for twin in self._twins(folder)]
        found = [os.path.realpath(place) for place in places if os.path.isfile(place)]
        if not found or os.path.realpath(picture) in found:
            return False
        if len(name_parts := PurePath(name).parts) > 1 and _parts(picture)[-2] == name_parts[-2]:
            return False  # the same folder, of resized pictures perhaps
        return digest_of(picture) not in map(digest_of, found)

    @cached_property
    def _by_ending(self) -> ByEnding[Any]:
        return ByEnding((PurePath(name).parts, key) for key, name in self.file_names.items())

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


def splits_of_coco(coco: CocoFile) -> Splits:
    """One split, with a path for each image of the file, whether or not its picture is there."""
    title = PurePath(coco.path).stem
    return {title: lambda: _paths(list(coco.file_names.values()), _home(coco.path), title)}


def _home(path: str) -> str:
    """The pictures lie below the file's folder; or beside that, if it is called annotations."""
    folder = os.path.dirname(path) or os.curdir
    if os.path.basename(os.path.abspath(folder)) == "annotations":
        return os.path.normpath(os.path.join(folder, os.pardir))
    return folder


def _parts(picture: str) -> Parts:
    return PurePath(os.path.abspath(picture)).parts


def _in_other_splits(name: str, picture: str) -> bool:
    """By the two nearest folders, as in valid/images/1.jpg and images/train/1.jpg."""
    one, other = (
        next(filter(None, map(split_called, reversed(parts[-3:-1]))), None)
        for parts in (PurePath(name).parts, _parts(picture))
    )
    return bool(one and other and one != other)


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

    found = (choose(by_ending.closest(PurePath(name).parts)[0]) for name in names)
    return [None if own and _in_other_splits(name, own) else own for name, own in zip(names, found)]
