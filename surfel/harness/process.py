"""Settings of the whole process. They are the command line's to choose, not the library's."""

import ctypes
import logging
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def set_up_process() -> None:
    """Call before torch is imported."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("surfel").setLevel(logging.INFO)
    # OpenMP's idle threads otherwise spin for milliseconds, which slows training several times over as soon as
    # anything else wants a core.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # Huge pages for large tensors spare the kernels many misses of the TLB.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # glibc otherwise returns each step's buffers to the system, and the next step pays for their page faults.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
