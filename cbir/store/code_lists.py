"""Among millions of pictures, the search codes of sixteen segments again, in an inverted file.

Each file has centres of its own, so it suits its pictures and needs nothing of the generation.
"""

import mmap
from collections.abc import Sequence

import faiss
import numpy as np

from cbir.store.generation import CODE_BYTES
from cbir.store.segment import CHECKSUM_BYTES, Segment, sealed

LISTED_ROWS = 16 * 16384
#: A smaller collection is scanned whole in a few milliseconds.
LEAST_LISTED = 2_000_000
LIST_COUNT = 2048
VISITED_LISTS = 160
#: Each round of clustering sees another share of the codes.
ROUNDS = 4


def listed_ranges(last_id: int) -> list[range]:
    """The ids that are to have lists. Those after the last range are scanned whole."""
    ends = range(LISTED_ROWS, last_id + 1, LISTED_ROWS) if last_id >= LEAST_LISTED else ()
    return [range(end - LISTED_ROWS + 1, end + 1) for end in ends]


class CodeLists:
    """Views of the buffer: the centres, the codes by list, their rows, the lists' starts, a CRC.

    FAISS's `IndexBinaryIVF` takes a third of a flat scan's time to visit a tenth of the codes.
    """

    def __init__(self, ids: range, content: np.ndarray | mmap.mmap) -> None:
        self.ids, self.buffer = ids, np.frombuffer(content, np.uint8)
        sizes = LIST_COUNT * CODE_BYTES, len(ids) * CODE_BYTES, len(ids) * 4
        centres, codes, rows, starts = np.split(self.buffer[:-CHECKSUM_BYTES], np.cumsum(sizes))
        self._centres, self._codes = (
            table.view(np.uint64).reshape(-1, CODE_BYTES // 8) for table in (centres, codes)
        )
        self._rows = rows.view("<u4")
        # The scan checks nothing, and a disk may damage a file after its checksum was read.
        self._starts = np.sort(starts.view("<i4").clip(0, len(ids)).astype(np.int64))

    def within(self, code: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows of most of the codes that are less than `radius` bits away."""
        from cbir.store.code_scan import scan_nearest_lists

        query, lists = code.ravel().view(np.uint64), (self._starts, self._codes)
        found = scan_nearest_lists(query, self._centres, VISITED_LISTS, *lists, radius)
        return found[:, 0], self._rows[found[:, 1]].astype(np.int64) % len(self.ids)

    @classmethod
    def build(cls, segments: Sequence[Segment]) -> "CodeLists":
        codes = np.vstack([s.index.reconstruct_n(0, len(s.ids)) for s in segments])
        centres = codes[np.random.default_rng(0).choice(len(codes), LIST_COUNT, replace=False)]
        for first in range(ROUNDS):
            centres = _majorities(np.ascontiguousarray(codes[first::ROUNDS]), centres)
        rows, starts = _filed(codes, centres)
        sections = centres, codes[rows], rows.astype("<u4"), starts.astype("<i4")
        ids = range(segments[0].ids.start, segments[-1].ids.stop)
        return cls(ids, sealed(*(section.view(np.uint8).ravel() for section in sections)))


def _filed(codes: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows in order of their nearest centre, and where each centre's begin and end."""
    nearest = faiss.knn_hamming(codes, centres, 1)[1][:, 0]
    rows = np.argsort(nearest, kind="stable")
    return rows, np.searchsorted(nearest[rows], np.arange(len(centres) + 1))


def _majorities(codes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A round of k-means on bits. FAISS's own turns them into floats, which is far slower."""
    rows, starts = _filed(codes, centres)
    moved = centres.copy()
    for number, members in enumerate(np.split(codes[rows], starts[1:-1])):
        if len(members):
            ones = np.unpackbits(members, axis=1).sum(axis=0, dtype=np.int32)
            moved[number] = np.packbits(2 * ones > len(members))
    return moved
