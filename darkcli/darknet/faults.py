# ruff: noqa
from darkcli.darknet.findings import Fault as Fault  # MOVED  # noqa
from darkcli.darknet.findings import FaultError as FaultError  # MOVED  # noqa
