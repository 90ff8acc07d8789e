"""Read, check, run and convert Darknet networks.

The names in `__all__` are the public interface; every submodule is private. They are imported on
first use, so that reading a cfg never loads NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from darkcli.darknet.network import Network, read_network
    from darkcli.errors import DarkcliError, DarkcliWarning
    from darkcli.model import Model, load
    from darkcli.predict.records import Detection, Prediction
    from darkcli.runtime.kernels.columns import col2im, im2col
    from darkcli.tensor import Tensor

__version__ = "0.1.0"
__all__ = [
    "DarkcliError",
    "DarkcliWarning",
    "Detection",
    "Model",
    "Network",
    "Prediction",
    "Tensor",
    "col2im",
    "im2col",
    "load",
    "read_network",
]

_HOMES = {
    "DarkcliError": "errors",
    "DarkcliWarning": "errors",
    "Detection": "predict.records",
    "Model": "model",
    "Network": "darknet.network",
    "Prediction": "predict.records",
    "Tensor": "tensor",
    "col2im": "runtime.kernels.columns",
    "im2col": "runtime.kernels.columns",
    "load": "model",
    "read_network": "darknet.network",
}

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'darkcli' has no attribute {name!r}")
        return getattr(import_module(f"darkcli.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
