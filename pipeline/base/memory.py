"""Telling the allocators and the garbage collector what kind of work this is."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

_LARGEST_FAST_BLOCK, _TRIM_THRESHOLD, _MMAP_THRESHOLD = 1, -1, -3  # glibc's numbers for these settings


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes many lasting objects and no garbage, all of which each collection would go through."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def prepare_worker() -> None:
    """For a process of our own. Each shard needs much the same memory as the last, so keep it, in one heap."""
    gc.freeze()  # The launcher's objects stay shared with it.
    gc.set_threshold(10_000)  # Plans and scans are many small objects, and no garbage.
    if platform.libc_ver()[0] == "glibc":
        pa.set_memory_pool(pa.system_memory_pool())
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 256 << 20)
        mallopt(_LARGEST_FAST_BLOCK, 0)  # A footer is thousands of small blocks, which would only be merged later.
