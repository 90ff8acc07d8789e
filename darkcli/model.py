"""The public face of a loaded network."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from darkcli.common.files import PathLike
from darkcli.darknet.companions import Names, beside, class_names, names_file
from darkcli.darknet.misreadings import misreadings
from darkcli.darknet.network import Network, read_network
from darkcli.darknet.selection import layer_index
from darkcli.errors import DarkcliError, warn
from darkcli.predict.classify import classify, require_classifier
from darkcli.predict.decoding import require_detector
from darkcli.predict.detect import detect
from darkcli.predict.records import NMS, THRESH, Detection, Prediction
from darkcli.runtime.inputs.feed import Source, read_feed
from darkcli.runtime.runner import Runner, open_runner
from darkcli.runtime.settings import Settings
from darkcli.tensor import Tensor


class Model:
    """A network with its weights and class names, as `load` returns it. It can be pickled.

    An input is a path, the bytes of a file, a Pillow image, a Tensor or an array. Pictures and
    uint8 arrays are scaled to 0..1 and fitted; `fit` is "stretch", "letterbox" or "crop", by
    default as Darknet would. Other arrays must have the network's size unless `fit` is given.
    """

    def __init__(self, runner: Runner, names: Names) -> None:
        self._runner, self._names = runner, names

    @property
    def network(self) -> Network:
        return self._runner.network

    @property
    def names(self) -> Names:
        """By class; empty if no names were found."""
        return self._names

    def forward(
        self, x: Source, keep: Iterable[int] | None = None, *, fit: str | None = None
    ) -> dict[int, Tensor]:
        """The outputs of the layers in `keep`, by number; by default the network's outputs."""
        sample, _ = read_feed(x, self.network, fit=fit).single()
        wanted = self._runner.outputs if keep is None else keep
        results = list(self._runner.run(sample, [layer_index(self.network, i) for i in wanted]))
        # Layers may share memory with each other or with a state, and tensors can be changed.
        return {index: Tensor._wrap(np.array(array, order="C")) for index, array in results}

    def detect(
        self, picture: Source, *, thresh: float = THRESH, nms: float = NMS, fit: str | None = None
    ) -> list[Detection]:
        """One detection for each box and class, best first. An `nms` of 0 keeps every box."""
        require_detector(self.network)
        if not (0 <= thresh <= 1 and 0 <= nms <= 1):
            raise DarkcliError(f"thresh and nms must be from 0 to 1, not {thresh} and {nms}")
        x, placed = read_feed(picture, self.network, fit=fit).single()
        return detect(self._runner, x, placed, self._names, thresh, nms)

    def classify(
        self, picture: Source, *, top: int = 5, fit: str | None = None
    ) -> list[Prediction]:
        """The `top` classes, best first."""
        require_classifier(self.network)
        if top < 1:
            raise DarkcliError(f"top must be at least 1, not {top}")
        x, _ = read_feed(picture, self.network, fit=fit).single()
        return classify(self._runner, x, self._names, top)

    def reset(self) -> None:
        """Zero the state of recurrent layers, which otherwise lasts from call to call."""
        self._runner.memory.clear()

    def __repr__(self) -> str:
        return f"<Model of {self.network!r}>"


def load(
    cfg: PathLike,
    weights: PathLike | None = None,
    *,
    names: PathLike | None = None,
    dialect: str = "auto",
    size: int | tuple[int, int] | None = None,
    random_weights: bool = False,
    seed: int = 0,
    engine: str = "numpy",
    provider: str | None = None,
    threads: int | None = None,
    reuse: bool = True,
    max_memory: int | None = None,
) -> Model:
    """Load a model. `cfg`, `dialect` and `size` are as for `read_network`.

    `weights` and `names` (a names or .data file) default to the files named like the cfg.
    `random_weights` uses seeded random ones instead. `engine` is "numpy" or "onnxruntime", which
    takes a `provider`. `reuse=False` skips preparation that pays only from the second run on, and
    the memory that it takes. `max_memory` is in bytes; by default, what the machine has free.
    """
    network = read_network(cfg, dialect=dialect, size=size)
    for message in misreadings(network):
        warn(message)
    if random_weights and weights is not None:
        raise DarkcliError("give weights or random_weights=True, not both")
    if threads is not None and threads < 1:
        raise DarkcliError(f"threads must be at least 1, not {threads}")
    source = seed if random_weights else weights or beside(network.document.path, ".weights")
    if source is None:
        hint = "give their path, or pass random_weights=True"
        raise network.document.error(None, "there are no weights named like this cfg", hint)
    labels = class_names(network, names_file(network, names))
    settings = Settings(engine, provider, threads, reuse, max_memory)
    return Model(open_runner(network, source, settings), labels)
