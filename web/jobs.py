"""Work that outlasts a request: it runs on a thread, and its result is kept."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

#: Most jobs on a small collection end within this, and need no loading state.
PATIENCE_SECONDS = 0.4
#: Whoever is waiting for a job asks again within this.
HELD_SECONDS = 5

Work = Callable[[Callable[[int, int], None]], Any]


class UnfinishedError(Exception):
    """The job is still running; ask again."""

    def __init__(self, done: int, total: int) -> None:
        self.done, self.total = done, total


class _Job:
    def __init__(self, version: object, work: Work) -> None:
        self.version = version
        self.progress = 0, 0
        self.result: Any = None
        self.error: Exception | None = None
        #: Until then it is not replaced, even if it is out of date.
        self.held_until = math.inf
        self.finished = threading.Event()
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Work) -> None:
        try:
            self.result = work(lambda *progress: setattr(self, "progress", progress))
        except Exception as error:
            self.error = error
        self.held_until = time.monotonic() + HELD_SECONDS
        self.finished.set()


class Jobs:
    def __init__(self) -> None:
        self._latest: dict[str, _Job] = {}
        self._lock = threading.Lock()

    def result(self, name: str, version: object, work: Work, *, any_version: bool = False) -> Any:
        """What `work` returns, worked out again when `version` changes or the last try failed.

        Whoever waits gets the result even if it is out of date, or none would while indexing.
        """
        with self._lock:
            job = self._latest.get(name)
            outdated = job and (job.error or (job.version != version and not any_version))
            if job is None or (outdated and time.monotonic() > job.held_until):
                job = self._latest[name] = _Job(version, work)
        if not job.finished.wait(PATIENCE_SECONDS):
            raise UnfinishedError(*job.progress)
        job.held_until = -math.inf
        if job.error:
            raise job.error
        return job.result
