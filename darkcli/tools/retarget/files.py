"""Writing the files of one model together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from darkcli.common.files import make_folder, writing
from darkcli.darknet.cfg.sidecars import find_beside
from darkcli.darknet.network import Network

Content = bytes | Callable[[BinaryIO], None]


def trees_beside(network: Network) -> Iterator[Path]:
    """Tree files that are found by way of the cfg's folder, and so must travel with it."""
    for name in dict.fromkeys(layer.values().get("tree") for layer in network.layers):
        if name and not find_beside(name, None):
            yield from filter(None, [find_beside(name, network.document.path)])


def write_together(folder: Path, files: Mapping[Path, Content]) -> None:
    """No file takes its place until all are written. A folder made in vain is removed."""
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
