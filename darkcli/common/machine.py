"""What the machine has: cores, free memory, and the packages of darkcli's extras.

Work that needs more than there is gets refused before it starts.
"""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from darkcli.common.wording import bytes_text, option
from darkcli.errors import DarkcliError

_NEGLIGIBLE = 8 << 20  # bytes, for which asking the system would take longer than the work
_CGROUP = Path("/sys/fs/cgroup")  # where a container sees its own limits; psutil does not look
# For control groups v2 and v1: the limit, what is in use, and the statistics of cached files.
_CGROUP_MEMORY = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory/memory.limit_in_bytes",
        "memory/memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)

# For each extra of pyproject.toml: the modules that it brings, and what pip calls them.
_EXTRAS = {
    "coco": (["hotcoco"], "hotcoco"),
    "dask": (["distributed"], '"dask[distributed]"'),
    "onnx": (["onnx", "onnxruntime"], "onnx onnxruntime sympy"),
    "ncnn": (["ncnn"], "ncnn"),
    "tflite": (["ai_edge_litert", "ai_edge_quantizer"], 'ai-edge-litert "ai-edge-quantizer<0.11"'),
    "video": (["av"], "av"),
}


def usable_cores() -> int:
    """Those that this process may run on, or fewer if its container is granted less time."""
    import loky  # slow to import, and many commands do without

    return int(loky.cpu_count())


def free_memory() -> int | None:
    """Bytes that this process could still take, as far as the system tells."""
    import psutil  # slow to import, and many commands do without

    known = []
    for limit, used, cached in _CGROUP_MEMORY:
        with suppress(OSError, ValueError):  # no such file, or "max" for no limit
            left = int((_CGROUP / limit).read_text()) - int((_CGROUP / used).read_text())
            lines = (_CGROUP / limit).with_name("memory.stat").read_text().splitlines()
            # Cached files count as free, since the system drops them at need.
            left += sum(int(size) for key, size in map(str.split, lines) if key in cached)
            known.append(max(0, left))
    with suppress(OSError):  # a sandbox may hide /proc
        known.append(psutil.virtual_memory().available)
    return min(known, default=None)


def fits(needed: int, limit: int | None) -> bool:
    if limit is None and needed < _NEGLIGIBLE:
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


def require_packages(extra: str, what: str, only: str | None = None) -> None:
    """Call this before importing them, so that a missing one is explained."""
    modules, packages = _EXTRAS[extra]
    for module in [only] if only else modules:
        try:
            import_module(module)
        except ImportError as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name == module
            state = "is not installed" if missing else f"cannot be loaded: {error}"
            hint = f"pip install {packages}, which is what darkcli[{extra}] adds"
            raise DarkcliError(f"{what} needs {module}, which {state}", hint=hint) from None
