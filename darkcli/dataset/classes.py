"""Which class a label means, by its number or its name."""

from __future__ import annotations

import re
from collections.abc import Iterable

from darkcli.common.text import UNREADABLE
from darkcli.common.wording import closest, listed, short
from darkcli.darknet.cfg.sidecars import Names
from darkcli.project.names import MOST_CLASSES


class LabelError(Exception):
    """One label is ambiguous or impossible. The reader adds the file and the line."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


class Classes:
    """`names` is empty if nothing is known of them, and all None if only their count is."""

    def __init__(self, names: Names) -> None:
        self.names, self.named = names, any(names)
        numbered = reversed(list(enumerate(names)))  # so that the first of two equal names wins
        self._exact = {name: class_id for class_id, name in numbered if name}
        self._folded = {_folded(name): class_id for name, class_id in self._exact.items()}
        self._lengths = set(map(len, self._exact))
        self._hinted = False

    def find(self, name: str) -> int | None:
        """Exactly, or else in any letter case and with blanks for underscores."""
        return self._exact.get(name, self._folded.get(_folded(name)))

    def by_name(self, name: str) -> int:
        if (class_id := self.find(name)) is None:
            raise LabelError(f'"{short(name)}" is not one of the classes', self._hint(name))
        return class_id

    def by_number(self, number: int) -> int:
        count = len(self.names) or MOST_CLASSES
        if not 0 <= number < count:
            hint = "classes count from 0" if number == count else "fix it, or give the right names"
            raise LabelError(f"class {number} is not one of the classes, 0 to {count - 1}", hint)
        return number

    def in_path(self, path: str) -> list[int]:
        """The classes whose names occur in a path, in order; of equal names, the first."""
        pieces = (path[i : i + n] for n in self._lengths for i in range(len(path) - n + 1))
        return sorted({self._exact[piece] for piece in pieces if piece in self._exact})

    def _hint(self, name: str) -> str:
        """Only the first error is shown, and a hint for each would search all the names again."""
        if self._hinted:
            return ""
        self._hinted = True
        if close := closest(name, self._exact, 0.6):
            return f"did you mean {close[0]}?"
        return f"they are {listed([short(name) for name in self.names if name])}"


def in_order_of_name(names: Iterable[str]) -> Names:
    """The classes of labels that have only names, as Pascal VOC orders its own."""
    return tuple(sorted(set(names), key=lambda name: (name.casefold(), name)))


def one_line(name: str) -> str:
    """As a names file can hold it."""
    name = re.sub("[\ud800-\udfff]", UNREADABLE, name)  # which JSON and YAML can spell
    return " ".join(name.replace("\0", " ").split())


def _folded(name: str) -> str:
    return one_line(name.casefold().replace("_", " "))
