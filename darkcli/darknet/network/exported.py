from darkcli.darknet.network.purpose import Description as ExportedNetwork  # MOVED
from darkcli.darknet.network.purpose import needs_cfg as needs_cfg  # MOVED

__all__ = ["ExportedNetwork", "needs_cfg"]
