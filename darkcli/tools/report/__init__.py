"""One self-contained HTML page about a model. Python gathers the facts, and the page draws them."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from darkcli.batch import Workers
from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import File, PathLike, label, path_of
from darkcli.common.outputs import Outputs
from darkcli.common.records import NOT_IN_JSON
from darkcli.common.wording import bytes_text, command, option
from darkcli.darknet.about import AboutModel
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import needs_cfg
from darkcli.dataset.records import Dataset
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.media.sources import Source
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.project.kinds import kind_of
from darkcli.project.record import DatasetSource
from darkcli.tools.evaluate.checkpoints import find_checkpoints
from darkcli.tools.evaluate.scoring import refuse
from darkcli.tools.report.contents import LARGEST, Contents
from darkcli.tools.report.scores import Request


@dataclass(kw_only=True)
class Report(AboutModel):
    output: str
    bytes: int
    failures: list[DarkcliError] = field(metadata=NOT_IN_JSON)  # of what the page lacks


def report(
    model: Model | PathLike,
    output: File,
    picture: Source | None = None,
    *,
    data: PathLike | None = None,
    fit: str | None = None,
    layout: str | None = None,
    bgr: bool = False,
    dataset: DatasetSource | Dataset | None = None,
    checkpoints: PathLike | Iterable[PathLike] | None = None,
    sizes: Iterable[Size] | None = None,
    labels: PathLike | None = None,
    split: str | None = None,
    metric: str | None = None,
    iou: float | None = None,
    points: int | None = None,
    thresh: float | None = None,
    top: int | None = None,
    tile: int | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
) -> Report:
    """Write the page. With a `picture` it also has predictions, heatmaps and feature maps.

    With a `dataset` it has the scores too. That and the parameters after it are as for
    `rank_checkpoints`, and the rest of the page is then about the best checkpoint.

    Its findings cover the model's files, and the .data file `data` if that is not one of them.
    A model that cannot run still gets a page, which says why, as do a warning and `failures`.
    """
    check_path("output", output, stream=True)
    check_path("data", data, optional=True)
    model, request = as_darknet(model), None
    rules = {"metric": metric, "iou": iou, "points": points, "thresh": thresh, "top": top}
    if dataset is None:
        why = f"is for scoring, which needs {option('dataset', flag='--eval')}"
        refuse(why, checkpoints=checkpoints, sizes=sizes, labels=labels, split=split, **rules)
        refuse(why, tile=tile, jobs=jobs, executor=executor)
        model = model.or_random()
    else:
        paths = None if checkpoints is None else find_checkpoints(checkpoints)
        for path in filter(is_exported, paths or []):
            raise needs_cfg(path, command("report"))
        sizes = None if sizes is None else as_list("sizes", sizes, "a list, such as [320, 416]")
        choices = {**rules, "fit": fit, "tile": tile, "workers": Workers(jobs, executor)}
        request = Request(dataset, labels, split, paths, sizes, choices)
    feed = None if picture is None else model.feed(picture, fit, layout, bgr)
    if data is None:
        given = map(path_of, (model.given_names, dataset))
        data = next((path for path in given if path and kind_of(path) == "data"), None)

    contents = Contents(model, request, data)
    outputs = Outputs([*model.paths(), picture, *contents.files()], overwrite)
    outputs.claim(output)
    with outputs.open(output) as file:  # first, so that a path that will not do costs no long run
        page = contents.page(feed)
        file.write(page)
    if path_of(output):
        note(f"wrote {output} ({bytes_text(len(page))})")
    if len(page) > LARGEST:
        warn(f"the page is over {bytes_text(LARGEST)}, because the network has so many layers")
    about = contents.model.about()
    return Report(**about, output=label(output), bytes=len(page), failures=contents.failures)
