"""Search inside pictures for a small object, by the best match of each of the query's patches."""

from dataclasses import dataclass, replace

import numpy as np

from cbir._util.kernels import kernel, ones
from cbir.features.patch_codes import GRID_SIDE, query_codes
from cbir.features.registry import text_family
from cbir.images import Picture
from cbir.search.ranking import Ranking
from cbir.search.vectors import QueryVector
from cbir.store.snapshot import Snapshot

#: This many of the best whole pictures are looked into.
COMPARED = 2000
#: The patches that matched in this many of the best hits are searched for in turn. They show the
#: object at other sizes and in other surroundings.
EXPANDING_HITS = 8
#: What the patches weigh against the whole pictures' order, if the query is a part of its hits.
PATCH_WEIGHT = 4.0
#: The query counts as a part if its boxes cover less than the first share of the best hits, and as
#: a whole picture from the second on.
PART_AREA, WHOLE_AREA = 0.2, 0.3
#: A box leaves out this share of the matches on each side, as strays.
STRAY_SHARE = 0.1


@dataclass(frozen=True)
class PatchMatches:
    """A query's patches, compared with those of some pictures."""

    ids: np.ndarray
    query: np.ndarray
    codes: np.ndarray
    #: `(pictures, query patches)`: by how many bits the best match beats that in a usual picture.
    leads: np.ndarray

    @classmethod
    def find(cls, snapshot: Snapshot, picture: Picture, ids: np.ndarray) -> "PatchMatches":
        query, codes = query_codes(picture), snapshot.patch_codes(ids)
        return cls(ids, query, codes, _leads(query, codes))

    def extent(self, row: int) -> np.ndarray:
        """The left, top, right and bottom of the match, as shares of the picture's sides."""
        places = np.divmod(self._best_patches(row), GRID_SIDE)[::-1]
        weights = self.leads[row] ** 2 + 1e-6
        shares = [STRAY_SHARE, 1 - STRAY_SHARE]
        first, last = np.quantile(places, shares, axis=1, weights=weights, method="inverted_cdf")
        return np.concatenate([first, last + 1]) / GRID_SIDE

    def reorder(self, ranking: Ranking, snapshot: Snapshot, query_vector: QueryVector) -> Ranking:
        """The scores still say how many hits are good, and the patches help to say which."""
        rows = np.flatnonzero(np.isin(ranking.ids, self.ids) & (ranking.parts == 0))
        direct = _standardised((self.leads**2).mean(axis=1))
        best = np.argsort(-direct)[:EXPANDING_HITS]
        weight = PATCH_WEIGHT * self._partness(best) * _unread_share(snapshot, query_vector)
        if not weight or len(rows) < 2:
            return ranking
        matched = (self.codes[row].T[self._best_patches(row)[::2]] for row in best)
        expanded = sum(_standardised((_leads(q, self.codes) ** 2).mean(axis=1)) for q in matched)
        evidence = dict(zip(self.ids.tolist(), _standardised(direct + expanded), strict=True))
        scores = ranking.scores[rows]
        odds = np.log(scores.clip(1e-4) / (1 - scores).clip(1e-4))
        order = _standardised(odds) + weight * np.array([evidence[i] for i in ranking.ids[rows]])
        parts = ranking.parts.copy()
        parts[rows] = np.sort(scores)[np.argsort(np.argsort(order))] - scores
        return replace(ranking, parts=parts).in_order()

    def _partness(self, rows: np.ndarray) -> float:
        """Where the query fills its hits, the whole pictures' features judge them better."""
        extents = np.array([self.extent(row) for row in rows])
        area = np.median((extents[:, 2:] - extents[:, :2]).prod(axis=1))
        return float(np.interp(area, (PART_AREA, WHOLE_AREA), (1, 0)))

    def _best_patches(self, row: int) -> np.ndarray:
        differing = self.query[:, :, None] ^ self.codes[row]
        return np.bitwise_count(differing).sum(axis=1).argmin(axis=1)


def _unread_share(snapshot: Snapshot, query_vector: QueryVector) -> float:
    """A text model ranks small objects better than patches do, so they give way to it."""
    names = [spec.name for spec in snapshot.generation.specs]
    family = text_family(names)
    return max(1 - 3 * float(query_vector.weights[names.index(family.name)]), 0) if family else 1


def _leads(query: np.ndarray, codes: np.ndarray) -> np.ndarray:
    distances = _nearest_distances(np.ascontiguousarray(query), codes)
    return np.maximum(distances.mean(axis=0) - distances, 0)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / max(values.std(), 1e-9)


@kernel
def _nearest_distances(query: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """`(pictures, query patches)`: the Hamming distance to each picture's nearest patch."""
    distances = np.empty((len(codes), len(query)), np.float32)
    for picture in range(len(codes)):
        low, high = codes[picture, 0], codes[picture, 1]
        for asked in range(len(query)):
            nearest, own_low, own_high = np.int64(128), query[asked, 0], query[asked, 1]
            for patch in range(len(low)):
                nearest = min(nearest, ones(low[patch] ^ own_low) + ones(high[patch] ^ own_high))
            distances[picture, asked] = nearest
    return distances
