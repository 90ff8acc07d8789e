"""Which class a label means, by its number or its name. A class is its name."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from darkcli.common.wording import closest, listed, plural, short
from darkcli.darknet.cfg.sidecars import Names, one_line
from darkcli.errors import DarkcliError, note, warn
from darkcli.project.kinds import file_type
from darkcli.project.names import MOST_CLASSES

FROM_PIXELS = (
    "write the box's centre and size, not its corners; then divide x and w by the picture's "
    "width, and y and h by its height"
)
LEFT_OUT = -1  # in place of a class that the model does not have


class LabelError(Exception):
    """One label is ambiguous or impossible. The reader adds the file and the line."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.hint = message, hint


@contextmanager
def at(file: object, place: int | str = "") -> Iterator[None]:
    """Says where the label is that a `LabelError` is about: on a line, or in some entry."""
    try:
        yield
    except LabelError as error:
        line = place if isinstance(place, int) else None
        message = f"{place}: {error.message}" if place and not line else error.message
        raise DarkcliError(message, hint=error.hint, file=file, line=line) from None


class Classes:
    """`names` is empty if nothing is known of them, and all None if only their count is."""

    def __init__(self, names: Names) -> None:
        self.names, self.named = names, any(names)
        numbered = reversed(list(enumerate(names)))  # so that the first of two equal names wins
        self._exact = {name: class_id for class_id, name in numbered if name}
        self._folded = {folded(name): class_id for name, class_id in self._exact.items()}
        self._lengths = set(map(len, self._exact))
        self._hinted = False

    def find(self, name: str) -> int | None:
        """Exactly, or else in any letter case and with blanks for underscores."""
        return self._exact.get(name, self._folded.get(folded(name)))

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


class ClassMap(Classes):
    """The `wanted` classes, for labels that are numbered by the names in another file.

    Names that match stay matched. The rest pair up by their places only if both lists are as long,
    and every match is in its place too, as with `motorbike` for `motorcycle`, or a translation.
    With `may_leave_out`, labels may have further classes once every wanted one is matched.
    """

    def __init__(
        self, own: Names, wanted: Names, source: object, may_leave_out: bool = False
    ) -> None:
        super().__init__(wanted)
        self.own, self.source = own, source
        self.ids = [self._match(number, name) for number, name in enumerate(own)]
        self.in_order = all(found in (None, number) for number, found in enumerate(self.ids))
        self.matches = sum(found is not None for found in self.ids)
        self._paired = []
        if self.in_order and len(own) == len(wanted):
            self._paired = [n for n, found in enumerate(self.ids) if found is None and own[n]]
            self.ids = list(range(len(own)))
        elif may_leave_out and len(set(self.ids) - {None}) == len(wanted):
            self.ids = [LEFT_OUT if found is None else found for found in self.ids]
        self._left_out: Counter[int] = Counter()

    @classmethod
    def of(cls, own: Names, wanted: Names, ids: Sequence[int]) -> ClassMap:
        """For a caller that knows which of the `wanted` each class is to be, or `LEFT_OUT`."""
        classes = cls(own, wanted, "the data set")
        classes.ids = list(ids)
        return classes

    @property
    def changes_nothing(self) -> bool:
        return self.ids == list(range(len(self.own)))

    def _match(self, number: int, name: str | None) -> int | None:
        if name and number < len(self.names) and self.names[number] == name:
            return number  # of two equal names too
        return self.find(name) if name else None

    def by_number(self, number: int) -> int:
        if not 0 <= number < len(self.own):
            if self.changes_nothing:  # labelImg's classes.txt may be only the start of the names
                return super().by_number(number)
            message = f"class {number} is not one of the {len(self.own)} in {self.source}"
            raise LabelError(message, "fix it, or add its name to that file")
        if (class_id := self.ids[number]) is None:
            raise self._unmatched(number)
        if class_id == LEFT_OUT:
            self._left_out[number] += 1
        return class_id

    def _unmatched(self, number: int) -> LabelError:
        name = short(self.own[number] or "")
        message = f'by {self.source} this is "{name}", and no class is called that'
        if number < len(self.names) and self.names[number]:
            message += f'; by its place it would be "{short(self.names[number] or "")}"'
        cure = "spell the names alike, or remove that file if it is out of date"
        if file_type(str(self.source)) == "json" or not os.path.isfile(str(self.source)):
            cure = "spell the names alike, or give the names that go with these labels"
        lacking = [short(own) for n, own in enumerate(self.names) if own and n not in self.ids]
        guess = self._hint(name)
        if lacking and self.matches and not guess.endswith("?"):
            cure = f"{cure}; it has no name for {listed(lacking)}"
        return LabelError(message, f"{guess} Then {cure}" if guess.endswith("?") else cure)

    def tell(self) -> None:
        """Once the labels are read, say what was done to them."""
        if not self.in_order:
            note(f"{self.source} numbers the classes in its own way, so they are matched by name")
        if self._paired:
            pairs = [f'"{short(self.own[n] or "")}" is {self.names[n] or n}' for n in self._paired]
            note(f"{self.source} has other names, which go by order: {listed(pairs, limit=3)}")
        if self._left_out:
            objects = plural(self._left_out.total(), "object")
            lacking = listed([short(self.own[number] or "") for number in sorted(self._left_out)])
            warn(f"left out {objects} of {lacking}, which the model has no class for")


def speaks_against(own: Names, given: Names) -> bool:
    """Whether `given` has some of a model's `own` names, but not as its classes are numbered."""
    classes = ClassMap(given, own, None)
    return bool(classes.matches) and not (classes.in_order and len(own) == len(given))


def all_names(lists: Sequence[Names]) -> Names:
    """The longest list, and then the names that only the others have."""
    names = max(lists, key=len)
    for own in dict.fromkeys(lists):
        known = Classes(names)
        names += tuple(dict.fromkeys(name for name in own if name and known.find(name) is None))
    return names


def in_order_of_name(names: Iterable[str]) -> Names:
    """The classes of labels that have only names, as Pascal VOC orders its own."""
    return tuple(sorted(set(names), key=lambda name: (name.casefold(), name)))


def folded(name: str) -> str:
    return one_line(name.casefold().replace("_", " "))
