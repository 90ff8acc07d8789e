from darkcli.cli.render.table import count_of_bad as count_of_bad  # MOVED  # noqa
from darkcli.cli.render.table import error_text as error_text  # MOVED  # noqa
from darkcli.cli.render.table import number as number  # MOVED  # noqa
from darkcli.cli.render.table import percent as percent  # MOVED  # noqa
from darkcli.cli.render.table import short_type as short_type  # MOVED  # noqa
