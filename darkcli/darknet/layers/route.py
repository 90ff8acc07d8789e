# ruff: noqa
from darkcli.darknet.layers.merging import Route as Route  # MOVED  # noqa
