"""How much memory this job has. psutil knows only the machine's, which a container or a SLURM job merely shares."""

import ctypes
import os
import platform
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surfel.errors import SurfelError

OWN_CGROUPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def job_memory() -> int:
    """In bytes: the least of what the machine has, and of what a cgroup, SLURM and `ulimit -v` allow."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [machine, resource.getrlimit(resource.RLIMIT_AS)[0], *_cgroup_limits(), *_slurm_limits()]
    return min(limit for limit in limits if limit > 0)  # the others stand for no limit


def memory_error(task: str, size: float, advice: str) -> SurfelError:
    """For a task that needs more than `job_memory`, and so would be killed with no explanation."""
    return SurfelError(
        f"{task} would need about {size / 1e9:,.1f} GB, and this job has {job_memory() / 1e9:,.1f} GB "
        f"(on SLURM, see cluster.memory_gb). {advice}"
    )


def return_free_memory() -> None:
    """glibc keeps what is freed, where it counts against the job and other threads cannot use it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of the groups around it, in either version of cgroups."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        inner = Path(group.lstrip("/"))
        for folder in (inner, *inner.parents):
            with suppress(OSError, ValueError):  # it limits something else, is outside the container, or says "max"
                yield int((CGROUPS / controllers / folder / name).read_text())


def _slurm_limits() -> Iterator[int]:
    """A site without cgroups may still kill a job that takes more than it asked for."""
    for unit in ("NODE", "CPU", "GPU"):
        with suppress(KeyError, ValueError):
            count = 1 if unit == "NODE" else int(os.environ[f"SLURM_{unit}S_ON_NODE"])
            yield count * int(os.environ[f"SLURM_MEM_PER_{unit}"]) * 2**20
