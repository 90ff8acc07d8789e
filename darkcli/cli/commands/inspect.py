from __future__ import annotations

from collections.abc import Sequence

import click

import darkcli
from darkcli.cli.app import FOUND
from darkcli.cli.help import GroupedCommand
from darkcli.cli.options.shared import PATH, examples, format_option
from darkcli.cli.render.output import echo_json
from darkcli.cli.render.progress import progress_bars
from darkcli.errors import DarkcliError
from darkcli.project.data_file import is_inside
from darkcli.project.pairing import project_folder
from darkcli.project.record import only_one, sort_files
from darkcli.tools.cures import file_words, shell_command


@click.command(
    "inspect",
    cls=GroupedCommand,
    epilog=examples(
        "inspect",
        "inspect projects/masks --gpu 8GB",
        "inspect darknet/ darknet/cfg/yolo-obj.cfg --all",
    ),
)
@click.argument("files", nargs=-1, type=PATH, metavar="[FOLDER] [CFG] [DATA]")
@click.option("--gpu", metavar="SIZE", help="Add whether training fits a card, such as 8GB.")
@click.option("--all", "everything", is_flag=True, help="Score every picture and checkpoint.")
@click.option("--long", is_flag=True, help="Print every fault and step, and not just one screen.")
@format_option()
def command(files: Sequence[str], gpu: str | None, everything: bool, long: bool, form: str) -> None:
    """Give the verdict on a project, and what to do next.

    It checks the files, counts the pictures, reads the training log and scores the checkpoints; of
    a large project, on a sample. It writes nothing. The folder is by default the current one. If it
    has several projects, a cfg or a .data file chooses one.

    The status is 1 if it found an error.
    """
    from darkcli.cli.render.inspect import echo_inspection

    given = sort_files(files)
    for path in (*given["weights"], *given["names"], *given["input"][1:]):
        raise DarkcliError("inspect takes one folder, and finds the rest in it", file=path)
    cfg, data = only_one("cfg", given["cfg"]), only_one("data", given["data"])
    folder = given["input"][0] if given["input"] else _folder_of(cfg or data)
    with progress_bars():
        found = darkcli.inspect_project(folder, cfg=cfg, data=data, gpu=gpu, sample=not everything)
    if form == "json":
        echo_json(found)
    else:
        flags = [*(["--gpu", gpu] if gpu else []), *(["--all"] if everything else []), "--long"]
        rest = shell_command("inspect", *file_words("data", *files), *flags)
        echo_inspection(found, None if long else rest)
    if not found.passed():
        raise SystemExit(FOUND)


def _folder_of(file: str | None) -> str:
    """The current one, unless the file lies outside it."""
    return "." if file is None or is_inside(file, ".") else str(project_folder(file))
