"""Drawing on each picture of a data set."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import PurePath

from PIL import Image

from darkcli.common.files import PathLike
from darkcli.common.paths import inner_paths
from darkcli.common.progress import tracked
from darkcli.common.units import plural
from darkcli.draw.pictures import DrawingFolder, open_image, save_picture
from darkcli.errors import DarkcliError, note, warn


def mirroring(paths: Sequence[str], folder: PathLike) -> DrawingFolder:
    """The drawings keep their pictures' names, and the folders in which those differ."""
    inner = dict(zip(paths, inner_paths(paths)))
    return DrawingFolder(os.fspath(folder), paths, lambda path: PurePath(inner[path]).parent)


def draw_each(
    paths: Sequence[str], folder: PathLike, draw: Callable[[str, Image.Image], Image.Image]
) -> None:
    drawings = mirroring(paths, folder)
    unread = []
    for path in tracked(paths, "drawing"):
        try:
            image = open_image(path, bgr=False)
        except DarkcliError as error:
            unread.append(error)
        else:
            save_picture(draw(path, image), drawings.path_for(path))
    if unread and len(unread) == len(paths):
        raise unread[0]
    if unread:
        warn(f"{plural(len(unread), 'picture')} cannot be drawn, such as {unread[0].headline}")
    note(f"drew {plural(len(paths) - len(unread), 'picture')} in {folder}")
