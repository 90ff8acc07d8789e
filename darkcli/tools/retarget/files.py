"""Writing the files of one model together."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from darkcli.common.files import PathLike, read_small
from darkcli.common.outputs import Outputs, note_written
from darkcli.common.wording import listed
from darkcli.darknet.cfg.sidecars import find_beside, names_bytes
from darkcli.darknet.network import Network
from darkcli.errors import warn
from darkcli.project.locate import ModelFiles
from darkcli.runtime.weights.arrays import Weights
from darkcli.tools.retarget.data import rewritten_data
from darkcli.tools.retarget.records import Written

Content = bytes | Callable[[BinaryIO], None]


def trees_beside(network: Network) -> Iterator[Path]:
    """Tree files that are found by way of the cfg's folder, and so must travel with it."""
    for name in dict.fromkeys(layer.values().get("tree") for layer in network.layers):
        if name and not find_beside(name, None):
            yield from filter(None, [find_beside(name, network.document.path)])


def write_model(
    source: ModelFiles,
    folder: Path,
    stem: str,
    network: Network,
    weights: Weights | None,
    names: Sequence[str],
    data: PathLike | None,
    new_names: PathLike | None,
    overwrite: bool,
) -> Written:
    """Write the cfg, weights, names, .data file and trees of `network`, over no input.

    `new_names` is the file that `names` are from, unless that is the model's own.
    """
    usual = [folder / f"{stem}.{kind}" for kind in ("cfg", "weights", "names")]
    cfg_path, weights_path, names_path = usual
    files: dict[Path, Content] = {cfg_path: bytes(network.document)}
    if weights is not None:
        cut = re.search(r"\.conv\.\d+$", str(source.given_weights))
        if cut and weights.backbone_end is not None:
            weights_path = folder / f"{stem}{cut[0]}"
        files[weights_path] = weights.write
    if names:
        files[names_path] = names_bytes(names, [new_names or source.names_path])
    for tree in trees_beside(network):
        if (folder / tree.name).resolve() != tree.resolve():
            files[folder / tree.name] = read_small(tree)
    data_path, backup = folder / f"{stem}.data", None
    if data is not None:
        # Darknet names checkpoints after the cfg, so a namesake would overwrite the old ones.
        renamed = source.document.path is not None and source.document.path.stem != stem
        files[data_path], backup = rewritten_data(
            data,
            network.classes,
            names_path if names else None,
            folder / "backup",
            shares_backup=renamed,
        )
    outputs = Outputs([*source.paths(), data, new_names], overwrite)
    with outputs.together():
        outputs.make_folder(backup or folder)
        for path, content in files.items():
            with outputs.open(path) as file:
                file.write(content) if isinstance(content, bytes) else content(file)
    note_written(*files)
    if stale := [path for path in usual if path not in files and path.exists()]:
        warn(f"{listed(stale)} was there before, and may not agree with the new cfg")
    return Written(
        str(cfg_path),
        None if weights is None else str(weights_path),
        str(names_path) if names else None,
        None if data is None else str(data_path),
    )
