"""Layer types. Each module here registers its own on import, so a new type is one new file."""

from importlib import import_module
from pkgutil import iter_modules

from darkcli.darknet.layers.base import INPUT, REGISTRY, Layer, Param

__all__ = ["INPUT", "REGISTRY", "Layer", "Param", "layer_types"]

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def layer_types() -> list[type[Layer]]:
    return sorted(set(REGISTRY.values()), key=lambda cls: cls.kind.lower())
