"""The command line. Each command is the `command` of the module named like it, imported when used.

The other modules have what commands share, or the longer parts of their output.
"""

import click

from darkcli import __version__
from darkcli.cli.app import Darkcli

SECTIONS = {
    "Inspect": ("parse", "summary", "check", "weights", "diff", "report"),
    "Run": ("forward", "backward", "detect", "classify", "compare"),
    "Convert": ("export", "retarget", "preprocess", "tensor"),
}


@click.command(
    "darkcli",
    cls=Darkcli,
    sections=SECTIONS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done; 1 a fault or difference was found; 2 could not run.",
)
@click.version_option(__version__, "-V", "--version", message="darkcli %(version)s")
def main() -> None:
    """Read, check, run and convert Darknet (YOLO) networks.

    Files come in any order and are told apart by name: .cfg, .weights, .names and .data; the rest
    are inputs. `darkcli COMMAND --help` shows a command's options and examples.
    """
