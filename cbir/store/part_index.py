"""The FAISS index of local codes: an inverted file whose lists are named by a code's first bits.

The hash puts its most reliable bits first, so nothing has to be trained and filing a code costs
nothing. A query also visits the lists that its least certain bits would have led to.
"""

import struct
from dataclasses import dataclass

import faiss
import numpy as np

from cbir._util.threads import beside
from cbir.matching.keypoints import Descriptors
from cbir.matching.stored_codes import CODE_BYTES, ROW_BYTES, is_used

LIST_BITS = 14
#: The bytes of a code that the index keeps. Verification reads whole codes from the catalogue.
KEPT = slice(2, 18)
#: Every way to flip this many of the least certain bits is ranked, and the likeliest are visited.
DOUBTFUL_BITS = 6
VISITED_LISTS = 8
#: Unrelated codes differ in about this many of the kept bits. Any further off is no neighbour.
CHANCE_BITS = 64
#: From this size on, about 25,000 pictures, two threads share a search.
SHARED_BYTES = 180_000_000
#: In FAISS's file, the index's header and its empty quantiser come before the lists' header.
LISTS_AT = 83
LISTS_HEADER = struct.Struct("<4sQQ4sQ")

_ALL_CHOICES = (np.arange(1 << DOUBTFUL_BITS) >> np.arange(DOUBTFUL_BITS)[:, None]) & 1
# Flipping more bits, or surer ones, is always less likely. That rules out most choices.
_SURER = np.cumsum(_ALL_CHOICES[::-1], axis=0)
_BEST_RANKS = (_SURER[:, :, None] >= _SURER[:, None]).all(axis=0).sum(axis=1)
_CHOICES = _ALL_CHOICES[:, _BEST_RANKS <= VISITED_LISTS].astype(np.float32)


def new_index() -> faiss.IndexBinaryIVF:
    bits = 8 * (KEPT.stop - KEPT.start)
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(bits), bits, 1 << LIST_BITS)
    index.is_trained, index.nprobe = True, VISITED_LISTS
    return index


def add_pictures(index: faiss.IndexBinaryIVF, content_ids: range, rows: np.ndarray) -> None:
    """A code's 64-bit id is its picture's id and its keypoint, so votes need no other lookup."""
    used = is_used(rows)
    kept = rows[used]
    geometry = np.ascontiguousarray(kept[:, CODE_BYTES:ROW_BYTES]).view("<u4")[:, 0]
    ids = (np.repeat(np.array(content_ids, np.int64), used.sum(axis=1)) << 32) | geometry
    codes, lists = np.ascontiguousarray(kept[:, KEPT]), _lists(kept)
    if len(kept):
        pointers = map(faiss.swig_ptr, (codes, ids, lists))
        index.add_core(len(kept), *pointers)  # type: ignore[attr-defined]


def _lists(codes: np.ndarray) -> np.ndarray:
    return ((codes[:, 0].astype(np.int64) << 8) | codes[:, 1]) >> (16 - LIST_BITS)


class InvertedLists:
    """The lists of a serialised index, read where they lie.

    FAISS would keep a heap for each segment, and read a list anew for each code that visits it.
    """

    def __init__(self, serialised: np.ndarray) -> None:
        mark, lists, code_bytes, form, count = LISTS_HEADER.unpack_from(serialised.data, LISTS_AT)
        if (mark, lists, code_bytes) != (b"ilar", 1 << LIST_BITS, KEPT.stop - KEPT.start):
            raise ValueError("not an index of local codes")
        table_at = LISTS_AT + LISTS_HEADER.size
        sizes = table = np.frombuffer(serialised.data, "<i8", count, table_at)
        if form == b"sprs":  # The number and the size of each list that is not empty.
            sizes = np.zeros(lists, np.int64)
            sizes[table[::2]] = table[1::2]
        #: Where in the buffer each list begins, and where the last one ends.
        self.starts = np.cumsum(np.append(table_at + table.nbytes, sizes * (code_bytes + 8)))
        if self.starts[-1] != len(serialised) or sizes.min() < 0:
            raise ValueError("the lists do not fill their index")
        self.buffer = serialised.view()
        self.buffer.flags.writeable = False  # Like a mapped one, so one kernel serves both.

    def ids_at(self, places: np.ndarray) -> np.ndarray:
        return np.ndarray(len(self.buffer) - 7, "<i8", self.buffer, strides=(1,))[places]


@dataclass(frozen=True)
class Neighbours:
    """The nearest stored codes of each query code, nearest first. Id 0 stands for none."""

    distances: np.ndarray
    content_ids: np.ndarray
    #: `(queries, count, 4)`, as `keypoints_of` reads it.
    geometry: np.ndarray

    def __getitem__(self, rows: slice) -> "Neighbours":
        return Neighbours(self.distances[rows], self.content_ids[rows], self.geometry[rows])


def nearest_codes(files: list[InvertedLists], query: Descriptors, count: int) -> Neighbours:
    from cbir.store.part_scan import DISTANCE_SHIFT, INDEX_SHIFT, scan_lists

    visits = _likeliest_lists(query).ravel()
    order = np.argsort(visits.astype(np.uint16), kind="stable")  # Memory is then read forwards.
    visited, asking = visits[order], order // VISITED_LISTS
    codes = np.ascontiguousarray(query.values[:, KEPT]).view(np.uint64)

    def scan(numbers: np.ndarray) -> np.ndarray:
        keys = np.full((len(codes), count), (CHANCE_BITS + 1) << DISTANCE_SHIFT, np.int64)
        for number in numbers.tolist():
            lists = files[number]
            scan_lists(lists.buffer, lists.starts, number + 1, visited, asking, codes, keys)
        return keys

    ends, numbers = np.cumsum([len(lists.buffer) for lists in files]), np.arange(len(files))
    if ends[-1] < SHARED_BYTES:
        keys = scan(numbers)
    else:
        first_half = ends <= 0.55 * ends[-1]
        with beside(lambda: scan(numbers[first_half])) as other_half:
            keys = np.sort(np.hstack([scan(numbers[~first_half]), other_half()]))[:, :count]
    distances, found = keys >> DISTANCE_SHIFT, keys & (1 << DISTANCE_SHIFT) - 1
    homes, places, ids = found >> INDEX_SHIFT, found & (1 << INDEX_SHIFT) - 1, np.zeros_like(keys)
    for number, lists in enumerate(files, 1):
        inside = homes == number
        ids[inside] = lists.ids_at(places[inside])
    geometry = ids.astype("<u4").view(np.uint8).reshape(*ids.shape, 4)
    return Neighbours(distances, ids >> 32, geometry)


def _likeliest_lists(query: Descriptors) -> np.ndarray:
    assert query.margins is not None
    doubtful = np.argsort(query.margins[:, :LIST_BITS], axis=1)[:, :DOUBTFUL_BITS]
    losses = np.take_along_axis(query.margins, doubtful, axis=1) @ _CHOICES
    likeliest = np.argsort(losses, axis=1)[:, :VISITED_LISTS]
    flips = (1 << (LIST_BITS - 1 - doubtful)).astype(np.float32) @ _CHOICES
    return _lists(query.values)[:, None] ^ np.take_along_axis(flips, likeliest, axis=1).astype(int)
