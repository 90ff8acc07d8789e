"""An array on the terminal: its statistics, then its values under their own indices."""

from __future__ import annotations

from itertools import product
from math import isfinite, prod

import numpy as np

from darkcli.cli.render.output import Styled, echo, say, terminal
from darkcli.cli.render.table import echo_table, number, percent, right
from darkcli.common.wording import plural
from darkcli.darknet.shape import dims
from darkcli.tensor import Array
from darkcli.tools.tensor import ArrayInfo

_AXES = {1: "", 2: " (HxW)", 3: " (CxHxW)", 4: " (NxCxHxW)"}
_PLANES, _ROWS, _COLUMNS = 4, 12, 40  # the most that are shown unasked


def echo_array(info: ArrayInfo) -> None:
    """Only a slice is sure to be shown whole."""
    array, ranges = info.array, info.indices
    name = f"{info.input}[{info.slice}]" if info.slice else info.input
    heading = f"{dims(array.shape)}{_AXES.get(array.ndim, '')} {array.dtype}"
    say(f"{name}: {heading}, {plural(array.size, 'value')}", style="bold")
    found = vars(info)
    facts = [f"{key} {number(found[key])}" for key in ("min", "max", "mean", "std")]
    facts += [f"zeros {percent(found['zeros'])}"]
    say("  ".join(facts + [f"{key} {found[key]:,}" for key in ("nan", "inf") if found[key]]))
    axes = list(ranges or map(range, array.shape))
    *outer, rows, cols = [range(1), *axes] if array.ndim == 1 else axes
    lead = [len(axis) for axis in outer]
    planes = array.reshape(*lead, len(rows), len(cols))
    hidden = False
    for plane in _ends(prod(lead), None if ranges else _PLANES, 1):
        echo("")
        if plane is None:
            hidden = True
            echo("...")
            continue
        place = np.unravel_index(plane, lead) if lead else ()
        if lead:
            indices = ",".join(str(axis[int(i)]) for axis, i in zip(outer, place))
            say(f"channel {indices}" if len(lead) == 1 else f"[{indices}]")
        hidden |= _echo_plane(planes[place], rows, cols, whole=bool(ranges))
    if hidden:
        echo("")
        say("Some values are left out; --slice shows any of them.")


def _ends(count: int, most: int | None, each: int) -> list[int | None]:
    """All positions up to `most`; of more, `each` at either end, with None between."""
    if most is None or count <= most:
        return [*range(count)]
    return [*range(each), None, *range(count - each, count)]


def _index(axis: range, place: int | None) -> Styled:
    return Styled("" if place is None else axis[place], "bold")


def _text(value: float) -> str:
    if isinstance(value, float):
        return number(value) if isfinite(value) else str(value)
    return str(int(value))


def _echo_plane(plane: Array, rows: range, cols: range, whole: bool) -> bool:
    """Returns whether anything was left out."""
    down = _ends(len(rows), None if whole else _ROWS, 3)
    across = _ends(len(cols), None if whole else _COLUMNS, _COLUMNS // 2)
    cells = {
        (i, j): "..." if i is None or j is None else _text(plane[i, j].item())
        for i, j in product(down, [*across, None])
    }
    widest = max(len(str(cols[-1])), *(len(cells[i, j]) for i, j in product(down, across)))
    console = terminal()
    room = console.width if console else None if whole else 80
    spare = room and room - max(len(str(rows[-1])), 3)
    fit = max(spare // (widest + 2), 1) if spare else len(across)
    if not whole and len(across) > fit:
        each = max(((spare or 0) - 5) // (widest + 2) // 2, 1)
        across = _ends(len(cols), 2 * each, min(each, _COLUMNS // 2))
        fit = len(across)
    for start in range(0, len(across), fit):  # a wide slice goes on in further tables
        part = across[start : start + fit]
        if start:
            echo("")
        echo_table(
            [right(""), *(right("" if j is None else str(cols[j])) for j in part)],
            ([_index(rows, i), *(cells[i, j] for j in part)] for i in down),
        )
    return None in down or None in across
