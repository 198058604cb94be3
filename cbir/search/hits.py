"""Turn a query's ranking into hits: files, with their scores and the reasons for them."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbir.search.options import Options
from cbir.search.ranking import embeddings_of, rank
from cbir.store.catalogue import Catalogue
from cbir.store.locations import Place
from cbir.store.store import Snapshot

# Embeddings are float16, so further digits would be noise.
DIGITS = 4


@dataclass(frozen=True)
class Hit:
    """One file that a search found."""

    path: str
    #: Orders the hits. One for the query itself, about zero for an unrelated picture.
    score: float
    #: The score without the help of neighbours. It depends on the two pictures alone.
    similarity: float
    #: What each family, and `neighbours`, adds to the score.
    shares: dict[str, float]
    #: The picture's number in the collection. Identical files share it.
    id: int
    #: The file has vanished, and its content is present nowhere else.
    missing: bool

    def as_dict(self) -> dict[str, Any]:
        return dict(vars(self))


def find_hits(
    snapshot: Snapshot,
    catalogue: Catalogue,
    query: np.ndarray,
    options: Options,
    query_path: bytes | None,
) -> list[Hit]:
    """The best `k` files. Among identical ones, the query's own path comes first."""
    generation, k, threshold = snapshot.generation, options.k, options.threshold
    weights = options.family_weights(generation)
    places: dict[int, list[Place]] = {}

    def admit(ids: list[int]) -> dict[int, list[Place]]:
        places.update(catalogue.locations.of(ids))
        return places

    ranking = rank(snapshot, query, weights, k, admit, options.allowed_ids(catalogue))
    passing = _rounded(ranking.similarities) >= (-np.inf if threshold is None else threshold)
    rows = np.flatnonzero(passing)[:k]
    weighted = query * np.repeat(weights, generation.sizes)
    products = embeddings_of(snapshot, ranking.ids[rows]) * weighted
    bonuses, similarities = ranking.bonuses[rows], ranking.similarities[rows]
    shares = np.column_stack([np.add.reduceat(products, generation.starts, axis=1), bonuses])
    names = [*(part.name for part in generation.parts), "neighbours"]
    hits = []
    for content_id, score, similarity, own_shares in zip(
        ranking.ids[rows].tolist(),
        _rounded(similarities + bonuses).tolist(),
        _rounded(similarities).tolist(),
        _rounded(shares).tolist(),
        strict=True,
    ):
        named = dict(zip(names, own_shares, strict=True))
        for path, missing in sorted(places[content_id], key=lambda place: place.path != query_path):
            hits.append(Hit(os.fsdecode(path), score, similarity, named, content_id, missing))
    return hits[:k]


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.minimum(values.astype(float), 1).round(DIGITS)
