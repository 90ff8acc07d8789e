"""The frames of one video with their boxes, as a video or as pictures."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from darkcli.common.files import File, PathLike
from darkcli.common.machine import require_packages
from darkcli.common.outputs import Outputs
from darkcli.common.wording import option
from darkcli.draw.boxes import draw_detections
from darkcli.draw.pictures import FORMATS, VIDEO_FORMATS, save_picture
from darkcli.errors import DarkcliError
from darkcli.media.frames import Frame
from darkcli.predict.records import Detection

DrawFrame = Callable[[Frame, Sequence[Detection]], None]


def check_drawing(path: PathLike, picked: range) -> None:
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


@contextmanager
def drawing_frames(
    path: PathLike,
    outputs: Outputs,
    labels: bool,
    source: File | bytes,
    saved: Callable[[], None] = lambda: None,
) -> Iterator[DrawFrame]:
    """Into one file, which is written only if the block succeeds. Then `saved` is called.

    If the frames' `source` is a pipe, those so far are kept on Ctrl-C too: that is how a camera's
    stream is ended, and they cannot be had again.
    """
    if Path(path).suffix.lower() not in VIDEO_FORMATS:
        yield drawing_pictures(lambda _: path, outputs, labels)
        return
    require_packages("video", "writing a video")
    from darkcli.draw.video import writing_video

    with ExitStack() as stack:
        encoder = stack.enter_context(writing_video(path, outputs))

        def draw(frame: Frame, found: Sequence[Detection]) -> None:
            time = frame.number if frame.time is None else frame.time  # a second for each page
            encoder.add(draw_detections(frame, found, labels=labels), time, frame.duration or 1)

        try:
            yield draw
        except (KeyboardInterrupt, SystemExit):
            if _is_pipe(source) and encoder.started:
                stack.close()
                saved()
            raise
    saved()


def _is_pipe(source: File | bytes) -> bool:
    if isinstance(source, str | os.PathLike):
        return not os.path.isfile(source)
    return not isinstance(source, bytes) and not source.seekable()


def drawing_pictures(
    path_of: Callable[[Frame], PathLike], outputs: Outputs, labels: bool
) -> DrawFrame:
    def draw(frame: Frame, found: Sequence[Detection]) -> None:
        save_picture(draw_detections(frame, found, labels=labels), path_of(frame), outputs)

    return draw
