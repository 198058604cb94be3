"""Edge direction histograms and coherence vectors (Vailaya, Jain and Zhang, 1998).

Plain directions change when a picture turns, so most values here count directions relative to the
picture's main one or to a neighbouring edge.
"""

import cv2
import numpy as np

from cbir._util.kernels import kernel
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
#: Shares of directions vary more than those of angles between edges and would drown them. Plain
#: directions count least, as they help with upright scenes only.
UPRIGHT_WEIGHT, MAIN_DIRECTION_WEIGHT = 0.06, 0.25

_ANGLES = np.arange(STEPS) * 2 * np.pi / STEPS
_ACROSS = np.c_[np.sin(_ANGLES), np.cos(_ANGLES)]
_ALONG = np.roll(_ACROSS, STEPS // 4, axis=0)
_OFFSETS = np.rint([d * way for d in DISTANCES_PX for way in (_ALONG, _ACROSS)]).astype(np.int64)
#: At half size the longest distance would often leave the picture.
_HALF_SIZE_OFFSETS = _OFFSETS[:-2]
#: Bins from 0 to 90 degrees, both included.
_FOLDED = DIRECTIONS // 2 + 1
_SIZES = len(AREAS_PX) + 1
_SIZE_OF_AREA = np.digitize(np.arange(AREAS_PX[-1] + 1), AREAS_PX)
#: How much each step backs another as the main direction. A kernel about as wide as a bin finds
#: the peak, where a mean would fall between the two directions of a grid.
_SUPPORT = np.cos(_ANGLES[:, None] - _ANGLES) ** 32


def _soft_bins(places: np.ndarray, count: int) -> np.ndarray:
    """Each step's share of the two bins around its place, `(STEPS, count)`."""
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(count)))


_TURN_SHARES = _soft_bins(np.arccos(np.cos(_ANGLES)) / np.pi * (TURNS - 1), TURNS)
_FOLDED_SHARES = _soft_bins(np.arccos(np.abs(np.cos(_ANGLES))) / np.pi * DIRECTIONS, _FOLDED)
_FOLDED_ABOUT = _FOLDED_SHARES[np.arange(STEPS) - np.arange(STEPS)[:, None]]
_PLACES = _ANGLES / np.pi * DIRECTIONS % DIRECTIONS
_DIRECTION_SHARES = _soft_bins(_PLACES, DIRECTIONS) + _soft_bins(_PLACES - DIRECTIONS, DIRECTIONS)


@view
def _edges(picture: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's direction in steps, and its strength: 0 for flat, 1 faint and 2 strong."""
    magnitude, angle = picture.gradients()
    steps = (angle * np.float32(STEPS / 2 / np.pi) + np.float32(0.5)).astype(np.uint8) & (STEPS - 1)
    return steps, (magnitude >= FAINT).view(np.uint8) + (magnitude >= STRONG).view(np.uint8)


def _from_main_direction(counts: np.ndarray) -> np.ndarray:
    """Rows of counts by step, binned by the angle to the commonest direction: 0 to 90 degrees."""
    main = (_SUPPORT @ counts.sum(axis=0)).argmax()
    return counts @ _FOLDED_ABOUT[main]


@kernel
def _turns(steps: np.ndarray, strengths: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Pairs of edges by offset and the steps between them, each weighted by its weaker edge."""
    height, width = steps.shape
    # Both in one byte, with a flat border that spares the loop its checks.
    margin = DISTANCES_PX[-1]
    stride = width + margin
    flat = np.zeros((height + 2 * margin + 1) * stride, np.uint8)
    for y in range(height):
        row = flat[(y + margin) * stride + margin :]
        for x in range(width):
            row[x] = steps[y, x] + strengths[y, x] * STEPS
    edges, count = np.empty(steps.size, np.int64), 0
    for y in range(height):
        # Every other pixel, as on a chessboard, is sample enough.
        for x in range(y & 1, width, 2):
            edges[np.uint64(count)] = at = (y + margin) * stride + margin + x
            count += flat[np.uint64(at)] >= STEPS
    counts, jumps = np.zeros((len(offsets), STEPS), np.int32), np.empty(STEPS, np.int64)
    for k in range(len(offsets)):
        for step in range(STEPS):
            jumps[step] = offsets[k, step, 0] * stride + offsets[k, step, 1]
        for n in range(count):
            here = flat[np.uint64(edges[n])]
            there = flat[np.uint64(edges[n] + jumps[here & (STEPS - 1)])]
            counts[k, (there - here) & (STEPS - 1)] += min(here, there) // STEPS
    return counts


def _turn_histograms(picture: Picture, offsets: np.ndarray) -> np.ndarray:
    """Shares of the pairs of edges at each offset by the angle between them, `(offsets, TURNS)`."""
    turns = _turns(*_edges(picture), offsets) @ _TURN_SHARES
    return turns / np.maximum(turns.sum(axis=1, keepdims=True), 1)


@family(
    "edge_histogram",
    kind="texture",
    size=1 + DIRECTIONS + 2 * _FOLDED + (len(_OFFSETS) + len(_HALF_SIZE_OFFSETS)) * TURNS,
    values="histogram",
)
def edge_histogram(picture: Picture) -> Vector:
    """Which ways edges run, and how they bend, cross and repeat.

    The share of flat pixels and of edges in each direction; faint and strong edges by their angle
    to the main direction; then, for each distance along and across an edge, the angle to the edge
    there, at full size and at half size.
    """
    picture = picture.standard()
    steps, strengths = _edges(picture)
    cells = (strengths * STEPS + steps).ravel()
    shares = cv2.calcHist([cells], [0], None, [3 * STEPS], [0, 3 * STEPS]).reshape(3, STEPS)
    shares /= steps.size
    half = picture.resized(picture.width // 2, picture.height // 2)
    parts = [
        shares[0].sum(),
        shares[1:].sum(axis=0) @ _DIRECTION_SHARES * UPRIGHT_WEIGHT,
        _from_main_direction(shares[1:]) * MAIN_DIRECTION_WEIGHT,
        _turn_histograms(picture, _OFFSETS),
        _turn_histograms(half, _HALF_SIZE_OFFSETS),
    ]
    return np.concatenate(parts, axis=None)


@kernel
def _by_size(steps: np.ndarray, strengths: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Pixels by strength and size of region, and by step."""
    counts = np.zeros((3 * _SIZES, STEPS))
    for y in range(len(steps)):
        for x in range(steps.shape[1]):
            size = _SIZE_OF_AREA[np.uint64(min(areas[y, x], AREAS_PX[-1]))]
            counts[np.uint64(strengths[y, x] * _SIZES + size), steps[y, x]] += 1
    return counts


@family("edge_coherence", kind="texture", size=2 * _SIZES * _FOLDED, values="histogram")
def edge_coherence(picture: Picture) -> Vector:
    """How much of the edges in each direction forms long lines, and how much is scattered.

    Shares of the edge pixels, by strength (faint, strong), by the size of their connected region of
    one direction, and by their angle to the main direction.
    """
    from cbir.features.kernels.regions import region_areas

    steps, strengths = _edges(picture.standard())
    # Sectors of 45 degrees, centred on the axes, which is where most straight lines lie.
    sectors = ((steps + STEPS // 16) & (STEPS - 1)) // (STEPS // 8)
    areas = region_areas((sectors + 1) * (strengths > 0))
    counts = _by_size(steps, strengths, areas)[_SIZES:]
    return _from_main_direction(counts).ravel() / max(counts.sum(), 1)
