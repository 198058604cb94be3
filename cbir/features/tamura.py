"""Texture as people describe it (Tamura, Mori and Yamawaki, 1978)."""

import cv2
import numpy as np

from cbir._util.arrays import mean_and_deviation
from cbir._util.kernels import kernel
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture

#: Coarseness tries windows of 1, 2, 4, 8 and 16 px; larger ones see layout, not texture.
WINDOWS = 5
#: The paper's: a larger window wins if it shows at least this share of the best difference.
LARGER_WINDOW_SHARE = 0.9
#: The paper's bins over half a turn, its edge threshold in grey levels per pixel, and the distance
#: along an edge at which line-likeness compares directions.
DIRECTIONS = 16
EDGE_THRESHOLD = 3.0
LINE_STEP_PX = 4
#: Regularity compares the measures over this many tiles each way.
TILES = 4
#: The first shows one direction, the second a grid, and the next two how sharp their peaks are.
HARMONICS = 4

_ANGLES = np.arange(DIRECTIONS) * np.pi / DIRECTIONS
_TURNS = np.abs((_ANGLES[:, None] - _ANGLES + np.pi / 2) % np.pi - np.pi / 2)
_SPREAD = _TURNS**2 / np.mean(_TURNS**2)
_AGREEMENT = np.cos(2 * _TURNS)
_STEPS = np.rint(LINE_STEP_PX * np.c_[np.cos(_ANGLES), -np.sin(_ANGLES)]).astype(np.int64)
_STEPS = np.vstack([_STEPS, (0, 0)])  # For a pixel that is no edge.
_WAVES = np.exp(2j * np.outer(np.arange(1, HARMONICS + 1), _ANGLES))
_MARGIN_PX = 2 ** (WINDOWS - 1)


@kernel
def _best_windows(integral: np.ndarray) -> np.ndarray:
    """`best_windows` from the integral image of a padded picture."""
    height, width = integral.shape[0] - 1 - 2 * _MARGIN_PX, integral.shape[1] - 1 - 2 * _MARGIN_PX
    best = np.zeros((height, width), np.uint8)
    strongest = np.empty(width, np.float32)
    for y in range(height):
        strongest[:] = 0
        for k in range(WINDOWS):
            side = 1 << k
            row, before, after = y + _MARGIN_PX, side // 2, side - side // 2
            # Corners of the windows left and right of the pixel, then above and below it. They are
            # sliced here because a loop over plain indices is one that Numba vectorises.
            top = integral[row - before, _MARGIN_PX - side :]
            bottom = integral[row + after, _MARGIN_PX - side :]
            top_mid, bottom_mid = top[side:], bottom[side:]
            top_end, bottom_end = top[2 * side :], bottom[2 * side :]
            up = integral[row - side, _MARGIN_PX - before :]
            level = integral[row, _MARGIN_PX - before :]
            down = integral[row + side, _MARGIN_PX - before :]
            up_end, level_end, down_end = up[side:], level[side:], down[side:]
            scale = np.float32(1 / side**2)
            for x in range(width):
                across = bottom[x] - top[x] + bottom_end[x] - top_end[x]
                across -= 2 * (bottom_mid[x] - top_mid[x])
                along = up_end[x] - up[x] + down_end[x] - down[x] - 2 * (level_end[x] - level[x])
                difference = np.float32(max(abs(across), abs(along))) * scale
                strongest[x] = max(strongest[x], difference)
                best[y, x] = k if difference >= LARGER_WINDOW_SHARE * strongest[x] else best[y, x]
    return best


def best_windows(grey: np.ndarray) -> np.ndarray:
    """For each pixel, the k at which the means of the 2**k windows on either side differ most."""
    padded = cv2.copyMakeBorder(grey, *(_MARGIN_PX,) * 4, cv2.BORDER_REFLECT)
    return _best_windows(cv2.integral(padded))


@kernel
def _measures(
    grey: np.ndarray, windows: np.ndarray, magnitude: np.ndarray, angle: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coarseness, contrast, directionality and line-likeness, up to 1, of each tile and lastly of
    the whole; and the squares of the values that close the family's vector.
    """
    height, width = grey.shape
    codes = np.full((height + 2 * LINE_STEP_PX, width + 2 * LINE_STEP_PX), DIRECTIONS, np.uint8)
    for y in range(height):
        row = codes[y + LINE_STEP_PX, LINE_STEP_PX:]
        for x in range(width):
            code = np.int32(angle[y, x] * np.float32(DIRECTIONS / np.pi) + 0.5) % DIRECTIONS
            row[x] = code if magnitude[y, x] >= EDGE_THRESHOLD else DIRECTIONS
    whole = TILES**2
    greys, sizes = np.zeros((whole + 1, 256), np.int32), np.zeros((whole + 1, WINDOWS), np.int32)
    # By a pixel's direction and that of the one further along its edge. The last means no edge.
    pairs = np.zeros((whole + 1, DIRECTIONS + 1, DIRECTIONS + 1), np.int32)
    for y in range(height):
        for column in range(TILES):
            tile = np.uint64(y * TILES // height * TILES + column)
            for x in range(
                np.uint64(column * width // TILES), np.uint64((column + 1) * width // TILES)
            ):
                greys[tile, grey[y, x]] += 1
                sizes[tile, windows[y, x]] += 1
                v, u = y + LINE_STEP_PX, np.int64(x) + LINE_STEP_PX
                code = codes[np.uint64(v), np.uint64(u)]
                along = codes[np.uint64(v + _STEPS[code, 0]), np.uint64(u + _STEPS[code, 1])]
                pairs[tile, code, along] += 1
    measures, directions = np.empty((whole + 1, 4)), np.zeros(DIRECTIONS)
    for n in range(whole + 1):
        share = np.int32(n < whole)  # A tile's counts are added to the whole's.
        area = total = coarseness = variance = fourth = edges = agreement = lines = 0.0
        for k in range(WINDOWS):
            sizes[whole, k] += share * sizes[n, k]
            area += sizes[n, k]
            coarseness += sizes[n, k] * (1 << k) / _MARGIN_PX
        for level in range(256):
            greys[whole, level] += share * greys[n, level]
            total += greys[n, level] * level
        for level in range(256):
            square = ((level * area - total) / (127.5 * area)) ** 2
            variance += greys[n, level] * square / area
            fourth += greys[n, level] * square * square / area
        for i in range(DIRECTIONS):
            directions[i] = 0
            for j in range(DIRECTIONS + 1):
                pairs[whole, i, j] += share * pairs[n, i, j]
                directions[i] += pairs[n, i, j]
            for j in range(DIRECTIONS):
                agreement += pairs[n, i, j] * _AGREEMENT[i, j]
                lines += pairs[n, i, j]
            edges += directions[i]
        least = 1e30
        for i in range(DIRECTIONS):
            moment = 0.0
            for j in range(DIRECTIONS):
                moment += directions[j] * _SPREAD[i, j]
            least = min(least, moment)
        measures[n, 0] = coarseness / area
        # The deviation over the fourth root of the kurtosis.
        measures[n, 1] = variance / max(fourth, 1e-20) ** 0.25
        # One minus the second moment about the main direction, which is 1 for an even histogram.
        measures[n, 2] = (edges - least) / max(edges, 1)
        measures[n, 3] = agreement / max(lines, 1)
    rest = np.empty(WINDOWS + 1 + HARMONICS)
    for k in range(WINDOWS + 1):
        rest[k] = (sizes[whole, k] if k < WINDOWS else edges) / grey.size
    for k in range(HARMONICS):
        wave = 0j
        for i in range(DIRECTIONS):
            wave += directions[i] * _WAVES[k, i]
        rest[WINDOWS + 1 + k] = abs(wave) / max(edges, 1)
    return measures, rest


@family("tamura", kind="texture", size=6 + 2 * 4 + WINDOWS + 1 + HARMONICS, values="measures")
def tamura(picture: Picture) -> Vector:
    """Six perceptual texture measures (Tamura, Mori and Yamawaki, 1978).

    Coarseness, contrast, directionality, line-likeness, regularity and roughness come first. Six
    numbers tell few pictures apart, so what they summarise follows: the mean and deviation of the
    first four over the tiles, then the roots of each window's share of the pixels, of the edges'
    share, and of the direction histogram's harmonics, which do not change when it turns.
    """
    picture = picture.standard()
    measures, rest = _measures(picture.grey(), best_windows(picture.grey()), *picture.gradients())
    whole, (mean, spread) = measures[-1], mean_and_deviation(measures[:-1])
    regularity, roughness = 1 - spread.sum(), whole[0] + whole[1]
    return np.concatenate([whole, [regularity, roughness], mean, spread, np.sqrt(rest)])
