"""Detecting in videos and in many inputs, and the drawings and labels that are written for each."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePath
from typing import cast

from PIL import Image

from darkcli.batch import Result, Workers
from darkcli.batch.inputs import Input, Inputs, is_a_video
from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike, label
from darkcli.common.machine import require_packages
from darkcli.common.outputs import Outputs, note_written
from darkcli.common.wording import option
from darkcli.darknet.cfg.sidecars import name_line, names_bytes
from darkcli.draw.boxes import draw_detections
from darkcli.draw.folders import DrawingFolder, OutputFolder, drawing_name
from darkcli.draw.pictures import FORMATS, VIDEO_FORMATS, save_picture
from darkcli.errors import ConflictError, DarkcliError, InputError, blaming_the_input
from darkcli.media.frames import EVERY_FRAME, Frame, Frames, frame_stem, picked_frames
from darkcli.media.sources import Source, file_of
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.predict.classes import Classes
from darkcli.predict.formats import yolo_labels
from darkcli.predict.records import NMS, THRESH
from darkcli.predict.thresholds import Thresh
from darkcli.project.names import name_of, read_class_names
from darkcli.tools.detect import Detecting, Detections, Drawn, plan_detecting

AddFrame = Callable[[Frame, Image.Image], None]
_NAMES_FILE = "classes.txt"


def detect_video(
    model: Model | PathLike,
    video: File | bytes,
    *,
    frames: Frames = None,
    thresh: Thresh = THRESH,
    nms: float = NMS,
    agnostic_nms: bool = False,
    classes: Classes = None,
    fit: str | None = None,
    tile: int | None = None,
    draw: PathLike | None = None,
    labels: bool = True,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Generator[Detections, None, None]:
    """What `detect` gives for each frame, lazily. `video` and `frames` are as for `read_frames`.

    `draw` is a video to write with the boxes. It appears once the last result has been taken, and
    not if the loop is left early. A cut file gives and draws its good frames, and then raises
    `InputError`. `jobs` and `executor` are as for `Model.detect_many`.
    """
    check_path("draw", draw, optional=True)
    if not isinstance(video, bytes):
        check_path("video", video, stream=True)
    inputs, workers = Inputs([video], picked_frames(frames)), Workers(jobs, executor)
    model = as_model(model, reuse=True).for_job(inputs.count, executor, tile)
    detecting = plan_detecting(
        model, thresh, nms, classes, tile, fit, labels=labels, agnostic_nms=agnostic_nms
    )
    files = DetectFiles(model, detecting, inputs, Outputs([*model.paths(), video], overwrite), draw)

    def results() -> Generator[Detections, None, None]:
        with closing(inputs.run(model, files.work, workers)) as batch:
            for source, of_frames in batch:
                with files.saving(source) as save:
                    for result in of_frames:
                        yield save(result)

    return results()


class DetectFiles:
    """`draw` is one file, or `into_folder` a folder with a drawing for each input.

    `labels` is a folder. `on_label` is told of each label file in it, once that is sure to stay.
    """

    def __init__(
        self,
        model: Model,
        detecting: Detecting,
        inputs: Inputs,
        outputs: Outputs,
        draw: PathLike | None,
        into_folder: bool = False,
        labels: PathLike | None = None,
        on_label: Callable[[Path], None] = lambda _: None,
    ) -> None:
        self.work = partial(_detect, detecting, draw, into_folder)
        self._outputs, self._draw, self._with_text = outputs, draw, detecting.labels
        self._labels = OutputFolder(labels, outputs, inputs.subfolder) if labels else None
        self._drawings = None
        if draw and into_folder:
            self._drawings = DrawingFolder(draw, outputs, inputs.subfolder)
            videos = set(map(_name, inputs.videos))
            pictures = [] if inputs.frames else map(_name, inputs.known)
            self._drawings.claim((name for name in pictures if name not in videos), videos)
        elif draw:
            if inputs.has_frames:
                _check_drawing(draw, inputs.frames or EVERY_FRAME)
            outputs.claim(draw)
        # Whether labels, or the drawings of frames, conflict with what is there shows only later.
        unclaimed = [labels, draw if inputs.frames else None]
        may_conflict = not outputs.overwrite and any(map(_has_files, unclaimed))
        self._waits = may_conflict and inputs.arriving is None
        self._waiting_labels: list[Path] = []
        self._on_label, self._has_video = on_label, False
        self._model = model
        self._names_files: set[Path] = set()  # that have been seen to

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around all inputs, so that a conflict leaves no file. Then it says what was written."""
        try:
            with self._outputs.together(keep_partial=True) if self._waits else nullcontext():
                yield
        except ConflictError:
            self._waiting_labels.clear()
            raise
        except BaseException:
            if self._has_video:
                note_written(self._draw)
            raise
        finally:
            for path in self._waiting_labels:
                self._on_label(path)
        note_written(self._draw)

    @contextmanager
    def saving(self, source: Input) -> Iterator[Callable[[Result[Drawn]], Detections]]:
        """Around one input. It yields the function that takes a result, and writes its files."""
        self._outputs.add_inputs([source] if self._draw else [])
        add_frame: AddFrame | None = None

        def save(result: Result[Drawn]) -> Detections:
            nonlocal add_frame
            found, drawing = result.get()
            if drawing:
                self._save_drawing(_name(source), drawing)
            elif self._draw:
                frame = cast(Frame, result.source)
                add_frame = add_frame or stack.enter_context(self._drawing_frames(source))
                add_frame(frame, draw_detections(frame, found, labels=self._with_text))
            if self._labels:
                self._save_labels(self._labels, _name(source), found)
            return found

        with ExitStack() as stack:
            yield save

    def _save_drawing(self, name: str, drawing: bytes) -> None:
        if self._drawings:
            self._drawings.write(self._drawings.path_for(name), drawing)
        elif self._draw:
            with blaming_the_input():
                self._outputs.write(self._draw, drawing)

    def _save_labels(self, folder: OutputFolder, name: str, found: Detections) -> None:
        stem = PurePath("stdin" if name == "-" else name).stem
        if found.frame is not None:
            stem = frame_stem(name, found.frame)
        path = folder.place(name, f"{stem}.txt")
        if path.name == _NAMES_FILE:
            raise InputError("it is the file of class names", hint=f"rename {name}", file=path)
        names_file = path.with_name(_NAMES_FILE)
        names = None if names_file in self._names_files else self._names_for(names_file)
        folder.write(path, yolo_labels(found.detections, found.width, found.height).encode())
        if names:
            folder.write(names_file, names)
        self._names_files.add(names_file)
        if self._waits:
            self._waiting_labels.append(path)
        else:
            self._on_label(path)

    def _names_for(self, path: Path) -> bytes | None:
        """LabelImg needs them beside the labels. A file that numbers the classes alike stays."""
        model = self._model
        classes = range(model.network.classes or 0)
        names = tuple(name_line(name_of(model.names, c), c) for c in classes)
        there = read_class_names(path).names if path.is_file() else ()
        if not any(model.names) or there[: len(names)] == names:
            return None
        if there and not self._outputs.overwrite:
            message = "it has other classes than the model, so the new labels would be misread"
            hint = f"choose another folder, or replace it with {option('overwrite', True)}"
            raise ConflictError(message, hint=hint, file=path)
        return names_bytes(names, [model.names_path])

    @contextmanager
    def _drawing_frames(self, source: Input) -> Iterator[AddFrame]:
        """In a folder, the frames of a picture become pictures, for which PyAV is not needed."""
        folder, name, outputs = self._drawings, _name(source), self._outputs
        path = folder.path_for_video(name) if folder else Path(self._draw or "")
        if folder:
            outputs.make_folder(path.parent)
        if folder and not is_a_video(source):
            path_for = partial(folder.path_for_frame, name)
            yield lambda frame, image: save_picture(image, path_for(frame.number), outputs)
        elif path.suffix.lower() in FORMATS:
            yield lambda _, image: save_picture(image, path, outputs)
        else:
            with self._drawing_video(path, source) as add_frame:
                yield add_frame

    @contextmanager
    def _drawing_video(self, path: Path, source: Input) -> Iterator[AddFrame]:
        """The frames so far are kept if the input fails, or on Ctrl-C if it is a pipe.

        That is how a camera's stream is ended, and its frames cannot be had again.
        """
        from darkcli.draw.video import writing_video

        self._outputs.claim(path)
        with ExitStack() as stack:
            encoder = stack.enter_context(writing_video(path, self._outputs))
            try:
                yield encoder.add
            except (InputError, KeyboardInterrupt, SystemExit) as error:
                if encoder.started and (isinstance(error, InputError) or _is_pipe(source)):
                    stack.close()
                    self._has_video = True
                raise
        self._has_video = True


def _detect(
    detecting: Detecting, draw: PathLike | None, into_folder: bool, model: Model, picture: Source
) -> Drawn:
    """A worker draws a picture, but not a frame, whose drawing is part of a video."""
    if isinstance(picture, Frame):
        draw = None
    elif draw and into_folder:
        draw = drawing_name(str(file_of(picture)))
    return detecting.run(model, picture, draw)


def _check_drawing(path: PathLike, picked: range) -> None:
    """Whether a file of this name can hold the picked frames."""
    suffix = Path(path).suffix.lower()
    if suffix in VIDEO_FORMATS:
        require_packages("video", "writing a video")
    elif suffix not in FORMATS:
        hint = f"end its name in one of {', '.join(VIDEO_FORMATS)}"
        raise DarkcliError("this is no kind of video that darkcli writes", hint=hint, file=path)
    elif len(picked) > 1:
        hint = f"name a video, such as out.mp4, or pick one frame, as with {option('frames', 12)}"
        raise DarkcliError("a picture cannot hold several frames", hint=hint, file=path)


def _name(source: Input) -> str:
    return "video" if isinstance(source, bytes) else label(source)


def _is_pipe(source: Input) -> bool:
    if isinstance(source, str | os.PathLike):
        return not os.path.isfile(source)
    return not isinstance(source, bytes) and not source.seekable()


def _has_files(folder: PathLike | None) -> bool:
    return bool(folder and os.path.isdir(folder) and os.listdir(folder))
