"""The classifier at one fork of the tree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cbir.classification.calibration import fit_inverse_temperature, softmax
from cbir.classification.ridge import fit_ridge
from cbir.classification.selection import choose_families
from cbir.classification.tree import Fork
from cbir.features.registry import families
from cbir.learning.folds import stratified_folds

#: By family: rows in its space or, for the pyramid match SVM, the stored grids of words.
Inputs = Mapping[str, np.ndarray]
PYRAMID = "spm"
# Each costs another choice of families and another fit.
SELECTION_FOLDS = 3
#: The ridge scores a branch's own pictures near 1, and those like no example near 0.
FAMILIAR_DECISION = 0.55


class Scorer(Protocol):
    def decisions(self, rows: np.ndarray, /) -> np.ndarray: ...

    def to_arrays(self) -> dict[str, np.ndarray]: ...


@dataclass(frozen=True)
class Node:
    fork: Fork
    #: The families that it looks at, and the weight of each.
    weights: dict[str, float]
    scorer: Scorer
    inverse_temperature: float

    def probabilities(self, inputs: Inputs) -> np.ndarray:
        """`(pictures, branches)`"""
        return softmax(
            self.inverse_temperature * self.scorer.decisions(_joined(inputs, self.weights))
        )

    def is_familiar(self, inputs: Inputs) -> np.ndarray:
        decisions = self.scorer.decisions(_joined(inputs, self.weights))
        return decisions.max(axis=1) >= FAMILIAR_DECISION


def fit_node(
    fork: Fork, inputs: Inputs, classes: np.ndarray, *, pyramid: bool
) -> tuple[Node, np.ndarray]:
    """The node, and its probabilities for every picture, from fits that had not seen that one."""
    branches = fork.branch_of(classes)
    inside = branches >= 0
    own, branches = {name: table[inside] for name, table in inputs.items()}, branches[inside]
    # How many examples a user gathered says little about how common a class is.
    importance = 1 / np.bincount(classes)[classes[inside]]
    importance /= importance.mean()
    scorer: Scorer
    if pyramid:
        from cbir.learning.pyramid_svm import fit_pyramid_svm

        weights = {PYRAMID: 1.0}
        scorer, held_out = fit_pyramid_svm(own[PYRAMID], branches)
    else:
        networks = [name for name in own if families()[name].values == "embedding"]
        weights = choose_families(own, branches, networks)
        scorer, held_out = fit_ridge(_joined(own, weights), branches, importance)
        # Families that were chosen on a picture flatter it, though the ridge leaves it out.
        for fold in stratified_folds(branches, SELECTION_FOLDS):
            rest = {name: table[~fold] for name, table in own.items()}
            if (chosen := choose_families(rest, branches[~fold], networks)) != weights:
                held_out[fold] = fit_ridge(_joined(own, chosen), branches, importance)[1][fold]
    # A branch's only picture is always missed when it is held out, which teaches nothing.
    testable = np.bincount(branches)[branches] > 1
    inverse_temperature = fit_inverse_temperature(
        held_out[testable], branches[testable], importance[testable]
    )
    node = Node(fork, weights, scorer, inverse_temperature)
    probabilities = np.empty((len(classes), len(fork.branches)))
    probabilities[inside] = softmax(inverse_temperature * held_out)
    if not inside.all():
        probabilities[~inside] = node.probabilities({n: inputs[n][~inside] for n in weights})
    return node, probabilities


def _joined(inputs: Inputs, weights: dict[str, float]) -> np.ndarray:
    """Rows whose inner product is the weighted mean of the families' cosines."""
    if len(weights) == 1:
        return inputs[next(iter(weights))]
    return np.hstack([inputs[name] * weight**0.5 for name, weight in weights.items()])
