from darkcli.project.discovery import Bundle as Bundle  # MOVED  # noqa
