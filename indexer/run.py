"""One run of the indexer."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain

from cbir._util.files import PathLike, read_small
from cbir._util.lists import one_or_many
from cbir._util.progress import Progress, quietly
from cbir._util.threads import core_count, worker_pool
from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.features.extraction import Extractor
from cbir.features.profiles import Profile, read_vocabulary
from cbir.images.kinds import KINDS
from cbir.labels.following import follow_edits, follow_moved_edits
from cbir.matching.hsi_codes import read_hash
from cbir.sources.addresses import is_member, split_member, split_name
from cbir.sources.folders import File, is_reached_from, is_within
from cbir.store.applied import classified_id
from cbir.store.backlog import Backlog
from cbir.store.extraction import unfitted_families
from cbir.store.locations import UNSTAMPED, Failure, State
from cbir.store.store import Store

from .beside import with_sidecars
from .excludes import LISTS, check_patterns, remember
from .extract import RETRY, Readers, ThreadReaders
from .faults import Faults
from .members import JobPlanner
from .parts import PartQueue
from .roots import known_roots, resolve_roots, whole_location
from .scan import Scanner
from .stand_ins import add_stand_ins
from .writer import Writer

log = logging.getLogger(__name__)

# During a long run, searchers get a stored generation and segments this often.
REFRESH_S = 60


@dataclass(frozen=True)
class Summary:
    """Counts of the files under the sources of one run.

    Attributes
    ----------
    indexed : int
        New or changed.
    unchanged : int
        As they were.
    moved : int
        Found under a new path.
    missing : int
        No longer there.
    failed : int
        Unreadable.
    skipped : dict
        How many files of each known kind, such as `video`, were not read.
    """

    indexed: int
    unchanged: int
    moved: int
    missing: int
    failed: int
    skipped: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RunOptions:
    """Where extraction runs, and the callbacks that report on it."""

    workers: int | None = None
    scheduler: str | None = None
    on_progress: Progress = quietly
    on_failure: Callable[[Failure], None] = lambda failure: None
    is_ready: Callable[[File], bool] = lambda file: True


def index(
    collection: Collection,
    sources: PathLike | Iterable[PathLike] = (),
    *,
    files: PathLike | Iterable[PathLike] | None = None,
    exclude: str | Sequence[str] = (),
    forget_excludes: bool = False,
    profile: PathLike | None = None,
    vocabulary: PathLike | None = None,
    hash_file: PathLike | None = None,
    detail: bool | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Progress = quietly,
    on_failure: Callable[[Failure], None] = RunOptions.on_failure,
    is_ready: Callable[[File], bool] = RunOptions.is_ready,
) -> Summary:
    """Bring a collection up to date with its sources. On return, everything is searchable.

    Parameters
    ----------
    collection : Collection
        It is created if it does not exist.
    sources : path or list of path, optional
        Folders, files, archives or `s3://` URLs. Default: all that the collection knows.
    files : iterable of path, optional
        A list of any length, whose entries do not become sources.
    exclude : str or list of str, optional
        Patterns to leave out. They are remembered for these sources.
    forget_excludes : bool, optional
        Drop the patterns that were remembered before.
    profile : str or path, optional
        A name or a file. Default: the collection's own, or `default` for a new one.
    vocabulary, hash_file : path, optional
        From `learn_vocabulary` and `learn_hash`. Default: the collection's own.
    detail : bool, optional
        Also look inside pictures, for small objects and small crops, at several times the cost.
        Default: as before, and not in a new collection.
    workers : int, optional
        The number of threads. Default: one for each core.
    scheduler : str, optional
        The address of a Dask cluster, to use in place of threads.
    on_progress : callable, optional
        Called with the work done and the total.
    on_failure : callable, optional
        Called with a `Failure` for each unreadable file.
    is_ready : callable, optional
        Called with each new file. One that it refuses is left for another run.

    Returns
    -------
    Summary

    Raises
    ------
    CbirError
        If there is nothing to index, or a source, the profile or a network cannot be read.
    InternalError
        If cbir itself failed on some pictures. The others are indexed, unless it fails on all.
    """
    chosen = None if profile is None else Profile.load(profile)
    words = None if vocabulary is None else read_vocabulary(vocabulary)
    bits = None if hash_file is None else read_small(hash_file)
    if bits is not None:
        read_hash(bits)  # Refuses a damaged one.
    patterns = list(one_or_many(exclude))
    check_patterns(patterns)
    with closing(Backlog()) as listed:
        roots, has_list = _select(collection, sources, files, listed)
        store = collection.store(create=True)
        with store.writing():
            current = store.profile
            chosen = chosen or current
            words = words or chosen.vocabulary or current.vocabulary
            chosen = replace(chosen, vocabulary=words, hash=bits or chosen.hash or current.hash)
            chosen = replace(
                chosen, detail=chosen.detail or current.detail if detail is None else detail
            )
            run_options = RunOptions(workers, scheduler, on_progress, on_failure, is_ready)
            with closing(Run(store, chosen, run_options)) as run:
                run.add_sources(roots, has_list=has_list)
                targets = [*roots, LISTS] if has_list else roots
                remember(store.catalogue, targets, patterns, forget=forget_excludes)
                # Finding what lacks a family looks at every picture, which a list must not cost.
                backfill = files is None or chosen != current or run.has_new_family()
                backfill |= bool(store.catalogue.items.waiting())
                return run.update(roots, (file.path for file in listed), backfill=backfill)


def _select(
    collection: Collection,
    sources: PathLike | Iterable[PathLike],
    files: PathLike | Iterable[PathLike] | None,
    listed: Backlog,
) -> tuple[list[bytes], bool]:
    """The roots to scan, and whether there is a list, whose other files are put in `listed`."""
    catalogue = collection.store().catalogue if collection.exists() else None
    known = set(catalogue.locations.sources() if catalogue else ())
    if catalogue and (added := collection.store().added).restore():
        known.add(added.root)  # The collection may have moved.
    roots = resolve_roots(one_or_many(sources), known)
    paths: Iterable[bytes]
    if files is not None:
        paths, covered = map(whole_location, one_or_many(files)), set(roots)
    elif roots:
        return roots, False
    elif catalogue and catalogue.setting("has_lists"):
        roots = known_roots(known)
        paths = (row.path for row in catalogue.locations.rows(members=False))
        covered = known | set(roots)
    elif known:
        return known_roots(known), False
    else:
        raise CbirError("There is nothing to index; name a folder of pictures.")
    for path in paths:
        if not (covered and is_reached_from(path, covered)):
            listed.add(File(path, RETRY))
    return roots, True


class Run:
    """Scans sources and indexes what is new. The caller must hold the collection's write lock."""

    def __init__(self, store: Store, profile: Profile, run_options: RunOptions) -> None:
        self._store, self._catalogue, self._options = store, store.catalogue, run_options
        #: How many files have other metadata now, because of their sidecars.
        self.redescribed = 0
        with ExitStack() as stack:
            self._cluster = None
            if run_options.scheduler:
                from .cluster import connect  # asyncio alone would slow every start.

                self._cluster = stack.enter_context(connect(run_options.scheduler, profile))
                self._cluster.find = self._catalogue.find
            if profile != store.profile:
                if self._catalogue.content_count():
                    # A working collection keeps its profile if the new one's model cannot be had.
                    Extractor(profile.families()).prepare()
                store.catalogue.set_profile(profile)
            self._extractor = Extractor(store.extracted_families(), self._catalogue.find)
            self._specs = {family.spec for family in self._extractor.families}
            self._writer = Writer(self._catalogue, run_options.on_failure)
            self._faults = Faults()
            self.close = stack.pop_all().close

    def add_sources(self, roots: list[bytes], *, has_list: bool) -> None:
        with self._catalogue.transaction() as transaction:
            transaction.add_sources(roots)
            transaction.unstamp_skipped([name for name in KINDS if KINDS[name].is_readable])
            if has_list:
                transaction.put_setting("has_lists", True)

    def add_kept(self, path: bytes) -> None:
        """Index a file that the collection keeps. This alone needs no write lock."""
        with self._catalogue.transaction() as transaction:
            transaction.add_sources([self._store.added.root])
        with closing(Backlog()) as backlog:
            backlog.add(File(path, RETRY))
            self._process_backlog(backlog, self._writer, refresh=False)
        self._classify_new()

    def _classify_new(self) -> None:
        if classified_id(self._catalogue) is not None:
            from cbir.classification.applying import classify_new

            classify_new(self._store)

    def has_new_family(self) -> bool:
        generation = self._catalogue.generation()
        return generation is not None and (
            not generation.required_specs <= self._specs
            or bool(unfitted_families(generation, self._store.profile))
        )

    def update(
        self, roots: list[bytes], listed: Iterable[bytes] = (), *, backfill: bool = False
    ) -> Summary:
        with closing(Backlog()) as backlog, closing(Backlog()) as doubtful:
            scanner = Scanner(self._store, self._writer, backlog, self._options.is_ready)
            for root in roots:
                scanner.scan(root)
            scanner.remember_layout()
            for path in scanner.scan_listed(with_sidecars(self._catalogue, listed, roots)):
                doubtful.add(File(path, RETRY))
            self._process_backlog(backlog, self._writer, refresh=True)
            if backfill:
                self._backfill(roots, scanner.unlisted_roots)
                add_stand_ins(self._store)
            self.redescribed += self._catalogue.pair_sidecars()
            follow_edits(self._catalogue)
            follow_moved_edits(self._catalogue)
            self._store.refresh()
            self._classify_new()
            self._faults.raise_any()
            missing = self._count(State.MISSING, roots, (file.path for file in doubtful))
            skipped: Counter[str] = Counter()
            for path in _apart(roots, (file.path for file in doubtful)):
                skipped += self._catalogue.locations.skipped(path)
        counts = self._writer.counts
        return Summary(
            counts["indexed"],
            counts["unchanged"],
            counts["moved"],
            missing,
            counts["failed"],
            dict(skipped),
        )

    def _count(self, state: State, roots: list[bytes], listed: Iterable[bytes] = ()) -> int:
        return sum(self._catalogue.locations.counts(path)[state] for path in _apart(roots, listed))

    def _count_read(self, roots: list[bytes]) -> int:
        return sum(map(self._catalogue.locations.count_read, _apart(roots, ())))

    def _backfill(self, roots: list[bytes], unlisted: list[bytes]) -> None:
        """Extract the families that stored pictures lack.

        Those pictures are already counted as unchanged, so this uses a writer of its own.
        """
        locations, count = self._catalogue.locations, 0
        failures: list[Failure] = []
        writer = Writer(self._catalogue, failures.append)
        with closing(Backlog()) as backlog:
            for path in self._catalogue.paths_lacking(self._specs):
                if any(is_within(path, root) for root in unlisted):
                    continue
                count += 1
                if is_member(path):
                    writer.note_outdated(path)
                if row := locations.at(split_member(path)[0]):
                    just_failed = row.stamp == RETRY or (row.reason and row.changed_ns == UNSTAMPED)
                    if not just_failed:
                        backlog.add(File(row.path, row.stamp))
            writer.flush_states()
            if backlog.count:
                log.info("Bringing %d pictures up to date", count)
                known = {failure.path for failure in locations.failures()}
                present = self._count_read(roots)
                self._process_backlog(backlog, writer, refresh=False)
                lost = present - self._count_read(roots)
                self._writer.counts["unchanged"] -= max(lost, 0)
                for failure in failures:
                    if failure.path not in known:  # Reopening an archive meets its old ones again.
                        self._writer.note_failure(failure)

    def _process_backlog(self, backlog: Backlog, writer: Writer, *, refresh: bool) -> None:
        if not backlog.count:
            return
        sources = set(self._catalogue.locations.sources())
        jobs = JobPlanner(writer, sources, remote=self._cluster is not None)
        done, refreshed_at = 0, time.monotonic()
        self._options.on_progress(done, backlog.count)
        with self._readers() as readers, closing(jobs.of(backlog)) as waiting:
            queue = PartQueue(self._catalogue, self._specs, waiting, self._writer.note_failure)
            for batch in queue.read(readers):
                parts = self._faults.sift([result for result in batch if result.part])
                results = self._faults.sift(jobs.settle([r for r in batch if not r.part]))
                writer.commit(results)
                queue.commit(parts)
                queue.plan(results)
                if self._faults.are_general:
                    self._faults.raise_any()
                done += len(results) + len(parts)
                self._options.on_progress(done, backlog.count + jobs.member_count + queue.count)
                if refresh and time.monotonic() - refreshed_at > REFRESH_S:
                    self.redescribed += self._catalogue.pair_sidecars()
                    follow_edits(self._catalogue)
                    self._store.refresh()
                    self._classify_new()
                    refreshed_at = time.monotonic()

    @contextmanager
    def _readers(self) -> Iterator[Readers]:
        if self._cluster:
            yield self._cluster
            return
        workers = self._options.workers or core_count()
        with worker_pool(workers) as pool:
            yield ThreadReaders(pool, workers, self._extractor)


def _apart(roots: list[bytes], listed: Iterable[bytes]) -> Iterator[bytes]:
    """A hidden folder is a root of its own, and must not be counted with its parent's too."""
    named = set(roots)
    return (path for path in chain(roots, listed) if not _has_ancestor_in(path, named))


def _has_ancestor_in(path: bytes, folders: set[bytes]) -> bool:
    parent = split_name(path)[0]
    return parent != path and (parent in folders or _has_ancestor_in(parent, folders))
