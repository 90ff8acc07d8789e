"""`--help`: a command's own options first, and then in groups those that many commands share."""

from collections.abc import Iterator

import click

GROUPS = {
    "Choosing inputs": ("--list", "--recursive", "--frames", "--labels", "--split", "--negatives"),
    "The model": ("--cfg", "--weights", "--names", "--size", "--dialect", "--fit", "--layout"),
    "Speed and memory": (
        "--engine",
        "--provider",
        "--jobs",
        "--threads",
        "--cluster",
        "--max-memory",
    ),
    "Without weights": ("--random-weights", "--seed"),
}
_GROUP_OF = {flag: title for title, flags in GROUPS.items() for flag in flags}


def grouped(options: list[click.Option]) -> Iterator[tuple[str, list[click.Option]]]:
    """Each title with its options. One that would be alone in a group stays with the first."""
    groups: dict[str, list[click.Option]] = {title: [] for title in GROUPS}
    for option in options:
        if title := _GROUP_OF.get(max(option.opts, key=len)):
            groups[title].append(option)
    groups = {title: members for title, members in groups.items() if len(members) > 1}
    yield "Options", [o for o in options if not any(o in members for members in groups.values())]
    yield from groups.items()


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        for title, members in grouped(options):
            with formatter.section(title):
                formatter.write_dl([row for o in members if (row := o.get_help_record(ctx))])
