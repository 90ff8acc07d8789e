"""LiteRT and ncnn take a model on trust. So a port runs in its own process, which may crash."""

from __future__ import annotations

import os
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent import futures
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import Any, ClassVar

from darkcli.batch.processes import Processes
from darkcli.common.machine import free_memory
from darkcli.common.text import printable
from darkcli.common.wording import option
from darkcli.errors import DarkcliError, note
from darkcli.runtime.devices.checksum import find_metadata, read_metadata
from darkcli.tensor import Array
from darkcli.tools.ports.base import Declared, FilePort, Runtime

SECONDS = 60  # for any run, and one more for each so many operations:
_FLOPS_PER_SECOND = 1e8
_LIBRARIES = 2**31  # bytes of address space, for their threads' stacks and buffers
_STDERR = 2
_runtime: Runtime  # in the child


class IsolatedPort(FilePort):
    runtime_name: ClassVar[str]

    @abstractmethod
    def opener(self) -> Callable[[], Runtime]:
        """It is pickled, and called in the child."""

    def start(self) -> Runtime:
        return _Child(self)

    def close(self) -> None:
        if child := vars(self).pop("runtime", None):
            child.process.stop()

    def read_own_metadata(self, model: bytes) -> None:
        try:
            find_metadata(model)
        except DarkcliError:  # another converter's
            return
        try:
            self.metadata = read_metadata(model, "it has been damaged or changed")
        except DarkcliError as error:
            note(f"{self.file}: {error.message}")


class _Child:
    def __init__(self, port: IsolatedPort) -> None:
        self._file, self._name = port.file, port.runtime_name
        self._seconds = SECONDS + port.network.flops / _FLOPS_PER_SECOND
        limit = port.settings.max_memory or free_memory()
        self.process = Processes(1, partial(_limit_memory, limit))
        self.declared: Declared = self._ask("load", partial(_open, port.opener()))

    def run(self, arrays: Mapping[str, Array]) -> dict[str, Any]:
        return dict(self._ask("run", partial(_run, arrays)))

    def _ask(self, verb: str, call: Callable[[], Any]) -> Any:
        hint = "it may be damaged, or need operators that this runtime lacks"
        try:
            return self.process.submit(_with_reason, call).result(self._seconds)
        except futures.TimeoutError:
            reason = f"there is no result after {self._seconds:.0f} seconds"
        except futures.BrokenExecutor:
            reason = "it crashed"
            hint = f"the file may be damaged, or need more than {option('max_memory')} allows"
        except DarkcliError as error:
            reason = error.message
        except BaseException:
            self.process.stop()
            raise
        self.process.stop()
        raise DarkcliError(f"{self._name} cannot {verb} it: {reason}", hint=hint, file=self._file)


def _limit_memory(limit: float | None) -> None:
    """One damaged number can ask for all of it."""
    if limit and sys.platform == "linux":
        import resource

        with suppress(ValueError, OverflowError):  # it is lower already, or infinite
            size = int(limit) + _LIBRARIES
            resource.setrlimit(resource.RLIMIT_DATA, (size, size))


def _open(opener: Callable[[], Runtime]) -> object:
    global _runtime
    _runtime = opener()
    return _runtime.declared


def _run(arrays: Mapping[str, Array]) -> object:
    return _runtime.run(arrays)


def _with_reason(call: Callable[[], Any]) -> Any:
    """What a runtime prints is kept from the terminal, and explains an error that does not."""
    with TemporaryFile() as printed:
        os.dup2(printed.fileno(), _STDERR)
        try:
            return call()
        except Exception as error:  # of any kind, since a damaged file can cause any
            printed.seek(0)
            reason = str(error) or printed.readline().decode(errors="replace")
            words = " ".join((reason or type(error).__name__).split())
            raise DarkcliError(printable(words[:300])) from None
