"""Segments: immutable files of codes and embeddings, each for one range of content ids.

They are a cache of the catalogue. Which ones should exist follows from the highest id alone, so
there is no manifest, and any process may build one that is missing or damaged.
"""

import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import faiss
import numpy as np

from cbir.files import replacing
from cbir.store.catalogue import IDS_PER_QUERY, Catalogue
from cbir.store.generation import CODE_BYTES, Generation

# Sixteen segments of one size give way to one of the next. What is left over is the tail.
SEGMENT_ROWS = (65536, 4096, 256)
# A checked file gets this modification time, so that only a file touched since is read in full.
CHECKED_AT_S = 1_000_000_000
CHECKSUM_BYTES = 4
ALIGNMENT = 64


class Segment:
    """Views of one buffer: a FAISS binary index, blocks, float16 embeddings, then a CRC-32."""

    def __init__(self, ids: range, generation: Generation, buffer: np.ndarray) -> None:
        self.ids = ids
        self.buffer = buffer
        self._index_bytes, self.blocks, self.embeddings = _sections(ids, generation, buffer)
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._index_bytes), len(self._index_bytes))  # type: ignore[attr-defined]
        self.index = faiss.read_index_binary(reader)

    @classmethod
    def build(cls, ids: range, generation: Generation, chunks: Iterable[np.ndarray]) -> "Segment":
        """From the embeddings of those ids, in order."""
        buffer = np.zeros(_offsets(ids, generation)[-1] + CHECKSUM_BYTES, np.uint8)
        index_bytes, blocks, embeddings = _sections(ids, generation, buffer)
        done = 0
        for chunk in chunks:
            blocks[done : done + len(chunk)] = generation.blocks(chunk)
            embeddings[done : done + len(chunk)] = chunk
            done += len(chunk)
        index = faiss.IndexBinaryFlat(8 * CODE_BYTES)
        index.add(generation.codes(blocks, generation.weights))
        serialised = faiss.serialize_index_binary(index)
        index_bytes[: len(serialised)] = serialised
        buffer[-CHECKSUM_BYTES:] = list(_checksum(buffer))
        return cls(ids, generation, buffer)


def _offsets(ids: range, generation: Generation) -> np.ndarray:
    """Where each section ends. FAISS's header fits in the first section's spare bytes."""
    row_bytes = np.array([CODE_BYTES, generation.block_bytes.sum(), 2 * generation.sizes.sum()])
    return ALIGNMENT + np.cumsum(len(ids) * row_bytes)


def _sections(ids: range, generation: Generation, buffer: np.ndarray) -> tuple[np.ndarray, ...]:
    index_bytes, blocks, embeddings, _ = np.split(buffer, _offsets(ids, generation))
    return index_bytes, blocks.reshape(len(ids), -1), embeddings.view("<f2").reshape(len(ids), -1)


def _checksum(buffer: np.ndarray) -> bytes:
    return zlib.crc32(buffer[:-CHECKSUM_BYTES].data).to_bytes(CHECKSUM_BYTES, "little")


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
        for ids in segment_ranges(self._catalogue.state()[1]):
            if len(ids) in SEGMENT_ROWS and not self._map(ids, generation):
                self._save(self._build(ids, generation), generation)

    def delete_unused(self, generation: Generation) -> None:
        """A searcher keeps what it has mapped. Where that forbids deleting, a later run will."""
        ranges = segment_ranges(self._catalogue.state()[1])
        needed = {self._path(ids, generation) for ids in ranges}
        # The pattern is narrow because the user's own files may share the collection's folder.
        for path in set(self._folder.glob("*/*-*.faiss*")) - needed:
            if re.fullmatch("[0-9a-f]{32}", path.parent.name):
                with suppress(OSError):
                    path.unlink()
                    path.parent.rmdir()  # Succeeds with the last file.

    def _path(self, ids: range, generation: Generation) -> Path:
        return self._folder / generation.name / f"{ids[0]}-{ids[-1]}.faiss"

    def _build(self, ids: range, generation: Generation) -> Segment:
        chunks = (
            generation.embed(
                self._catalogue.vectors(ids[at : at + IDS_PER_QUERY], generation.parts)
            )
            for at in range(0, len(ids), IDS_PER_QUERY)
        )
        return Segment.build(ids, generation, chunks)

    def _save(self, segment: Segment, generation: Generation) -> None:
        path = self._path(segment.ids, generation)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(segment.buffer.data)
        _mark_checked(path)

    def _map(self, ids: range, generation: Generation) -> Segment | None:
        path = self._path(ids, generation)
        try:
            status = path.stat()
            if status.st_size != _offsets(ids, generation)[-1] + CHECKSUM_BYTES:
                return None
            buffer = np.asarray(np.memmap(path, np.uint8, "r"))
        except OSError:
            return None
        if status.st_mtime != CHECKED_AT_S:
            if _checksum(buffer) != buffer[-CHECKSUM_BYTES:].tobytes():
                return None
            _mark_checked(path)
        return Segment(ids, generation, buffer)


def _mark_checked(path: Path) -> None:
    with suppress(OSError):
        os.utime(path, (CHECKED_AT_S, CHECKED_AT_S))
