"""Semi-global aggregation (Hirschmüller, 2008) with penalties that adapt to the texture."""

import numpy as np

from cbir.compiled import kernel

#: For a step of one level and for a jump, where the colour does not change. Like the matcher's
#: other constants, tuned on the network's training scenes, clean and degraded.
STEP_PENALTY, JUMP_PENALTY = 35, 1400
#: The change of colour that halves each. Surfaces mostly end at edges, but slope anywhere.
STEP_CONTRAST, JUMP_CONTRAST = 30, 8
#: For penalties that ignore the picture, tuned on the same scenes.
FIXED_PENALTIES = (30, 900)
#: Above any path's cost, and far enough from the end of int16 to add a penalty.
BARRIER = 16_000


def penalty_table(adaptive: bool) -> np.ndarray:
    """`(256, 2)` int16: the penalties for a step and a jump, by the change of colour."""
    if not adaptive:
        return np.tile(np.array(FIXED_PENALTIES, np.int16), (256, 1))
    contrast = np.arange(256)
    step = STEP_PENALTY / (1 + contrast / STEP_CONTRAST)
    jump = step + (JUMP_PENALTY - STEP_PENALTY) / (1 + contrast / JUMP_CONTRAST)
    return np.column_stack([step, jump]).astype(np.int16)


def aggregate(costs: np.ndarray, rgb: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The sum over eight directions of the cheapest path to each pixel and level, as int16."""
    _, width, levels = costs.shape
    totals = np.zeros(costs.shape, np.int16)
    for direction in (1, -1):
        # Two rows of four paths, with a column on each side from which paths start afresh.
        paths = np.zeros((2, width + 2, 4, levels + 2), np.int16)
        paths[..., 0] = paths[..., -1] = BARRIER
        least = np.zeros(paths.shape[:3], np.int16)
        _sweep(costs, np.ascontiguousarray(rgb), penalties, direction, paths, least, totals)
    return totals


@kernel
def _sweep(
    costs: np.ndarray,
    rgb: np.ndarray,
    penalties: np.ndarray,
    direction: int,
    paths: np.ndarray,
    least: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Add the four paths that arrive from the pixels before, in reading order or its reverse."""
    height, width, levels = costs.shape
    for row in range(height):
        y = row if direction > 0 else height - 1 - row
        for column in range(width):
            x = column if direction > 0 else width - 1 - column
            for path in range(4):
                from_y = y if path == 3 else y - direction
                from_x = x - direction if path == 3 else x + path - 1
                near_y, near_x = min(max(from_y, 0), height - 1), min(max(from_x, 0), width - 1)
                contrast = np.int64(0)
                for channel in range(3):
                    change = np.int64(rgb[y, x, channel]) - np.int64(rgb[near_y, near_x, channel])
                    contrast = max(contrast, abs(change))
                before, after = paths[from_y & 1, from_x + 1, path], paths[y & 1, x + 1, path]
                floor = least[from_y & 1, from_x + 1, path]
                step, jump = penalties[contrast, 0], np.int16(floor + penalties[contrast, 1])
                lowest = np.int16(BARRIER)
                # Numba widens every sum; the casts keep the vectors' lanes at 16 bits.
                for k in range(levels):
                    stepped = np.int16(min(before[k], before[k + 2]) + step)
                    best = min(min(before[k + 1], jump), stepped)
                    value = np.int16(best - floor + costs[y, x, k])
                    after[k + 1] = value
                    totals[y, x, k] += value
                    lowest = min(lowest, value)
                least[y & 1, x + 1, path] = lowest
