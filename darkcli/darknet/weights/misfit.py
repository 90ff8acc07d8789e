# ruff: noqa
from darkcli.darknet.weights_file import Misfit as Misfit  # MOVED  # noqa
from darkcli.darknet.weights_file import PUBLISHED as PUBLISHED  # MOVED  # noqa
from darkcli.darknet.weights_file import RIGHT_CFG as RIGHT_CFG  # MOVED  # noqa
from darkcli.darknet.weights_file import explain_misfit as explain_misfit  # MOVED  # noqa
from darkcli.darknet.weights_file import has_odd_version as has_odd_version  # MOVED  # noqa
from darkcli.darknet.weights_file import misfit_error as misfit_error  # MOVED  # noqa
from darkcli.darknet.weights_file import payload_of as payload_of  # MOVED  # noqa
