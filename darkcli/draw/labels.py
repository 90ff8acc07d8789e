from darkcli.draw.boxes import BACKGROUND as BACKGROUND  # MOVED  # noqa
from darkcli.draw.boxes import Mark as Mark  # MOVED  # noqa
from darkcli.draw.boxes import with_key as with_key  # MOVED  # noqa
