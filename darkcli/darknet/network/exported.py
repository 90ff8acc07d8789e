from darkcli.darknet.network.purpose import needs_cfg as needs_cfg  # MOVED  # noqa
