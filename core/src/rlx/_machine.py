"""This process's share of the machine's memory and cores."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from rlx._errors import InputError

_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By the controller's name, which is empty in version 2 of cgroups."""


def usable_cores() -> int:
    """The cores that this process should keep busy: `RLX_CORES`, or else its rank's share of those it may run on."""
    if given := os.environ.get("RLX_CORES"):
        if not given.isdecimal() or not int(given):
            raise InputError(f"the environment variable RLX_CORES must be a positive whole number, not {given!r}")
        return int(given)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // _local_ranks())


def memory_limit() -> int:
    """The bytes that this process could have: its share of the machine, or less under a limit."""
    limit = min([psutil.virtual_memory().total, *_cgroup_limits()]) // _local_ranks()
    if sys.platform == "linux" and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        return min(limit, cap)
    return limit


def _local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def _cgroup_limits() -> Iterator[int]:
    """Of this process's group and of all above it. Slurm limits a job, whose steps are groups below that."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in _LIMIT_FILES:
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                file = _CGROUPS / controller / folder / _LIMIT_FILES[controller]
                if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                    yield int(text)
