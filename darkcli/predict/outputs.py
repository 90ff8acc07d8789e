"""Running a network for its predictions, which NaN and infinity would make meaningless."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from darkcli.darknet.layers import INPUT
from darkcli.errors import DarkcliError, InputError, blaming_the_input
from darkcli.media.feed import Feed
from darkcli.media.fitting import Placement
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.predictor import Outputs, Predictor, is_finite, not_finite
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


def run_feed(predictor: Predictor, feed: Feed) -> tuple[Outputs, Placement]:
    """The outputs for the only sample of `feed`, and where it lay on the input."""
    x, placed = feed.single()
    with _naming(feed):
        _require_sound_input(feed, x)
        return predictor.run(x), placed


def require_finite(runner: Runner, feed: Feed, tape: Tape) -> None:
    """The check of `run_feed`, for a run that has kept every layer."""
    every_layer = ((index, tape.output(index)) for index in range(len(runner.program.layers)))
    with _naming(feed):
        _require_sound_input(feed, tape.output(INPUT))
        runner.require_finite(map(tape.output, runner.checked_layers), every_layer)


def _require_sound_input(feed: Feed, x: Array) -> None:
    if feed.originals.dtype.kind == "f" and not is_finite(x):
        raise not_finite("the input itself", "fix its values")
    if feed.looks_like_bytes():
        message = "its values may be from 0 to 255, or far outside the network's 0 to 1"
        raise InputError(message, hint="give it as uint8, or divide it by 255")


@contextmanager
def _naming(feed: Feed) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.file = error.file or feed.name
        raise
