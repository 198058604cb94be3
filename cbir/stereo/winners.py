"""Each pixel's cheapest level, to a fraction of a pixel, and how clearly it wins."""

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import LANES, load, lowest, repeat, where_less

#: Levels this near the winner are the same surface, not rivals.
SAME_SURFACE = 2


def choose(totals: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The level and its lead over the best rival, from 0 to 1, both `(height, width)` float32."""
    if totals.shape[2] % LANES:
        raise ValueError("the levels are not whole lanes")
    level, lead = np.empty((2, *totals.shape[:2]), np.float32)
    _choose(totals, costs, level, lead)
    return level, lead


@kernel
def _choose(totals: np.ndarray, costs: np.ndarray, level: np.ndarray, lead: np.ndarray) -> None:
    height, width, levels = totals.shape
    numbers, most = np.arange(levels).astype(np.int16), repeat(2**15 - 1)
    for y in range(height):
        for x in range(width):
            pixel, bests, winners, rivals = (y * width + x) * levels, most, most, most
            for k in range(0, levels, LANES):
                values = load(totals, pixel + k)
                winners = where_less(values, bests, load(numbers, k), winners)
                bests = min(bests, values)
            best = lowest(bests)
            winner = np.int64(lowest(where_less(repeat(best), bests, most, winners)))
            for k in range(0, levels, LANES):
                apart = load(numbers, k) - repeat(winner)
                apart, values = max(apart, repeat(0) - apart), load(totals, pixel + k)
                rivals = min(rivals, where_less(repeat(SAME_SURFACE), apart, values, most))
            rival = lowest(rivals)
            lead[y, x] = (rival - best) / (rival + 1)
            level[y, x] = winner
            if not 0 < winner < levels - 1:
                continue
            # The parabola goes through raw costs: penalties would pull it to whole pixels.
            below = above = 0.0
            for near_y in range(y - 2 if y > 1 else y, min(y + 3, height), 2):
                for near_x in range(x - 2 if x > 1 else x, min(x + 3, width), 2):
                    centre = float(costs[near_y, near_x, winner])
                    below += costs[near_y, near_x, winner - 1] - centre
                    above += costs[near_y, near_x, winner + 1] - centre
            if below + above > 0:
                level[y, x] += min(max((below - above) / (2 * (below + above)), -0.6), 0.6)
