# ruff: noqa
from darkcli.runtime.npz import layer_key as layer_key  # MOVED  # noqa
