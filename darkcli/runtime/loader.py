"""Giving a network its weights. All that runs, converts or compares a model gets them here."""

from __future__ import annotations

import os
from copy import copy
from functools import cached_property
from pathlib import Path

from darkcli.common.hints import option
from darkcli.common.memory import require_memory
from darkcli.darknet.about import About
from darkcli.darknet.network import Network, lower
from darkcli.darknet.ops import Program
from darkcli.darknet.shape import dims
from darkcli.darknet.weights.header import Header
from darkcli.errors import DarkcliError, warn
from darkcli.media.feed import Feed, read_feed
from darkcli.media.sources import Source
from darkcli.project.companions import is_archive
from darkcli.project.locate import ModelFiles
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.runner import Runner, open_runner
from darkcli.runtime.settings import Settings
from darkcli.runtime.weights.archive import Arrays, read_archive
from darkcli.runtime.weights.arrays import Weights, from_arrays
from darkcli.runtime.weights.constants import Constants, evaluate
from darkcli.runtime.weights.file import read_file
from darkcli.runtime.weights.initial import random_weights


class Loader:
    """Reads weights when they are first needed, and only as far as they are needed.

    They come from `given`, which it owns; or from `seed` if they are `random`; or from the files.
    """

    def __init__(
        self,
        files: ModelFiles,
        settings: Settings,
        given: Weights | None = None,
        random: bool = False,
        seed: int = 0,
    ) -> None:
        self.files, self.network, self.settings = files, files.network, settings
        self._given, self._random, self._seed = given, random, seed
        self._runners: dict[int, Runner] = {}  # by their last layer
        self._first_read: tuple[Path, object] | None = None  # where, and the file's stamp then

    @property
    def last(self) -> int:
        return len(self.network.layers) - 1

    @property
    def path(self) -> Path | None:
        """Of the weights, if they come from a file."""
        return None if self._random or self._given is not None else self.files.weights

    @property
    def seed(self) -> int | None:
        """Of the weights, if they are random."""
        return self._seed if self._random else None

    @property
    def has_weights(self) -> bool:
        return self._random or self._given is not None or self.path is not None

    def about(self) -> About:
        return self.files.about(self.path, self.seed)

    def require_weights(self) -> None:
        if not self.has_weights:
            hint = f"name a .weights file, or pass {option('random_weights', True)} to do without"
            raise DarkcliError(f"there are no weights for {self.network.document.file}", hint=hint)

    @cached_property
    def or_random(self) -> Loader:
        """For just looking at a network, which is worth doing even without weights."""
        if self.has_weights:
            return self
        warn(f"there are no weights; {random_notice(self._seed)}")
        return Loader(self.files, self.settings, random=True, seed=self._seed)

    def read(self, last: int | None) -> Weights:
        """The caller's own unfolded copy of layers 0 to `last`.

        For None it has all the layers, or those that a backbone holds.
        """
        self.require_weights()
        network, limit = self.network, self.settings.max_memory
        needed = 4 * network.floats_through(self.last if last is None else last)
        require_memory(needed, limit, "reading the weights", network.document.file)
        if self._given is not None:
            return _fitted(network, self._given.header, self._given.arrays(), last, "weights")
        if self.path is None:
            return random_weights(network, self._seed, last)
        path = self._unchanged(self.path)
        if is_archive(path):
            header, arrays = read_archive(path, network.dialect, limit)
            return _fitted(network, header, arrays, last, path)
        return read_file(path, network, last, self._threads)

    def _unchanged(self, path: Path) -> Path:
        """Training overwrites my_last.weights, and a model must not become another unnoticed."""
        if self._first_read is None:
            if stamp := _stamp(path):
                self._first_read = path.absolute(), stamp
            return path
        path, first_stamp = self._first_read
        if _stamp(path) != first_stamp:
            message = "the file has changed or gone since this model was loaded"
            raise DarkcliError(message, hint="load the model again", file=path)
        return path

    @property
    def _threads(self) -> int:
        return self.settings.threads or default_threads()

    def constants(self, program: Program) -> Constants:
        """What the program's ops need, with batch norm folded."""
        if self.last in self._runners:
            return self._runners[self.last].constants
        weights = self.read(len(program.layers) - 1)
        return evaluate(program, weights, consume=True, threads=self._threads)

    def runner(self, last: int | None = None) -> Runner:
        """For layers 0 to `last`, by default all. It is prepared once."""
        last = self.last if last is None else last
        if last not in self._runners:
            self.require_weights()
            program = lower(self.network, last)
            self._runners[last] = open_runner(self.network, program, self.constants, self.settings)
        return self._runners[last]

    def feed(
        self,
        source: Source,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
        *,
        parameter: str = "picture",
    ) -> Feed:
        """One input for this network, refused before it is decoded if memory would not hold it."""
        limit = self.settings.max_memory
        return read_feed(
            source, self.network, fit, layout, bgr, parameter=parameter, max_memory=limit
        )

    def for_worker(self, threads: int) -> Loader:
        """A copy to send to another process, with the weights that have been read so far."""
        twin = copy(self)
        twin.settings = self.settings._replace(threads=threads)
        twin._runners = {last: own.for_worker(threads) for last, own in self._runners.items()}
        return twin

    def prepare(self) -> None:
        """Read all that the whole network runs on, so that it no longer depends on its files."""
        self.require_weights()
        self.files.names  # noqa: B018
        self.runner()


def _stamp(path: Path) -> tuple[int, int] | None:
    found = os.stat(path) if os.path.exists(path) else None
    return found and (found.st_size, found.st_mtime_ns)


def random_notice(seed: int) -> str:
    return f"using random weights (seed {seed}), so the values mean nothing"


def _fitted(
    network: Network, header: Header, arrays: Arrays, last: int | None, name: object
) -> Weights:
    """Named arrays as a network's weights. They must be exactly those that it has."""

    def misfit(why: str) -> DarkcliError:
        return DarkcliError(f"these weights do not fit {network.document.file}: {why}", file=name)

    shapes = {(slot.layer, slot.param.name): slot.param.shape for slot in network.slots}
    for (layer, key), array in arrays.items():
        if (layer, key) not in shapes:
            raise misfit(f"they have {key} for layer {layer}, which takes no such array")
        if array.shape != shapes[layer, key]:
            found, wanted = dims(array.shape), dims(shapes[layer, key])
            raise misfit(f"the {key} of layer {layer} are {found}, not {wanted}")
    if last is None:
        last = max((layer for layer, _ in arrays), default=len(network.layers) - 1)
    for layer, key in shapes:
        if layer <= last and (layer, key) not in arrays:
            raise misfit(f"they lack the {key} of layer {layer}")
    return from_arrays(network, header, arrays, last)
