"""Rank a snapshot's pictures against a query: Hamming shortlist, similarities, scores."""

from collections.abc import Callable, Container
from dataclasses import dataclass

import numpy as np

from cbir.search.calibration import floor_logits, score
from cbir.search.neighbours import POOL_SIZE
from cbir.search.scoring import fit_scale
from cbir.search.shortlist import shortlist
from cbir.search.vectors import QueryVector
from cbir.store.snapshot import Snapshot

# A filter that passes up to this many shortlists of pictures is quicker to search exactly.
FEW = 4
# Few enough that they stay in the processor's cache between widening and scoring.
ROWS_PER_STEP = 256
# From this much evidence on, a verified picture is no further than the second from a perfect score.
SURE_EVIDENCE = 0.5
VERIFIED_DOUBT = 0.03

#: Given content ids, says which of them may be hits.
Accept = Callable[[list[int]], Container[int]]


@dataclass(frozen=True)
class Ranking:
    """Content ids, best first, with one row of each array for each."""

    ids: np.ndarray
    #: The weighted mean of the families' cosines.
    similarities: np.ndarray
    #: What comparing with its neighbours adds to the similarity or takes from it, and then what a
    #: verified part adds.
    neighbours: np.ndarray
    parts: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return sum(self.adjustments.values(), self.similarities)

    @property
    def adjustments(self) -> dict[str, np.ndarray]:
        """What is added to the similarities, by name."""
        return {
            name: own for name, own in vars(self).items() if name not in ("ids", "similarities")
        }

    def __getitem__(self, rows: np.ndarray | slice) -> "Ranking":
        return type(self)(*(column[rows] for column in vars(self).values()))

    def in_order(self) -> "Ranking":
        return self[np.lexsort((-self.similarities, -self.scores.round(12)))]


def rank(
    snapshot: Snapshot,
    query_vector: QueryVector,
    count: int,
    accept: Accept,
    among: np.ndarray | None = None,
    *,
    unfiltered: Accept | None = None,
    files_of: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Ranking:
    """At least the best `count` admitted pictures, or as many as there are.

    `among` narrows the search to some ids, given in ascending order. Scores then still come from
    all that `unfiltered` admits, so that a filter changes none. `files_of` gives the content id of
    each item: those of one file are no evidence for each other.
    """
    count = max(count, POOL_SIZE)
    ids, similarities = pool = nearest(snapshot, query_vector, count, accept, among)
    if not len(ids):
        return Ranking(ids, similarities, np.zeros(0), np.zeros(0))
    if among is not None and unfiltered:
        pool = nearest(snapshot, query_vector, POOL_SIZE, unfiltered)
    pool_ids, pool_similarities = (column[:POOL_SIZE] for column in pool)
    files = files_of(pool_ids) if files_of else None
    scale = fit_scale(snapshot, query_vector, pool_ids, pool_similarities, files)
    neighbours = scale.scores(ids, similarities) - similarities
    return Ranking(ids, similarities, neighbours, np.zeros(len(ids))).in_order()


def with_evidence(
    ranking: Ranking,
    snapshot: Snapshot,
    query_vector: QueryVector,
    evidence: dict[int, float],
) -> Ranking:
    """Lift verified pictures towards a score of one, adding those that the ranking lacks."""
    if not evidence:
        return ranking
    added = np.array(sorted(evidence.keys() - set(ranking.ids.tolist())), int)
    own = snapshot.embeddings(added) @ query_vector.weighted(snapshot)
    ids = np.concatenate([ranking.ids, added])
    similarities = np.concatenate([ranking.similarities, own])
    neighbours = np.concatenate([ranking.neighbours, score(floor_logits(own, POOL_SIZE)) - own])
    amounts = np.array([evidence.get(content_id, 0) for content_id in ids.tolist()])
    doubts, sureness = 1 - (similarities + neighbours), np.minimum(amounts / SURE_EVIDENCE, 1)
    left = (doubts - sureness * np.maximum(doubts - VERIFIED_DOUBT, 0)) / (1 + amounts)
    return Ranking(ids, similarities, neighbours, doubts - left).in_order()


def nearest(
    snapshot: Snapshot,
    query_vector: QueryVector,
    count: int,
    accept: Accept,
    among: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The ids and plain similarities of the `count` most similar admitted pictures, best first."""
    weighted = query_vector.weighted(snapshot)
    size = max(query_vector.shortlist_size, 2 * count)
    while True:
        is_whole = size >= snapshot.last_id or (among is not None and len(among) <= FEW * size)
        if is_whole:
            ids = np.arange(1, snapshot.last_id + 1) if among is None else among
            ids = ids[ids <= snapshot.last_id]
        else:
            ids = shortlist(snapshot, query_vector.embedding, query_vector.weights, size)
            ids = ids if among is None else np.intersect1d(ids, among, assume_unique=True)
        steps = np.split(ids, range(ROWS_PER_STEP, len(ids), ROWS_PER_STEP))
        similarities = np.concatenate([snapshot.embeddings(step) @ weighted for step in steps])
        order = np.argsort(-similarities, kind="stable")
        kept: list[int] = []
        for start in range(0, len(order), count):
            rows = order[start : start + count]
            accepted = accept(candidates := ids[rows].tolist())
            kept += rows[[found in accepted for found in candidates]].tolist()
            if len(kept) >= count:
                break
        if len(kept) >= count or is_whole:
            return ids[kept[:count]], similarities[kept[:count]]
        size *= 4
