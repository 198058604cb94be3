"""Spread work over the cores. The libraries release the GIL, so threads are enough."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough waiting work that no thread idles while the caller deals with results.
QUEUED_PER_WORKER = 8


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_libraries_to_one_thread() -> AbstractContextManager[object]:
    """Stop OpenCV and BLAS from starting threads of their own. Leaving the result frees BLAS."""
    cv2.setNumThreads(1)
    return _libraries(len(sys.modules)).limit(limits=1)


class _SingleThreaded:
    """While any thread is inside, OpenCV and BLAS start no threads of their own.

    Theirs would spin beside ours, which doubles the time of a search. The setting belongs to the
    whole process, so the last to leave restores it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._restoring = ExitStack()

    @property
    def is_crowded(self) -> bool:
        """Whether enough work is going on to fill the cores."""
        return self._inside > core_count()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._restoring.callback(cv2.setNumThreads, cv2.getNumThreads())
                self._restoring.enter_context(keep_libraries_to_one_thread())
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._restoring.close()


@lru_cache(maxsize=1)
def _libraries(module_count: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so that is done again only after an import."""
    return ThreadpoolController()


_single_threaded = _SingleThreaded()


@contextmanager
def worker_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool during whose life OpenCV and BLAS start no threads of their own."""
    pool = ThreadPoolExecutor(workers)
    with _single_threaded:
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def beside(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start some work on a spare core, and yield the function that gives its result.

    With no core to spare, that function does the work itself, as more threads would only contend.
    """
    with worker_pool(1) as pool:
        yield work if _single_threaded.is_crowded else pool.submit(work).result


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores, and never far ahead of the caller."""
    workers = core_count()
    waiting: deque[Future[Result]] = deque()
    with worker_pool(workers) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) >= workers * QUEUED_PER_WORKER:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
