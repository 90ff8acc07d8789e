"""The objects in each frame of a video, and the video with their boxes."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import cast

from darkcli.batch import Workers, run_batch
from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike
from darkcli.common.outputs import Outputs
from darkcli.draw.frames import check_drawing, drawing_frames
from darkcli.errors import InputError
from darkcli.media.frames import Frame, Frames, picked_frames
from darkcli.media.reading_frames import read_frames
from darkcli.model import as_model
from darkcli.model.base import Model
from darkcli.predict.classes import Classes
from darkcli.predict.records import NMS, THRESH
from darkcli.tools.detect import Detections, plan_detecting


def detect_video(
    model: Model | PathLike,
    video: File | bytes,
    *,
    frames: Frames = None,
    thresh: float = THRESH,
    nms: float = NMS,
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
    model = as_model(model, reuse=True)
    workers = Workers(jobs, executor)
    detecting = plan_detecting(model, thresh, nms, classes, tile, None, None)._replace(fit=fit)
    work = detecting.work_for(None)
    decoded = read_frames(video, frames, max_memory=model.settings.max_memory)
    outputs = Outputs([*model.paths(), video], overwrite)
    if draw:
        check_drawing(draw, picked_frames(frames))
        outputs.claim(draw)
    faults: list[InputError] = []

    def good_frames() -> Iterator[Frame]:
        try:
            yield from decoded
        except InputError as error:
            faults.append(error)

    def results() -> Generator[Detections, None, None]:
        model.reset()
        batch = run_batch([model], work, good_frames(), workers)
        with closing(decoded), closing(batch), ExitStack() as stack:
            draw_frame = None
            for result in batch:
                found, _ = result.get()
                if draw:
                    draw_frame = draw_frame or stack.enter_context(
                        drawing_frames(draw, outputs, labels, video)
                    )
                    draw_frame(cast(Frame, result.source), found.detections)
                yield found
        if faults:
            raise faults[0]

    return results()
