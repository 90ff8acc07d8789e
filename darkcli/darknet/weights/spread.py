# ruff: noqa
from darkcli.darknet.weights_file import Spread as Spread  # MOVED  # noqa
