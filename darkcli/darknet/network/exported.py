# ruff: noqa
from darkcli.darknet.network.purpose import Description as ExportedNetwork  # MOVED  # noqa
from darkcli.darknet.network.purpose import needs_cfg as needs_cfg  # MOVED  # noqa

__all__ = ["ExportedNetwork", "needs_cfg"]
