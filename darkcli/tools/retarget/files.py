"""Writing the files of one model together."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from darkcli.common.files import PathLike, make_folder, note_written, read_small, writing
from darkcli.common.text import UNREADABLE
from darkcli.common.wording import listed, short
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.darknet.locate import ModelFiles
from darkcli.darknet.network import Network
from darkcli.errors import DarkcliError, warn
from darkcli.runtime.weights.arrays import Weights
from darkcli.tools.retarget.data import rewritten_data
from darkcli.tools.retarget.records import Written

Content = bytes | Callable[[BinaryIO], None]


def trees_beside(network: Network) -> Iterator[Path]:
    """Tree files that are found by way of the cfg's folder, and so must travel with it."""
    for name in dict.fromkeys(layer.values().get("tree") for layer in network.layers):
        if name and not find_beside(name, None):
            yield from filter(None, [find_beside(name, network.document.path)])


def write_together(folder: Path, files: Mapping[Path, Content]) -> None:
    """No file takes its place until all are written. A folder made in vain is removed.

    `folder` is the deepest one that is needed.
    """
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        make_folder(folder)
        with ExitStack() as stack:
            for path, content in files.items():
                file = stack.enter_context(writing(path))
                file.write(content) if isinstance(content, bytes) else content(file)
                file.flush()
    except BaseException:
        for path in missing:
            with suppress(OSError):
                path.rmdir()
        raise


def write_model(
    source: ModelFiles,
    folder: Path,
    stem: str,
    network: Network,
    weights: Weights | None,
    names: Sequence[str],
    data: PathLike | None,
    other_input: object,
) -> Written:
    """Write the cfg, weights, names, .data file and trees of `network`, over no input."""
    usual = [folder / f"{stem}.{kind}" for kind in ("cfg", "weights", "names")]
    cfg_path, weights_path, names_path = usual
    files: dict[Path, Content] = {cfg_path: bytes(network.document)}
    if weights is not None:
        cut = re.search(r"\.conv\.\d+$", str(source.given_weights))
        if cut and weights.backbone_end is not None:
            weights_path = folder / f"{stem}{cut[0]}"
        files[weights_path] = weights.write
    if damaged := next((name for name in names if UNREADABLE in name), None):
        message = f'the class name "{short(damaged)}" has bytes that are no letters'
        raise DarkcliError(message, hint="fix its names file, and save that as UTF-8")
    if names:
        files[names_path] = "".join(f"{name}\n" for name in names).encode()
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
    source.protect(*files, inputs=[data, other_input])
    write_together(backup or folder, files)
    note_written(*files)
    if stale := [path for path in usual if path not in files and path.exists()]:
        warn(f"{listed(stale)} was there before, and may not agree with the new cfg")
    return Written(
        str(cfg_path),
        None if weights is None else str(weights_path),
        str(names_path) if names else None,
        None if data is None else str(data_path),
    )
