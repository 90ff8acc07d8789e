"""Typed options. A key is declared once, for reading, for hints about typos and for the docs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Generic, TypeVar, overload

from darkcli.darknet.cfg import hank_ai
from darkcli.darknet.cfg.document import Entry, Section
from darkcli.darknet.dialects import EVERY_FORK, Dialect, Fork
from darkcli.darknet.findings import Fault

T = TypeVar("T")
FLT_MAX = 3.4028234663852886e38
INT_MAX = 2**31 - 1

_INT = re.compile(r"([+-]?)0*([0-9]{1,19})")
_FLOAT = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|nan)", re.I | re.A)


def atoi(text: str) -> int:
    """The longest whole number that `text` starts with, or 0, as in C."""
    found = _INT.match(text)
    return int(found[1] + found[2]) if found else 0


def atof(text: str) -> float:
    found = _FLOAT.match(text)
    return float(found[0]) if found else 0.0


def _whole(text: str, dialect: Dialect) -> int:
    """A number on which the hank-ai fork stops is read as the others read it."""
    value = hank_ai.whole_number(text) if dialect.trims_lines else None
    return atoi(text.replace(" ", "")) if value is None else value


class Option(Generic[T]):
    """One key of a section. Read from an instance, it gives the typed value.

    `default` may be a function of the section's other options. `about` says what the key does
    to inference; a key without it matters only to training, tracking or the GPU. `when` says
    whether Darknet reads the key at all, given the others.
    """

    type_name: ClassVar[str]

    def __init__(
        self,
        default: T | Callable[[Any], T],
        about: str = "",
        *,
        forks: Fork = EVERY_FORK,
        key: str = "",
        pjreddie_default: T | None = None,
        when: Callable[[Any], object] | None = None,
    ) -> None:
        self.default = default
        self.about = about
        self.forks = forks
        self.key = key
        self.pjreddie_default = pjreddie_default
        self.when = when

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute = name
        self.key = self.key or name

    @overload
    def __get__(self, options: None, owner: type) -> Option[T]: ...
    @overload
    def __get__(self, options: Options, owner: type) -> T: ...
    def __get__(self, options: Options | None, owner: type) -> T | Option[T]:
        if options is None:
            return self
        entry = options.entry(self.key)
        value = self.parse(entry.text or "", options.dialect) if entry else self.fallback(options)
        if entry and value == ():  # the hank-ai fork found no number in a list
            value = self.fallback(options)
        options.__dict__[self.attribute] = value  # found there from now on
        return value

    def fallback(self, options: Options) -> T:
        """The value that the option has when its key is absent."""
        if self.pjreddie_default is not None and options.dialect.fork is Fork.PJREDDIE:
            return self.pjreddie_default
        return self.default(options) if callable(self.default) else self.default

    def is_read(self, options: Options) -> bool:
        return options.dialect.fork in self.forks and (not self.when or bool(self.when(options)))

    def parse(self, text: str, dialect: Dialect) -> T:
        raise NotImplementedError

    def objection(self, value: T) -> str:
        """What the value must be instead, if no network can be built with it."""
        return ""


class Int(Option[int]):
    type_name = "int"

    def __init__(
        self,
        default: int | Callable[[Any], int] = 0,
        about: str = "",
        *,
        minimum: int | None = None,
        maximum: int = INT_MAX,
        **more: Any,
    ) -> None:
        super().__init__(default, about, **more)
        self.minimum, self.maximum = minimum, maximum

    def parse(self, text: str, dialect: Dialect) -> int:
        return _whole(text, dialect)

    def objection(self, value: int) -> str:
        if self.minimum is not None and value < self.minimum:
            return f"at least {self.minimum}"
        return f"at most {self.maximum}" if self.about and abs(value) > self.maximum else ""


class Reference(Option[int | None]):
    """The number of another layer, or None."""

    type_name = "layer"

    def parse(self, text: str, dialect: Dialect) -> int:
        return _whole(text, dialect)


class Float(Option[float]):
    type_name = "float"

    def parse(self, text: str, dialect: Dialect) -> float:
        return atof(text.replace(" ", ""))


class FileName(Option[str | None]):
    type_name = "file"

    def parse(self, text: str, dialect: Dialect) -> str:
        return text


class Choice(Option[str]):
    """One of some words, each known to some forks.

    Darknet takes any other word as `unknown`. Where that is None it stops instead, so nothing is
    lost by reading the word as it was meant.
    """

    type_name = "word"

    def __init__(
        self,
        choices: Mapping[str, Fork],
        default: str,
        about: str = "",
        *,
        unknown: str | None,
        **more: Any,
    ) -> None:
        super().__init__(default, about, **more)
        self.choices, self.unknown = choices, unknown

    def parse(self, text: str, dialect: Dialect) -> str:
        if dialect.fork in self.choices.get(text, Fork(0)):
            return text
        return self.unknown or text.partition("#")[0].lower()

    def objection(self, value: str) -> str:
        return "" if value in self.choices else f"one of {', '.join(self.choices)}"


class ListOption(Option[tuple[T, ...]]):
    """As many items as there are commas, plus one. For most keys, commas in a comment count.

    The hank-ai fork looks for the numbers instead, whatever lies between them.
    """

    def __init__(
        self,
        default: tuple[T, ...] | Callable[[Any], tuple[T, ...]] = (),
        about: str = "",
        *,
        stops_at_comment: bool = False,
        **more: Any,
    ) -> None:
        super().__init__(default, about, **more)
        self.stops_at_comment = stops_at_comment

    def items(self, text: str, dialect: Dialect) -> list[str]:
        if self.stops_at_comment and dialect.lists_stop_at_comments:
            text = text.partition("#")[0]
        return text.split(",")


class Ints(ListOption[int]):
    type_name = "ints"

    def parse(self, text: str, dialect: Dialect) -> tuple[int, ...]:
        if dialect.trims_lines:
            return tuple(hank_ai.whole_numbers(text))
        return tuple(map(atoi, self.items(text, dialect)))


class Floats(ListOption[float]):
    type_name = "floats"

    def parse(self, text: str, dialect: Dialect) -> tuple[float, ...]:
        if dialect.trims_lines:
            return tuple(hank_ai.numbers(text))
        return tuple(map(atof, self.items(text, dialect)))


def words(forks: Fork, *names: str) -> dict[str, Fork]:
    return dict.fromkeys(names, forks)


class Options:
    """A section as one dialect reads it. Subclasses declare their keys as class attributes."""

    declared: ClassVar[dict[str, Option[Any]]] = {}  # by key, a class's own before inherited ones

    def __init_subclass__(cls) -> None:
        cls.declared = {}
        for base in cls.__mro__:
            for option in vars(base).values():
                if isinstance(option, Option):
                    cls.declared.setdefault(option.key, option)

    def __init__(self, section: Section, dialect: Dialect) -> None:
        self.section = section
        self.dialect = dialect
        # The first of a repeated key wins. `key=` is dropped, but a bare `key` hides later ones,
        # except in the hank-ai fork.
        dropped = ("", None) if dialect.trims_lines else ("",)
        self._first = {e.key: e for e in reversed(section.entries) if e.text not in dropped}
        self._read: dict[str, Entry | None] = {}

    @property
    def line(self) -> int:
        return self.section.line

    def entry(self, key: str) -> Entry | None:
        """The entry that gives `key` its value, or None if the default applies."""
        entry = self._first.get(key)
        if entry and key not in self._read:
            option = self.declared.get(key)
            self._read[key] = entry if entry.text and option and option.is_read(self) else None
        return entry and self._read[key]

    def value(self, key: str) -> Any:
        return getattr(self, self.declared[key].attribute)

    def values(self) -> dict[str, Any]:
        """Every option that this dialect reads, defaults included."""
        return {key: self.value(key) for key, o in self.declared.items() if o.is_read(self)}

    def unread(self) -> list[Entry]:
        """Entries that have no effect: unknown, repeated, empty, or not read in this setting."""
        return [entry for entry in self.section.entries if self.entry(entry.key) is not entry]

    def line_of(self, *keys: str) -> int:
        """The line of the first of `keys` that is set, or else of the section's header."""
        return next((entry.line for key in keys if (entry := self.entry(key))), self.line)

    def fault(self, kind: str, key: str, message: str, hint: str = "") -> Fault:
        return Fault(kind, self.line_of(key), message, hint)

    def value_faults(self) -> Iterator[Fault]:
        """Values with which no network can be built."""
        for key in reversed(self._first):
            entry = self.entry(key)
            if entry and (needed := self.declared[key].objection(self.value(key))):
                read = self.value(key)
                taken = "" if str(read) == entry.text else f" is read as {read}, but"
                message = f"{key}={entry.text}{taken} must be {needed}"
                yield Fault("bad-value", entry.line, message, f"set {key} to {needed}")
