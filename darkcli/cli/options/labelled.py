from darkcli.cli.options.model import Labelled as Labelled  # MOVED  # noqa
from darkcli.cli.options.model import labelled_options as labelled_options  # MOVED  # noqa
