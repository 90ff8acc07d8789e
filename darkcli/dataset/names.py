from darkcli.project.names import data_names as data_names  # MOVED  # noqa
from darkcli.project.names import given_names as given_names  # MOVED  # noqa
