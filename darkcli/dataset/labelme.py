"""LabelMe's JSON: one file for each picture, with shapes in pixels."""

from __future__ import annotations

from contextlib import suppress
from math import dist

from darkcli.dataset.annotations import (
    Annotation,
    Shape,
    bounds,
    ellipse_bounds,
    label_name,
    points_of,
)
from darkcli.dataset.classes import at
from darkcli.dataset.documents import Entry, member, number, read_json
from darkcli.errors import DarkcliError
from darkcli.project.label_formats import label_format

# A mask's points are the corners of its box. "rotation" is X-AnyLabeling's turned box.
_WITH_AREA = ("rectangle", "polygon", "circle", "mask", "oriented_rectangle", "rotation")


def read_labelme(document: Entry, path: str) -> Annotation:
    with at(path):
        entries = member(document, "shapes", list)
        width, height = (number(document.get(k), k, 0) for k in ("imageWidth", "imageHeight"))
    found = Annotation(path, str(document.get("imagePath") or ""), (width, height))
    objects: dict[object, Shape] = {}
    for index, entry in enumerate(entries):
        with at(path, place := f"shapes[{index}]"):
            pairs, kind = member(entry, "points", list), str(entry.get("shape_type") or "polygon")
            if kind not in _WITH_AREA:
                found.skipped.append(kind)
                continue
            name, points = label_name(entry.get("label")), points_of(pairs)
        # Polygons of one label and group are the parts of one object, as either side of a post.
        is_part = kind == "polygon" and entry.get("group_id") is not None
        key = (name, str(entry["group_id"])) if is_part else index
        if key in objects:
            left, top, right, bottom = objects[key].corners
            points += [(left, top), (right, bottom)]
        radius = dist(*points[:2])
        box = ellipse_bounds(points[0], (radius, radius)) if kind == "circle" else bounds(points)
        difficult = entry.get("difficult") is True
        objects[key] = Shape(None if name == "__ignore__" else name, box, place, difficult)
    found.shapes = list(objects.values())
    return found


def embeds_picture(path: str) -> bool:
    with suppress(DarkcliError):
        document = label_format(path) == "LabelMe" and read_json(path)
        return isinstance(document, dict) and bool(document.get("imageData"))
    return False
