"""Map a file into memory without keeping it open."""

import ctypes
import mmap
import os
import sys
from pathlib import Path

import numpy as np

MAP_FIXED = 0x10


def map_file(path: Path) -> mmap.mmap:
    """For reading. An empty file raises `OSError` or `ValueError`.

    Before Python 3.13 each `mmap` holds a file descriptor, of which macOS allows 256. So the
    file's pages are laid over those of an anonymous one.
    """
    with path.open("rb") as file:
        if sys.platform == "win32":
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        size = os.fstat(file.fileno()).st_size
        mapped = mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ)
        address = np.frombuffer(mapped, np.uint8).ctypes.data
        system_map = ctypes.CDLL(None, use_errno=True).mmap
        system_map.restype = ctypes.c_void_p
        extent = ctypes.c_void_p(address), ctypes.c_size_t(size)
        flags = mmap.MAP_SHARED | MAP_FIXED
        if system_map(*extent, mmap.PROT_READ, flags, file.fileno(), ctypes.c_long(0)) != address:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
        return mapped
