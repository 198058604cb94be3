"""One run of the indexer: a scan, a first pass, and a second one for the costly families."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain

from cbir.errors import CbirError
from cbir.features.extraction import Extractor
from cbir.features.profiles import Profile
from cbir.features.registry import Family
from cbir.images.kinds import KINDS
from cbir.labels.following import follow_edits, follow_moved_edits
from cbir.sources.addresses import is_member, split_member, split_name
from cbir.sources.folders import File, is_within
from cbir.store.applied import classified_id
from cbir.store.backlog import Backlog
from cbir.store.extraction import extracted_families, unfitted_families
from cbir.store.locations import UNSTAMPED, Failure, State
from cbir.store.second_pass import deferred_families, set_deferred
from cbir.store.store import Store

from .beside import with_sidecars
from .deferring import defer
from .extract import RETRY
from .options import RunOptions, Summary
from .reading import Pipeline
from .scan import Scanner
from .stand_ins import add_stand_ins
from .writer import Writer

log = logging.getLogger(__name__)

# During a long run, searchers get a stored generation and segments this often.
REFRESH_S = 60
# In a second pass each refresh is a refit. They are at least this far apart, and take at most this
# share of the time.
SECOND_REFRESH_S = 10
REFIT_SHARE = 0.03


class _PausedError(Exception):
    """The second pass gives way to other work."""


class Run:
    """Scans sources and indexes what is new. The caller must hold the collection's write lock."""

    def __init__(self, store: Store, profile: Profile, run_options: RunOptions) -> None:
        self._store, self._catalogue, self._options = store, store.catalogue, run_options
        #: How many files have other metadata now, because of their sidecars.
        self.redescribed = 0
        self._unlisted: list[bytes] = []
        self._refreshed_at, self._refresh_took_s = time.monotonic(), 0.0
        with ExitStack() as stack:
            self._pipeline = Pipeline(self._catalogue, profile, run_options)
            stack.callback(self._pipeline.close)
            #: A working collection keeps its profile if the new one's model cannot be had.
            self._former = None
            if profile != store.profile:
                if self._catalogue.content_count():
                    self._former, families = store.profile, profile.families()
                    Extractor([f for f in families if not f.is_costly] or families).prepare()
                store.catalogue.set_profile(profile)
            self._families = store.extracted_families()
            self._writer = self._pipeline.writer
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
            self._pipeline.read(backlog, self._families)
        self._classify_new()

    def _classify_new(self) -> None:
        """It waits for a second pass, as a model may need those families."""
        if classified_id(self._catalogue) is not None and not deferred_families(self._catalogue):
            from cbir.classification.applying import classify_new

            classify_new(self._store)

    def has_new_family(self) -> bool:
        generation = self._catalogue.generation()
        return generation is not None and (
            not generation.required_specs <= {family.spec for family in self._families}
            or bool(unfitted_families(generation, self._store.profile))
        )

    def update(
        self,
        roots: list[bytes],
        listed: Iterable[bytes] = (),
        *,
        backfill: bool = False,
        second_pass: bool = False,
    ) -> Summary:
        with closing(Backlog()) as backlog, closing(Backlog()) as doubtful:
            scanner = Scanner(self._store, self._writer, backlog, self._options.is_ready)
            for root in roots:
                scanner.scan(root)
            scanner.remember_layout()
            for path in scanner.scan_listed(with_sidecars(self._catalogue, listed, roots)):
                doubtful.add(File(path, RETRY))
            self._unlisted = scanner.unlisted_roots
            deferred = {family.name for family in defer(self._store, backlog)}
            first = [family for family in self._families if family.name not in deferred]
            self._refreshed_at = time.monotonic()
            self._pipeline.read(backlog, first, after_batch=lambda: self._refresh_every(REFRESH_S))
            if backfill:
                self._backfill(roots, first)
            self.redescribed += self._catalogue.pair_sidecars()
            follow_edits(self._catalogue)
            follow_moved_edits(self._catalogue)
            self._refresh()
            if second_pass and deferred:
                self.second_pass(roots)
            self._pipeline.faults.raise_any()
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

    def second_pass(self, roots: list[bytes], until: Callable[[], bool] = lambda: False) -> None:
        """Fill in the deferred families, and give them their weight. `until` can pause it."""
        catalogue, deferred = self._catalogue, deferred_families(self._catalogue)

        def after_batch() -> None:
            if until():
                raise _PausedError
            self._refresh_every(max(SECOND_REFRESH_S, self._refresh_took_s / REFIT_SHARE))

        if catalogue.ids_lacking(family.spec for family in deferred):
            names = ", ".join(family.name for family in deferred)
            log.info("Every picture can be searched by example; now adding %s", names)
            if not self._options.scheduler:
                self._prepare(deferred)
        with suppress(_PausedError):
            self._backfill(roots, self._families, after_batch)
            set_deferred(catalogue, [])
            self._refresh()
        self._pipeline.faults.raise_any()

    def _prepare(self, deferred: list[Family]) -> None:
        try:
            Extractor(deferred).prepare()
        except CbirError:
            ready = {family.spec for family in self._families if family not in deferred}
            if self._former and {f.spec for f in extracted_families(self._former)} <= ready:
                self._catalogue.set_profile(self._former)
                set_deferred(self._catalogue, [])
                self._refresh()
            raise

    def _refresh_every(self, interval_s: float) -> None:
        if time.monotonic() - self._refreshed_at > interval_s:
            self._refresh()

    def _refresh(self) -> None:
        started = time.monotonic()
        self.redescribed += self._catalogue.pair_sidecars()
        follow_edits(self._catalogue)
        self._store.refresh()
        self._classify_new()
        self._refreshed_at = time.monotonic()
        self._refresh_took_s = self._refreshed_at - started

    def _count(self, state: State, roots: list[bytes], listed: Iterable[bytes] = ()) -> int:
        return sum(self._catalogue.locations.counts(path)[state] for path in _apart(roots, listed))

    def _count_read(self, roots: list[bytes]) -> int:
        return sum(map(self._catalogue.locations.count_read, _apart(roots, ())))

    def _backfill(
        self,
        roots: list[bytes],
        families: list[Family],
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        """Extract the families that stored pictures lack.

        Those pictures are counted already, so this uses a writer of its own.
        """
        locations, count = self._catalogue.locations, 0
        failures: list[Failure] = []
        writer = Writer(self._catalogue, failures.append)
        with closing(Backlog()) as backlog:
            for path in self._catalogue.paths_lacking(family.spec for family in families):
                if any(is_within(path, root) for root in self._unlisted):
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
                self._pipeline.read(backlog, families, writer, after_batch)
                self._writer.note_lost(max(present - self._count_read(roots), 0))
                for failure in failures:
                    if failure.path not in known:  # Reopening an archive meets its old ones again.
                        self._writer.note_failure(failure)
        add_stand_ins(self._store, {family.name for family in families})


def _apart(roots: list[bytes], listed: Iterable[bytes]) -> Iterator[bytes]:
    """A hidden folder is a root of its own, and must not be counted with its parent's too."""
    named = set(roots)
    return (path for path in chain(roots, listed) if not _has_ancestor_in(path, named))


def _has_ancestor_in(path: bytes, folders: set[bytes]) -> bool:
    parent = split_name(path)[0]
    return parent != path and (parent in folders or _has_ancestor_in(parent, folders))
