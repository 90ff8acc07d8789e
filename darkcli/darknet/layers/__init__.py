"""Layer types. Each module here registers its own on import, so a new type is one new file."""

import os
from importlib import import_module

from darkcli.darknet.layers.base import INPUT, REGISTRY, Layer, Param

__all__ = ["INPUT", "REGISTRY", "Layer", "Param", "layer_types"]

for _name in sorted(os.listdir(os.path.dirname(__file__))):
    if _name.endswith(".py") and not _name.startswith(("_", ".")):
        import_module(f"{__name__}.{_name.removesuffix('.py')}")


def layer_types() -> list[type[Layer]]:
    return sorted(set(REGISTRY.values()), key=lambda cls: cls.kind.lower())
