"""`eval` on 5,000 pictures. Run as a script, it is that command with a clock around its model."""

from __future__ import annotations

import json
import sys
import time
from itertools import cycle, islice
from pathlib import Path
from unittest import mock

from darkcli import read_dataset
from darkcli.cli import main
from darkcli.tools.evaluate import ranking

PICTURES = 5000


def repeat_pictures(source: Path, folder: Path, count: int = PICTURES) -> Path:
    """Fill `folder` with links to the labelled pictures of `source`, each under many names."""
    folder.mkdir()
    pictures = [p for p in read_dataset(source).splits[0].pictures if p.label_file]
    for number, picture in enumerate(islice(cycle(pictures), count)):
        for path in map(Path, (picture.path, picture.label_file)):
            (folder / f"{number}{path.suffix}").symlink_to(path.resolve())
    return folder


def timed_command(report: str, *arguments: str) -> None:
    """Write the CPU seconds of running the model, and of all else that the command does."""
    detect_all, running = ranking.detect_all, []

    def clocked(*args: object) -> object:
        start = time.process_time()
        result = detect_all(*args)
        running.append(time.process_time() - start)
        return result

    with mock.patch.object(ranking, "detect_all", clocked):
        main(list(arguments), standalone_mode=False)
    seconds = {"running": sum(running), "scoring": time.process_time() - sum(running)}
    Path(report).write_text(json.dumps(seconds))


if __name__ == "__main__":
    timed_command(*sys.argv[1:])
