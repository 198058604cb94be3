"""Pair the pictures of which one may lie inside the other, by the local codes of both.

A search by part takes too long to be run for each picture of a collection. This keeps every code
in one table in memory, filed by its first bits, and asks only where a picture lies whole.
"""

from collections.abc import Iterable

import numpy as np

from cbir._util.kernels import kernel, ones
from cbir.matching.stored_codes import (
    CODE_BYTES,
    COUNT,
    SIDE_UNITS,
    SIZE_STEPS_PER_OCTAVE,
    is_used,
)

#: A list holds about this many codes, and no more than the most are read from one.
LIST_LENGTH, MOST_SCANNED = 12, 96
#: Beyond this many codes, which take 1 GB, each picture gives fewer.
MOST_CODES = 40_000_000
#: Of the 128 bits that are kept, matching codes differ in at most this many.
MOST_DISTANCE = 30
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
        self._bits = int(np.clip(np.log2(max(pictures * self.kept / LIST_LENGTH, 1)), 10, 22))
        self._starts = np.zeros((1 << self._bits) + 2, np.int64)
        self._entries = np.empty((0, 3), np.uint64)

    def fill(
        self, first: Iterable[np.ndarray], again: Iterable[tuple[np.ndarray, np.ndarray]]
    ) -> None:
        for codes in first:
            keys = self._split(codes[:, : self.kept])[0]
            _count(keys, self._starts)
        np.cumsum(self._starts, out=self._starts)
        self._entries = np.empty((self._starts[-1], 3), np.uint64)
        for rows, codes in again:
            keys, entries, counts = self._split(codes[:, : self.kept])
            entries[:, 2] |= np.repeat(rows.astype(np.uint64) << np.uint64(32), counts)
            _file(keys, entries, self._starts, self._entries)

    def _split(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each code's list; its kept bits and its keypoint; and how many each picture has."""
        used = is_used(codes)
        flat = codes[used]
        entries = np.zeros((len(flat), 24), np.uint8)
        entries[:, :16], entries[:, 16:20] = flat[:, 2:18], flat[:, CODE_BYTES:]
        keys = np.ascontiguousarray(flat[:, :4]).view(">u4")[:, 0] >> (32 - self._bits)
        return keys.astype(np.int64), entries.view("<u8"), used.sum(axis=1)

    def placements(
        self, rows: np.ndarray, codes: np.ndarray, sizes: np.ndarray, overhang: float
    ) -> list[tuple[int, int, np.ndarray]]:
        """The row of a query, that of a partner, and the placement of the first in the second.

        `sizes` are every picture's width and height. Of each pair, one reaches at most `overhang`
        beyond the other.
        """
        keys, entries, counts = self._split(codes)
        matches = np.zeros((len(keys), MATCHES), np.uint64)
        _match(
            keys, entries, np.repeat(rows, counts), self._bits, self._starts, self._entries, matches
        )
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
def _file(keys: np.ndarray, entries: np.ndarray, starts: np.ndarray, table: np.ndarray) -> None:
    """Each list's cursor ends where the next list starts."""
    for number, key in enumerate(keys):
        at = starts[key + 1]
        if at < len(table):
            for word in range(3):
                table[at, word] = entries[number, word]
            starts[key + 1] += 1


@kernel
def _match(
    keys: np.ndarray,
    entries: np.ndarray,
    owners: np.ndarray,
    bits: int,
    starts: np.ndarray,
    table: np.ndarray,
    matches: np.ndarray,
) -> None:
    """Write the picture and keypoint of each code's nearest, in its list and those a bit away."""
    distances = np.empty(MATCHES, np.int64)
    firsts, ends = np.empty((2, bits + 1), np.int64)
    for query, key in enumerate(keys):
        distances[:] = MOST_DISTANCE + 1
        best, low, high = matches[query], entries[query, 0], entries[query, 1]
        for flip in range(bits + 1):  # Apart from the scan, so that memory is read side by side.
            near = key ^ (1 << flip >> 1)
            firsts[flip], ends[flip] = (
                starts[near],
                min(starts[near + 1], starts[near] + MOST_SCANNED),
            )
        for flip in range(bits + 1):
            for entry in range(firsts[flip], ends[flip]):
                distance = ones(table[entry, 0] ^ low) + ones(table[entry, 1] ^ high)
                if distance >= distances[-1] or table[entry, 2] >> np.uint64(32) == owners[query]:
                    continue
                at = MATCHES - 1
                while at and distances[at - 1] > distance:
                    distances[at], best[at] = distances[at - 1], best[at - 1]
                    at -= 1
                distances[at], best[at] = distance, table[entry, 2]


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
                count += count == 0 or abs(target[count] - target[count - 1]) > 0
            inliers = 0
            for proposal in range(0, count * (count >= FEWEST_INLIERS), count // PROPOSALS + 1):
                factor = np.exp(change[proposal])
                for match in range(count):
                    gap = change[match] - change[proposal]
                    turn = (gap.imag + np.pi) % (2 * np.pi) - np.pi
                    expected = factor * (source[match] - source[proposal])
                    error = target[match] - target[proposal] - expected
                    backed[match] = max(abs(gap.real), abs(turn)) < CHANGE_TOLERANCE and (
                        abs(error) < SHIFT_TOLERANCE * abs(expected) + FIT_TOLERANCE
                    )
                if backed[:count].sum() > inliers:
                    inliers = backed[:count].sum()
                    chosen[:count] = backed[:count]
            factor = shift = 0j
            for slack in (4.0, 2.0, 1.0, 1.0):
                if inliers < FEWEST_INLIERS:
                    break
                xs, ys = source[:count][chosen[:count]], target[:count][chosen[:count]]
                centred = xs - xs.mean()
                factor = (centred.conj() * ys).sum() / ((centred.conj() * centred).sum() + 1e-6)
                shift = ys.mean() - factor * xs.mean()
                errors = np.abs(factor * source[:count] + shift - target[:count])
                chosen[:count] = errors < slack * FIT_TOLERANCE * max(abs(factor), 1.0)
                inliers = chosen[:count].sum()
            weakest = np.argmin(fits[query, :, 0].imag)
            if (
                inliers < FEWEST_INLIERS
                or inliers <= fits[query, weakest, 0].imag
                or abs(factor) < 0.05
            ):
                continue
            own_span, other_span = span(row), span(partner)
            inward = reach(own_span, other_span, factor, shift)
            if min(inward, reach(other_span, own_span, 1 / factor, -shift / factor)) <= overhang:
                fits[query, weakest, 0] = complex(float(partner), inliers)
                fits[query, weakest, 1], fits[query, weakest, 2] = factor, shift
