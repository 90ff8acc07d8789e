"""Making one finding of a fault that many files or lines have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from darkcli.common.units import plural
from darkcli.darknet.findings import Finding
from darkcli.tools.check.records import Diagnostic, Place
from darkcli.tools.check.registry import Rule, diagnose

MAX_PLACES = 1000  # that are kept of each fault


@dataclass
class _Fault:
    shown: Diagnostic  # the first of those that lose the most boxes
    most_lost: int
    places: list[Place] = field(default_factory=list)
    count: int = 0
    files: int = 0
    last_file: str = ""
    lost: int = 0


class Tally:
    """Findings of one rule that have the same cure are the same fault."""

    def __init__(self) -> None:
        self._faults: dict[object, _Fault] = {}

    def add(
        self,
        by: Rule,
        found: Finding,
        file: str,
        source: Callable[[int | None], str],
        lost: int = 0,
    ) -> None:
        """`lost` is the number of boxes that it costs."""
        key = by.code, found.severity, found.hint
        fault = self._faults.get(key)
        if fault is None or lost > fault.most_lost:
            (shown,) = diagnose([(by, found)], file, source)
            fault = self._faults.setdefault(key, _Fault(shown, lost))
            fault.shown, fault.most_lost = shown, lost
        fault.count += 1
        fault.lost += lost
        if file != fault.last_file:
            fault.files, fault.last_file = fault.files + 1, file
        if len(fault.places) < MAX_PLACES:
            fault.places.append(Place(file, found.line))

    def diagnostics(self) -> list[Diagnostic]:
        return [_summed_up(fault) for fault in self._faults.values()]


def _summed_up(fault: _Fault) -> Diagnostic:
    shown = fault.shown
    if fault.count == 1:
        return shown
    total = f"{fault.files:,} files"
    if fault.count > fault.files:
        total = f"{fault.count:,} lines" + (f" in {total}" if fault.files > 1 else "")
    total += " have this fault"
    if fault.lost:
        total += f", and lose {plural(fault.lost, 'box', 'boxes')}"
    others = tuple(place for place in fault.places if place != Place(shown.file, shown.line))
    return replace(shown, message=f"{shown.message} ({total})", count=fault.count, others=others)
