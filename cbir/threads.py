"""Spread work over the cores. The libraries release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import cv2
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# Enough waiting work that no thread idles while the caller deals with results.
QUEUED_PER_WORKER = 8


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_libraries_to_one_thread() -> threadpool_limits:
    """Stop OpenCV and BLAS from starting threads of their own. Leaving the result frees BLAS."""
    cv2.setNumThreads(1)
    return threadpool_limits(1)


@contextmanager
def worker_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool during whose life OpenCV and BLAS start no threads of their own."""
    pool = ThreadPoolExecutor(workers)
    opencv_threads = cv2.getNumThreads()
    with keep_libraries_to_one_thread():
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
            cv2.setNumThreads(opencv_threads)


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
