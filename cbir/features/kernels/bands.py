"""The magnitudes of Gabor bands. Their inverse transforms are so small that products beat FFTs."""

import numpy as np

from cbir._util.kernels import kernel
from cbir._util.lanes import FLOAT_LANES, load, store
from cbir._util.pixel_lanes import ROWS, element, multiply, root


@kernel
def magnitudes(
    spectrum: np.ndarray,
    windows: np.ndarray,
    gains: np.ndarray,
    across: np.ndarray,
    down: np.ndarray,
) -> np.ndarray:
    """The mean and deviation in each window, `(2, windows)`.

    `across` takes a row of complex pairs to its real parts and then its imaginary ones, and `down`
    takes such rows to others.
    """
    count, rows, columns = windows.shape
    width, whole_rows = across.shape[1] // 2, -(-rows // ROWS) * ROWS
    band = np.zeros((whole_rows, 2 * columns), np.float32)
    half, whole = (
        np.empty((whole_rows, 2 * width), np.float32),
        np.empty((len(down), width), np.float32),
    )
    parts, line = half.reshape(-1, width)[: 2 * rows], np.empty(width, np.float32)
    statistics = np.empty((2, count))
    for n in range(count):
        for y in range(rows):
            for x in range(columns):
                at, gain = 2 * windows[n, y, x], gains[n, y, x]
                band[y, 2 * x] = element(spectrum, at) * gain
                band[y, 2 * x + 1] = element(spectrum, at + 1) * gain
        multiply(band, across, half)
        multiply(down, parts, whole)
        total = squares = 0.0
        for y in range(rows):
            for x in range(0, width, FLOAT_LANES):
                real, imaginary = (
                    load(whole, 2 * y * width + x),
                    load(whole, (2 * y + 1) * width + x),
                )
                store(line, x, root(real * real + imaginary * imaginary))
            for x in range(width):  # The padding is zero.
                total += line[x]
                squares += np.float64(line[x]) ** 2
        statistics[0, n] = mean = total / (rows * columns)
        statistics[1, n] = np.sqrt(max(squares / (rows * columns) - mean * mean, 0))
    return statistics
