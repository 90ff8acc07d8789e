# ruff: noqa
from darkcli.engines import Settings as Settings  # MOVED  # noqa
