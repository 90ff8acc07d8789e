from darkcli.common.machine import usable_cores as usable_cores  # MOVED
