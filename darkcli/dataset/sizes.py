from darkcli.dataset.geometry import finest_cell as finest_cell  # MOVED  # noqa
from darkcli.dataset.geometry import network_sizes as network_sizes  # MOVED  # noqa
