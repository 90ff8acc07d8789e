# ruff: noqa
from darkcli.darknet.misreadings.view import CONFLICT as CONFLICT  # MOVED  # noqa
from darkcli.darknet.misreadings.view import affects_output as affects_output  # MOVED  # noqa
from darkcli.darknet.misreadings.view import header_of as header_of  # MOVED  # noqa
from darkcli.darknet.misreadings.view import is_marker as is_marker  # MOVED  # noqa
from darkcli.darknet.misreadings.view import read_entries as read_entries  # MOVED  # noqa
from darkcli.darknet.misreadings.view import unread_values as unread_values  # MOVED  # noqa
