"""Memory between two pages that may not be touched."""

import ctypes
import mmap

import numpy as np


def guarded(size):
    """At least `size` bytes, in whole pages. To read or write past either end is a crash."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + -size % page + 2 * page), np.uint8)
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    for guard in memory[:page], memory[-page:]:
        if protect(ctypes.c_void_p(guard.ctypes.data), ctypes.c_size_t(page), 0):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return memory[page:-page]
