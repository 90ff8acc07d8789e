# ruff: noqa
from darkcli.runtime.weights.file import read_arrays as read_arrays  # MOVED  # noqa
from darkcli.runtime.weights.file import spread_of as spread_of  # MOVED  # noqa
