"""Packages that only some jobs need, and that a plain install leaves out."""

from __future__ import annotations

from importlib import import_module

from darkcli.errors import DarkcliError

# For each extra of pyproject.toml: the modules that it brings, and what pip calls them.
_EXTRAS = {
    "dask": (["distributed"], '"dask[distributed]"'),
    "onnx": (["onnx", "onnxruntime"], "onnx onnxruntime"),
    "video": (["av"], "av"),
}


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
