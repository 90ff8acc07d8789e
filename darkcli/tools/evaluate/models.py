"""The models that a ranking runs: each checkpoint at each size, and each exported file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from darkcli.common.arguments import as_list
from darkcli.common.wording import plural
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import Signature
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.model import as_darknet
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.model.exported import ExportedModel
from darkcli.project.locate import ModelFiles, cfg_named_like


def models_to_rank(
    base: Model, paths: list[str] | None, sizes: Iterable[Size] | None
) -> Iterator[Model]:
    """All that cannot be ranked is refused now, before any run. The models then come one at a
    time, since each keeps its weights once it has run. Without `paths`, the base is the model.
    """
    wanted = [] if sizes is None else as_list("sizes", sizes, "a list, such as [320, (608, 352)]")
    weights = [path for path in paths or () if not is_exported(path)]
    exported = list(filter(is_exported, paths or ()))
    darknet = base if isinstance(base, DarknetModel) else None
    if paths is None:
        base.require_weights()
        exported = [] if darknet else [base.network.file]
    elif weights and not darknet:
        message = "an exported file has no cfg that these weights could be run with"
        raise DarkcliError(message, hint="give their cfg as the model", file=weights[0])
    elif weights and darknet and not darknet.files.given_cfg:
        _warn_of_other_cfgs(darknet.files, weights)
    has_weights = bool(weights) or not exported
    sized = _at_sizes(darknet.files, wanted) if darknet and has_weights else []
    for path in exported:
        model = _exported(base, path)
        _require_alike(model, base)
        for size in [] if has_weights else wanted:
            model.require_as_exported("auto", size)
    if exported and has_weights and wanted:
        note("an exported file has a fixed size, so only the weights are run at other sizes")

    def each() -> Iterator[Model]:
        for files in sized:
            yield from _with_weights(as_darknet(base), files, weights)
        for path in exported:
            yield _exported(base, path)

    return each()


def _warn_of_other_cfgs(files: ModelFiles, paths: list[str]) -> None:
    """Weights can fit a cfg that is not theirs, as where only the anchors differ."""
    used = files.document.path
    for path in paths:
        if used and (own := cfg_named_like(Path(path))) and own.resolve() != used.resolve():
            warn(f"{path} is named like {own}, but all are run with {files.document.file}")


def _at_sizes(files: ModelFiles, sizes: list[Size]) -> list[ModelFiles]:
    sized = (
        ModelFiles(files.document, None, files.given_names, dialect=files.dialect, size=size)
        for size in sizes
    )
    return list({own.network.input_shape: own for own in sized}.values()) or [files]


def _with_weights(base: DarknetModel, files: ModelFiles, paths: list[str]) -> Iterator[Model]:
    settings = base.settings._replace(reuse=True)
    if paths or base.path:
        for path in paths or filter(None, [base.path]):
            yield DarknetModel(files.with_weights(path), settings)
    elif base.seed is not None:
        yield DarknetModel(files, settings, random=True, seed=base.seed)
    else:
        yield DarknetModel(files, settings, base.read(None))


def _exported(base: Model, path: str) -> ExportedModel:
    if isinstance(base, ExportedModel) and path == base.network.file:
        return base
    return ExportedModel(path, None, base.settings)


def _require_alike(model: ExportedModel, base: Model) -> None:
    """The labels are read once, for the base's classes."""
    own, other = _kind(model.network), _kind(base.network)
    if own != other:
        message = f"it is {own}, but {base.network.file} is {other}"
        raise DarkcliError(message, hint="score each by itself", file=model.network.file)


def _kind(network: Signature) -> str:
    classes = plural(network.classes or 0, "class", "classes")
    return f"a {'detector' if network.finds_boxes else 'classifier'} of {classes}"
