"""The segment files of a collection.

They are a cache of the catalogue. Which ones should exist follows from the highest id alone, so
there is no manifest, and any process may build one that is missing or damaged.
"""

import mmap
import os
import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import numpy as np

from cbir._util.files import replacing
from cbir._util.mapping import map_file
from cbir.features.recipe import Vectors
from cbir.store.catalogue import IDS_PER_QUERY, Catalogue
from cbir.store.code_lists import CodeLists, listed_ranges
from cbir.store.generation import Generation
from cbir.store.segment import Segment, is_intact

# Eight segments of one size give way to one of the next. What is left over is the tail.
SEGMENT_ROWS = (16384, 2048, 256)
# A checked file gets this modification time, so that only a file touched since is read in full.
CHECKED_AT_S = 1_000_000_000


def segment_ranges(last_id: int) -> list[range]:
    """Ids 1 to `last_id`, largest segments first, ending with the tail if there is one."""
    ranges, first = [], 1
    for rows in SEGMENT_ROWS:
        while first + rows - 1 <= last_id:
            ranges.append(range(first, first + rows))
            first += rows
    return [*ranges, range(first, last_id + 1)] if first <= last_id else ranges


class SegmentFolder:
    """The segment files of one collection, in a folder for each generation."""

    def __init__(self, folder: Path, catalogue: Catalogue) -> None:
        self._folder = folder
        self._catalogue = catalogue

    def lock(self, *, wait: bool) -> AbstractContextManager[object]:
        """Keeps a searcher from deleting what a writer on this machine is about to swap in."""
        from filelock import FileLock

        return FileLock(self._folder.with_suffix(".lock"), blocking=wait)

    def load(self, ids: range, generation: Generation, *, save: bool) -> Segment:
        """Map the segment's file, or else build it. A searcher works even if it cannot write."""
        if mapped := self._map(ids, generation):
            return mapped
        built = self._build(ids, generation)
        if save and len(ids) in SEGMENT_ROWS:
            with suppress(OSError):
                self._save(built, generation)
        return self._map(ids, generation) or built

    def write_all(self, generation: Generation) -> None:
        last_id = self._catalogue.state()[1]
        for ids in segment_ranges(last_id):
            if len(ids) in SEGMENT_ROWS and not self._map(ids, generation):
                self._save(self._build(ids, generation), generation)
        for ids in listed_ranges(last_id):
            if not self.code_lists(ids, generation):
                inside = (own for own in segment_ranges(last_id) if own.start in ids)
                segments = [self.load(own, generation, save=True) for own in inside]
                self._save(CodeLists.build(segments), generation)

    def code_lists(self, ids: range, generation: Generation) -> CodeLists | None:
        """None unless a writer has built them. A search is only slower without."""
        content = self._content(ids, generation)
        return CodeLists(ids, content) if content else None

    def delete_damaged_lists(self, generation: Generation) -> int:
        """Read them in full, even if they were checked before. Returns how many were damaged."""
        paths = (self._path(ids, generation) for ids in listed_ranges(self._catalogue.state()[1]))
        damaged = [path for path in paths if path.exists() and not _is_intact_file(path)]
        for path in damaged:
            with suppress(OSError):
                path.unlink()
        return len(damaged)

    def has_file(self, ids: range, generation: Generation) -> bool:
        return self._path(ids, generation).exists()

    def verified(self, ids: range, generation: Generation) -> Segment | None:
        """Read in full, even if it was checked before. None if it is damaged."""
        with suppress(OSError, ValueError, RuntimeError):  # FAISS raises the last.
            if is_intact(content := map_file(self._path(ids, generation))):
                return Segment(ids, generation, content)
        return None

    def delete_unused(self, generation: Generation | None) -> None:
        """A searcher keeps what it has mapped. Where that forbids deleting, a later run will."""
        last_id = self._catalogue.state()[1]
        ranges = segment_ranges(last_id) + listed_ranges(last_id)
        needed = {self._path(ids, generation) for ids in ranges} if generation else set()
        # The pattern is narrow because the user's own files may share the collection's folder.
        for path in set(self._folder.glob("*/*-*.faiss*")) - needed:
            if re.fullmatch("[0-9a-f]{32}", path.parent.name):
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()  # Succeeds with the last file.

    def _path(self, ids: range, generation: Generation) -> Path:
        name, database = f"{generation.name}/{ids[0]}-{ids[-1]}.faiss", self._catalogue.database
        if database.is_read_only and os.access(own := database.folder / "segments" / name, os.R_OK):
            return own
        return self._folder / name

    def _build(self, ids: range, generation: Generation) -> Segment:
        def chunk(some: range) -> tuple[np.ndarray, Vectors]:
            tables = self._catalogue.vectors(some, generation.required_specs)
            return generation.embed(tables), tables

        starts = range(0, len(ids), IDS_PER_QUERY)
        return Segment.build(
            ids, generation, (chunk(ids[at : at + IDS_PER_QUERY]) for at in starts)
        )

    def _save(self, segment: Segment | CodeLists, generation: Generation) -> None:
        path = self._path(segment.ids, generation)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(segment.buffer.data)
        _mark_checked(path)

    def _map(self, ids: range, generation: Generation) -> Segment | None:
        content = self._content(ids, generation)
        return Segment(ids, generation, content) if content else None

    def _content(self, ids: range, generation: Generation) -> mmap.mmap | None:
        path = self._path(ids, generation)
        try:
            status = path.stat()
            buffer = map_file(path)
        except (OSError, ValueError):  # An empty file cannot be mapped.
            return None
        if status.st_mtime != CHECKED_AT_S:
            if not is_intact(buffer):
                return None
            _mark_checked(path)
        return buffer


def _is_intact_file(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return is_intact(map_file(path))
    return False


def _mark_checked(path: Path) -> None:
    with suppress(OSError):
        os.utime(path, (CHECKED_AT_S, CHECKED_AT_S))
