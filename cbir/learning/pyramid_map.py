"""Word counts in the cells of a spatial pyramid, and a feature map for their intersection."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Few enough pictures that their dense counts stay in the processor's cache.
BATCH = 32
POWER = 1.0


def cell_counts(grids: np.ndarray, words: int, cells_per_side: int) -> np.ndarray:
    """`(pictures, cells, words)` counts, from rows that are square grids of numbers < `words`."""
    side, cells = math.isqrt(grids.shape[1]), cells_per_side**2
    band = np.arange(side) * cells_per_side // side
    cell = (band[:, None] * cells_per_side + band).ravel()
    slots = (np.arange(len(grids))[:, None] * cells + cell) * words + grids
    counts = np.bincount(slots.ravel(), minlength=len(grids) * cells * words)
    return counts.reshape(len(grids), cells, words)


@dataclass(frozen=True)
class PyramidMap:
    """Sparse rows whose products are histogram intersections (Maji and Berg, 2009).

    Written in unary, two counts have their minimum as their product. Here the unary digits are
    merged into steps that end at 1, 2, 4, 8 and so on, which is exact unless both counts lie
    strictly inside one step.
    """

    size: int
    words: int
    levels: int

    def _steps(self, level: int) -> int:
        most = math.ceil(math.isqrt(self.size) / 2**level) ** 2
        return (most - 1).bit_length() + 1

    @cached_property
    def cell_levels(self) -> np.ndarray:
        """The level of each cell: the whole picture first, then each finer level row by row."""
        return np.repeat(np.arange(self.levels), 4 ** np.arange(self.levels))

    @cached_property
    def column_cells(self) -> np.ndarray:
        """The cell that each column belongs to."""
        widths = [self.words * self._steps(level) for level in self.cell_levels]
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

        known = np.minimum(grids.astype(np.intp), self.words)
        blocks = []
        for level in range(self.levels):
            counts = cell_counts(known, self.words + 1, 2**level)[..., :-1].ravel()
            steps = self._steps(level)
            ends = 2 ** np.arange(steps)
            slots = np.flatnonzero(counts > 0)
            used = np.searchsorted(ends, counts[slots]) + 1
            slots = np.repeat(slots, used)
            step = np.arange(len(slots)) - np.repeat(np.cumsum(used) - used, used)
            low, high = (ends // 2) ** POWER, ends**POWER
            filled = np.minimum(counts[slots] ** POWER, high[step]) - low[step]
            values = filled / np.sqrt((high - low) * self.size)[step]
            width = 4**level * self.words
            starts = np.searchsorted(slots, np.arange(len(grids) + 1) * width).astype(np.int32)
            columns = (slots % width * steps + step).astype(np.int32)
            shape = len(grids), width * steps
            blocks.append(csr_array((values.astype(np.float32), columns, starts), shape))
        return hstack(blocks, format="csr")
