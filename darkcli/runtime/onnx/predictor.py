"""The predictor of an ONNX file that `export` wrote. onnxruntime runs the file's own bytes."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from darkcli.common.wording import option
from darkcli.darknet.shape import dims
from darkcli.engines import Settings
from darkcli.errors import DarkcliError, note
from darkcli.runtime.onnx import require_extra
from darkcli.runtime.onnx.metadata import AGAIN
from darkcli.runtime.onnx.session import Session
from darkcli.runtime.predictor import FilePredictor, Outputs, State
from darkcli.tensor import Array


class OnnxPredictor(FilePredictor):
    def __init__(self, path: str, settings: Settings) -> None:
        require_extra("running an ONNX file")
        from darkcli.runtime.onnx.reading import read_exported

        description, self._graph = read_exported(path, settings.max_memory)
        super().__init__(description, settings)
        self.tree, self.weights_bytes = self._graph.tree, len(self._graph.data)

    @property
    def running_bytes(self) -> int:
        return self._graph.running_bytes

    @cached_property
    def _session(self) -> Session:
        return Session(self._graph.data, self.settings, file=self.network.file)

    def prepare(self) -> None:
        self._session  # noqa: B018
        if (batch := self._graph.interface.batch) > 1:
            note(
                f"{self.network.file} takes {batch:,} pictures at once, and is given copies "
                f"of one; an export with {option('batch', 1)} runs quicker here"
            )

    def compute(self, x: Array, state: State) -> Outputs:
        """A fixed batch is filled with copies of the one sample."""
        entry, inputs, outputs, states = self._graph.interface
        arrays = {entry: np.ascontiguousarray(np.broadcast_to(x, inputs[entry]), np.float32)}
        for place, name in enumerate(states):
            arrays[name] = state.get(place, np.zeros(inputs[name], np.float32))
        found = self._session.run(arrays)
        for name, sizes in outputs.items():
            if found[name].shape != sizes:
                message = f"its output {name!r:.60} is not the {dims(sizes)} that it declares"
                raise DarkcliError(message, hint=AGAIN, file=self.network.file)
        state.update({place: found[name] for place, name in enumerate(states.values())})
        return {name: found[name][0] for name in outputs}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}
