"""The tolerance that `compare` and `export` share, and how they show an error."""

from __future__ import annotations

from math import inf

import click


def _checked(ctx: click.Context, param: click.Parameter, tol: float) -> float:
    if not 0 <= tol < inf:
        raise click.BadParameter("it must be a number from 0 up, such as 1e-3")
    return tol


tol_option = click.option(
    "--tol",
    type=float,
    default=1e-4,
    metavar="X",
    callback=_checked,
    help="The most that max|a-b| / max|reference| may be. Default: 1e-4.",
)


def error_text(error: float) -> str:
    return f"{error:.1e}" if error else "0"
