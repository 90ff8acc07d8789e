"""The options of commands that need weights, and the loading that they ask for."""

from __future__ import annotations

from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from darkcli.cli.options.model import Request
from darkcli.cli.options.shared import Command, Decorator, stacked
from darkcli.cli.render.output import note
from darkcli.common.units import parse_bytes
from darkcli.errors import DarkcliError
from darkcli.runtime.settings import Settings

if TYPE_CHECKING:
    from darkcli.runtime.runner import Runner


class Run(NamedTuple):
    random_weights: bool
    seed: int | None
    settings: Settings

    def weights(self, request: Request, *, just_looking: bool = False) -> Path | int:
        """The weights file, or the seed of random weights.

        Only a command that is `just_looking` gets random weights without asking for them.
        """
        if self.random_weights and "weights" in request.given:
            raise DarkcliError("--random-weights contradicts the weights", file=request.weights)
        if not self.random_weights and request.weights:
            if self.seed is not None:
                raise DarkcliError("--seed is for random weights", hint="add --random-weights")
            return request.weights
        if not (self.random_weights or just_looking):
            hint = "name a .weights file, or pass --random-weights to try it without"
            raise DarkcliError(f"there are no weights for {request.document.file}", hint=hint)
        lack = "" if self.random_weights else "there are no weights; "
        note(f"{lack}using random weights (seed {self.seed or 0}), so the values mean nothing")
        return self.seed or 0

    def open(
        self,
        request: Request,
        weights: Path | int,
        *,
        reuse: bool = False,
        until: int | None = None,
    ) -> Runner:
        """`reuse` says that there are many inputs."""
        from darkcli.runtime.runner import open_runner

        settings = self.settings._replace(reuse=reuse)
        return open_runner(request.network, weights, settings, until=until)


def _bytes(ctx: click.Context, param: click.Parameter, text: str | None) -> int | None:
    try:
        return None if text is None else parse_bytes(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


max_memory_option = click.option(
    "--max-memory",
    metavar="SIZE",
    callback=_bytes,
    help="Refuse work that needs more, such as 2GB. Default: what is free.",
)
_OPTIONS = [
    click.option("--random-weights", is_flag=True, help="Use seeded random weights."),
    click.option("--seed", type=click.IntRange(0), metavar="N", help="Their seed. Default: 0."),
    click.option(
        "--threads", type=click.IntRange(1, 1024), metavar="N", help="Default: one for each core."
    ),
    max_memory_option,
]
_ENGINE_OPTIONS = [
    click.option(
        "--engine",
        type=click.Choice(["numpy", "onnxruntime"]),
        default="numpy",
        help="onnxruntime is quicker on many pictures, and needs the onnx extra.",
    ),
    click.option("--provider", metavar="NAME", help="onnxruntime's provider, such as CUDA."),
]


def run_options(engines: bool = False) -> Decorator:
    """--random-weights, --threads and so on, passed as `run`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(random_weights: bool, seed: int | None, **others: Any) -> Any:
            chosen = {key: others.pop(key) for key in Settings._fields if key in others}
            return function(run=Run(random_weights, seed, Settings(**chosen)), **others)

        return stacked(command, _OPTIONS + _ENGINE_OPTIONS * engines)

    return decorate
