# ruff: noqa
from darkcli.darknet.misreadings.view import REFUSED as REFUSED  # MOVED  # noqa
from darkcli.darknet.misreadings.view import as_text as as_text  # MOVED  # noqa
from darkcli.darknet.misreadings.view import disagreement as disagreement  # MOVED  # noqa
from darkcli.darknet.misreadings.view import hank_ai_refuses as hank_ai_refuses  # MOVED  # noqa
from darkcli.darknet.misreadings.view import is_unreadable as is_unreadable  # MOVED  # noqa
from darkcli.darknet.misreadings.keys import unreadable_number as unreadable_number  # MOVED  # noqa
