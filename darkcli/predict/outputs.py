"""Running a network for its predictions, which NaN and infinity would make meaningless."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from darkcli.common.hints import command
from darkcli.darknet.layers import INPUT
from darkcli.darknet.selection import upstream
from darkcli.errors import DarkcliError, InputError, blaming_the_input
from darkcli.media.feed import Feed
from darkcli.media.fitting import Placement
from darkcli.runtime.exported.runner import ExportedRunner
from darkcli.runtime.finite import is_finite
from darkcli.runtime.numpy.backward import Tape
from darkcli.runtime.numpy.forward import Memory
from darkcli.runtime.onnx.metadata import BOXES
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
    """The outputs for the only sample of `feed`, by layer, and where it lay on the input.

    A sample that fails leaves no trace in the state of recurrent layers.
    """
    x, placed = feed.single()
    if feed.originals.dtype.kind == "f" and not is_finite(x):
        raise _not_finite(feed, "the input itself", "fix its values")
    memory = dict(runner.memory)
    if isinstance(runner, ExportedRunner):
        found = _run_exported(runner, feed, x, memory)
    else:
        found = dict(runner.run(x, runner.telltales, memory))
        if runner.broken_weights is not None or not all(map(is_finite, found.values())):
            with closing(_again(runner, x, found)) as layers:
                raise _failure(runner, feed, layers)
    runner.memory.update(memory)
    return {index: found[index] for index in runner.outputs}, placed


def _run_exported(runner: ExportedRunner, feed: Feed, x: Array, memory: Memory) -> dict[int, Array]:
    found = dict(runner.run(x, runner.outputs, memory))
    for name, values in zip(runner.output_names, found.values()):
        # A box's size is e^t, which may well overflow.
        if np.isnan(values).any() if name == BOXES else not is_finite(values):
            hint = f"{command('forward')} on its cfg and weights shows the range of each layer"
            raise _not_finite(feed, runner.network.file, hint)
    return found


def _again(
    runner: Runner, x: Array, found: dict[int, Array]
) -> Generator[tuple[int, Array], None, None]:
    """Every layer's output, and then those of the first run, which may have rounded otherwise."""
    yield from runner.run(x, range(len(runner.program.layers)), dict(runner.memory))
    yield from found.items()


def require_finite(runner: Runner, feed: Feed, tape: Tape) -> None:
    """The check of `run_feed`, for a run that has kept every layer."""
    if not is_finite(tape.output(INPUT)):
        raise _not_finite(feed, "the input itself", "fix its values")
    values = map(tape.output, runner.telltales)
    if runner.broken_weights is not None or not all(map(is_finite, values)):
        every_layer = ((index, tape.output(index)) for index in range(len(runner.program.layers)))
        raise _failure(runner, feed, every_layer)


def _failure(runner: Runner, feed: Feed, layers: Iterable[tuple[int, Array]]) -> InputError:
    """Names where it starts: in a layer's weights, or in a layer's arithmetic."""
    leading, broken = upstream(runner.network, runner.outputs), runner.broken_weights
    first = next((i for i, output in layers if i in leading and not is_finite(output)), None)
    if broken is not None and (first is None or broken <= first):
        hint = f"training may have diverged; {command('check')} judges a checkpoint"
        return _not_finite(feed, f"the weights of {runner.network.title(broken)}", hint)
    assert first is not None
    hint = f"{command('forward')} shows the range of each layer's values"
    return _not_finite(feed, runner.network.title(first), hint)


def _not_finite(feed: Feed, where: str, hint: str) -> InputError:
    message = f"the scores are NaN or infinite, or come from such values; that starts in {where}"
    return InputError(message, hint=hint, file=feed.name)
