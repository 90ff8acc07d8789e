"""CVAT's XML for images: one file for a job, a task or a project, with shapes in pixels."""

from __future__ import annotations

from darkcli.darknet.cfg.sidecars import Names, one_line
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
from darkcli.dataset.classes import at
from darkcli.dataset.documents import Element, number

_WITHOUT_AREA = ("tag", "points", "polyline", "skeleton", "cuboid")


def read_cvat(root: Element, path: str) -> list[Annotation]:
    for track in root.every("track"):
        with at(path, track.line):
            raise video_tracks("CVAT", 'export the task as "CVAT for images", with its frames')
    images, classes = root.every("image"), _classes(root)
    found = [_image(image, classes, path) for image in images]
    subsets = [image.attributes.get("subset", "default") for image in images]
    if len(set(subsets)) > 1:  # each has a folder of its own
        for annotation, subset in zip(found, subsets):
            annotation.picture = f"{subset}/{annotation.picture}"
    return found


def _classes(root: Element) -> Names:
    owners = (owner for meta in root.every("meta") for owner in meta.children)
    labels = (label for owner in owners for own in owner.every("labels") for label in own.children)
    names = (one_line(own.text("name")) for own in labels if own.text("type") not in _WITHOUT_AREA)
    return tuple(dict.fromkeys(filter(None, names)))


def _image(image: Element, classes: Names, path: str) -> Annotation:
    with at(path, image.line):
        width, height = (number(image.attributes.get(key), key, 0) for key in ("width", "height"))
    found = Annotation(path, image.attributes.get("name", ""), (width, height), classes=classes)
    for element in image.children:
        with at(path, element.line):
            if not element.attributes.get("label"):
                found.skipped.append(f"{element.tag} without a label")
            elif corners := _corners(element):
                marks = {own.attributes.get("name"): own.text() for own in element.children}
                name = label_name(element.attributes["label"])
                difficult = marks.get("difficult", "").lower() in ("true", "1")
                found.shapes.append(Shape(name, corners, element.line, difficult))
            else:
                found.skipped.append(element.tag)
    return found


def _corners(element: Element) -> Corners | None:
    def numbers(*keys: str) -> list[float]:
        return [number(element.attributes.get(key), key) for key in keys]

    rotation = number(element.attributes.get("rotation"), "rotation", 0)
    if element.tag == "box":
        left, top, right, bottom = corners = numbers("xtl", "ytl", "xbr", "ybr")
        return turned_bounds(corners, rotation, ((left + right) / 2, (top + bottom) / 2))
    if element.tag == "polygon":
        pairs = element.attributes.get("points", "").split(";")
        return bounds(points_of([pair.split(",") for pair in pairs]))
    if element.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        return ellipse_bounds((x, y), (rx, ry), rotation)
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return left, top, left + width, top + height
    return None
