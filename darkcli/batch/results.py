"""The results of many inputs, as Python callers get them."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sized
from typing import TypeVar

from darkcli.batch import Turn
from darkcli.common.arguments import is_stream, wrong
from darkcli.common.files import PathLike
from darkcli.errors import DarkcliError, InputError
from darkcli.media.sources import Source
from darkcli.project.lists import pictures_in

T = TypeVar("T")


def many_sources(sources: Iterable[Source] | PathLike) -> tuple[Iterable[Source], int | None]:
    """The inputs, and their number if it is known. A folder stands for its pictures."""
    if isinstance(sources, str | os.PathLike) and os.path.isdir(sources):
        if not (paths := pictures_in(sources, arrays=True)):
            raise DarkcliError("this folder holds no pictures or arrays", file=sources)
        return paths, len(paths)
    single = isinstance(sources, str | bytes) or is_stream(sources)
    if single or getattr(sources, "ndim", 4) < 4 or not isinstance(sources, Iterable):
        hint = "put a single one in a list"
        raise wrong("sources", "a folder, or an iterable of inputs", sources, hint)
    return sources, len(sources) if isinstance(sources, Sized) else None


class Results(Iterator[T | InputError]):
    """Unlike a generator, it goes on after it has raised one input's error."""

    def __init__(self, turns: Generator[Turn[T], None, None], return_errors: bool) -> None:
        self._turns, self._return_errors = turns, return_errors

    def __next__(self) -> T | InputError:
        _, result = next(self._turns)
        try:
            return result()
        except InputError as error:
            if self._return_errors:
                return error.with_traceback(None)  # which would hold on to the picture
            raise
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Stop the workers before the last result has been taken."""
        self._turns.close()
