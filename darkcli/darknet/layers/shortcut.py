# ruff: noqa
from darkcli.darknet.layers.merging import Shortcut as Shortcut  # MOVED  # noqa
