"""Nominate the pictures that may share a part with the query, by votes that agree in geometry."""

import numpy as np

from cbir._util.kernels import kernel
from cbir.matching.keypoints import Keypoints
from cbir.matching.stored_codes import keypoints_of
from cbir.store.part_index import CHANCE_BITS, Neighbours

NEIGHBOURS = 12
#: A neighbour has a whole vote if it is this many bits nearer than the farthest one.
CLEAR_LEAD_BITS = 8
#: Chance gives many pictures fewer votes than this, and checking them only takes time.
LEAST_VOTES = 1.2
#: Each of a picture's strongest matches proposes a turn, scale and shift, for the others to back.
PROPOSALS = 12
TURN_TOLERANCE = 0.45
LOG_SCALE_TOLERANCE = 0.4
#: Of a match's distance from the proposing one, as the proposal's errors grow with it.
SHIFT_TOLERANCE = 0.35
SHIFT_FLOOR_UNITS = 3.0


def vote_candidates(keypoints: Keypoints, found: Neighbours) -> dict[int, float]:
    """The votes of each content id that has enough of them."""
    # Measured against the farthest neighbour, so a code that is found everywhere counts little.
    farthest = np.minimum(found.distances[:, -1:], CHANCE_BITS)
    strength = np.clip((farthest - found.distances + 1) / CLEAR_LEAD_BITS, 0, 1).ravel()
    # By picture and then by distance. Sorting one number is much quicker than `lexsort`.
    keys = (found.content_ids << 8 | found.distances).ravel() << 24 | np.arange(len(strength))
    keys = np.sort(keys[strength > 0])
    _, starts, counts = np.unique(keys >> 32, return_index=True, return_counts=True)
    hopeful = np.add.reduceat(strength[keys & 0xFFFFFF], starts) >= LEAST_VOTES
    pictures, order = keys[starts[hopeful]] >> 32, keys[np.repeat(hopeful, counts)] & 0xFFFFFF
    asked = order // NEIGHBOURS
    own, theirs = keypoints[asked], keypoints_of(found.geometry.reshape(-1, 4)[order])
    votes = _count_votes(
        np.append(0, np.cumsum(counts[hopeful])),
        asked,
        own.xy @ np.array([1, 1j]),
        theirs.xy @ np.array([1, 1j]),
        np.log(theirs.size_px / own.size_px) + 1j * (theirs.angle - own.angle).astype(float),
        strength[order],
    )
    return dict(
        zip(
            pictures[votes >= LEAST_VOTES].tolist(),
            votes[votes >= LEAST_VOTES].tolist(),
            strict=True,
        )
    )


@kernel
def _count_votes(
    starts: np.ndarray,
    asked: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    change: np.ndarray,
    strength: np.ndarray,
) -> np.ndarray:
    """Points are complex, and `change` is the logarithm of a match's scale and turn."""
    votes = np.zeros(len(starts) - 1)
    last_backed = np.full(asked.max() + 1 if len(asked) else 0, -1)
    for picture in range(len(votes)):
        first, end = starts[picture], starts[picture + 1]
        for proposal in range(first, min(end, first + PROPOSALS)):
            factor, backing = 0j, 0.0
            last_backed[asked[proposal]] = proposal
            for match in range(first, end):
                gap = change[match] - change[proposal]
                if abs(gap.real) > LOG_SCALE_TOLERANCE or last_backed[asked[match]] == proposal:
                    continue
                if abs(gap.imag - 2 * np.pi * np.rint(gap.imag / (2 * np.pi))) > TURN_TOLERANCE:
                    continue
                if factor == 0:  # Most proposals never get this far.
                    factor = np.exp(change[proposal])
                expected = factor * (source[match] - source[proposal])
                miss = target[match] - target[proposal] - expected
                reach = np.sqrt(expected.real**2 + expected.imag**2)
                error = np.sqrt(miss.real**2 + miss.imag**2)
                if error < SHIFT_TOLERANCE * reach + SHIFT_FLOOR_UNITS < 2 * reach:
                    last_backed[asked[match]] = proposal
                    backing += strength[match]
            if backing > 0:
                votes[picture] = max(votes[picture], backing + strength[proposal])
    return votes
