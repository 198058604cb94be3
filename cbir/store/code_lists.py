"""Among millions of pictures, the search codes of sixteen segments again, in an inverted file.

Each file has centres of its own, so it suits its pictures and needs nothing of the generation.
"""

import mmap
from collections.abc import Sequence

import faiss
import numpy as np

from cbir.store.segment import CHECKSUM_BYTES, Segment, open_index, sealed

LISTED_ROWS = 16 * 16384
#: A smaller collection is scanned whole in a few milliseconds.
LEAST_LISTED = 2_000_000
LIST_COUNT = 1024
VISITED_LISTS = 128
#: Each round of clustering sees another share of the codes.
ROUNDS = 4


def listed_ranges(last_id: int) -> list[range]:
    """The ids that are to have lists. Those after the last range are scanned whole."""
    ends = range(LISTED_ROWS, last_id + 1, LISTED_ROWS) if last_id >= LEAST_LISTED else ()
    return [range(end - LISTED_ROWS + 1, end + 1) for end in ends]


class CodeLists:
    """A FAISS `IndexBinaryIVF` whose ids count from the first of `ids`, and a CRC."""

    def __init__(self, ids: range, content: np.ndarray | mmap.mmap) -> None:
        self.ids, self.buffer = ids, np.frombuffer(content, np.uint8)
        self.index = open_index(self.buffer[:-CHECKSUM_BYTES])

    @classmethod
    def build(cls, segments: Sequence[Segment]) -> "CodeLists":
        codes = np.vstack([s.index.reconstruct_n(0, len(s.ids)) for s in segments])
        centres = codes[np.random.default_rng(0).choice(len(codes), LIST_COUNT, replace=False)]
        for first in range(ROUNDS):
            centres = _majorities(np.ascontiguousarray(codes[first::ROUNDS]), centres)
        quantiser = faiss.IndexBinaryFlat(8 * codes.shape[1])
        quantiser.add(centres)
        index = faiss.IndexBinaryIVF(quantiser, quantiser.d, LIST_COUNT)
        index.nprobe = VISITED_LISTS
        index.add(codes)
        ids = range(segments[0].ids.start, segments[-1].ids.stop)
        return cls(ids, sealed(faiss.serialize_index_binary(index)))


def _majorities(codes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A round of k-means on bits. FAISS's own turns them into floats, which is far slower."""
    nearest, moved = faiss.knn_hamming(codes, centres, 1)[1][:, 0], centres.copy()
    order = np.argsort(nearest)
    numbers, starts = np.unique(nearest[order], return_index=True)
    for number, members in zip(numbers, np.split(codes[order], starts[1:]), strict=True):
        ones = np.unpackbits(members, axis=1).sum(axis=0, dtype=np.int32)
        moved[number] = np.packbits(2 * ones > len(members))
    return moved
