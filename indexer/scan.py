"""Compare the files of a source with the catalogue, without opening any."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from cbir._util.files import printable
from cbir.images.kinds import kind_of
from cbir.sources.addresses import address_of, archive_kind, in_bucket, members_root
from cbir.sources.buckets import list_objects
from cbir.sources.folders import File, Walker, is_preview, is_reached_from
from cbir.sources.reading import stamp_of
from cbir.store.backlog import Backlog
from cbir.store.drives import remember_mount_points
from cbir.store.locations import Failure, LocationRow, State
from cbir.store.store import Store

from .excludes import Excludes
from .extract import BATCH_FILES, RETRY, ReadResult
from .links import followed_links, remember_links
from .writer import Writer

log = logging.getLogger(__name__)


class Scanner:
    """Notes what is unchanged or gone, and puts what is new or changed in the backlog.

    A file that `is_ready` refuses is left as it is, for another time.
    """

    def __init__(
        self, store: Store, writer: Writer, backlog: Backlog, is_ready: Callable[[File], bool]
    ) -> None:
        self._writer, self._backlog, self._is_ready = writer, backlog, is_ready
        self._locations, self._owns = store.catalogue.locations, store.owns
        self._excludes = Excludes(store.catalogue)
        self._unlisted: dict[bytes, OSError] = {}
        #: The buckets' prefixes whose listing failed.
        self.unlisted_roots: list[bytes] = []
        self._sources = set(self._locations.sources())
        self._walker = Walker(
            self._sources,
            self._owns,
            self._excludes.match,
            self._unlisted.__setitem__,
            followed_links(store.catalogue, self._excludes),
        )

    def scan(self, root: bytes) -> None:
        """A folder, a bucket's prefix, or one file."""
        if self._excludes.match(root):
            log.warning("%s is excluded; see --forget-excludes.", printable(root))
        if not in_bucket(root):
            self._merge(root, self._walker.files(root))
            self._note_unlisted()
            return
        # The listing is complete before anything is concluded from it, and is sorted here.
        with closing(Backlog()) as listing:
            try:
                for file in list_objects(root):
                    if is_reached_from(file.path, {root}) and not self._excludes.match(file.path):
                        listing.add(file)
            except OSError as error:
                reason = f"its listing failed, so it is left as it was ({error.strerror})"
                self._writer.note_failure(Failure(address_of(root), reason))
                self.unlisted_roots.append(root)
            else:
                self._merge(root, listing)
        self._writer.trust(root)

    def scan_listed(self, paths: Iterable[bytes]) -> Iterator[bytes]:
        """Single files. Yields those at or within which something may be missing or skipped."""
        remaining, folders = iter(paths), 0
        while chunk := list(islice(remaining, BATCH_FILES)):
            rows = self._locations.at_each(chunk)
            for path in chunk:
                row = rows.get(path)
                if self._owns(path) or not is_reached_from(path, {os.path.dirname(path)}):
                    continue
                if self._excludes.match(path, listed=True):
                    if row:
                        self._writer.note_excluded(path)
                    continue
                try:
                    stamp = stamp_of(path)
                except OSError as error:
                    self._writer.note_failure(Failure(address_of(path), error.strerror or ""))
                    continue
                if stamp:
                    self._compare(File(path, stamp), row)
                elif row:
                    self._writer.note_gone(path, row.state)
                elif os.path.isdir(path):
                    folders += 1
                elif not os.path.lexists(path) and not self._locations.has_any(path):
                    self._writer.note_failure(Failure(address_of(path), "there is no such file"))
                if not stamp or archive_kind(path) or kind_of(path):
                    yield from () if os.path.isdir(path) else (path,)
        self._writer.flush_states()
        if folders:
            log.info("A list names files; %d folders in it were passed over", folders)

    def remember_layout(self) -> None:
        remember_mount_points(self._writer.catalogue, self._walker.mount_points)
        remember_links(self._writer.catalogue, self._walker.links)

    def _note_unlisted(self) -> None:
        """Such a folder's path ends in a separator. No file has it, so the next scan drops it."""
        for folder, error in self._unlisted.items():
            reason = f"the folder cannot be listed ({error.strerror})"
            self._writer.commit(
                [ReadResult(os.path.join(folder, b""), RETRY, State.FAILED, reason)]
            )
        self._unlisted.clear()

    def _merge(self, root: bytes, files: Iterable[File]) -> None:
        for file, row in _paired(files, self._locations.rows(root, members=False)):
            if file is not None:
                self._compare(file, row)
            elif self._excludes.match(row.path):
                self._writer.note_excluded(row.path)
            # What lies in a hidden folder was indexed as a source of its own.
            elif is_reached_from(row.path, {root}):
                self._writer.note_gone(row.path, row.state)
            # Release 0.1.0 took a library's previews for pictures.
            elif is_preview(row.path) and not is_reached_from(row.path, self._sources):
                self._writer.note_excluded(row.path)
        self._writer.flush_states()

    def _compare(self, file: File, row: LocationRow | None) -> None:
        writer = self._writer
        if row is None or row.state == State.MOVED:
            self._add(file)
        elif file.stamp != row.stamp:
            writer.note_seen(row.path, row.state)
            self._add(file)
        elif row.state in (State.PRESENT, State.MISSING):
            writer.note_unchanged(row.path, row.state)
        elif row.state == State.IGNORED:
            if archive_kind(row.path):  # A release that could not read archives passed it over.
                self._add(file)
        else:
            if row.state == State.FAILED:
                writer.note_failure(row.failure)
            if archive_kind(row.path):
                self._count_members(row.path)

    def _add(self, file: File) -> None:
        if self._is_ready(file):
            self._backlog.add(file)

    def _count_members(self, archive: bytes) -> None:
        counts = self._locations.counts(members_root(archive))
        self._writer.counts["unchanged"] += counts[State.PRESENT]
        if counts[State.FAILED]:
            for failure in self._locations.failures(members_root(archive)):
                self._writer.note_failure(failure)


def _paired(
    files: Iterable[File], rows: Iterator[LocationRow]
) -> Iterator[tuple[File | None, Any]]:
    """Merge two streams that are sorted by path; a side that lacks the path gives None."""
    row = next(rows, None)
    for file in files:
        while row is not None and row.path < file.path:
            yield None, row
            row = next(rows, None)
        if row is not None and row.path == file.path:
            yield file, row
            row = next(rows, None)
        else:
            yield file, None
    while row is not None:
        yield None, row
        row = next(rows, None)
