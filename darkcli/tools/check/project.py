from darkcli.darknet.data_file import PATH_KEYS as PATH_KEYS  # MOVED  # noqa
from darkcli.darknet.data_file import as_meant as as_meant  # MOVED  # noqa
from darkcli.darknet.data_file import as_read as as_read  # MOVED  # noqa
