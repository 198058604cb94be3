"""A collection's folder: its catalogue, and the generation and segments derived from it."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cbir.errors import CbirError
from cbir.features.fingerprint import FINGERPRINT
from cbir.features.profiles import Profile
from cbir.features.registry import Family
from cbir.learning.information import sample_labelled
from cbir.matching.stored_codes import codes_family
from cbir.store.catalogue import Catalogue, put_setting
from cbir.store.database import CATALOGUE_FILE
from cbir.store.generation import Generation, fit_generation
from cbir.store.segment import Segment
from cbir.store.segments import SegmentFolder, segment_ranges

log = logging.getLogger(__name__)

SAMPLE_SIZE = 4096
# The growth that calls for a refit. A refit rewrites every segment, so large collections wait
# longer, and the work for each added picture stays constant.
SMALL_GROWTH = 1.1
LARGE_GROWTH = 2.0
# By name, because the user's own pictures may share the collection's folder.
OWN_FILES = re.compile(
    rf"{re.escape(CATALOGUE_FILE)}(-\w+)?|\w+\.lock|writer\.pid|segments.[0-9a-f]{{32}}.+".encode()
)


@dataclass(frozen=True)
class Snapshot:
    """All that can be searched at one moment."""

    generation: Generation
    segments: tuple[Segment, ...]

    @property
    def last_id(self) -> int:
        return self.segments[-1].ids[-1]


class Store:
    """Opens the collection in a folder, creating it if need be. Threads may share it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._prefix = os.fsencode(os.path.join(folder.resolve(), ""))
        self.catalogue = Catalogue(folder / CATALOGUE_FILE)
        self._segments = SegmentFolder(folder / "segments", self.catalogue)
        self._snapshot: Snapshot | None = None
        self._snapshot_state: tuple[str | None, int] = (None, 0)
        self._snapshot_lock = threading.Lock()

    def close(self) -> None:
        self._snapshot, self._snapshot_state = None, (None, 0)
        self.catalogue.close()

    @property
    def profile(self) -> Profile:
        stored = self.catalogue.setting("profile")
        return Profile.from_dict(stored) if stored else Profile("default")

    def families(self) -> list[Family]:
        return self.profile.families()

    def local_codes(self) -> Family | None:
        profile = self.profile
        return codes_family(profile.hash) if profile.has_local_codes else None

    def extracted_families(self) -> list[Family]:
        """All that each picture is given: the profile's families, and its bits."""
        return [*self.families(), *filter(None, [FINGERPRINT, self.local_codes()])]

    def set_profile(self, profile: Profile) -> None:
        with self.catalogue.engine.begin() as connection:
            put_setting(connection, "profile", profile.to_dict())
            put_setting(connection, "refit_due", True)

    def owns(self, path: bytes) -> bool:
        """Whether a resolved path is one of the collection's own files.

        Nothing else may open those: closing a file drops the locks that SQLite holds on it.
        """
        return path.startswith(self._prefix) and bool(OWN_FILES.fullmatch(path, len(self._prefix)))

    def disk_bytes(self) -> int:
        total = 0
        for path in (*self.folder.glob(f"{CATALOGUE_FILE}*"), *self.folder.glob("segments/*/*")):
            with suppress(FileNotFoundError):  # An indexer may be replacing segments.
                total += path.stat().st_size
        return total

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the collection's one writer. The lock dies with its process."""
        from filelock import FileLock, Timeout

        lock, holder = FileLock(self.folder / "writer.lock"), self.folder / "writer.pid"
        holder.touch()
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            log.warning("Waiting for process %s, which is writing here", holder.read_text())
            lock.acquire()
        try:
            holder.write_text(str(os.getpid()))
            yield
        finally:
            lock.release()

    def refresh(self, *, refit: bool = False) -> None:
        """Refit if that is due, and bring the segment files up to date. For the writer only."""
        generation = self.catalogue.generation()
        refit = refit or generation is None or self._is_outdated(generation)
        refitted = self._fit() if refit else None
        if generation := refitted or generation:
            self._segments.write_all(generation)
            if refitted:
                self.catalogue.swap_generation(generation)
            self._segments.delete_unused(generation)

    def snapshot(self) -> Snapshot:
        """What is committed now. Segments that an earlier snapshot opened are used again."""
        with self._snapshot_lock:
            state = self.catalogue.state()
            if state != self._snapshot_state:
                self._snapshot, self._snapshot_state = self._take_snapshot(*state), state
            if self._snapshot is None:
                raise CbirError(f"{self.folder} has no pictures yet; add some with `cbir index`.")
            return self._snapshot

    def _take_snapshot(self, name: str | None, last_id: int) -> Snapshot | None:
        old = self._snapshot
        if (
            old
            and name == self._snapshot_state[0]
            and (name or not self._is_outgrown(old.generation))
        ):
            generation: Generation | None = old.generation
            opened = {segment.ids: segment for segment in old.segments}
        else:
            # Until the first indexer stores a generation, a searcher fits one for itself.
            generation, opened = self.catalogue.generation() or self._fit(), {}
        if generation is None:
            return None
        segments = (
            opened.get(ids) or self._segments.load(ids, generation, save=name is not None)
            for ids in segment_ranges(last_id)
        )
        return Snapshot(generation, tuple(segments))

    def _is_outgrown(self, generation: Generation) -> bool:
        growth = SMALL_GROWTH if generation.fitted_count < SAMPLE_SIZE else LARGE_GROWTH
        return self.catalogue.content_count() >= growth * generation.fitted_count

    def _is_outdated(self, generation: Generation) -> bool:
        return (
            self.catalogue.setting("refit_due")
            or not generation.needed_parts <= {family.part for family in self.extracted_families()}
            or self._is_outgrown(generation)
        )

    def _fit(self) -> Generation | None:
        families = self.families()
        sample_ids = self.catalogue.sample_ids(SAMPLE_SIZE)
        sample = self.catalogue.vectors(sample_ids, [family.part for family in families])
        generation = fit_generation(families, sample, self.catalogue.content_count())
        if generation and (local_codes := self.local_codes()):
            generation = replace(generation, local_codes=local_codes.part)
        if generation and (labels := self.catalogue.labels.of_origin("user")):
            ids, classes = sample_labelled(labels)
            return generation.taught(self.catalogue.vectors(ids, generation.parts), classes)
        return generation
