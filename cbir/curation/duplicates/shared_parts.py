"""Pair the pictures of which one may lie inside the other, by the local codes of both.

A search by part takes too long to be run for each picture of a collection. This keeps every code
in one table in memory, filed by its first bits, and asks only where a picture lies whole.
It imports Numba, so import it late.
"""

from collections.abc import Iterable

import numpy as np

from cbir._util.bits import lowest_one, nearer_of_eight, prefetch, word_at
from cbir._util.kernels import kernel, ones
from cbir.matching.stored_codes import (
    CODE_BYTES,
    COUNT,
    SIDE_UNITS,
    SIZE_STEPS_PER_OCTAVE,
    is_used,
)

#: A list holds about this many codes, and no more than the most are read from one.
LIST_LENGTH, MOST_SCANNED = 6, 48
#: Beyond this many codes, which take 1 GB, each picture gives fewer.
MOST_CODES = 40_000_000
#: Beyond this many, each picture asks with its best codes only, but with no fewer than the least.
MOST_ASKING, LEAST_ASKED = 10_000_000, 96
#: The bytes of a code that are kept. Of their bits, matching codes differ in at most this many, or
#: in the second number if one of them is only guessed.
KEPT = slice(2, 18)
MOST_DISTANCES = (30, 36)
#: Keypoints place a picture only roughly. It may seem to reach further by this share of a side,
#: divided by their number, up to the most.
OVERHANG_DOUBT, MOST_DOUBT = 0.25, 0.05
#: Of two whose sides differ by less than this share, the keypoints span both, which leaves less
#: doubt. Most such pairs are two shots, a little shifted.
ALIKE_SIDES, MOST_DOUBT_IF_ALIKE = 0.04, 0.005
#: Each code keeps this many matches, and each picture this many others.
MATCHES, PARTNERS = 4, 4
FEWEST_INLIERS = 4
PROPOSALS = 10
#: In the logarithm of scale, and in radians.
CHANGE_TOLERANCE = 0.4
#: Of a match's distance from the proposing one; and in stored units, from the fitted place.
SHIFT_TOLERANCE, FIT_TOLERANCE = 0.35, 3.5


class CodeIndex:
    """`tables` are read twice, to count and then to file: pairs of row numbers and stored codes."""

    def __init__(self, pictures: int) -> None:
        self.kept = min(COUNT, MOST_CODES // max(pictures, 1))
        self.asked = max(MOST_ASKING // max(pictures, 1), LEAST_ASKED)
        self._bits = int(np.clip(np.log2(max(pictures * self.kept / LIST_LENGTH, 1)), 10, 22))
        self._starts = np.zeros((1 << self._bits) + 2, np.int32)
        self._words, self._owners = np.empty((0, 2), np.uint64), np.empty(0, np.uint64)

    def fill(
        self, first: Iterable[np.ndarray], again: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        for codes in first:
            _count(self._keys(codes)[:, : self.kept][is_used(codes)[:, : self.kept]], self._starts)
        np.cumsum(self._starts, out=self._starts)
        self._owners = np.empty(self._starts[-1], np.uint64)
        self._words = np.empty((len(self._owners) + 8, 2), np.uint64)  # Eight are read at once.
        for rows, codes in again:
            keys, entries, counts = self._split(codes[:, : self.kept])
            entries[:, 2] |= np.repeat(rows.astype(np.uint64) << np.uint64(32), counts)
            _file(keys, entries, self._starts, self._words, self._owners)

    def _keys(self, codes: np.ndarray) -> np.ndarray:
        return (codes[..., :4].view(">u4")[..., 0] >> (32 - self._bits)).astype(np.int64)

    def _split(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each code's list; its kept bits and its keypoint; and how many each picture has."""
        used = is_used(codes)
        flat = codes[used]
        entries = np.zeros((len(flat), 24), np.uint8)
        entries[:, :16], entries[:, 16:20] = flat[:, KEPT], flat[:, CODE_BYTES:]
        return self._keys(flat), entries.view("<u8"), used.sum(axis=1)

    def placements(
        self,
        rows: np.ndarray,
        codes: np.ndarray,
        sizes: np.ndarray,
        overhang: float,
        *,
        are_guessed: bool = False,
    ) -> list[tuple[int, int, np.ndarray]]:
        """The row of a query, that of a partner, and the placement of the first in the second.

        `sizes` are every picture's width and height. Of each pair, one reaches at most `overhang`
        beyond the other.
        """
        keys, entries, counts = self._split(codes)
        matches = np.zeros((len(keys), MATCHES), np.uint64)
        table = self._bits, self._starts, self._words.view(np.uint8).ravel(), self._owners
        _match(keys, entries, np.repeat(rows, counts), MOST_DISTANCES[are_guessed], *table, matches)
        fits = np.zeros((len(rows), PARTNERS, 3), np.complex128)
        _fit(rows, np.r_[0, counts.cumsum()], entries, matches, sizes, overhang, fits)
        found = []
        for query, place in zip(*np.nonzero(fits[..., 0].imag), strict=True):
            partner, factor, shift = fits[query, place]
            own, other = int(rows[query]), int(partner.real)
            matrix = np.array(
                [
                    [factor.real, -factor.imag, shift.real],
                    [factor.imag, factor.real, shift.imag],
                    [0, 0, 1],
                ]
            )
            spans = [np.r_[sizes[row] * SIDE_UNITS / sizes[row].max(), 1] for row in (own, other)]
            found.append((own, other, matrix * spans[0] / spans[1][:, None]))
        return found


@kernel
def _count(keys: np.ndarray, starts: np.ndarray) -> None:
    for key in keys:
        starts[key + 2] += 1


@kernel
def _file(
    keys: np.ndarray, entries: np.ndarray, starts: np.ndarray, words: np.ndarray, owners: np.ndarray
) -> None:
    """Each list's cursor ends where the next list starts."""
    for number, key in enumerate(keys):
        at = starts[key + 1]
        if at < len(owners):
            words[at, 0], words[at, 1] = entries[number, 0], entries[number, 1]
            owners[at] = entries[number, 2]
            starts[key + 1] += 1


@kernel
def _match(
    keys: np.ndarray,
    entries: np.ndarray,
    askers: np.ndarray,
    most_distance: int,
    bits: int,
    starts: np.ndarray,
    buffer: np.ndarray,
    owners: np.ndarray,
    matches: np.ndarray,
) -> None:
    """Write the picture and keypoint of each code's nearest, in its list and those a bit away.

    The lists lie all over memory, so they and their starts are fetched one and two codes ahead.
    """
    distances, last = np.empty(MATCHES, np.int64), len(keys) - 1
    start_bytes = starts.view(np.uint8)
    for query, key in enumerate(keys):
        distances[:] = most_distance + 1
        best, low, high = matches[query], entries[query, 0], entries[query, 1]
        following, further = keys[min(query + 1, last)], keys[min(query + 2, last)]
        for flip in range(bits + 1):
            bit = 1 << flip >> 1
            prefetch(start_bytes, 4 * (further ^ bit))
            ahead, behind = starts[following ^ bit], starts[(following ^ bit) + 1]
            for place in range(16 * ahead, 16 * min(behind, ahead + 16) + 64, 64):
                prefetch(buffer, place)
            start = starts[key ^ bit]
            end = min(starts[(key ^ bit) + 1], start + MOST_SCANNED)
            for first in range(start, end, 8):
                nearer = nearer_of_eight(buffer, 16 * first, low, high, distances[-1])
                nearer &= (1 << min(end - first, 8)) - 1
                while nearer:
                    entry = first + lowest_one(nearer)
                    nearer &= nearer - 1
                    distance = ones(word_at(buffer, 16 * entry) ^ low)
                    distance += ones(word_at(buffer, 16 * entry + 8) ^ high)
                    if distance >= distances[-1] or owners[entry] >> np.uint64(32) == askers[query]:
                        continue
                    at = MATCHES - 1
                    while at and distances[at - 1] > distance:
                        distances[at], best[at] = distances[at - 1], best[at - 1]
                        at -= 1
                    distances[at], best[at] = distance, owners[entry]


@kernel
def _fit(
    rows: np.ndarray,
    bounds: np.ndarray,
    entries: np.ndarray,
    matches: np.ndarray,
    sizes: np.ndarray,
    overhang: float,
    fits: np.ndarray,
) -> None:
    """Write each partner's row + inliers i, and the complex factor and shift that lead into it."""

    def byte(word: np.uint64, number: int) -> float:
        return float((word >> np.uint64(8 * number)) & np.uint64(255))

    def length(value: complex) -> float:
        """Several times quicker than `abs`."""
        return np.sqrt(value.real * value.real + value.imag * value.imag)

    def span(row: int) -> complex:
        return (
            complex(sizes[row, 0], sizes[row, 1]) * SIDE_UNITS / max(sizes[row, 0], sizes[row, 1])
        )

    def reach(own: complex, other: complex, factor: complex, shift: complex) -> float:
        most = 0.0
        for corner in (0j, own.real + 0j, 1j * own.imag, own):
            point = factor * corner + shift
            most = max(most, abs(point.real / other.real - 0.5), abs(point.imag / other.imag - 0.5))
        return most - 0.5

    source, target, change = np.empty((3, COUNT * MATCHES), np.complex128)
    backed, chosen = np.empty((2, COUNT * MATCHES), np.bool_)
    for query, row in enumerate(rows):
        found = matches[bounds[query] : bounds[query + 1]].ravel()
        order = np.argsort(found)
        start = np.count_nonzero(found == 0)
        while start < len(order):
            partner, count = found[order[start]] >> np.uint64(32), 0
            while start < len(order) and found[order[start]] >> np.uint64(32) == partner:
                own, other = (
                    entries[bounds[query] + order[start] // MATCHES, 2],
                    found[order[start]],
                )
                source[count] = complex(byte(own, 0), byte(own, 1))
                target[count] = complex(byte(other, 0), byte(other, 1))
                octaves = (byte(other, 2) - byte(own, 2)) / SIZE_STEPS_PER_OCTAVE
                turn = (byte(other, 3) - byte(own, 3)) * np.pi / 128
                change[count] = complex(octaves * np.log(2), turn)
                start += 1
                count += count == 0 or target[count] != target[count - 1]
            if count < FEWEST_INLIERS:
                continue
            inliers = 0
            for proposal in range(0, count, count // PROPOSALS + 1):
                if 2 * inliers > count:
                    break
                factor = np.exp(change[proposal])
                for match in range(count):
                    gap = change[match] - change[proposal]
                    turn = gap.imag - 2 * np.pi * np.rint(gap.imag / (2 * np.pi))
                    expected = factor * (source[match] - source[proposal])
                    error = target[match] - target[proposal] - expected
                    backed[match] = max(abs(gap.real), abs(turn)) < CHANGE_TOLERANCE and (
                        length(error) < SHIFT_TOLERANCE * length(expected) + FIT_TOLERANCE
                    )
                if backed[:count].sum() > inliers:
                    inliers = backed[:count].sum()
                    chosen[:count] = backed[:count]
            factor = shift = 0j
            for slack in (4.0, 2.0, 1.0, 1.0):
                if inliers < FEWEST_INLIERS:
                    break
                xs = ys = products = 0j
                squares = 1e-6
                for match in range(count):
                    if chosen[match]:
                        x, y = source[match], target[match]
                        xs, ys, products = xs + x, ys + y, products + x.conjugate() * y
                        squares += x.real * x.real + x.imag * x.imag
                spread = max(squares - length(xs) ** 2 / inliers, 1e-6)
                factor = (products - xs.conjugate() * ys / inliers) * (1 / spread)
                shift = (ys - factor * xs) / inliers
                most, inliers = slack * FIT_TOLERANCE * max(length(factor), 1.0), 0
                for match in range(count):
                    chosen[match] = length(factor * source[match] + shift - target[match]) < most
                    inliers += chosen[match]
            weakest = np.argmin(fits[query, :, 0].imag)
            if (
                inliers < FEWEST_INLIERS
                or inliers <= fits[query, weakest, 0].imag
                or abs(factor) < 0.05
            ):
                continue
            own_span, other_span = span(row), span(partner)
            inward = reach(own_span, other_span, factor, shift)
            outward = reach(other_span, own_span, 1 / factor, -shift / factor)
            is_alike = length(factor * own_span - other_span) < ALIKE_SIDES * length(other_span)
            doubt = min(OVERHANG_DOUBT / inliers, MOST_DOUBT_IF_ALIKE if is_alike else MOST_DOUBT)
            if min(inward, outward) <= overhang + doubt:
                fits[query, weakest, 0] = complex(float(partner), inliers)
                fits[query, weakest, 1], fits[query, weakest, 2] = factor, shift
