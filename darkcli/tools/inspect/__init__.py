"""The verdict on a project, and what to do next. All analysis is that of the other tools.

`parts` runs them, `facts` puts their results into words, and `fixing` and `steps` into steps.
"""

from __future__ import annotations

import os

from darkcli.common.arguments import check_path
from darkcli.common.files import PathLike, is_missing, path_of
from darkcli.darknet.gpu_memory import gpu_bytes
from darkcli.dataset.thumbnails import remembering_thumbnails
from darkcli.errors import DarkcliError, collecting_remarks
from darkcli.project.choosing import choose_project
from darkcli.tools.check.grouping import group_diagnostics
from darkcli.tools.inspect.facts import facts, verdict
from darkcli.tools.inspect.parts import Parts
from darkcli.tools.inspect.records import BestCheckpoint, Inspection
from darkcli.tools.inspect.steps import next_steps


def inspect_project(
    folder: PathLike = ".",
    *,
    cfg: PathLike | None = None,
    data: PathLike | None = None,
    gpu: int | str | None = None,
    sample: bool = True,
) -> Inspection:
    """Check the project in a folder, count its pictures, read its log and score its checkpoints.

    `cfg` and `data` choose among several projects, and `gpu` is as for `check`. Of a large project
    only a sample is scored, unless `sample` is False. It writes nothing. A part that fails does not
    raise, but is among the `diagnostics`.
    """
    check_path("folder", folder)
    for name, path in {"folder": folder, "cfg": cfg, "data": data}.items():
        check_path(name, path, optional=True)
        if path is not None and is_missing(path):
            raise DarkcliError("there is no such file or folder", file=path)
    if not os.path.isdir(folder):
        raise DarkcliError("it is not a folder", hint="name the project's folder", file=folder)
    if gpu is not None:
        gpu_bytes(gpu)  # refused now, and not as a part that failed
    with collecting_remarks(), remembering_thumbnails():  # remarks would repeat the verdict
        choice = choose_project(os.path.normpath(folder), path_of(cfg), path_of(data))
        parts = Parts(choice, gpu)
        parts.complete(sample)
    if not (any(choice.files[:3]) or parts.dataset or parts.log or parts.failures):
        message = "it has no cfg, .data file, weights, log or pictures"
        raise DarkcliError(message, hint="name the project's folder", file=folder)
    return inspection_of(parts)


def inspection_of(parts: Parts) -> Inspection:
    """The verdict from parts that have been run."""
    with collecting_remarks():
        diagnostics = parts.diagnostics()
        groups = group_diagnostics(diagnostics)
        return Inspection(
            folder=parts.choice.folder,
            verdict=verdict(parts, groups),
            facts=facts(parts),
            cfg=parts.files.cfg,
            data=parts.files.data,
            checkpoints=parts.checkpoints,
            log=parts.log.file if parts.log else None,
            splits=parts.dataset.splits if parts.dataset else [],
            diagnostics=diagnostics,
            best=_best_checkpoint(parts),
            next_steps=next_steps(parts, groups),
        )


def _best_checkpoint(parts: Parts) -> BestCheckpoint | None:
    if not ((best := parts.best) and best.weights):
        return None
    return BestCheckpoint(
        weights=best.weights,
        map=None if best.metric == "top" else best.score,
        top1=best.score if best.metric == "top" else None,
        thresh=best.best.thresh if best.best else None,
        pictures=best.pictures,
        leaked=best.leaked,
        significant=best.lead.significant if best.lead else None,
        sample=parts.sample,
    )
