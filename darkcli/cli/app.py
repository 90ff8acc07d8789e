"""The root command: loads subcommands on demand, and turns every failure into an exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from darkcli import __version__
from darkcli.cli.process import abandon_output, prepare_streams, stopping, tidy_termination
from darkcli.cli.render.remarks import show_error, showing_remarks
from darkcli.common.wording import closest, in_shell
from darkcli.errors import DarkcliError

FOUND, FAILED, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141
SECTIONS = {
    "Start here": ("inspect",),
    "Understand a model and find its faults": ("summary", "check", "parse", "weights", "diff"),
    "Run it on pictures and video": ("detect", "classify"),
    "See how good it is": ("log", "eval", "report"),
    "Prepare it for training": ("dataset", "anchors", "retarget"),
    "Ship it": ("export", "compare", "preprocess"),
    "Look inside it": ("forward", "backward", "tensor"),
}


class Darkcli(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"darkcli.cli.commands.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.list_commands(ctx) and not ctx.resilient_parsing:
            close = closest(args[0], self.list_commands(ctx), 0.6)[:1]
            ctx.fail(
                f"No such command {args[0]!r}." + "".join(f" Did you mean {c}?" for c in close)
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(10), c.get_short_help_str(200))
                        for name, c in commands.items()
                        if c
                    ]
                )

    def main(self, *args: Any, **options: Any) -> Any:
        with tidy_termination():
            prepare_streams()
            return super().main(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _exit_statuses():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with in_shell(), _exit_statuses(), showing_remarks():
            return super().invoke(ctx)


@contextmanager
def _exit_statuses() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        error.show()
        raise SystemExit(FAILED) from None
    except (KeyboardInterrupt, click.Abort):
        raise SystemExit(INTERRUPTED) from None
    except BrokenPipeError:
        abandon_output()
        raise SystemExit(CLOSED_PIPE) from None
    except Exception as error:
        expected = isinstance(error, DarkcliError | MemoryError | OSError)
        if stopping() or (not expected and os.environ.get("DARKCLI_DEBUG")):
            raise
        with suppress(OSError):  # stderr may be on the disk that is full
            show_error(_explained(error))
        abandon_output()
        raise SystemExit(FAILED) from None


def _explained(error: Exception) -> DarkcliError:
    if isinstance(error, DarkcliError):
        return error
    if isinstance(error, MemoryError):
        return DarkcliError("the machine ran out of memory", hint="try a smaller size")
    if isinstance(error, OSError):
        return DarkcliError((error.strerror or str(error)).lower(), file=error.filename)
    hint = "this is a bug in darkcli; DARKCLI_DEBUG=1 shows where"
    return DarkcliError(f"unexpected {type(error).__name__}: {error}", hint=hint)


@click.command(
    "darkcli",
    cls=Darkcli,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done; 1 a fault or difference was found; 2 could not run.",
)
@click.version_option(__version__, "-V", "--version", message="darkcli %(version)s")
def main() -> None:
    """Check, run, score and convert Darknet (YOLO) models.

    Start with `darkcli inspect` in a project's folder. Files come in any order and are told apart
    by name: .cfg, .weights, .names, .data, .onnx, .tflite and .param; the rest are inputs.
    `darkcli COMMAND --help` shows a command's options and examples.
    """
