"""What `detect --draw PATH` means for each input."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from darkcli.cli.options.inputs import Show
from darkcli.cli.options.video import Clip, InputsWithVideo
from darkcli.common.files import File, PathLike, label, note_written
from darkcli.draw.frames import DrawFrame, check_drawing, drawing_frames, drawing_pictures
from darkcli.draw.pictures import DrawingFolder
from darkcli.runtime.inputs.frames import EVERY_FRAME, Frame
from darkcli.runtime.loader import Loader
from darkcli.tools.detect import Detections


class Drawings:
    """The path is one file, or a folder with a drawing for each input."""

    def __init__(
        self, path: str | None, inputs: InputsWithVideo, loader: Loader, labels: bool
    ) -> None:
        self._path, self._loader, self._labels = path, loader, labels
        self._folder = None
        self._has_video = False
        if path and (inputs.many or os.path.isdir(path) or path.endswith(("/", os.sep))):
            self._folder = DrawingFolder(path, inputs.known, inputs.subfolder)
        elif path and inputs.has_frames:
            check_drawing(path, inputs.frames or EVERY_FRAME)

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Say what was written after the results. A cut file's video is, in spite of the error."""
        try:
            yield
        except BaseException:
            if self._has_video:
                note_written(self._path)
            raise
        note_written(self._path)

    def of_picture(self, picture: File | Frame) -> PathLike | None:
        """None for a frame, which is drawn with the others of its clip."""
        if isinstance(picture, Frame):
            return None
        return self._folder.path_for(picture) if self._folder else self._path

    @contextmanager
    def of_clip(self, clip: Clip) -> Iterator[Show[tuple[Detections, bytes | None]]]:
        with self._drawing(clip) as draw:
            yield lambda frame, found: draw(frame, found[0].detections)

    def _drawing(self, clip: Clip) -> AbstractContextManager[DrawFrame]:
        """In a folder, the frames of a picture become pictures, for which PyAV is not needed."""
        folder, source = self._folder, clip.source
        if folder and not clip.is_video:
            return nullcontext(
                drawing_pictures(lambda f: folder.path_for_frame(source, f.number), self._labels)
            )
        path = folder.path_for_video(source) if folder else str(self._path)
        self._loader.files.protect(path, inputs=[label(source)])
        return drawing_frames(path, self._labels, source, self._video_saved)

    def _video_saved(self) -> None:
        self._has_video = True
