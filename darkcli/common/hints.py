from darkcli.common.wording import command as command  # MOVED
from darkcli.common.wording import either as either  # MOVED
from darkcli.common.wording import in_shell as in_shell  # MOVED
from darkcli.common.wording import is_in_shell as is_in_shell  # MOVED
from darkcli.common.wording import option as option  # MOVED
