"""The pyramid match kernel SVM on grids of visual words, with a learned weight for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cbir.learning.folds import stratified_folds
from cbir.learning.pyramid_map import PyramidMap

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FOLDS = 5
# Cross-validated accuracy on scenes fell below about 2, and a higher cost converges more slowly.
COST = 4.0
# Added to each cell's F ratio less one, so that weak evidence leaves the cells equal.
PRIOR_EVIDENCE = 0.5
MOST_LEVELS = 4
# Bounds the memory that classifying a whole collection takes.
PREDICTED_AT_ONCE = 1024


@dataclass(frozen=True)
class PyramidSvm:
    """One SVM for each class against the rest. Its size does not depend on the training set's."""

    pyramid: PyramidMap
    #: For each cell, in the order of `PyramidMap.cell_levels`. `weights` already includes them.
    cell_weights: np.ndarray
    #: `(columns, classes)`
    weights: np.ndarray
    biases: np.ndarray

    def decisions(self, grids: np.ndarray) -> np.ndarray:
        """`(pictures, classes)`: about 1 for a picture's own class and -1 for the others."""
        found = np.empty((len(grids), len(self.biases)), np.float32)
        for start in range(0, len(grids), PREDICTED_AT_ONCE):
            batch = slice(start, start + PREDICTED_AT_ONCE)
            found[batch] = self.pyramid.rows(grids[batch]) @ self.weights + self.biases
        return found

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "pyramid": np.array([self.pyramid.size, self.pyramid.pairs, self.pyramid.levels]),
            "cell_weights": self.cell_weights,
            "weights": self.weights,
            "biases": self.biases,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "PyramidSvm":
        """Raises `KeyError` or `ValueError` if the arrays are not those of `to_arrays`."""
        size, pairs, levels = map(int, arrays["pyramid"].ravel())
        cells, weights, biases = (
            arrays[name].astype(np.float32) for name in ("cell_weights", "weights", "biases")
        )
        pyramid = PyramidMap(size, pairs, levels)
        if not (
            size > 0
            and 0 < pairs <= weights.size
            and 0 < levels <= MOST_LEVELS
            and weights.shape == (len(pyramid.column_cells), *biases.shape)
            and biases.ndim == 1
            and np.isfinite(weights).all()
            and np.isfinite(biases).all()
        ):
            raise ValueError("the weights do not fit the pyramid")
        return cls(pyramid, cells, weights, biases)


def fit_pyramid_svm(
    grids: np.ndarray, classes: np.ndarray, *, levels: int = 3, learn_cells: bool = True
) -> tuple[PyramidSvm, np.ndarray]:
    """The model, and each picture's decisions by a model that was fitted without it.

    `grids` has a square grid of word numbers in each row, and `classes` run from 0. Every class
    counts equally, whatever its size. The only picture of a class is held out like any other, so
    its held-out decision is wrong.
    """
    from cbir.learning.sparse_svm import fit_sparse_svm

    if not 0 < levels <= MOST_LEVELS:
        raise ValueError(f"a pyramid has 1 to {MOST_LEVELS} levels")
    pyramid = PyramidMap(grids.shape[1], int(grids.max()) // 2 + 1, levels)
    rows = pyramid.rows(grids)
    targets = np.where(classes[:, None] == np.arange(classes.max() + 1), 1, -1)

    def fit(used: np.ndarray) -> PyramidSvm:
        sizes = np.bincount(classes[used], minlength=targets.shape[1])
        costs = used * COST * sizes[sizes > 0].mean() / np.maximum(sizes, 1)[classes]
        cells = pyramid.standard_weights()
        if learn_cells:
            cells *= _relevance(pyramid, rows, (targets > 0) & used[:, None])
        weights, biases = fit_sparse_svm(rows, targets, costs, cells[pyramid.column_cells])
        return PyramidSvm(pyramid, cells, weights, biases)

    held_out = np.zeros(targets.shape, np.float32)
    for fold in stratified_folds(classes, FOLDS) if len(grids) > 1 else ():
        model = fit(~fold)
        held_out[fold] = rows[fold] @ model.weights + model.biases
    return fit(np.ones(len(grids), bool)), held_out


def _relevance(pyramid: PyramidMap, rows: "csr_array", members: np.ndarray) -> np.ndarray:
    """How well each cell separates the classes, by analysis of variance. The mean is 1.

    `members` is `(rows, classes)`, and all false for a row that is held out. The SVM's own weights
    would be a poor guide, as they are large wherever it has memorised noise.
    """
    members = members[:, members.any(axis=0)].astype(np.float32)
    sizes = members.sum(axis=0)
    count, classes = sizes.sum(), len(sizes)
    if not 1 < classes < count:
        return np.ones(len(pyramid.cell_levels))
    sums = (rows.T @ members).astype(np.float64)
    squares = type(rows)((rows.data**2, rows.indices, rows.indptr), rows.shape)
    total, of_classes, of_mean = (
        np.bincount(pyramid.column_cells, by_column)
        for by_column in (
            members.sum(axis=1) @ squares,
            sums**2 @ (1 / sizes),
            sums.sum(axis=1) ** 2 / count,
        )
    )
    between = (of_classes - of_mean) / (classes - 1)
    # The floor is for cells that do not vary at all within the classes.
    within = np.maximum(total - of_classes, total * 1e-3) / (count - classes)
    evidence = np.maximum(between / within - 1, 0) + PRIOR_EVIDENCE
    return evidence / evidence.mean()
