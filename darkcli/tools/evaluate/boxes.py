from darkcli.predict.boxes import Found as Found  # MOVED  # noqa
from darkcli.tools.evaluate.matching import Truth as Truth  # MOVED  # noqa
