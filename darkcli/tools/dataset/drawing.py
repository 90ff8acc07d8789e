"""Pictures with their labels drawn."""

from __future__ import annotations

from PIL import Image

from darkcli.darknet.cfg.sidecars import Names
from darkcli.dataset.records import Dataset, LabelledPicture
from darkcli.draw.boxes import Mark, class_colour, draw_marks
from darkcli.draw.folders import DrawingFolder, draw_each
from darkcli.predict.boxes import in_pixels

_GREY = (150, 150, 150)


def draw_dataset(dataset: Dataset, folder: DrawingFolder) -> None:
    pictures = {picture.path: picture for picture in dataset.pictures}

    def draw(path: str, image: Image.Image) -> Image.Image:
        return draw_marks(image, _marks(pictures[path], dataset.names, (image.height, image.width)))

    draw_each(list(pictures), folder, draw)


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
