"""The objects in each frame of a video, and the video with their boxes."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import cast

from darkcli.batch import spread
from darkcli.batch.planning import Spreading
from darkcli.batch.tasks import Task
from darkcli.common.arguments import check_path
from darkcli.common.files import File, PathLike
from darkcli.common.outputs import Outputs
from darkcli.draw.frames import check_drawing, drawing_frames
from darkcli.errors import InputError
from darkcli.media.frames import Frame, Frames, picked_frames
from darkcli.media.reading_frames import read_frames
from darkcli.model import Model, load, loader_of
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
    loader = loader_of(load(model) if isinstance(model, str | os.PathLike) else model)
    spreading = Spreading(jobs, executor).checked()
    detecting = plan_detecting(loader, thresh, nms, classes, tile, None, None)._replace(fit=fit)
    work = detecting.work_for(None)
    decoded = read_frames(video, frames, max_memory=loader.settings.max_memory)
    outputs = Outputs([*loader.files.paths(), video], overwrite)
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
        loader.runner().memory.clear()
        turns = spread(loader, (Task(work, frame) for frame in good_frames()), None, spreading)
        with closing(decoded), closing(turns), ExitStack() as stack:
            draw_frame = None
            for task, result in turns:
                found, _ = result()
                if draw:
                    draw_frame = draw_frame or stack.enter_context(
                        drawing_frames(draw, outputs, labels, video)
                    )
                    draw_frame(cast(Frame, task.source), found.detections)
                yield found
        if faults:
            raise faults[0]

    return results()
