"""Keep a searcher's snapshot current, opening only the segments that are new."""

import threading
from contextlib import suppress

from cbir.errors import CbirError
from cbir.store import fitting
from cbir.store.catalogue import Catalogue
from cbir.store.code_lists import listed_ranges
from cbir.store.generation import Generation
from cbir.store.segments import SegmentFolder, segment_ranges
from cbir.store.snapshot import Snapshot


class SnapshotCache:
    """Threads may share it."""

    def __init__(self, catalogue: Catalogue, segments: SegmentFolder) -> None:
        self._catalogue, self._segments = catalogue, segments
        self._snapshot: Snapshot | None = None
        self._state: tuple[str | None, int] = (None, 0)
        self._lock = threading.Lock()

    def clear(self) -> None:
        self._snapshot, self._state = None, (None, 0)

    def current(self) -> Snapshot:
        """What is committed now."""
        with self._lock:
            state = self._catalogue.state()
            if state != self._state:
                self._snapshot, self._state = self._load(*state), state
                if self._catalogue.database.is_shared:
                    self._delete_obsolete_segments()
            if self._snapshot is None:
                raise self._empty_error()
            return self._snapshot

    def stored_generation(self) -> Generation | None:
        """Unpacking one takes longer than a whole page of the server, so a searcher's is used."""
        snapshot = self._snapshot
        if snapshot and snapshot.generation.name == self._catalogue.state()[0]:
            return snapshot.generation
        return self._catalogue.generation()

    def generation(self) -> Generation:
        """The one that a search would use, without opening any segment."""
        if generation := self.stored_generation() or fitting.fit(self._catalogue):
            return generation
        raise self._empty_error()

    def _empty_error(self) -> CbirError:
        name = self._catalogue.database.name
        return CbirError(f"{name} has no pictures yet; add some with `cbir index`.")

    def _delete_obsolete_segments(self) -> None:
        """A writer on another machine cannot delete this one's files."""
        with suppress(OSError), self._segments.lock(wait=False):  # A busy lock is an OSError.
            if self._catalogue.state()[0] == self._state[0]:
                self._segments.delete_unused(self._snapshot.generation if self._snapshot else None)

    def _load(self, name: str | None, last_id: int) -> Snapshot | None:
        old, catalogue = self._snapshot, self._catalogue
        if (
            old
            and name == self._state[0]
            and (name or not fitting.is_outgrown(catalogue, old.generation))
        ):
            generation: Generation | None = old.generation
            opened = {segment.ids: segment for segment in old.segments}
            listed = {lists.ids: lists for lists in old.code_lists}
        else:
            # Until the first indexer stores a generation, a searcher fits one for itself.
            generation, opened, listed = catalogue.generation() or fitting.fit(catalogue), {}, {}
        if generation is None:
            return None
        segments = (
            opened.get(ids) or self._segments.load(ids, generation, save=name is not None)
            for ids in segment_ranges(last_id)
        )
        lists = (
            listed.get(ids) or self._segments.code_lists(ids, generation)
            for ids in listed_ranges(last_id)
        )
        return Snapshot(generation, tuple(segments), tuple(filter(None, lists)))
