from darkcli.tools.dataset import count_split as count_split  # MOVED  # noqa
