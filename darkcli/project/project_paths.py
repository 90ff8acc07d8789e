from darkcli.darknet.data_file import path_that_works as path_that_works  # MOVED  # noqa
from darkcli.darknet.data_file import working_directory as working_directory  # MOVED  # noqa
