from darkcli.tools.explain.backward import layer_target as layer_target  # MOVED  # noqa
from darkcli.tools.explain.backward import prediction_target as prediction_target  # MOVED  # noqa
