"""Hand jobs to a Dask cluster, and find the files that kill its workers.

Workers have no catalogue, so a batch makes two trips: one for its hashes, and one to be read with
the vectors that are already stored for those.
"""

import asyncio
import logging
import os
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cbir._util.extras import install_command
from cbir._util.files import printable
from cbir.errors import CbirError
from cbir.features.profiles import Profile
from cbir.features.recipe import Content
from cbir.sources.addresses import in_bucket, split_member
from cbir.sources.secrets import redacted
from cbir.store.locations import State

from .extract import CARRIED_BYTES, RETRY, Job, ReadResult
from .tasks import ExtractionSpec, fetch_batch, hash_batch, read_batch
from .unpacking import Unpacker

log = logging.getLogger(__name__)

CONNECT_TIMEOUT_S = 15
# A task takes Dask some milliseconds, and this many small pictures a few hundred.
TASK_FILES = 12
TASK_BYTES = 4 << 20
# One being read, one being hashed, and one on its way: a worker then never waits for the writer.
TASKS_PER_THREAD = 3
# So many compressed tars are unpacked at once, if there are that many threads.
TARS_AHEAD = 8
# How often to ask whether workers have come or gone.
RECOUNT_S = 5
KILLER = "reading it killed the cluster's workers; it is tried again on the next run"


@contextmanager
def connect(address: str, profile: Profile) -> Iterator["Cluster"]:
    """A cluster whose workers all make this profile's vectors as this process does."""
    try:
        from distributed import Client
    except ImportError:
        raise CbirError(f"--scheduler needs an extra; run `{install_command('dask')}`.") from None
    if redacted(address) != address:
        raise CbirError("A scheduler's address must not carry credentials; write tcp://HOST:PORT.")
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CbirError(
            f"Cannot reach a scheduler at {printable(address)}; "
            "start one with `dask scheduler`, or check the address."
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # A large tar's members.
        cluster = Cluster(client, ExtractionSpec.of(profile))
        cluster.check_workers()
        yield cluster


@dataclass(frozen=True)
class _Task:
    jobs: list[Job]
    is_hashed: bool = False
    #: Nothing else runs meanwhile, so a worker's death is this file's doing.
    alone: bool = False
    #: Dask's future of the jobs with what they download, which both trips use.
    held: Any = None


class Cluster:
    """Dask runs a dead worker's tasks again, and gives up on one that was there at several deaths.

    Its files are then tried singly, and one that is given up on again is tried alone.
    """

    def __init__(self, client: Any, spec: ExtractionSpec) -> None:
        self._client, self._spec = client, spec
        self._running: dict[Future[Any], _Task] = {}
        self._singles: deque[Job] = deque()
        self._suspects: deque[Job] = deque()
        self._threads, self._counted_at = -1, float("-inf")
        self.find: Callable[[bytes], Content | None] = lambda sha256: None
        self.unpacker = Unpacker(self._call, lambda: min(max(self._threads, 1), TARS_AHEAD))

    def check_workers(self) -> None:
        """Each task checks as well, for the sake of workers that join later."""
        for worker, answer in self._client.run(self._spec.check, on_error="return").items():
            if isinstance(answer, CbirError):
                raise answer
            if isinstance(answer, Exception) and not isinstance(answer, OSError):
                raise _unfit(f"The worker at {worker}", answer)

    def choose(self, names: Iterable[str]) -> None:
        """From now on, extract only these of the profile's families."""
        self._spec = replace(self._spec, chosen=frozenset(names))

    def feed(self, jobs: Iterator[Job]) -> bool:
        room = max(self._count_threads(), 1) * TASKS_PER_THREAD
        if self._suspects and not self._running:
            self._start(_Task([self._suspects.popleft()], alone=True))
        while len(self._running) < room and not self._must_wait(room):
            if not (batch := [self._singles.popleft()] if self._singles else _take(jobs)):
                break
            self._start(_Task(batch))
        return bool(self._running)

    def collect(self, timeout_s: float) -> list[ReadResult]:
        from distributed import KilledWorker

        results: list[ReadResult] = []
        for future in wait(self._running, timeout_s, FIRST_COMPLETED).done:
            task = self._running.pop(future)
            try:
                result = future.result()
            except KilledWorker:
                results += self._suspect(task)
            except CbirError:
                raise
            except CancelledError:
                raise _lost() from None
            except Exception as error:
                raise _unfit("A worker", error) from error
            else:
                if task.is_hashed:
                    results += map(_seen_by_worker, result)
                else:
                    self._read(task, result)
        return results

    def _must_wait(self, room: int) -> bool:
        tasks = self._running.values()
        carried = sum(len(job.content) for task in tasks for job in task.jobs)
        return (
            bool(self._suspects)
            or any(task.alone for task in tasks)
            or carried > CARRIED_BYTES + room * TASK_BYTES
        )

    def _start(self, task: _Task) -> None:
        if all(job.content or job.part for job in task.jobs):
            self._read(task, hash_batch(task.jobs))
        elif (tars := self.unpacker.futures(task.jobs)) or any(
            in_bucket(job.path) for job in task.jobs
        ):
            held = self._call(partial(fetch_batch, task.jobs, list(tars)), *tars.values())
            self._submit(replace(task, held=held), hash_batch)
        else:
            self._submit(task, hash_batch)

    def _read(self, task: _Task, hashes: list[bytes]) -> None:
        known = {sha256: found for sha256 in hashes if (found := self.find(sha256))}
        work = partial(read_batch, self._spec, known=known)
        self._submit(replace(task, is_hashed=True), work)

    def _call(self, work: Callable[..., object], *futures: Any) -> Any:
        if self._client.status != "running":
            raise _lost()
        return self._client.submit(work, *futures, pure=False)

    def _submit(self, task: _Task, work: Callable[[list[Job]], object]) -> None:
        is_held = task.held is not None
        future = self._call(work, task.held) if is_held else self._call(partial(work, task.jobs))

        # Dask's own executor never answers if a task fails while its lost result is made again.
        async def fetch() -> object:
            return await self._client.gather(future, asynchronous=True)

        loop = self._client.loop.asyncio_loop
        self._running[asyncio.run_coroutine_threadsafe(fetch(), loop)] = task

    def _suspect(self, task: _Task) -> list[ReadResult]:
        if task.alone:
            return [
                ReadResult(job.path, RETRY, State.FAILED, KILLER, part=job.part)
                for job in task.jobs
            ]
        (self._singles if len(task.jobs) > 1 else self._suspects).extend(task.jobs)
        return []

    def _count_threads(self) -> int:
        if time.monotonic() - self._counted_at > RECOUNT_S:
            if self._client.status != "running":
                raise _lost()
            try:
                threads = sum(self._client.nthreads().values())
            except OSError:
                raise _lost() from None
            if not threads and self._threads:
                log.warning("The cluster has no workers; waiting for one")
            self._threads, self._counted_at = threads, time.monotonic()
        return self._threads


def _take(jobs: Iterator[Job]) -> list[Job]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        size += job.stamp.size
        if len(batch) >= TASK_FILES or size >= TASK_BYTES or job.part:
            break
    return batch


def _seen_by_worker(read: ReadResult) -> ReadResult:
    """A worker that lacks a mount must not make files count as missing."""
    file = split_member(read.path)[0]
    if read.state == State.MISSING and not in_bucket(file) and os.path.isfile(file):
        raise CbirError(
            f"A worker cannot see {printable(file)}; mount it at that path on every worker."
        )
    return read


def _lost() -> CbirError:
    return CbirError("The scheduler is gone; start it, and run the command again to carry on.")


def _unfit(who: str, error: Exception) -> CbirError:
    cause = redacted(repr(error))
    return CbirError(f"{who} cannot do the work ({cause}); install this release of cbir there.")
