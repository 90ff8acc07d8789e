"""Folders with a file for each input: its drawing, or its labels."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from PIL import Image

from darkcli.common.files import PathLike
from darkcli.common.outputs import Outputs
from darkcli.common.paths import inner_paths
from darkcli.common.progress import tracked
from darkcli.common.wording import plural
from darkcli.draw.pictures import FORMATS, VIDEO_FORMATS, open_image, save_picture
from darkcli.errors import ConflictError, DarkcliError, InputError, blaming_the_input, note, warn
from darkcli.media.frames import frame_stem


class OutputFolder:
    """Names the file of each input, inside its `subfolder_of`. No two inputs get the same."""

    def __init__(
        self, folder: PathLike, outputs: Outputs, subfolder_of: Callable[[str], PurePath]
    ) -> None:
        self.folder, self.outputs, self._subfolder_of = Path(folder), outputs, subfolder_of
        self._owners: dict[Path, str] = {}
        outputs.claim_folder(folder)

    def place(self, name: str, file_name: str) -> Path:
        path = self.folder / self._subfolder_of(name) / file_name
        if self._owners.setdefault(path, name) != name:
            message = f"it is already taken for {self._owners[path]}"
            raise InputError(message, hint=f"rename {name}", file=path)
        return path

    def write(self, path: Path, data: bytes) -> None:
        with blaming_the_input():
            self.outputs.make_folder(path.parent)
            self.outputs.write(path, data)


class DrawingFolder(OutputFolder):
    """Where the drawings of many inputs go, which is never among those inputs."""

    def __init__(
        self, folder: PathLike, outputs: Outputs, subfolder_of: Callable[[str], PurePath]
    ) -> None:
        if Path(folder).suffix.lower() in FORMATS | VIDEO_FORMATS and not os.path.isdir(folder):
            message = "with many inputs, the drawings need a folder"
            raise DarkcliError(message, hint="name one, such as drawn/", file=folder)
        super().__init__(folder, outputs, subfolder_of)

    def claim(self, pictures: Iterable[str], videos: Iterable[str] = ()) -> None:
        """Refuse now if the drawing of any of these would replace a file that has to stay."""
        for names, path_for in (pictures, self.path_for), (videos, self.path_for_video):
            for name in names:
                with suppress(InputError):  # which is that input's alone, and comes at its turn
                    self.outputs.claim(path_for(name))

    def path_for(self, picture: str) -> Path:
        return self.place(picture, drawing_name(picture))

    def path_for_video(self, video: str) -> Path:
        return self.place(video, _named(video, ".mp4"))

    def path_for_frame(self, picture: str, number: int) -> Path:
        return self.place(picture, f"{frame_stem(picture, number)}.png")

    def place(self, name: str, file_name: str) -> Path:
        path = super().place(name, file_name)
        if os.path.lexists(name) and path.parent.resolve() == Path(name).parent.resolve():
            message = "its drawing would be written over it, or among the inputs"
            raise ConflictError(message, hint="draw into another folder", file=name)
        return path


def drawing_name(picture: str) -> str:
    return _named(picture, ".png", ".jpg", ".jpeg")


def _named(source: str, *kinds: str) -> str:
    """The input's own name if that is of one of the `kinds`, and else with the first added."""
    path = PurePath("stdin" if source == "-" else source)
    return path.name if path.suffix.lower() in kinds else path.name + kinds[0]


def mirroring(paths: Sequence[str], folder: PathLike, outputs: Outputs) -> DrawingFolder:
    """A data set's drawings keep their pictures' names, and the folders in which those differ."""
    inner = dict(zip(paths, inner_paths(paths)))
    drawings = DrawingFolder(folder, outputs, lambda path: PurePath(inner[path]).parent)
    for path in paths:
        outputs.claim(drawings.path_for(path))
    return drawings


def draw_each(
    paths: Sequence[str], drawings: DrawingFolder, draw: Callable[[str, Image.Image], Image.Image]
) -> None:
    unread = []
    for path in tracked(paths, "drawing"):
        try:
            image = open_image(path, bgr=False)
        except DarkcliError as error:
            unread.append(error)
            continue
        target = drawings.path_for(path)
        drawings.outputs.make_folder(target.parent)
        save_picture(draw(path, image), target, drawings.outputs)
    if unread and len(unread) == len(paths):
        raise unread[0]
    if unread:
        warn(f"{plural(len(unread), 'picture')} cannot be drawn, such as {unread[0].headline}")
    note(f"drew {plural(len(paths) - len(unread), 'picture')} in {drawings.folder}")
