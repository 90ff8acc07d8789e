"""Running a network for its predictions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from darkcli.errors import DarkcliError, blaming_the_input
from darkcli.runtime.inputs.feed import Feed
from darkcli.runtime.inputs.fitting import Placement
from darkcli.runtime.runner import Runner
from darkcli.tensor import Array


@contextmanager
def blaming(feed: Feed) -> Iterator[None]:
    """Any error within is that input's, and names it unless it names another file."""
    with blaming_the_input():
        try:
            yield
        except DarkcliError as error:
            error.file = error.file or feed.name
            raise


def run_feed(runner: Runner, feed: Feed) -> tuple[dict[int, Array], Placement]:
    """The outputs for the only sample of `feed`, by layer, and where it lay on the input."""
    x, placed = feed.single()
    return dict(runner.run(x, runner.outputs)), placed
