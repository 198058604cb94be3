"""A hash learned from matching and non-matching pairs (after LDAHash: Strecha and others, 2012)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cbir.learning.hashing import fit_hash

# Added to both covariances, as a share of the mean variance, for what a sample never shows.
RIDGE = 1e-3
# Where bits outnumber directions, each direction is scaled by λ to minus this power. LDAHash has
# 0.5, which matched no better and made the bits more alike.
EMPHASIS = 0.25
# Thresholds are sought among these quantiles, which keeps every bit nearly balanced.
QUANTILES = np.linspace(0.4, 0.6, 9)
# More rows than this do not improve the mixing or the order of the bits.
SAMPLED_ROWS = 30_000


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


def fit_pair_hash(
    triplets: Triplets, components: Sequence[Component], leading: int = 0
) -> PairHash:
    """Each component's projection, then the thresholds, then the order of the bits.

    The first `leading` bits all come from the first component.
    """
    hashes = [_fit_component(triplets, component) for component in components]
    projection = np.hstack([part.projection for part in hashes])
    thresholds = np.concatenate([part.thresholds for part in hashes])
    anchor, matching = (_sampled(part) @ projection > thresholds for part in triplets[:2])
    earliest = np.where(np.arange(len(thresholds)) < len(hashes[0].thresholds), 0, leading)
    order = order_bits(anchor, matching, earliest)
    return PairHash(np.ascontiguousarray(projection[:, order]), thresholds[order])


def discriminant_directions(triplets: Triplets) -> tuple[np.ndarray, np.ndarray]:
    """The λ and the columns v that solve `C+ v = λ C- v`, the smallest λ first."""
    from scipy.linalg import eigh

    def covariance(partner: np.ndarray) -> np.ndarray:
        apart = triplets.anchor - partner
        return (apart.T @ apart).astype(np.float64) / len(apart)

    same, different = covariance(triplets.matching), covariance(triplets.other)
    ridge = (RIDGE * np.trace(different) / len(same) + 1e-12) * np.eye(len(same))
    values, vectors = eigh(same + ridge, different + ridge)
    return values.astype(np.float32), vectors.astype(np.float32)


def fit_thresholds(projected: Triplets) -> np.ndarray:
    """For each column, the threshold with the fewest missed matches plus false ones."""
    candidates = np.quantile(projected.anchor, QUANTILES, axis=0).astype(np.float32)
    errors = []
    for candidate in candidates:
        anchor, matching, other = (part > candidate for part in projected)
        errors.append((anchor != matching).mean(axis=0) + (anchor == other).mean(axis=0))
    return np.take_along_axis(candidates, np.argmin(errors, axis=0)[None], axis=0)[0]


def order_bits(anchor: np.ndarray, matching: np.ndarray, earliest: np.ndarray) -> np.ndarray:
    """An order of boolean columns in which each next one is reliable, balanced and new.

    `earliest` is the first place that each may take.
    """
    signs, partners = (np.where(part, np.float32(1), np.float32(-1)) for part in (anchor, matching))
    signs -= signs.mean(axis=0)
    # This and the diagonal below are 1 for a balanced bit that never flips.
    reliability = (signs * partners).mean(axis=0).clip(0)
    unexplained = (signs.T @ signs).astype(np.float64) / len(signs)
    order: list[int] = []
    for place in range(len(earliest)):
        worth = np.where(earliest > place, -1, reliability**2 * unexplained.diagonal().clip(0))
        worth[order] = -2
        order.append(int(worth.argmax()))
        chosen = unexplained[order[-1]]
        unexplained = unexplained - np.outer(chosen, chosen) / max(chosen[order[-1]], 1e-6)
    return np.array(order)


def _fit_component(triplets: Triplets, component: Component) -> PairHash:
    own = Triplets(*(part[:, component.columns] for part in triplets))
    # Where a component is absent, as colour is from a grey picture, there is nothing to learn.
    present = np.all([part.any(axis=1) for part in own], axis=0)
    if present.any() and not present.all():
        own = Triplets(*(part[present] for part in own))
    values, directions = discriminant_directions(own)
    centred = _sampled(own.anchor) - own.anchor.mean(axis=0)
    blocks = []
    for rank, bits in component.groups:
        best = directions[:, :rank] * values[:rank] ** -(EMPHASIS if bits > rank else 0)
        # One bit a direction would give the noisiest as much say as the best, so they are mixed.
        blocks.append(best @ fit_hash(centred @ best, bits))
    mixed = np.hstack(blocks)
    # Margins are then in standard deviations.
    spread = (centred @ mixed).std(axis=0)
    mixed *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    projection = np.zeros((triplets.anchor.shape[1], mixed.shape[1]), np.float32)
    projection[component.columns] = mixed
    return PairHash(projection, fit_thresholds(Triplets(*(part @ mixed for part in own))))


def _sampled(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // SAMPLED_ROWS)]
