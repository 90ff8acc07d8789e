"""Telling whoever watches how far a long loop has come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
Watcher = Callable[[Sequence[Any], str], Iterable[Any]]  # gives the same items back

_WATCHER: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.reset(token)


def tracked(items: Sequence[T], what: str) -> Iterable[T]:
    """The items. A command shows a progress bar while they are gone through."""
    watcher = _WATCHER.get()
    return watcher(items, what) if watcher else items
