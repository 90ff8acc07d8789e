"""Label Studio's JSON: one file with a task for each picture, and regions in percent."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import unquote

from darkcli.dataset.annotations import (
    Annotation,
    Corners,
    Shape,
    bounds,
    ellipse_bounds,
    label_name,
    points_of,
    turned_bounds,
    video_tracks,
)
from darkcli.dataset.classes import LabelError, at
from darkcli.dataset.documents import Entry, member, number
from darkcli.project.kinds import file_type

_UPLOAD = re.compile(r"(upload/(?:[0-9]+/)?)[0-9a-f]{8}-(?=[^/]+$)")
_SERVER = re.compile(r"^.*/data/local-files/?\?d=|^[a-z0-9]+://[^/]*|\?.*")


def read_label_studio(tasks: list[Any], path: str) -> list[Annotation]:
    return [_task(task, path, f"task {place}") for place, task in enumerate(tasks, 1)]


def before_upload(name: str) -> str:
    """An upload's name gains eight hex digits and a dash."""
    return _UPLOAD.sub(r"\1", name)


def as_uploaded(name: str) -> str:
    """It also loses its blanks and brackets, by the rule of Django, which stores it."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def _task(task: Any, path: str, place: str) -> Annotation:
    with at(path, place):
        found = Annotation(path, _picture(task), in_percent=True)
        versions = member(task, "annotations", list) if task.get("annotations") else []
        results = [member(version, "result", list) for version in versions]
        ranks = [
            (own.get("ground_truth") is True, str(own.get("updated_at") or ""), index)
            for index, own in enumerate(versions)
            if not own.get("was_cancelled")
        ]
        found.versions = len(ranks)
        if ranks:
            _add_regions(found, results[max(ranks)[-1]], place)
    return found


def _picture(task: Any) -> str:
    if not isinstance(task, dict) or not isinstance(data := task.get("data"), dict):
        hint = "labels are COCO's object, or Label Studio's export as JSON, not JSON-MIN"
        raise LabelError('it has no "data", as a task of Label Studio would', hint)
    texts = {key: value for key, value in data.items() if isinstance(value, str)}
    paths = {key: unquote(_SERVER.sub("", value)).lstrip("/") for key, value in texts.items()}
    pictures = [own for own in paths.values() if file_type(own) == "picture"]
    if not pictures and any(file_type(own) == "video" for own in paths.values()):
        raise video_tracks("Label Studio", "label the frames as pictures")
    if "image" not in paths and len(pictures) != 1:
        raise LabelError('its "data" does not name one picture')
    return paths["image"] if "image" in paths else pictures[0]


def _add_regions(found: Annotation, results: list[Any], place: str) -> None:
    """A region may have several results with one id, such as its outline, label and caption."""
    boxed, others = set(), {}
    for index, result in enumerate(results):
        kind, region = member(result, "type", str), str(result.get("id", index))
        if kind.startswith("video"):
            raise video_tracks("Label Studio", "label the frames as pictures")
        value = member(result, "value", dict) if kind.endswith("labels") else {}
        width, height = (number(result.get(k), k, 0) for k in ("original_width", "original_height"))
        if min(width, height) > 0:
            found.size = width, height
        if value.get(kind) and (corners := _corners(value, *found.size)):
            names = map(label_name, member(value, kind, list))
            found.shapes += [Shape(name, corners, place) for name in names]
            boxed.add(region)
        else:
            others[region] = kind
    found.skipped += [kind for region, kind in others.items() if region not in boxed]


def _corners(value: Entry, width: float, height: float) -> Corners | None:
    if "points" in value:
        return bounds(points_of(member(value, "points", list)))
    keys = ("radiusX", "radiusY") if "radiusX" in value else ("width", "height")
    if keys[1] not in value:  # a key point has a width only
        return None
    x, y, across, down = (number(value.get(key), key) for key in ("x", "y", *keys))
    rotation = number(value.get("rotation"), "rotation", 0)
    if rotation and not width:
        raise LabelError("a region is turned, but it has no original_width and original_height")
    aspect = width / height if rotation else 1  # so that both axes have one unit while it turns
    x, across = x * aspect, across * aspect
    if "radiusX" in value:
        left, top, right, bottom = ellipse_bounds((x, y), (across, down), rotation)
    else:
        left, top, right, bottom = turned_bounds((x, y, x + across, y + down), rotation, (x, y))
    return left / aspect, top, right / aspect, bottom
