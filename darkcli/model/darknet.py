"""The model of a cfg with weights. All that runs, converts or compares weights gets them here."""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from darkcli.common.arguments import as_list
from darkcli.common.files import PathLike
from darkcli.common.machine import require_memory
from darkcli.darknet.about import About
from darkcli.darknet.cfg.sidecars import Names
from darkcli.darknet.network import Network, lower
from darkcli.darknet.ops import Program
from darkcli.darknet.selection import layer_index
from darkcli.engines import AUTO, Settings
from darkcli.errors import DarkcliError, warn
from darkcli.media.sources import Source
from darkcli.model.auto import LONG_JOB, TILES, choose_engine
from darkcli.model.base import Model
from darkcli.project.kinds import is_archive
from darkcli.project.locate import ModelFiles
from darkcli.runtime.kernels.threads import default_threads
from darkcli.runtime.runner import Runner, open_runner
from darkcli.runtime.weights.arrays import Weights, fitted_weights, read_archive
from darkcli.runtime.weights.constants import Constants, evaluate
from darkcli.runtime.weights.file import read_file
from darkcli.runtime.weights.initial import random_notice, random_weights
from darkcli.tensor import Tensor


class DarknetModel(Model):
    """Reads weights when they are first needed, and only as far as they are needed.

    They come from `given`, which it owns; or from `seed` if they are `random`; or from the files.
    """

    network: Network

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
        self.given_names, self.seed = files.given_names, seed if random else None
        self.last = self._predicting = len(self.network.layers) - 1
        self._runners: dict[tuple[str, int], Runner] = {}  # by their engine and last layer
        self._first_read: tuple[Path, object] | None = None  # where, and the file's stamp then

    def forward(
        self,
        x: Source,
        keep: Iterable[int] | None = None,
        *,
        fit: str | None = None,
        layout: str | None = None,
        bgr: bool = False,
    ) -> dict[int, Tensor]:
        keep = self.network.outputs if keep is None else keep
        numbers = as_list("keep", keep, "a list of layer numbers, such as [5]")
        wanted = [layer_index(self.network, number, "each of keep") for number in numbers]
        runner = self.runner()
        sample, _ = self.feed(x, fit, layout, bgr, parameter="x").single()
        results = list(runner.run_layers(sample, wanted))
        # Layers may share memory with each other or with a state, and tensors can be changed.
        return {index: Tensor._wrap(np.array(array, order="C")) for index, array in results}

    @property
    def names(self) -> Names:
        return self.files.names

    @property
    def own_names(self) -> Names:
        return self.files.own_names

    @property
    def names_path(self) -> Path | None:
        return self.files.names_path

    def paths(self) -> list[PathLike | None]:
        return self.files.paths()

    @property
    def path(self) -> Path | None:
        return None if self._random or self._given is not None else self.files.weights

    @property
    def has_weights(self) -> bool:
        return self._random or self._given is not None or self.path is not None

    def about(self) -> About:
        return self.files.about(self.path, self.seed)

    def or_random(self) -> DarknetModel:
        """For just looking at a network, which is worth doing even without weights."""
        return self if self.has_weights else self._with_random_weights

    @cached_property
    def _with_random_weights(self) -> DarknetModel:
        warn(f"there are no weights; {random_notice(self._seed)}")
        return DarknetModel(self.files, self.settings, random=True, seed=self._seed)

    def read(self, last: int | None) -> Weights:
        """The caller's own unfolded copy of layers 0 to `last`.

        For None it has all the layers, or those that a backbone holds.
        """
        self.require_weights()
        network, limit = self.network, self.settings.max_memory
        needed = 4 * network.floats_through(self.last if last is None else last)
        require_memory(needed, limit, "reading the weights", network.file)
        if self._given is not None:
            return fitted_weights(
                network, self._given.header, self._given.arrays(), last, "weights"
            )
        if self.path is None:
            return random_weights(network, self._seed, last)
        path = self._unchanged(self.path)
        if is_archive(path):
            header, arrays = read_archive(path, network.dialect, limit)
            return fitted_weights(network, header, arrays, last, path)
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
        for (_, last), runner in self._runners.items():
            if last == self.last:
                return runner.constants
        weights = self.read(len(program.layers) - 1)
        return evaluate(program, weights, consume=True, threads=self._threads)

    def runner(self, last: int | None = None) -> Runner:
        """For looking at layers 0 to `last`, by default all. `auto` leaves that to NumPy."""
        return self._runner(self._engine_for(0), self.last if last is None else last)

    def predictor(self) -> Runner:
        return self._runner(self.engine, self._predicting)

    @cached_property
    def engine(self) -> str:
        return self._engine_for(LONG_JOB if self.settings.reuse else 1)

    def for_job(
        self, pictures: int | None, executor: Executor | None = None, tile: int | None = None
    ) -> DarknetModel:
        """The workers of an `executor` may be on machines that have only NumPy."""
        runs = LONG_JOB if pictures is None else pictures * (TILES if tile else 1)
        twin = self._copy()
        twin.engine = self._engine_for(runs if executor is None else 0)
        return twin

    def _engine_for(self, runs: int) -> str:
        if self.settings.engine != AUTO:
            return self.settings.engine
        if self.settings.provider:
            return "onnxruntime"
        if not runs:
            return "numpy"
        return choose_engine(self.network, lower(self.network), runs, self.settings.max_memory)

    def _runner(self, engine: str, last: int) -> Runner:
        """Each is prepared once, also for this model's copies."""
        if (engine, last) not in self._runners:
            self.require_weights()
            program, settings = lower(self.network, last), self.settings._replace(engine=engine)
            runner = open_runner(self.network, program, self.constants, settings)
            self._runners[engine, last] = runner
        return self._runners[engine, last]

    def until(self, last: int) -> DarknetModel:
        """For the batch loop: the same model, of which only layers 0 to `last` will be run."""
        twin = self.for_job(0)
        twin._predicting = last
        return twin

    def for_worker(self, threads: int) -> DarknetModel:
        twin, engine = super().for_worker(threads), self.engine
        runners = {key: runner for key, runner in self._runners.items() if key[0] == engine}
        twin._runners = {key: runner.for_worker(threads) for key, runner in runners.items()}
        twin.engine = engine
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """`auto` chooses again where it is unpickled, since that machine may lack onnxruntime."""
        state = dict(super().__getstate__())
        if not self._is_for_worker:
            del state["engine"]
        return state


def _stamp(path: Path) -> tuple[int, int] | None:
    found = os.stat(path) if os.path.exists(path) else None
    return found and (found.st_size, found.st_mtime_ns)
