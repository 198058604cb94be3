"""How much of a difference between two planes a JPEG's quantisation cannot account for."""

from typing import NamedTuple

import cv2
import numpy as np

from cbir._util.kernels import kernel

BLOCK_PX = 8
#: Rounding to whole grey levels, before and after, moves a coefficient by up to this.
ROUNDING = 1.2
#: From this step on, the stored coefficient can be read back exactly. Only this much doubt remains.
LEGIBLE_STEP, LEGIBLE_ROUNDING, OTHER_ROUNDING = 3, 0.3, 1.0
#: A whole block of one colour may be rounded the other way, which moves its mean by a level.
MEAN_ROUNDING = 7.0
#: More rounds than this change the estimate of a block's clipped pixels by less than rounding.
FILL_ROUNDS = 10

_BASIS = np.ascontiguousarray(cv2.dct(np.eye(BLOCK_PX, dtype=np.float32), flags=cv2.DCT_ROWS).T)


class Blocks(NamedTuple):
    """Each holds a value for every block, in grey levels."""

    #: The least change to the expected block after which it would be coded as the found one, and
    #: the expected one's contrast. Both are roots of sums of squares.
    excess: np.ndarray
    detail: np.ndarray
    #: The largest part of that change in one coefficient, with less allowed for rounding.
    gap: np.ndarray


def unexplained(expected: np.ndarray, found: np.ndarray, steps: np.ndarray | None) -> Blocks:
    """`steps` are the `(8, 8)` quantisation steps, or None for a lossless file."""
    blocks = Blocks(*np.zeros((3, *(-(-side // BLOCK_PX) for side in found.shape)), np.float32))
    table = np.zeros_like(_BASIS) if steps is None else steps
    expected, found = np.ascontiguousarray(expected), np.ascontiguousarray(found)
    _unexplained(expected, found, table, _BASIS, *blocks)
    return blocks


@kernel
def _unexplained(
    expected: np.ndarray,
    found: np.ndarray,
    steps: np.ndarray,
    basis: np.ndarray,
    excess: np.ndarray,
    detail: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """A decoder clips the ringing beside black ink on white paper, and drops the pixels past the
    edge. Both belong to the coded block, so they are estimated by alternating projections.
    """
    height, width = found.shape
    inverse = basis.T.copy()
    wanted, seen, filled = np.empty((3, 8, 8), np.float32)
    target, coded, half = np.empty((3, 8, 8), np.float32)
    middle = np.float32(128)

    def transform(block: np.ndarray, left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
        for i in range(8):
            for j in range(8):
                total = np.float32(0)
                for k in range(8):
                    total += left[i, k] * block[k, j]
                half[i, j] = total
        for i in range(8):
            for j in range(8):
                total = np.float32(0)
                for k in range(8):
                    total += half[i, k] * right[k, j]
                out[i, j] = total

    for row in range(excess.shape[0]):
        for column in range(excess.shape[1]):
            rows, columns = min(8, height - 8 * row), min(8, width - 8 * column)
            total = squares = apart = peak = 0.0
            for i in range(8):
                for j in range(8):
                    y, x = 8 * row + min(i, rows - 1), 8 * column + min(j, columns - 1)
                    wanted[i, j], seen[i, j] = expected[y, x] - middle, found[y, x] - middle
                    total += wanted[i, j]
                    squares += wanted[i, j] * wanted[i, j]
                    apart += (wanted[i, j] - seen[i, j]) ** 2
                    peak = max(peak, abs(seen[i, j] + 0.5))
            detail[row, column] = np.sqrt(max(squares - total * total / 64, 0.0))
            if apart < 1:
                continue
            transform(wanted, basis, inverse, target)
            is_cut = steps[0, 0] > 0 and (peak > 127 or rows < 8 or columns < 8)
            filled[:] = seen
            coded[:] = target
            for attempt in range(FILL_ROUNDS if is_cut else 1):
                if is_cut:
                    for i in range(8):
                        for j in range(8):
                            step, doubt = steps[i, j], 0.25 + 2 / steps[i, j] if attempt else 0.0
                            low = step * np.rint(target[i, j] / step - doubt)
                            high = step * np.rint(target[i, j] / step + doubt)
                            coded[i, j] = min(max(coded[i, j], low), high)
                    transform(coded, inverse, basis, filled)
                    for i in range(rows):
                        for j in range(columns):
                            value, guess = seen[i, j], filled[i, j]
                            is_clipped = guess > value >= 127 or guess < value <= -128
                            filled[i, j] = guess if is_clipped else value
                transform(filled, basis, inverse, coded)
                beyond = widest = np.float32(0)
                for i in range(8):
                    for j in range(8):
                        step, value = steps[i, j], coded[i, j]
                        slack = step / 2 + MEAN_ROUNDING * (i + j == 0)
                        beyond += max(abs(value - target[i, j]) - slack - ROUNDING, 0.0) ** 2
                        if step >= LEGIBLE_STEP and not is_cut:
                            value, slack = step * np.rint(value / step), slack + LEGIBLE_ROUNDING
                        else:
                            slack += OTHER_ROUNDING
                        widest = max(widest, abs(value - target[i, j]) - slack)
                excess[row, column], gaps[row, column] = np.sqrt(beyond), widest
                if widest < 0.5:
                    break
