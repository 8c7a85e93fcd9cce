"""Having the C library keep the memory that tensors free.

glibc hands large blocks back to the kernel, which must then clear every page again for the next picture or
step. Both settings here hold for the whole process, and for good. Neither undoes the other.
"""

import ctypes
import platform
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -2, -3, -4  # from malloc.h


def keep_freed_memory() -> None:
    """All of it, so the process stays at its peak size."""
    _set(_MMAP_MAX, 0)
    _set(_TRIM_THRESHOLD, 2**31 - 1)


def keep_some_freed_memory() -> None:
    """Enough for one picture's maps, which is little enough to keep in somebody else's program."""
    _set(_MMAP_THRESHOLD, 2**25)  # the most that glibc takes
    _set(_TOP_PAD, 2**28)


@cache
def _set(parameter: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(parameter, value)
