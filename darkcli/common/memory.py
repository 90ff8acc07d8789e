from darkcli.common.machine import fits as fits  # MOVED
from darkcli.common.machine import free_memory as free_memory  # MOVED
from darkcli.common.machine import require_memory as require_memory  # MOVED
from darkcli.common.machine import usable_cores as usable_cores  # MOVED
