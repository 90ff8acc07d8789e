"""The pictures with their labels drawn on them."""

from __future__ import annotations

import os
from pathlib import PurePath

from darkcli.common.files import PathLike
from darkcli.common.progress import tracked
from darkcli.common.units import plural
from darkcli.darknet.companions import Names
from darkcli.dataset.coco_writing import inner_paths
from darkcli.dataset.records import Dataset, LabelledPicture
from darkcli.draw.boxes import draw_marks
from darkcli.draw.colours import class_colour
from darkcli.draw.labels import Mark
from darkcli.draw.pictures import DrawingFolder, open_image, save_picture
from darkcli.errors import DarkcliError, note, warn
from darkcli.predict.boxes import in_pixels

_GREY = (150, 150, 150)


def draw_dataset(dataset: Dataset, folder: PathLike) -> None:
    """The drawings keep their pictures' names, and the folders in which those differ."""
    pictures = {picture.path: picture for split in dataset.splits for picture in split.pictures}
    inner = dict(zip(pictures, inner_paths(list(pictures))))
    drawings = DrawingFolder(os.fspath(folder), pictures, lambda path: PurePath(inner[path]).parent)
    unread = []
    for path, picture in tracked(list(pictures.items()), "drawing"):
        try:
            image = open_image(path, bgr=False)
        except DarkcliError as error:
            unread.append(error)
            continue
        marks = _marks(picture, dataset.names, (image.height, image.width))
        save_picture(draw_marks(image, marks), drawings.path_for(path))
    if len(unread) == len(pictures):
        raise unread[0]
    if unread:
        warn(f"{plural(len(unread), 'picture')} cannot be drawn, such as {unread[0].headline}")
    note(f"drew {plural(len(pictures) - len(unread), 'picture')} in {folder}")


def _marks(picture: LabelledPicture, names: Names, area: tuple[int, int]) -> list[Mark]:
    """Difficult objects and crowds are grey, and lie under the others."""
    marks, ignored = [], []
    for row, (x1, y1, x2, y2) in enumerate(in_pixels(picture.boxes, area).tolist()):
        class_id, corners = int(picture.class_ids[row]), (x1, y1, x2, y2)
        name = (names[class_id] or str(class_id))[:40]
        if picture.crowd[row] or picture.difficult[row]:
            kind = "crowd" if picture.crowd[row] else "difficult"
            ignored.append(Mark(corners, f"{name} ({kind})", _GREY, kind))
        else:
            marks.append(Mark(corners, name, class_colour(class_id), name))
    return marks + ignored
