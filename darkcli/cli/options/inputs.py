from darkcli.cli.options.batch import list_option as list_option  # MOVED  # noqa
from darkcli.cli.options.batch import recursive_option as recursive_option  # MOVED  # noqa
from darkcli.cli.options.batch import single_input as single_input  # MOVED  # noqa
from darkcli.cli.options.batch import named_inputs as Inputs  # MOVED  # noqa

__all__ = ["Inputs", "list_option", "recursive_option", "single_input"]
