"""The files that `detect` writes for each input: its drawing, and its labels."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePath

from darkcli.cli.options.inputs import Show
from darkcli.cli.options.video import Clip, InputsWithVideo
from darkcli.cli.render.output import say
from darkcli.common.files import File, PathLike, label
from darkcli.common.outputs import Outputs, note_written
from darkcli.draw.folders import DrawingFolder, OutputFolder
from darkcli.draw.frames import DrawFrame, check_drawing, drawing_frames, drawing_pictures
from darkcli.errors import ConflictError, blaming_the_input
from darkcli.media.frames import EVERY_FRAME, Frame, frame_stem
from darkcli.predict.formats import yolo_labels
from darkcli.tools.detect import Detections


class DetectFiles:
    """`draw` is one file, or a folder with a drawing for each input. `labels` is a folder."""

    def __init__(
        self,
        inputs: InputsWithVideo,
        outputs: Outputs,
        draw: str | None,
        labels: str | None,
        with_text: bool,
    ) -> None:
        self._outputs, self._draw, self._with_text = outputs, draw, with_text
        self._labels = OutputFolder(labels, outputs, inputs.subfolder) if labels else None
        self._drawings = None
        self._has_video = False
        if draw and (inputs.many or os.path.isdir(draw) or draw.endswith(("/", os.sep))):
            self._drawings = DrawingFolder(draw, outputs, inputs.subfolder)
            videos = set(map(label, inputs.videos))
            pictures = [] if inputs.frames else [n for n in inputs.known if n not in videos]
            self._drawings.claim(pictures, videos)
        elif draw:
            if inputs.has_frames:
                check_drawing(draw, inputs.frames or EVERY_FRAME)
            outputs.claim(draw)
        # Whether labels, or the drawings of frames, conflict with what is there shows only later.
        unknown = [labels, draw if inputs.frames else None]
        self._waits = not (outputs.overwrite or inputs.streams) and any(map(_has_files, unknown))
        self._unsaid: list[Path] = []

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Say what was written after the results. A cut file's video is, in spite of the error."""
        try:
            with self._outputs.together(keep_partial=True) if self._waits else nullcontext():
                yield
        except ConflictError:
            self._unsaid.clear()
            raise
        except BaseException:
            if self._has_video:
                note_written(self._draw)
            raise
        finally:
            self._say_labels()
        note_written(self._draw)

    def drawing_of(self, picture: File | Frame) -> PathLike | None:
        """None for a frame, which is drawn with the others of its clip."""
        if isinstance(picture, Frame):
            return None
        self._outputs.add_inputs([picture] if self._draw else [])
        return self._drawings.path_for(label(picture)) if self._drawings else self._draw

    def save(self, picture: File | Frame, result: Detections, drawing: bytes | None) -> None:
        if drawing and (path := self.drawing_of(picture)):
            with blaming_the_input():
                if self._drawings:
                    self._outputs.make_folder(Path(path).parent)
                self._outputs.write(path, drawing)
        if self._labels:
            name = "stdin" if result.input == "-" else str(result.input)
            stem = PurePath(name).stem if result.frame is None else frame_stem(name, result.frame)
            path = self._labels.place(name, f"{stem}.txt")
            text = yolo_labels(result.detections, result.width, result.height)
            self._labels.write(path, text.encode())
            self._unsaid.append(path)
            if not self._waits:
                self._say_labels()

    def _say_labels(self) -> None:
        for path in self._unsaid:
            say(path)
        self._unsaid.clear()

    @contextmanager
    def of_clip(self, clip: Clip) -> Iterator[Show[tuple[Detections, bytes | None]]]:
        with self._drawing(clip) as draw:
            yield lambda frame, found: draw(frame, found[0].detections)

    def _drawing(self, clip: Clip) -> AbstractContextManager[DrawFrame]:
        """In a folder, the frames of a picture become pictures, for which PyAV is not needed."""
        folder, name, outputs = self._drawings, label(clip.source), self._outputs
        outputs.add_inputs([clip.source])
        path: PathLike = str(self._draw)
        if folder:
            path = folder.path_for_video(name)
            outputs.make_folder(path.parent)
        if folder and not clip.is_video:
            return nullcontext(
                drawing_pictures(
                    lambda frame: folder.path_for_frame(name, frame.number),
                    outputs,
                    self._with_text,
                )
            )
        outputs.claim(path)
        return drawing_frames(path, outputs, self._with_text, clip.source, self._video_saved)

    def _video_saved(self) -> None:
        self._has_video = True


def _has_files(folder: str | None) -> bool:
    return bool(folder and os.path.isdir(folder) and os.listdir(folder))
