"""The models that a ranking runs: each checkpoint at each size, and each exported file."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from darkcli.common.arguments import as_list, check_path
from darkcli.common.files import PathLike, reading
from darkcli.common.wording import plural
from darkcli.darknet.network import Network
from darkcli.darknet.network.build import Size
from darkcli.darknet.network.purpose import Signature
from darkcli.darknet.weights_file import read_header
from darkcli.engines import is_exported
from darkcli.errors import DarkcliError, note, warn
from darkcli.model import as_darknet, load
from darkcli.model.base import Model
from darkcli.model.darknet import DarknetModel
from darkcli.model.exported import ExportedModel
from darkcli.project.kinds import backbone_layers, file_type, is_weights
from darkcli.project.locate import ModelFiles, cfg_named_like
from darkcli.project.pictures import files_in
from darkcli.project.record import Project

NAME_EACH = "exported files are named one by one"


def only_checkpoints(paths: Iterable[str]) -> list[str]:
    """The .weights and .backup files among these, with _2000 before _10000."""
    weights = (path for path in paths if file_type(path) == "weights" and is_weights(path))
    found = [path for path in weights if backbone_layers(path) is None]
    return sorted(found, key=lambda path: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), path))


def checkpoints_in(folder: str) -> list[str]:
    return only_checkpoints(files_in(folder, recursive=False))


def project_model(project: Project) -> tuple[Model, list[str]]:
    """The model of a folder, with the last of its checkpoints as its weights; and all of those."""
    cfg, checkpoints = project.cfg(), only_checkpoints(project.checkpoints)
    if cfg is None:
        raise DarkcliError("there is no Darknet cfg in this folder", file=project.folder)
    weights = checkpoints[-1] if checkpoints else None
    names = project.names_source or (project.data.path if project.data else None)
    return load(cfg, weights, names=names, lazy=True), checkpoints


def find_checkpoints(given: PathLike | Iterable[PathLike]) -> list[str]:
    """Files as they are, and the checkpoints in folders; each path once."""
    if isinstance(given, str | os.PathLike):
        given = [given]
    found: dict[str, str] = {}
    for source in as_list("checkpoints", given, "a folder, or paths of weights"):
        check_path("each of checkpoints", source)
        path = os.fspath(source)
        own = checkpoints_in(path) if os.path.isdir(path) else [path]
        if not own:
            message = "this folder holds no .weights or .backup file"
            raise DarkcliError(message, hint=NAME_EACH, file=path)
        for name in own:
            found.setdefault(os.path.abspath(name), name)
    if not found:
        raise DarkcliError("no checkpoint was given")
    return list(found.values())


def fingerprint(path: PathLike, network: Signature) -> bytes:
    """The same for files with the same values, however many images their headers have seen."""
    digest = hashlib.sha256()
    with reading(path) as file:
        if _has_header(path):
            digest.update(bytes([read_header(file, path, network.dialect)[0].transposed]))
        while part := file.read(2**20):
            digest.update(part)
    return digest.digest()


def iterations_of(path: PathLike | None, network: Signature) -> int | None:
    if path is None or not isinstance(network, Network) or not _has_header(path):
        return None
    with reading(path) as file:
        return network.net.iterations(read_header(file, path, network.dialect)[0].seen)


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
        if not wanted:
            return iter([base])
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


def _has_header(path: PathLike) -> bool:
    return file_type(path) not in ("archive", "exported")
