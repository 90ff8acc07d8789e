# ruff: noqa
from darkcli.darknet.weights_file import Header as Header  # MOVED  # noqa
from darkcli.darknet.weights_file import header_size as header_size  # MOVED  # noqa
from darkcli.darknet.weights_file import read_header as read_header  # MOVED  # noqa
