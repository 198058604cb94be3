"""Take a backlog through the threads or the cluster to the writer."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager

from cbir._util.threads import core_count, worker_pool
from cbir.features.extraction import Extractor
from cbir.features.profiles import Profile
from cbir.features.registry import Family
from cbir.store.backlog import Backlog
from cbir.store.catalogue import Catalogue

from .extract import Readers, ThreadReaders
from .faults import Faults
from .members import JobPlanner
from .options import RunOptions
from .parts import PartQueue
from .writer import Writer


class Pipeline:
    """It connects to a cluster at once, so that a run without one changes nothing."""

    def __init__(self, catalogue: Catalogue, profile: Profile, options: RunOptions) -> None:
        self._catalogue, self._options = catalogue, options
        #: Counts the run's files, and reports its failures.
        self.writer = Writer(catalogue, options.on_failure)
        self.faults = Faults()
        with ExitStack() as stack:
            self._cluster = None
            if options.scheduler:
                from .cluster import connect  # asyncio alone would slow every start.

                self._cluster = stack.enter_context(connect(options.scheduler, profile))
                self._cluster.find = catalogue.find
            self.close = stack.pop_all().close

    def read(
        self,
        backlog: Backlog,
        families: list[Family],
        writer: Writer | None = None,
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        """Give the backlog's pictures these families' vectors."""
        if not backlog.count:
            return
        writer, faults, done = writer or self.writer, self.faults, 0
        sources = set(self._catalogue.locations.sources())
        jobs = JobPlanner(writer, sources, remote=self._cluster is not None)
        specs = {family.spec for family in families}
        self._options.on_progress(done, backlog.count)
        cluster = self._cluster
        files = cluster.unpacker.each(backlog) if cluster else ((file, None) for file in backlog)
        with self._readers(families) as readers, closing(jobs.of(files)) as waiting:
            queue = PartQueue(self._catalogue, specs, waiting, self.writer.note_failure)
            for batch in queue.read(readers):
                parts = faults.sift([result for result in batch if result.part])
                results = faults.sift(jobs.settle([r for r in batch if not r.part]))
                writer.commit(results)
                queue.commit(parts)
                queue.plan(results)
                if faults.are_general:
                    faults.raise_any()
                done += len(results) + len(parts)
                self._options.on_progress(done, backlog.count + jobs.member_count + queue.count)
                after_batch()

    @contextmanager
    def _readers(self, families: list[Family]) -> Iterator[Readers]:
        if self._cluster:
            self._cluster.choose(family.name for family in families)
            yield self._cluster
            return
        workers = self._options.workers or core_count()
        with worker_pool(workers) as pool:
            yield ThreadReaders(pool, workers, Extractor(families, self._catalogue.find))
