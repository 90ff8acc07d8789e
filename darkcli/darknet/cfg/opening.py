from darkcli.darknet.bundled import open_cfg as open_cfg  # MOVED  # noqa
