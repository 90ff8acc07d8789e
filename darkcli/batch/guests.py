"""The models that a worker holds for its callers. Each comes once, and tasks name it by a token."""

from __future__ import annotations

import os
import pickle
import threading

from darkcli.batch.tasks import Outcome, perform
from darkcli.runtime.loader import Loader

_MODELS: dict[tuple[int, str], Loader | bytes] = {}  # by process too: a fork has no use of threads
_UNPICKLING = threading.Lock()
_uninvited: list[str] = []  # the tokens of models that came with a task, which nobody will dismiss


def admit(token: str, model: Loader | bytes) -> None:
    """A pickled model is opened by its first task."""
    _MODELS.setdefault((os.getpid(), token), model)


def dismiss(token: str) -> None:
    _MODELS.pop((os.getpid(), token), None)


def serve(token: str, parcel: bytes, model: bytes | None = None) -> Outcome | None:
    """None if this worker lacks the model, and it did not come along."""
    key = os.getpid(), token
    with _UNPICKLING:
        if model and key not in _MODELS:
            admit(token, model)
            _uninvited.append(token)
            while len(_uninvited) > 2:
                dismiss(_uninvited.pop(0))
        if isinstance(loader := _MODELS.get(key), bytes):
            loader = _MODELS[key] = pickle.loads(loader)
    return perform(loader, parcel) if isinstance(loader, Loader) else None
