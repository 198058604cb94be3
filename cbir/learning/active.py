"""Learn one category from a few answers, and choose what to ask next."""

from dataclasses import dataclass

import numpy as np

from cbir.learning.gaussian_kernel import gaussian_kernel

#: The noise of an answer, as a share of the kernel's variance.
NOISE = 0.05
#: A score is near 1 for the category and 0 for the rest. What is like no answer also scores 0,
#: so the boundary lies under the half.
BOUNDARY = 0.42
#: Questions are asked a little outside the boundary, where the category's other kinds are.
ASKING_SCORE = 0.35
#: One round has no two questions as alike as this.
SAME_QUESTION = 0.8
#: From a score's standard deviation to the width of the logistic curve that makes it a chance.
SOFTNESS = 0.16
#: Of more answers than this, a sample is kept, with those that the sample gets most wrong.
MOST_LANDMARKS = 192
#: Only so many scores, those nearest the boundary, are worth a deviation of their own.
MOST_DOUBTFUL = 4000
ROWS_PER_STEP = 8192


@dataclass(frozen=True)
class Learner:
    """Gaussian process regression of yes and no on unit rows."""

    landmarks: np.ndarray
    inverse: np.ndarray
    coefficients: np.ndarray

    def scores(self, rows: np.ndarray) -> np.ndarray:
        steps = np.split(rows, range(ROWS_PER_STEP, len(rows), ROWS_PER_STEP))
        return np.concatenate(
            [self.coefficients @ gaussian_kernel(self.landmarks, s) for s in steps]
        )

    def deviations(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Near 0 beside an answer, and 1 far from all."""
        near = np.argsort(np.abs(scores - BOUNDARY))[:MOST_DOUBTFUL]
        kernel = gaussian_kernel(self.landmarks, rows[near])
        own = np.sqrt(np.maximum(1 + NOISE - (self.inverse @ kernel * kernel).sum(axis=0), 1e-4))
        deviations = np.full(len(rows), np.median(own) if len(own) else 1, np.float32)
        deviations[near] = own
        return deviations

    def chances(self, scores: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """They are less extreme the worse that each answer is foretold by the others."""
        surprise = np.sqrt(np.mean(self.coefficients**2 / np.diag(self.inverse)))
        return (1 + np.tanh((scores - BOUNDARY) / (2 * SOFTNESS * surprise * deviations))) / 2


def learn(rows: np.ndarray, is_yes: np.ndarray) -> Learner:
    """From the answered rows, of which one at least is a yes."""
    if len(rows) <= MOST_LANDMARKS:
        return _fit(rows, is_yes)
    step, random = MOST_LANDMARKS // 6, np.random.default_rng(0)
    sides = [random.permutation(np.flatnonzero(is_yes == side))[:step] for side in (True, False)]
    chosen = np.concatenate(sides)
    while len(chosen) < MOST_LANDMARKS:
        scores = _fit(rows[chosen], is_yes[chosen]).scores(rows)
        errors = np.where(is_yes, 1 - scores, scores)
        errors[chosen] = -np.inf
        chosen = np.append(chosen, np.argsort(-errors)[: min(step, MOST_LANDMARKS - len(chosen))])
    return _fit(rows[chosen], is_yes[chosen])


def least_sure(
    rows: np.ndarray, scores: np.ndarray, deviations: np.ndarray, among: np.ndarray, count: int
) -> list[int]:
    """`count` of the positions `among`, the most useful question first."""
    sureness = np.abs(scores[among] - ASKING_SCORE) / deviations[among]
    chosen: list[int] = []
    repeats: list[int] = []
    for position in among[np.argsort(sureness)[: 10 * count]].tolist():
        is_repeat = (rows[chosen] @ rows[position] > SAME_QUESTION).any()
        (repeats if is_repeat else chosen).append(position)
        if len(chosen) == count:
            break
    return [*chosen, *repeats][:count]


def _fit(rows: np.ndarray, is_yes: np.ndarray) -> Learner:
    inverse = np.linalg.inv(gaussian_kernel(rows, rows) + NOISE * np.eye(len(rows))).astype(
        np.float32
    )
    return Learner(rows, inverse, inverse @ is_yes.astype(np.float32))
