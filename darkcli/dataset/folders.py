from darkcli.project.splits import Splits as Splits  # MOVED  # noqa
