"""Nearest neighbours between two sets of descriptors, with the ratio test and cross-check."""

import numpy as np

from cbir._util.kernels import kernel, ones
from cbir.matching.keypoints import Descriptors

# How many of the nearest codes the minimised-loss distance ranks again. Each costs a pass.
SHORTLIST = 4
# A Hamming ratio this far above the limit is not worth ranking again.
HOPELESS = 0.15
# What a differing bit costs besides its margin, which is in standard deviations. Without it,
# a code whose differing bits all lie at their thresholds would tie with an identical one.
BIT_COST = 0.1
# The loss grows nearly as the square of the Euclidean distance. To this power, a ratio of 0.8
# has about the precision that it has for RootSIFT.
LOSS_POWER = 0.6
# Distances between floats held at once: 4 MB.
BLOCK = 2**20


def match_descriptors(
    a: Descriptors, b: Descriptors, *, ratio: float = 0.8
) -> tuple[np.ndarray, np.ndarray]:
    """`(m, 2)` rows of `a` and `b` that are each other's nearest, and their ratios, lowest first.

    A ratio is the distance to the nearest row of `b` over that to the second nearest. It is 1
    when they tie or there is no second, so `ratio=1` turns the test off. Codes are compared by
    Hamming distance, and then, if `a` has margins, by the sum of those of the bits that differ.
    """
    if not len(a.values) or not len(b.values):
        return np.empty((0, 2), np.intp), np.empty(0, np.float32)
    binary = a.values.dtype == np.uint8
    if a.values.shape[1] != b.values.shape[1] or binary != (b.values.dtype == np.uint8):
        raise ValueError("descriptors of different kinds cannot be matched")
    if binary:
        nearest, ratios, backwards = _nearest_codes(a, b.values, ratio)
    else:
        nearest, ratios, backwards = _nearest_floats(a.values, b.values)
    is_mutual = backwards[nearest] == np.arange(len(nearest))
    rows = np.flatnonzero(is_mutual & (ratios <= ratio))
    rows = rows[np.argsort(ratios[rows], kind="stable")]
    return np.stack([rows, nearest[rows]], axis=1), ratios[rows]


def _nearest_floats(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's nearest in `b`, its ratio, and the nearest in `a` to each row of `b`."""
    a, b = a.astype(np.float32, copy=False), b.astype(np.float32, copy=False)
    # With two more columns, one product gives the squared distances.
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a), np.float32)])
    right = np.column_stack([-2 * b, np.ones(len(b), np.float32), (b * b).sum(axis=1)])
    nearest, ratios = np.empty(len(a), np.intp), np.ones(len(a), np.float32)
    backwards, least = np.zeros(len(b), np.intp), np.full(len(b), np.inf, np.float32)
    step = max(1, BLOCK // len(b))
    for start in range(0, len(a), step):
        block = slice(start, start + step)
        squares = left[block] @ right.T
        lowest = squares.min(axis=0)
        closer = np.flatnonzero(lowest < least)
        backwards[closer], least[closer] = start + squares[:, closer].argmin(axis=0), lowest[closer]
        nearest[block] = squares.argmin(axis=1)
        squares[np.arange(len(squares)), nearest[block]] = np.inf
        # Measured again directly, because the product rounds small distances badly.
        first, second = (
            np.linalg.norm(a[block] - b[rows], axis=1)
            for rows in (nearest[block], squares.argmin(axis=1))
        )
        np.divide(first, second, out=ratios[block], where=first < second)
    return nearest, ratios, backwards


def _nearest_codes(
    a: Descriptors, b: np.ndarray, ratio: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    left, right = _words(a.values), _words(b)
    # A key is a distance above a row number, so that one minimum finds both.
    shift = max(len(left), len(right)).bit_length()
    if (64 * left.shape[1] + 1) << shift >= 2**31:
        raise ValueError("too many codes to compare every pair")
    weighed = a.margins is not None
    margins = np.empty((0, 0), np.float32) if a.margins is None else a.margins
    if weighed and margins.shape[1] % 32:
        margins = np.pad(margins, ((0, 0), (0, -margins.shape[1] % 32)))
    if weighed and (len(margins) != len(left) or margins.shape[1] > 64 * left.shape[1]):
        raise ValueError("the margins are not those of the codes")
    nearest, ratios = np.empty(len(left), np.intp), np.empty(len(left), np.float32)
    backwards = np.full(len(right), 2**31 - 1, np.int32)
    margins, columns = np.ascontiguousarray(margins, np.float32), np.ascontiguousarray(right.T)
    _scan(left, columns, margins, shift, ratio + HOPELESS, nearest, ratios, backwards)
    return nearest, ratios, backwards & (2**shift - 1)


def _words(codes: np.ndarray) -> np.ndarray:
    """Codes as uint64, padded to a multiple of four words."""
    if codes.shape[1] % 32:
        padded = np.zeros((len(codes), codes.shape[1] + -codes.shape[1] % 32), np.uint8)
        padded[:, : codes.shape[1]] = codes
        codes = padded
    return np.require(codes, requirements=["C", "W"]).view(np.uint64)


@kernel
def _scan(
    a: np.ndarray,
    b: np.ndarray,
    margins: np.ndarray,
    shift: int,
    hopeless: float,
    nearest: np.ndarray,
    ratios: np.ndarray,
    backwards: np.ndarray,
) -> None:
    """Compare every row of `a` with every column of `b`."""
    words, count = b.shape
    keys, numbers = np.empty(count, np.int32), np.arange(count).astype(np.int32)
    shortlist = np.empty(SHORTLIST, np.int64)
    # `packbits` fills each byte from its highest bit.
    masks = np.empty(32, np.uint32)
    for bit in range(32):
        masks[bit] = 1 << (bit ^ 7)
    shift &= 31
    row_mask = (1 << shift) - 1
    for i in range(len(a)):
        # Each loop over `j` is simple enough to be vectorised.
        for w in range(0, words, 4):
            a0, a1, a2, a3 = a[i, w], a[i, w + 1], a[i, w + 2], a[i, w + 3]
            b0, b1, b2, b3 = b[w], b[w + 1], b[w + 2], b[w + 3]
            for j in range(count):
                d = ones(a0 ^ b0[j]) + ones(a1 ^ b1[j]) + ones(a2 ^ b2[j]) + ones(a3 ^ b3[j])
                keys[j] = np.int32(d) + (keys[j] if w else 0)
        best = np.int32(2**31 - 1)
        for j in range(count):
            raised = keys[j] << shift
            backwards[j] = min(backwards[j], np.int32(raised | i))
            key = np.int32(raised | numbers[j])
            keys[j], best = key, min(best, key)
        shortlist[0], nearest[i], ratios[i] = best, best & row_mask, 1
        listed = 1
        while listed < min(SHORTLIST, count):
            # Keys already listed wrap round to the top.
            floor, gap = np.uint32(shortlist[listed - 1] + 1), np.uint32(2**32 - 1)
            for j in range(count):
                gap = min(gap, np.uint32(keys[j] - floor))
            shortlist[listed] = floor + gap
            listed += 1
            if listed == 2:
                if shortlist[1] >> shift:
                    ratios[i] = (best >> shift) / (shortlist[1] >> shift)
                if not len(margins) or ratios[i] > hopeless:
                    listed = 0
                    break
        if listed < 2:
            continue
        first = second = np.float32(1e30)
        for place in range(listed):
            j = shortlist[place] & row_mask
            loss = np.float32(BIT_COST * (shortlist[place] >> shift))
            for half in range(margins.shape[1] // 32):
                word = a[i, half // 2] ^ b[half // 2, j]
                differing = np.uint32(word >> np.uint64(half % 2 * 32))
                for bit in range(len(masks)):
                    margin = margins[i, np.uint64(32 * half + bit)]
                    loss += margin if np.uint32(differing & masks[bit]) else np.float32(0)
            if loss < first:
                first, second, nearest[i] = loss, first, j
            elif loss < second:
                second = loss
        ratios[i] = (first / second) ** LOSS_POWER if first < second else 1
