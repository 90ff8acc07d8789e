from darkcli.tools.tensor import activate as activate  # MOVED  # noqa
