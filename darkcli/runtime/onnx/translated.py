"""A graph that another process has made, which runs without the `onnx` package.

That package can take longer to import than a worker takes for fifty pictures.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from darkcli.runtime.arrays.dump import layer_key
from darkcli.runtime.onnx import require_runtime
from darkcli.runtime.settings import Settings
from darkcli.tensor import Array

if TYPE_CHECKING:
    from darkcli.runtime.onnx.session import Session


class Translated:
    """`graph` gives the outputs of `layers`, and has no states. It pickles until it is run."""

    def __init__(self, graph: bytes, layers: Sequence[int], settings: Settings) -> None:
        self._graph, self.layers, self._settings = graph, layers, settings

    @cached_property
    def _session(self) -> Session:
        require_runtime("the onnxruntime engine")
        from darkcli.runtime.onnx.session import Session

        return Session(self._graph, self._settings)

    def run(self, x: Array) -> Iterator[tuple[int, Array]]:
        (entry,) = self._session.inputs
        found = self._session.run({entry.name: np.ascontiguousarray(x[None], np.float32)})
        return ((index, found[layer_key(index)][0]) for index in self.layers)
