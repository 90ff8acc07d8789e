from darkcli.runtime.weights.arrays import read_archive as read_archive  # MOVED  # noqa
