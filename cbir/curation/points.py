"""Whole pictures as points: short unit rows, whose products are close to a search's similarity."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from cbir.learning.space import unit_rows
from cbir.search.browsing import Entry, entries_of
from cbir.search.candidates import CandidateFilter
from cbir.search.options import Options
from cbir.sources.addresses import address_of
from cbir.store.store import Store

#: The columns of an embedding that are kept: those that vary most, after weighting.
COLUMNS = 256
#: So many pictures stand for a larger collection.
SAMPLE = 4000
ROWS_PER_STEP = 4096


class Embedder:
    """Reads the points of stored pictures. It looks at no more than a sample to begin."""

    def __init__(self, store: Store) -> None:
        self._snapshot = snapshot = store.snapshot()
        self.last_id = snapshot.last_id
        generation = snapshot.generation
        ids = np.array(store.catalogue.sample_ids(SAMPLE), np.int64)
        #: In order of hash, which follows neither names nor the order of indexing.
        self.sample_ids = ids[ids <= snapshot.last_id]
        scale = np.sqrt(np.repeat(generation.weights, generation.sizes), dtype=np.float32)
        rows = snapshot.embeddings(self.sample_ids) * scale
        self._columns = np.sort(np.argsort(-np.einsum("ij,ij->j", rows, rows))[:COLUMNS])
        self._scale = scale[self._columns]

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        rows = np.empty((len(ids), len(self._columns)), np.float32)
        for start in range(0, len(ids), ROWS_PER_STEP):
            step = slice(start, start + ROWS_PER_STEP)
            embeddings = self._snapshot.embeddings(ids[step])
            rows[step] = unit_rows(embeddings.take(self._columns, axis=1) * self._scale)
        return rows


@dataclass(frozen=True)
class Points:
    """A row for each picture that a listing shows, in order of id."""

    ids: np.ndarray
    rows: np.ndarray
    embedder: Embedder

    def positions(self, ids: "np.ndarray | list[int]") -> np.ndarray:
        """The rows of those ids that are here, in the order of the rows."""
        return np.flatnonzero(np.isin(self.ids, ids))

    @cached_property
    def shuffled(self) -> np.ndarray:
        """Every position, the sample's first, so that any start of it is a random sample."""
        sampled = self.embedder.sample_ids[np.isin(self.embedder.sample_ids, self.ids)]
        first = np.searchsorted(self.ids, sampled)
        rest = np.setdiff1d(np.arange(len(self.ids)), first)
        return np.concatenate([first, np.random.default_rng(0).permutation(rest)])


_lock = threading.Lock()
_cached: WeakKeyDictionary[Store, tuple[object, Points]] = WeakKeyDictionary()


def points_of(store: Store) -> Points:
    """They are kept until the collection's pictures change."""
    with _lock:
        version = store.version()
        if store not in _cached or _cached[store][0] != version:
            _cached.pop(store, None)
            ids = np.unique(store.files.current().ids)
            embedder = Embedder(store)
            ids = ids[ids <= embedder.last_id]
            _cached[store] = version, Points(ids, embedder(ids), embedder)
        return _cached[store][1]


def entries(store: Store, ids: list[int], options: Options | None = None) -> list[Entry]:
    """One path of each of these pictures that is still there, and passes the filters."""
    return entries_of(CandidateFilter(store.catalogue, options or Options(1)), ids)


def all_paths(store: Store) -> dict[int, list[str]]:
    """By id, each of a picture's identical files, in order of path."""
    table, paths = store.files.current(), defaultdict(list)
    for id_, path in zip(table.ids.tolist(), table.paths, strict=True):
        paths[id_].append(address_of(path))
    return paths
