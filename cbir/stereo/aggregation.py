"""Semi-global aggregation (Hirschmüller, 2008) with penalties that adapt to the texture."""

from typing import Any

import cv2
import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import LANES, load, lowest, repeat, store
from cbir.stereo.tiles import Allocator

#: For a step of one level, where the colour does not change: on the three paths that cross rows,
#: then on the one along the row. Floors and roads change disparity fast from row to row, but
#: little can along a row and stay matchable. Like the matcher's other constants, tuned on the
#: network's training scenes and on pairs made from its training pictures.
STEP_PENALTIES = (35, 18, 35, 300)
JUMP_PENALTY = 2600
#: The change of colour that halves each. Surfaces mostly end at edges, but slope anywhere.
STEP_CONTRAST, JUMP_CONTRAST = 10, 4
#: Penalties that ignore the picture are those for this change of colour.
FIXED_CONTRAST = 4
#: Above any path's cost, and far enough from the end of int16 to add a penalty.
BARRIER = 16_000


def penalty_table(adaptive: bool, gain: float = 1) -> np.ndarray:
    """`(4, 256, 2)` int16: the penalties for a step and a jump, by path and change of colour.

    `gain` is how much more than usual a change of colour means in this picture.
    """
    contrast = np.arange(256) if adaptive else np.full(256, FIXED_CONTRAST)
    step = np.array(STEP_PENALTIES)[:, None] / (1 + contrast / STEP_CONTRAST)
    jump = step + JUMP_PENALTY / (1 + contrast * (gain if adaptive else 1) / JUMP_CONTRAST)
    return np.dstack([step, jump]).astype(np.int16)


def aggregate(
    costs: np.ndarray, rgb: np.ndarray, penalties: np.ndarray, empty: Allocator = np.empty
) -> np.ndarray:
    """The sum over eight directions of the cheapest path to each pixel and level, as int16.

    The levels are whole lanes, as `cost_volume` gives them.
    """
    _, width, levels = costs.shape
    if levels % LANES:
        raise ValueError("the levels are not whole lanes")
    totals = empty(costs.shape, np.int16)
    for direction in (1, -1):
        # Two rows of four paths, with a column on each side from which paths start afresh.
        paths = np.zeros((2, width + 2, 4, levels + 2), np.int16)
        paths[..., 0] = paths[..., -1] = BARRIER
        least = np.zeros(paths.shape[:3], np.int16)
        _sweep(costs, _contrasts(rgb, direction), penalties, direction, paths, least, totals)
    return totals


def _contrasts(rgb: np.ndarray, direction: int) -> np.ndarray:
    """`(4, height, width)`: the greatest change of a channel, from each path's pixel before."""
    height, width = rgb.shape[:2]
    padded = [cv2.copyMakeBorder(c, 1, 1, 1, 1, cv2.BORDER_REPLICATE) for c in cv2.split(rgb)]
    origins = [(1 - direction, x) for x in range(3)] + [(1, 1 - direction)]
    changes = [
        [cv2.absdiff(c[1:-1, 1:-1], c[y : y + height, x : x + width]) for c in padded]
        for y, x in origins
    ]
    return np.max(changes, axis=1)


@kernel
def _sweep(
    costs: np.ndarray,
    contrasts: np.ndarray,
    penalties: np.ndarray,
    direction: int,
    paths: np.ndarray,
    least: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the four paths that arrive from the pixels before, in reading order or its reverse."""
    height, width, levels = costs.shape

    def start(path: int, y: int, x: int, from_y: int, from_x: int) -> Any:
        """Where the path's costs are and go, their least, and the prices of a step and a jump."""
        before = (((from_y & 1) * (width + 2) + from_x + 1) * 4 + path) * (levels + 2)
        after = (((y & 1) * (width + 2) + x + 1) * 4 + path) * (levels + 2) + 1
        floor, contrast = least[from_y & 1, from_x + 1, path], contrasts[path, y, x]
        step, jump = penalties[path, contrast, 0], floor + penalties[path, contrast, 1]
        return before, after, repeat(floor), repeat(step), repeat(jump)

    def advance(path: Any, level: int, cost: Any) -> Any:
        before, after, floor, step, jump = path
        stepped = min(load(paths, before + level), load(paths, before + level + 2)) + step
        value = min(min(load(paths, before + level + 1), jump), stepped) - floor + cost
        store(paths, after + level, value)
        return value

    for row in range(height):
        y = row if direction > 0 else height - 1 - row
        for column in range(width):
            x = column if direction > 0 else width - 1 - column
            a, b = start(0, y, x, y - direction, x - 1), start(1, y, x, y - direction, x)
            c, d = start(2, y, x, y - direction, x + 1), start(3, y, x, y, x - direction)
            least_a = least_b = least_c = least_d = repeat(BARRIER)
            pixel = (y * width + x) * levels
            for step in range(0, levels, LANES):
                # Memory is read in one direction throughout, which the processor foresees.
                level = step if direction > 0 else levels - LANES - step
                cost = load(costs, pixel + level)
                along_a, along_b = advance(a, level, cost), advance(b, level, cost)
                along_c, along_d = advance(c, level, cost), advance(d, level, cost)
                least_a, least_b = min(least_a, along_a), min(least_b, along_b)
                least_c, least_d = min(least_c, along_c), min(least_d, along_d)
                total = along_a + along_b + along_c + along_d
                if direction < 0:
                    total = total + load(totals, pixel + level)
                store(totals, pixel + level, total)
            for path, values in enumerate((least_a, least_b, least_c, least_d)):
                least[y & 1, x + 1, path] = lowest(values)
