from darkcli.tools.explain.backward import plan as plan  # MOVED  # noqa
from darkcli.tools.explain.backward import trace as trace  # MOVED  # noqa
