"""Refine an order by close neighbours: pictures that keep the same company belong together."""

import numpy as np

# Only this many of the best hits take part, so the cost does not grow with the collection.
POOL_SIZE = 300
# The first few neighbours count in full. From there weights fall to zero at the last one, so that
# a small group is not swamped by outsiders.
FULL_NEIGHBOURS = 3
NEIGHBOURS = 12
# The share of the gain that is granted. The rest keeps a copy ahead of its look-alikes.
STRENGTH = 0.9


def neighbour_bonus(similarities: np.ndarray) -> np.ndarray:
    """What to add to each hit's similarity, from the square matrix of the query and its hits.

    Each picture is replaced by a weighted mean of its neighbours and of theirs, and the means are
    compared. The bonus is never negative and never lifts a score past one, so nothing outside the
    pool overtakes it, and nothing overtakes the query itself.
    """
    count = min(NEIGHBOURS + 1, len(similarities))
    closest = -np.sort(np.partition(-similarities, count - 1, axis=1)[:, :count], axis=1)
    if count <= FULL_NEIGHBOURS + 1:
        return np.zeros(len(similarities) - 1, np.float32)
    nearest, farthest = closest[:, [FULL_NEIGHBOURS]], closest[:, -1:]
    closeness = np.clip((similarities - farthest) / (nearest - farthest + 1e-6), 0, 1)
    means = closeness * np.maximum(similarities, 0) ** 2
    means = means @ means
    spread = means @ similarities
    lengths = np.sqrt(np.maximum(np.einsum("ij,ij->i", spread, means), 1e-12))
    refined = (means[1:] @ spread[0]) / (lengths[0] * lengths[1:])
    return STRENGTH * np.maximum(np.minimum(refined, 1) - similarities[0, 1:], 0)
