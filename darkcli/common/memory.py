"""Refusing work that would not fit in memory, before any of it is allocated."""

from __future__ import annotations

from contextlib import suppress

from darkcli.common.cgroups import memory_left
from darkcli.common.hints import option
from darkcli.common.units import bytes_text
from darkcli.errors import DarkcliError

_TRIFLE = 8 << 20  # bytes, for which asking the system would take longer than the work


def free_memory() -> int | None:
    """Bytes that this process could still take, as far as the system tells."""
    import psutil  # slow to import, and many commands do without

    known = memory_left()
    with suppress(OSError):  # a sandbox may hide /proc
        known.append(psutil.virtual_memory().available)
    return min(known, default=None)


def fits(needed: int, limit: int | None) -> bool:
    if limit is None and needed < _TRIFLE:
        return True
    available = free_memory() if limit is None else limit
    return available is None or needed <= available


def require_memory(
    needed: int, limit: int | None, what: str, file: object = None, *, cure: str = "check the sizes"
) -> None:
    """Without a `limit`, it is what the machine has free."""
    if not fits(needed, limit):
        available = (free_memory() or 0) if limit is None else limit
        source = "the machine has free" if limit is None else f"{option('max_memory')} allows"
        message = (
            f"{what} needs about {bytes_text(needed)} of memory, "
            f"more than the {bytes_text(available)} that {source}"
        )
        hint = f"{cure}, or raise {option('max_memory')}"
        raise DarkcliError(message, hint=hint, file=file)
