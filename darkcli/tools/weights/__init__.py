"""A weights file's header, and the figures of each layer in it."""

from __future__ import annotations

from collections.abc import Sequence

from darkcli.common.arguments import check_number, check_path
from darkcli.common.files import File, PathLike, reading
from darkcli.common.outputs import Outputs
from darkcli.common.wording import plural
from darkcli.darknet.cfg.document import Document
from darkcli.darknet.dialects import ALEXEYAB, DIALECTS
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.darknet.selection import Layers, select_layers
from darkcli.darknet.weights_file import explain_misfit, misfit_error, read_header
from darkcli.draw.maps import first_filters, kernels
from darkcli.draw.pictures import picture_format, save_picture
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, note, warn
from darkcli.model.darknet import DarknetModel
from darkcli.project.locate import ModelFiles
from darkcli.tools.weights.layers import layer_values
from darkcli.tools.weights.records import WeightsInfo


def inspect_weights(
    cfg: File | Document | None = None,
    weights: PathLike | None = None,
    *,
    dialect: str = "auto",
    size: Size = None,
    layers: Layers | None = None,
    small: float = 0.01,
    filters: PathLike | None = None,
    overwrite: bool = False,
) -> WeightsInfo:
    """Look inside a weights file, even one that does not fit. The files are as for `load`.

    Without a cfg there is only the header. Batch-norm scales below `small` count as near zero.
    `filters` is a picture to draw the first convolution's kernels in.
    """
    check_number("small", small, 1)
    check_path("filters", filters, optional=True)
    files = ModelFiles(cfg, weights, dialect=dialect, size=size)
    if not (path := files.weights):
        raise DarkcliError("no weights were given", hint="name a .weights file")
    with reading(path) as file:  # first, so that a missing file is not blamed on the cfg
        network = _network(files, needed=layers is not None or filters is not None)
        followed = network.dialect if network else DIALECTS.get(dialect, ALEXEYAB)
        header, payload = read_header(file, path, followed)
        misfit, rows = None, []
        if network:
            misfit, chosen = (
                explain_misfit(network, header, payload),
                select_layers(network, layers),
            )
            in_place = {index for index in chosen if not misfit or index < misfit.usable}
            rows = list(layer_values(file, header, network, in_place, small))
    if broken := [row for row in rows if row.nan or row.inf]:
        nans = plural(sum(row.nan for row in broken), "NaN")
        infinite = plural(sum(row.inf for row in broken), "infinite value")
        where = f"the first in layer {broken[0].index}"
        warn(f"{path}: the figures leave out {nans} and {infinite}, {where}")
    if filters:
        _draw_filters(files, chosen, filters, overwrite)
    return WeightsInfo(
        cfg=network.document.file if network else None,
        weights=str(path),
        dialect=followed.name,
        bytes=header.size + payload,
        header_bytes=header.size,
        version=header.version,
        seen=header.seen,
        iterations=network.net.iterations(header.seen) if network else None,
        values=payload // 4,
        fits=not misfit if network else None,
        layers=rows,
        misfit=misfit_error(network, misfit, path) if network and misfit else None,
        backbone=bool(misfit and misfit.backbone),
        batch=network.net.images_per_iteration if network else None,
        max_batches=network.net.max_batches if network else None,
    )


def _network(files: ModelFiles, needed: bool) -> Network | None:
    """None if no cfg was given and none can be found, since the header can do without."""
    try:
        return files.network
    except DarkcliError as error:
        if needed or files.given_cfg:
            raise
        note(f"showing only the header, because {error.headline}")
        return None


def _draw_filters(
    files: ModelFiles, layers: Sequence[int], path: PathLike, overwrite: bool
) -> None:
    picture_format(path)
    outputs = Outputs(files.paths(), overwrite)
    slot = first_filters(files.network, layers)
    stored = DarknetModel(files, Settings()).read(slot.layer).view(slot)
    save_picture(kernels(files.network.layers[slot.layer], stored), path, outputs)
    note(f"wrote the filters of layer {slot.layer} to {path}")
