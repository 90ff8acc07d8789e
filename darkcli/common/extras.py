from darkcli.common.machine import require_packages as require_packages  # MOVED
