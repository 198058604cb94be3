"""The pyramid match kernel SVM on grids of visual words, with a learned weight for each cell."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cbir.learning.pyramid_map import PyramidMap

FOLDS = 5
COST = 5.0
SHARPNESS = 1.0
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
            "pyramid": np.array([self.pyramid.size, self.pyramid.words, self.pyramid.levels]),
            "cell_weights": self.cell_weights,
            "weights": self.weights,
            "biases": self.biases,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "PyramidSvm":
        """Raises `KeyError` or `ValueError` if the arrays are not those of `to_arrays`."""
        size, words, levels = map(int, arrays["pyramid"].ravel())
        cells, weights, biases = (
            arrays[name].astype(np.float32) for name in ("cell_weights", "weights", "biases")
        )
        pyramid = PyramidMap(size, words, levels)
        if not (
            size > 0
            and 0 < words <= weights.size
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
    pyramid = PyramidMap(grids.shape[1], int(grids.max()) + 1, levels)
    rows = pyramid.rows(grids)
    targets = np.where(classes[:, None] == np.arange(classes.max() + 1), 1, -1)

    def fit(used: np.ndarray) -> PyramidSvm:
        sizes = np.bincount(classes[used], minlength=targets.shape[1])
        costs = used * COST * sizes[sizes > 0].mean() / np.maximum(sizes, 1)[classes]
        cells = pyramid.standard_weights()
        weights, biases = fit_sparse_svm(rows, targets, costs, cells[pyramid.column_cells])
        if learn_cells and levels > 1:
            cells = _reweigh(pyramid, cells, weights)
            weights, biases = fit_sparse_svm(rows, targets, costs, cells[pyramid.column_cells])
        return PyramidSvm(pyramid, cells, weights, biases)

    # Dealing the pictures out in order of class gives every fold its share of each.
    folds = np.argsort(np.argsort(classes, kind="stable")) % FOLDS
    held_out = np.zeros(targets.shape, np.float32)
    for fold in np.unique(folds) if len(grids) > 1 else ():
        model = fit(folds != fold)
        held_out[folds == fold] = rows[folds == fold] @ model.weights + model.biases
    return fit(np.ones(len(grids), bool)), held_out


def _reweigh(pyramid: PyramidMap, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """One step of multiple kernel learning: cells gain weight by how much the SVM leans on them."""
    energy = np.bincount(pyramid.column_cells, np.square(weights).sum(axis=1)) / cells**2
    if not energy.all():
        return cells
    area = 0.25**pyramid.cell_levels
    learned = cells * (energy / area) ** SHARPNESS
    return learned / (learned @ area)
