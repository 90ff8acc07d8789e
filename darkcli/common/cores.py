"""How many cores there are to work on."""

from __future__ import annotations

from math import ceil

from darkcli.common.cgroups import cpu_quotas


def usable_cores() -> int:
    """Those that this process may run on, or fewer if its container is granted less time."""
    import psutil  # slow to import, and many commands do without

    try:
        cores = len(psutil.Process().cpu_affinity())
    except (AttributeError, OSError, psutil.Error):  # macOS has no affinity
        cores = psutil.cpu_count() or 1
    return min([cores, *map(ceil, cpu_quotas())])
