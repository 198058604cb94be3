"""Word counts in the cells of a spatial pyramid, and a feature map for their intersection.

A grid is a square of word numbers, row by row. Word `2k + 1` is the mirror image of word `2k`,
and counts as that word at the mirrored place. So a picture and its mirror image have the same
counts, which classifies scenes better. Pairs with close numbers are alike.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Few enough pictures that their dense counts stay in the processor's cache.
BATCH = 32
# Square roots of counts keep a word that fills a wall or the sky from outweighing the others.
POWER = 0.5
# Runs of this many pairs are also counted as one, so that similar words match in part.
GROUP = 8


def cell_counts(grids: np.ndarray, pairs: int, rows: int, columns: int) -> np.ndarray:
    """`(pictures, rows * columns, pairs)` counts. Words from `2 * pairs` up are not counted."""
    side, cells = math.isqrt(grids.shape[1]), rows * columns
    y, x = np.divmod(np.arange(side * side), side)
    grids = grids.astype(np.intp)
    slots = np.minimum(grids >> 1, pairs)
    if columns > 1:
        slots += np.where(grids & 1, *(at * columns // side * (pairs + 1) for at in (x[::-1], x)))
    slots += y * rows // side * columns * (pairs + 1)
    slots += np.arange(len(grids))[:, None] * cells * (pairs + 1)
    counts = np.bincount(slots.ravel(), minlength=len(grids) * cells * (pairs + 1))
    return counts.reshape(len(grids), cells, pairs + 1)[..., :pairs]


@dataclass(frozen=True)
class PyramidMap:
    """Sparse rows whose products are intersections of square-rooted histograms.

    Written in unary, two counts have their minimum as their product (Maji and Berg, 2009). Here
    the digits are merged into steps that end at 1, 2, 4, 8 and so on, which is exact unless both
    counts lie strictly inside one step.
    """

    size: int
    pairs: int
    levels: int

    @property
    def _bins(self) -> int:
        """The length of one cell's histogram: the pairs, then their groups."""
        return self.pairs + math.ceil(self.pairs / GROUP)

    def _steps(self, level: int) -> int:
        # A cell also receives words from its mirror image.
        most = min(2 * math.ceil(math.isqrt(self.size) / 2**level) ** 2, self.size)
        return (most - 1).bit_length() + 1

    @cached_property
    def cell_levels(self) -> np.ndarray:
        """The level of each cell: the whole picture first, then each finer level row by row."""
        return np.repeat(np.arange(self.levels), 4 ** np.arange(self.levels))

    @cached_property
    def column_cells(self) -> np.ndarray:
        """The cell that each column belongs to."""
        widths = [self._bins * self._steps(level) for level in self.cell_levels]
        return np.repeat(np.arange(len(widths)), widths)

    def standard_weights(self) -> np.ndarray:
        """Each cell's weight in the pyramid match kernel (Lazebnik, Schmid and Ponce, 2006)."""
        return 2.0 ** (np.maximum(self.cell_levels, 1) - self.levels)

    def rows(self, grids: np.ndarray) -> "csr_array":
        """One float32 row for each grid. Words that the map does not know match nothing."""
        from scipy.sparse import vstack

        starts = range(0, max(len(grids), 1), BATCH)
        return vstack([self._batch(grids[at : at + BATCH]) for at in starts], format="csr")

    def _batch(self, grids: np.ndarray) -> "csr_array":
        from scipy.sparse import csr_array, hstack

        blocks = []
        for level in range(self.levels):
            counts = cell_counts(grids, self.pairs, 2**level, 2**level)
            groups = np.add.reduceat(counts, np.arange(0, self.pairs, GROUP), axis=2)
            counts = np.concatenate([counts, groups], axis=2).ravel()
            steps = self._steps(level)
            ends = 2 ** np.arange(steps)
            slots = np.flatnonzero(counts > 0)
            used = np.searchsorted(ends, counts[slots]) + 1
            slots = np.repeat(slots, used)
            step = np.arange(len(slots)) - np.repeat(np.cumsum(used) - used, used)
            low, high = (ends // 2) ** POWER, ends**POWER
            filled = np.minimum(counts[slots] ** POWER, high[step]) - low[step]
            values = filled / np.sqrt((high - low) * self.size)[step]
            width = 4**level * self._bins
            starts = np.searchsorted(slots, np.arange(len(grids) + 1) * width).astype(np.int32)
            columns = (slots % width * steps + step).astype(np.int32)
            shape = len(grids), width * steps
            blocks.append(csr_array((values.astype(np.float32), columns, starts), shape))
        return hstack(blocks, format="csr")
