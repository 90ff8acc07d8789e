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
from darkcli.runtime.devices.checksum import is_intact, read_metadata
from darkcli.tensor import Array
from darkcli.tools.ports.base import FilePort, Runtime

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
        limit = self.settings.max_memory or free_memory()
        child = Processes(1, partial(_limit_memory, limit))
        declared = self._ask(child, "load", _open, self.opener())
        return Runtime(declared, partial(self._ask, child, "run", _run), child.stop)

    def read_own_metadata(self, model: bytes) -> None:
        with suppress(DarkcliError):  # another converter's file has none
            self.metadata = read_metadata(model)
            if not is_intact(model):
                note(f"{self.file} has been changed since darkcli exported it")

    def _ask(self, child: Processes, verb: str, call: Callable[[Any], Any], argument: Any) -> Any:
        seconds = SECONDS + self.network.flops / _FLOPS_PER_SECOND
        hint = "it may be damaged, or need operators that this runtime lacks"
        try:
            return child.submit(_with_reason, call, argument).result(seconds)
        except futures.TimeoutError:
            reason = f"there is no result after {seconds:.0f} seconds"
        except futures.BrokenExecutor:
            reason = "it crashed"
            hint = f"the file may be damaged, or need more than {option('max_memory')} allows"
        except DarkcliError as error:
            reason = error.message
        except BaseException:
            child.stop()
            raise
        child.stop()
        message = f"{self.runtime_name} cannot {verb} it: {reason}"
        raise DarkcliError(message, hint=hint, file=self.file)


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


def _with_reason(call: Callable[[Any], Any], argument: Any) -> Any:
    """What a runtime prints is kept from the terminal, and explains an error that does not."""
    with TemporaryFile() as printed:
        os.dup2(printed.fileno(), _STDERR)
        try:
            return call(argument)
        except Exception as error:  # of any kind, since a damaged file can cause any
            printed.seek(0)
            reason = str(error) or printed.readline().decode(errors="replace")
            words = " ".join((reason or type(error).__name__).split())
            raise DarkcliError(printable(words[:300])) from None
