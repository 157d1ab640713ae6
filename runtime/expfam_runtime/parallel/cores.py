"""How many threads or processes this process should run at once."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from expfam_runtime.errors import InputError


def thread_count() -> int:
    """Return EXPFAM_NUM_THREADS if it is set, and otherwise the number of usable cores.

    That is the least of the affinity, the CPU quota and OMP_NUM_THREADS, by which joblib and Dask
    tell each worker its share.
    """
    if setting := os.environ.get("EXPFAM_NUM_THREADS", "").strip():
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"EXPFAM_NUM_THREADS must be a positive integer, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # It may list a number for each level of nesting. Like OpenMP, ignore what is not a number.
    share = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = (cores, cpu_quota(), int(share) if share.isdecimal() else None)
    return min(filter(None, limits), default=1)


@cache
def cpu_quota(root: str = "/") -> int | None:
    """Return the cores' worth of time that Linux's control groups allow, rounded up, or None."""
    groups, own = Path(root, "sys/fs/cgroup"), Path()
    with suppress(OSError):
        own = Path(Path(root, "proc/self/cgroup").read_text().partition("0::/")[2].strip())
    # Version 2 has a limit at each level of the tree. Version 1 has two files in a container.
    places = [[groups / level / "cpu.max"] for level in (own, *own.parents)]
    places.append([groups / "cpu/cpu.cfs_quota_us", groups / "cpu/cpu.cfs_period_us"])
    quotas = []
    for files in places:
        with suppress(OSError, ValueError):  # No limit reads as "max", or as -1.
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)
