"""Edge direction histograms and coherence vectors (Vailaya, Jain and Zhang, 1998).

Plain directions change when a picture turns, so most values here count directions relative to the
picture's main one or to a neighbouring edge.
"""

import numpy as np

from cbir.features.coherence import region_areas
from cbir.features.compiled import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture, view

#: Steps in a full turn at which directions are held. A power of two, so that a mask wraps them.
STEPS = 64
#: Histogram bins in half a turn.
DIRECTIONS = 8
#: In grey levels per pixel. Below the first, direction is mostly noise; the second is a clear edge.
FAINT, STRONG = 1.5, 10.0
#: Each edge is compared with those this far along it and across it.
DISTANCES_PX = (2, 5, 12)
#: Bins for the angle between two edges, from the same direction to the opposite one.
TURNS = 9
#: Where the classes of region size begin, from specks to long lines.
AREAS_PX = (3, 8, 24, 80)

_ANGLES = np.arange(STEPS) * 2 * np.pi / STEPS
_ACROSS = np.c_[np.sin(_ANGLES), np.cos(_ANGLES)]
_ALONG = np.roll(_ACROSS, STEPS // 4, axis=0)
_OFFSETS = np.rint([d * way for d in DISTANCES_PX for way in (_ALONG, _ACROSS)]).astype(np.int64)
_MARGIN_PX = max(DISTANCES_PX)
_SIZES = len(AREAS_PX) + 1
_SIZE_OF_AREA = np.digitize(np.arange(AREAS_PX[-1] + 1), AREAS_PX)
_TURN_SHARES = np.maximum(
    0, 1 - np.abs(np.arccos(np.cos(_ANGLES))[:, None] / np.pi * (TURNS - 1) - np.arange(TURNS))
)


@view
def _edges(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's direction in steps, and its strength: 0 for flat, 1 faint and 2 strong."""
    magnitude, angle = picture.gradients()
    steps = (angle * np.float32(STEPS / 2 / np.pi) + np.float32(0.5)).astype(np.uint8) & (STEPS - 1)
    return steps, (magnitude >= FAINT).view(np.uint8) + (magnitude >= STRONG).view(np.uint8)


def _direction_shares(origin: float) -> np.ndarray:
    """Each step's share in the bins of half a turn from this angle, `(STEPS, DIRECTIONS)`."""
    places = (_ANGLES[:, None] - origin) * DIRECTIONS / np.pi - np.arange(DIRECTIONS)
    return np.maximum(0, 1 - np.abs((places + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2))


def _from_main_direction(counts: np.ndarray) -> np.ndarray:
    """Rows of counts by step, binned by the angle to the commonest direction: 0 to 90 degrees."""
    # A kernel about as wide as a bin finds the peak; a mean would fall between those of a grid.
    support = np.cos(_ANGLES[:, None] - _ANGLES) ** 2
    main = _ANGLES[(support**16 @ counts.sum(axis=0)).argmax()]
    bins = counts @ _direction_shares(main)
    half = DIRECTIONS // 2
    bins[:, 1:half] += bins[:, :half:-1]
    return bins[:, : half + 1]


@kernel
def _turns(steps: np.ndarray, strengths: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Pairs of edges by offset and the steps between them, each weighted by its weaker edge."""
    height, width = steps.shape
    counts = np.zeros((len(offsets), STEPS), np.int32)
    for y in range(height):
        # Every other pixel, as on a chessboard, is sample enough.
        for x in range(y & 1, width, 2):
            step, strength = steps[y, x], strengths[y, x]
            if strength:
                for k in range(len(offsets)):
                    v, u = y + offsets[k, step, 0], x + offsets[k, step, 1]
                    if 0 <= v < height and 0 <= u < width:
                        turn = (steps[v, u] - step) & (STEPS - 1)
                        counts[k, turn] += min(strength, strengths[v, u])
    return counts


@family(
    "edge_histogram",
    kind="texture",
    size=1 + DIRECTIONS + 2 * (DIRECTIONS // 2 + 1) + len(_OFFSETS) * TURNS,
    values="histogram",
)
def edge_histogram(picture: Picture) -> Vector:
    """Which ways edges run, and how they bend, cross and repeat.

    The share of flat pixels and of edges in each direction; faint and strong edges by their angle
    to the main direction; then, for each distance along and across an edge, the angle to the next.
    """
    steps, strengths = _edges(picture.standard())
    cells = (strengths * STEPS + steps).ravel()
    shares = np.bincount(cells, minlength=3 * STEPS).reshape(3, STEPS) / steps.size
    turns = _turns(steps, strengths, _OFFSETS) @ _TURN_SHARES
    turns /= np.maximum(turns.sum(axis=1, keepdims=True), 1)
    upright = shares[1:].sum(axis=0) @ _direction_shares(0)
    parts = [
        [shares[0].sum()],
        upright * UPRIGHT_WEIGHT,
        _from_main_direction(shares[1:]) * STRENGTH_WEIGHT,
        turns,
    ]
    return np.concatenate(parts, axis=None)


UPRIGHT_WEIGHT = 0.25
STRENGTH_WEIGHT = 0.25


@family(
    "edge_coherence", kind="texture", size=2 * _SIZES * (DIRECTIONS // 2 + 1), values="histogram"
)
def edge_coherence(picture: Picture) -> Vector:
    """How much of the edges in each direction forms long lines, and how much is scattered.

    Shares of the edge pixels, by strength (faint, strong), by the size of their connected region of
    one direction, and by their angle to the main direction.
    """
    steps, strengths = _edges(picture.standard())
    # Sectors of 45 degrees, centred on the axes, which is where most straight lines lie.
    sectors = ((steps + STEPS // 16) & (STEPS - 1)) // (STEPS // 8)
    areas = region_areas((sectors + 1) * (strengths > 0))
    cells = (_SIZE_OF_AREA.take(areas, mode="clip") + strengths * _SIZES) * STEPS + steps
    counts = np.bincount(cells.ravel(), minlength=3 * _SIZES * STEPS).reshape(-1, STEPS)[_SIZES:]
    return _from_main_direction(counts).ravel() / max(counts.sum(), 1)
