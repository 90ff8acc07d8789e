from darkcli.cli.options.model import run_options as run_options  # MOVED  # noqa
from darkcli.cli.options.shared import max_memory_option as max_memory_option  # MOVED  # noqa
