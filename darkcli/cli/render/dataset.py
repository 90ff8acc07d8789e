"""`dataset` for people."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from darkcli.cli.render.output import Styled, echo, say
from darkcli.cli.render.table import Bar, bars, echo_table, folding, percent, right
from darkcli.common.wording import listed, plural

if TYPE_CHECKING:
    from darkcli.tools.dataset import DatasetInfo
    from darkcli.tools.dataset.counts import ClassCounts, SizeBand, SplitCounts

_MOST_GROUPS = 5


def echo_dataset(info: DatasetInfo) -> None:
    _echo_splits(info.splits)
    if info.splits[0].classes:
        echo("")
        _echo_classes(info.splits)
    first = info.splits[0]
    if info.cell and first.sizes:
        echo("")
        say(f"Boxes of {first.name} at the network's input of {info.input_shape}", style="bold")
        _echo_sizes(first.sizes, first.objects)
        echo("")
        cell = "{:.3g}x{:.3g}".format(*info.cell)
        counts = [f"{s.too_small:,} of {s.objects:,} in {s.name}" for s in info.splits]
        style = "yellow" if any(split.too_small for split in info.splits) else ""
        say(f"Too small for the finest grid, whose cells are {cell}: {listed(counts)}", style=style)
    if info.duplicates:
        echo("")
        _echo_duplicates(info.duplicates)


def _echo_duplicates(groups: Sequence[Sequence[str]]) -> None:
    pictures = plural(sum(map(len, groups)), "picture")
    say(f"Duplicates: {pictures} in {plural(len(groups), 'group')}", style="bold")
    for group in groups[:_MOST_GROUPS]:
        say(f"  {listed(group, limit=3)}", indent=4)
    if len(groups) > _MOST_GROUPS:
        say(f"  and {len(groups) - _MOST_GROUPS:,} more; --json lists all", style="dim")


def _echo_splits(splits: Sequence[SplitCounts]) -> None:
    """The rarer counts get a column only if some split has any."""
    rare = [
        key for key in ("ignored", "unlabelled", "missing") if any(vars(s)[key] for s in splits)
    ]
    keys = ["pictures", "negatives", "objects", *rare]

    def cell(split: SplitCounts, key: str) -> Styled:
        count = getattr(split, key)
        return Styled(f"{count:,}", "yellow" if count and key in ("unlabelled", "missing") else "")

    rows = ([split.name, *(cell(split, key) for key in keys)] for split in splits)
    echo_table([folding("split"), *map(right, keys)], rows)


def _echo_classes(splits: Sequence[SplitCounts]) -> None:
    """Sizes and bars are those of the first split."""
    first, measured = splits[0].classes, splits[0].sizes is not None
    names = [split.name for split in splits] if len(splits) > 1 else ["objects"]
    headings = [heading for name in names for heading in (name, "pictures")]
    headings += ["median WxH", "small"] if measured else []
    most = max(row.objects for row in first) or 1

    def cells(rows: Sequence[ClassCounts]) -> Iterator[object]:
        yield rows[0].class_id
        yield rows[0].name or "-"
        for row in rows:
            yield Styled(f"{row.objects:,}", "" if row.objects else "yellow")
            yield Styled(f"{row.pictures:,}", "dim")
        if measured:
            yield "{:.0f}x{:.0f}".format(*size) if (size := rows[0].median_size) else "-"
            yield f"{rows[0].too_small:,}" if rows[0].too_small else "-"
        yield Bar(rows[0].objects / most)

    echo_table(
        [right("class"), folding("name"), *map(right, headings), bars()],
        (list(cells(rows)) for rows in zip(*(split.classes for split in splits))),
    )


def _echo_sizes(bands: Sequence[SizeBand], total: int) -> None:
    most = max(band.objects for band in bands)
    echo_table(
        [right("longer side"), right("objects"), right("share"), bars()],
        (
            [
                f"{band.least}-{max(2 * band.least, 2)}",
                f"{band.objects:,}",
                percent(band.objects / total),
                Bar(band.objects / most),
            ]
            for band in bands
        ),
    )
