"""Numba kernels that cost nothing until they are called."""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": True, "error_model": "numpy"}

_lock = threading.Lock()


def ones(word: np.uint64) -> np.int64:
    """In a kernel: how many bits are set. LLVM turns this idiom into one instruction."""
    pairs = np.uint64(0x3333333333333333)
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@cache
def processor_features() -> frozenset[str]:
    """LLVM's names for what the processor that Numba compiles for has, such as `avx2`."""
    from numba import config
    from numba.core.codegen import get_host_cpu_features

    chosen = getattr(config, "CPU_FEATURES", None)
    features = (get_host_cpu_features() if chosen is None else chosen).split(",")
    return frozenset(feature[1:] for feature in features if feature.startswith("+"))


@cache
def _register_helpers() -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True)(ones)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a loop on first use, to run without the GIL. It can call only a `kernel_part`.

    Listing the families imports all their modules, and `numba.njit` there would make every
    command wait for Numba's import.
    """

    @cache
    def dispatcher() -> Callable[Arguments, Result]:
        import numba

        from cbir._util.kernel_cache import KernelCache

        _register_helpers()
        compiled: Any = numba.njit(**OPTIONS)(function)
        compiled._cache = KernelCache(function, OPTIONS)
        return compiled

    @wraps(function)
    def call(*args: Arguments.args, **kw: Arguments.kwargs) -> Result:
        with _lock:
            compiled = dispatcher()
        return compiled(*args, **kw)

    return call
