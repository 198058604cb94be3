"""Numba kernels that cost nothing until they are called."""

import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a loop on first use, to run without the GIL. One kernel cannot call another.

    Listing the families imports all their modules, and `numba.njit` there would make every
    command wait for Numba's import.
    """
    lock = threading.Lock()

    @cache
    def dispatcher() -> Callable[Arguments, Result]:
        import numba

        return numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")(function)

    @wraps(function)
    def call(*args: Arguments.args, **kw: Arguments.kwargs) -> Result:
        with lock:
            compiled = dispatcher()
        return compiled(*args, **kw)

    return call
