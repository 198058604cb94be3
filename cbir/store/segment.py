"""A segment: the codes and embeddings of one range of content ids, in one immutable buffer."""

import mmap
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from cbir.features.recipe import Vectors
from cbir.matching.stored_codes import as_rows
from cbir.store import part_index
from cbir.store.generation import CODE_BYTES, Generation

CHECKSUM_BYTES = 4
# Room for the header of FAISS's flat index, which keeps the next section aligned.
HEADER_BYTES = 64


class Segment:
    """Views of the buffer: a flat index, blocks, embeddings, patch codes, the part index, a CRC."""

    def __init__(self, ids: range, generation: Generation, content: np.ndarray | mmap.mmap) -> None:
        self.ids = ids
        self.buffer = buffer = np.frombuffer(content, np.uint8)
        self._content = content
        self._embeddings_at = _offsets(ids, generation)[1] // mmap.PAGESIZE * mmap.PAGESIZE
        codes, self.blocks, self.embeddings, self.patch_codes, parts = _sections(
            ids, generation, buffer
        )
        self.index = _open_index(codes)
        self._parts_bytes = parts[:-CHECKSUM_BYTES]

    @cached_property
    def parts(self) -> part_index.InvertedLists:
        """Opened on first use, as its table of lists takes time and memory."""
        return part_index.InvertedLists(self._parts_bytes)

    def release_embeddings(self) -> None:
        """Unmap their pages, which stay in the system's cache. A row read maps many."""
        if isinstance(self._content, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            self._content.madvise(mmap.MADV_DONTNEED, self._embeddings_at, self.embeddings.nbytes)

    @classmethod
    def build(
        cls,
        ids: range,
        generation: Generation,
        chunks: Iterable[tuple[np.ndarray, Vectors | None]],
    ) -> "Segment":
        """From the embeddings of those ids in order, each chunk with its stored vectors if any."""
        buffer = np.zeros(_offsets(ids, generation)[-1], np.uint8)
        codes, blocks, embeddings, patch_codes, _ = _sections(ids, generation, buffer)
        parts, done = part_index.new_index(), 0
        for chunk, stored in chunks:
            rows = slice(done, done + len(chunk))
            blocks[rows], embeddings[rows] = generation.blocks(chunk), chunk
            if stored:
                for spec in generation.keypoint_specs:
                    part_index.add_pictures(parts, ids[rows], as_rows(stored[spec]))
                if generation.patch_codes:
                    patch_codes[rows] = stored[generation.patch_codes]
            done += len(chunk)
        index = faiss.IndexBinaryFlat(8 * CODE_BYTES)
        index.add(generation.codes(blocks, generation.weights))
        serialised = faiss.serialize_index_binary(index)
        codes[: len(serialised)] = serialised
        serialised = faiss.serialize_index_binary(parts)
        del parts
        return cls(ids, generation, sealed(buffer, serialised))


def sealed(*sections: np.ndarray) -> np.ndarray:
    """End to end, with the checksum that `is_intact` looks for."""
    buffer = np.concatenate([*sections, np.zeros(CHECKSUM_BYTES, np.uint8)])
    buffer[-CHECKSUM_BYTES:] = list(_checksum(buffer))
    return buffer


def is_intact(content: mmap.mmap) -> bool:
    buffer = np.frombuffer(content, np.uint8)
    return len(buffer) > HEADER_BYTES and _checksum(buffer) == buffer[-CHECKSUM_BYTES:].tobytes()


def _open_index(content: np.ndarray) -> Any:
    """Without a copy, so `content` must outlive the index."""
    if not hasattr(faiss, "ZeroCopyIOReader"):  # FAISS 1.10 is the last for macOS 13 on Arm.
        return faiss.deserialize_index_binary(content)
    reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(content), len(content))
    return faiss.read_index_binary(reader)


def _offsets(ids: range, generation: Generation) -> np.ndarray:
    """Where each of the first four sections ends."""
    patches = generation.patch_codes.size if generation.patch_codes else 0
    row_bytes = np.array(
        [CODE_BYTES, generation.block_bytes.sum(), 2 * generation.sizes.sum(), patches]
    )
    return HEADER_BYTES + np.cumsum(len(ids) * row_bytes)


def _sections(ids: range, generation: Generation, buffer: np.ndarray) -> tuple[np.ndarray, ...]:
    codes, *tables, rest = np.split(buffer, _offsets(ids, generation))
    blocks, embeddings, patches = (t.reshape(len(ids), len(t) // len(ids)) for t in tables)
    return codes, blocks, embeddings.view("<f2"), patches, rest


def _checksum(buffer: np.ndarray) -> bytes:
    return zlib.crc32(buffer[:-CHECKSUM_BYTES].data).to_bytes(CHECKSUM_BYTES, "little")
