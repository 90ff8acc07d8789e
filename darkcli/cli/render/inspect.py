"""How `inspect` prints its verdict: on one screen, with the commands whole."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain

from rich.console import Console
from rich.text import Text

from darkcli.cli.render.output import Styled, echo, rich_text, terminal
from darkcli.cli.render.remarks import COLOURS
from darkcli.common.wording import listed, plural
from darkcli.darknet.findings import NOTE
from darkcli.project.kinds import file_type
from darkcli.tools.check.grouping import Group, group_diagnostics
from darkcli.tools.check.records import Place
from darkcli.tools.inspect.records import Inspection, Step

_WIDTH, _WIDEST = 80, 100
_ROWS, _ROWS_IF_HEALTHY = 50, 40
_MOST_LINES = 4  # of one paragraph
_INDENT = 13
Block = list[Text]


def echo_inspection(found: Inspection, rest: str | None) -> None:
    """`rest` is the command that prints what does not fit. Without one, all is printed."""
    console = terminal()
    screen = _Screen(found, min(console.width, _WIDEST) if console else _WIDTH, rest)
    if console:
        console.print(*screen.lines(), sep="\n", soft_wrap=True)
    else:
        echo(*(line.plain for line in screen.lines()))


class _Screen:
    def __init__(self, found: Inspection, width: int, rest: str | None) -> None:
        self._found, self._width, self._rest = found, max(width, 40), rest
        self._console = Console(width=self._width)
        self._groups = group_diagnostics(found.diagnostics)
        self._is_cut = False  # whether a paragraph was

    def lines(self) -> Block:
        found = self._found
        title = os.path.basename(os.path.abspath(found.folder))
        colour = COLOURS[self._groups[0].first.severity.value] if self._has_faults else "green"
        top = self._paragraph("", Styled(f"{title}: {found.verdict}", f"bold {colour}"), indent=2)
        top.append(Text())
        for heading, text in found.facts.items():
            top += self._paragraph(Styled(heading, "bold"), self._inner(text), indent=_INDENT)
        faults = list(map(self._fault, self._groups))
        steps = [self._step(number, step) for number, step in enumerate(found.next_steps, 1)]
        most = _ROWS if self._has_faults else _ROWS_IF_HEALTHY
        while (
            self._rest and (faults or steps) and self._rows(self._page(top, faults, steps)) > most
        ):
            is_note = faults and self._groups[len(faults) - 1].first.severity is NOTE
            is_longer = self._rows(chain(*faults)) > self._rows(chain(*steps))
            (faults if is_note or is_longer else steps).pop()
        return self._page(top, faults, steps)

    @property
    def _has_faults(self) -> bool:
        return any(group.first.severity is not NOTE for group in self._groups)

    def _page(self, top: Block, faults: Sequence[Block], steps: Sequence[Block]) -> Block:
        page = list(top)
        sections = {"Faults" if self._has_faults else "Notes": faults, "Next steps": steps}
        for heading, blocks in sections.items():
            if blocks:
                page += [Text(), Text(heading, "bold"), *chain(*blocks)]
        left = self._groups[len(faults) :]
        notes = sum(group.first.severity is NOTE for group in left)
        counts = {"fault": len(left) - notes, "note": notes}
        counts["step"] = len(self._found.next_steps) - len(steps)
        hidden = listed([plural(count, noun) for noun, count in counts.items() if count])
        if self._rest and (hidden or self._is_cut):
            lead = f"For the rest ({hidden}): " if hidden else "In full: "
            page += [Text(), rich_text(lead, Styled(self._rest, "cyan"))]
        return page

    def _rows(self, lines: Iterable[Text]) -> int:
        """On the screen, where a long command takes several."""
        return sum(max(1, -(-line.cell_len // self._width)) for line in lines)

    def _fault(self, group: Group) -> Block:
        found = group.first
        kind = found.severity.value
        text = f"{Place(found.file, found.line)}: {found.message}"
        if more := len(group.diagnostics) - 1:
            text += f" (and {more:,} more like it)"
        label = Styled(f"{kind} {found.code}", COLOURS[kind])
        return self._paragraph(label, self._inner(text), indent=_INDENT)

    def _step(self, number: int, step: Step) -> Block:
        lines = self._paragraph(f"{number}.", self._inner(step.brief or step.why), indent=3)
        if command := step.command or step.darknet:
            lines.append(rich_text("   ", Styled(command, "cyan")))
        return lines

    def _paragraph(self, label: object, text: object, indent: int) -> Block:
        lead = rich_text(label, " " * max(indent - len(str(label)), 1)) if label else Text()
        room = self._width - max(indent, lead.cell_len)
        lines = list(rich_text(text).wrap(self._console, room, overflow="fold"))
        for line in lines:
            line.rstrip()
        if self._rest and len(lines) > _MOST_LINES:
            self._is_cut = True
            del lines[_MOST_LINES:]
            last = lines[-1].wrap(self._console, room - 4, overflow="fold")[0]
            last.rstrip()
            lines[-1] = last + " ..."
        return [lead + lines[0], *(Text(" " * indent) + line for line in lines[1:])]

    def _inner(self, text: str) -> str:
        """With the project's files named from its folder, except in a quoted command.

        A picture's path stays too, since what is said of it may be how a list spells it.
        """

        def shorten(path: re.Match[str]) -> str:
            whole = path[0].rstrip(".")
            is_own = path[1] and os.path.lexists(whole) and file_type(whole) != "picture"
            return path[1] if is_own else path[0]

        folder = re.escape(os.path.join(self._found.folder, ""))
        return re.sub(rf"`[^`]*`|(?<![^\s(]){folder}([^\s:;,)]+)", shorten, text)
