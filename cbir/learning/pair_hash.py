"""A hash learned from matching and non-matching pairs (after LDAHash: Strecha and others, 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbir.learning.hashing import fit_hash

# Added to both covariances, as a share of the mean variance, for what a sample never shows.
RIDGE = 1e-3
# Thresholds are sought among these quantiles, which keeps every bit nearly balanced.
QUANTILES = np.linspace(0.4, 0.6, 9)
POWER = 0.0
REDUNDANCY = 1.0


@dataclass(frozen=True)
class PairHash:
    #: `(size, bits)` and `(bits,)`, float32.
    projection: np.ndarray
    thresholds: np.ndarray

    def encode(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Packed codes, and each bit's distance from its threshold."""
        offsets = vectors @ self.projection
        offsets -= self.thresholds
        return np.packbits(offsets > 0, axis=1), np.abs(offsets, out=offsets)


class Triplets(NamedTuple):
    """Row by row: a vector, one that should match it, and one that should not."""

    anchor: np.ndarray
    matching: np.ndarray
    other: np.ndarray


class Component(NamedTuple):
    """Columns that have a hash function of their own."""

    columns: slice
    #: For each group of its bits: how many of the best directions they mix, and their number.
    groups: Sequence[tuple[int, int]]
    weight: float = 1.0


def fit_pair_hash(triplets: Triplets, components: Sequence[Component]) -> PairHash:
    """Each component's projection, then the thresholds, then the order of the bits."""
    projections, thresholds = [], []
    for columns, groups, weight in components:
        # A component that is absent from a picture, as colour is from a grey one, teaches nothing.
        present = np.all([part[:, columns].any(axis=1) for part in triplets], axis=0)
        own = Triplets(*(part[present if present.any() else ..., columns] for part in triplets))
        directions = discriminant_directions(own)
        centred = own.anchor - own.anchor.mean(axis=0)
        for rank, bits in groups:
            best = directions[:, :rank]
            mixed = best @ fit_hash(centred[:20000] @ best, bits)
            mixed *= weight / np.maximum((centred @ mixed).std(axis=0), 1e-6)
            projection = np.zeros((triplets.anchor.shape[1], bits), np.float32)
            projection[columns] = mixed
            projections.append(projection)
            thresholds.append(fit_thresholds(Triplets(*(part @ mixed for part in own))))
    return PairHash(np.hstack(projections), np.concatenate(thresholds))


def discriminant_directions(triplets: Triplets) -> np.ndarray:
    """Columns that solve `C+ v = λ C- v`, the smallest λ first."""
    from scipy.linalg import eigh

    same, different = (
        ((apart := triplets.anchor - part).T @ apart).astype(np.float64) / len(part)
        for part in (triplets.matching, triplets.other)
    )
    ridge = (RIDGE * np.trace(different) / len(same) + 1e-12) * np.eye(len(same))
    values, vectors = eigh(same + ridge, different + ridge)
    return (vectors * values**-POWER).astype(np.float32)


def fit_thresholds(projected: Triplets) -> np.ndarray:
    """For each column, the threshold with the fewest missed matches plus false ones."""
    candidates = np.quantile(projected.anchor, QUANTILES, axis=0).astype(np.float32)
    errors = []
    for candidate in candidates:
        anchor, matching, other = (part > candidate for part in projected)
        errors.append((anchor != matching).mean(axis=0) + (anchor == other).mean(axis=0))
    return np.take_along_axis(candidates, np.argmin(errors, axis=0)[None], axis=0)[0]
