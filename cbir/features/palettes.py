"""How the colour families divide HSV, Luv and Lab into bins."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from cbir._util.kernels import kernel
from cbir.images.picture import Picture, view

#: Places at which a pixel may sit from one bin's centre to the next. Odd, so none is a tie.
STEPS_PER_BIN = 5


class Axis:
    """The bins of one uint8 channel, given by their centres."""

    def __init__(self, centres: Sequence[float] | np.ndarray, circular: bool = False) -> None:
        self.size = len(centres)
        knots = np.append(centres, centres[0] + 256) if circular else np.asarray(centres)
        position = np.interp(np.arange(256), knots, np.arange(len(knots)))
        #: The step of each channel value, `(256,)`.
        self.steps = np.rint(position * STEPS_PER_BIN).astype(np.uint8)
        places = np.arange(int(self.steps.max()) + 1) / STEPS_PER_BIN
        distance = np.abs(places - np.arange(self.size)[:, None])
        if circular:
            distance = np.minimum(distance, self.size - distance)
        #: The nearest bin of each channel value, `(256,)`.
        self.nearest = distance.argmin(axis=0)[self.steps]


class Palette:
    """A grid of at most 256 cells over a colour space, in which several cells may be one bin."""

    def __init__(
        self,
        space: Callable[[Picture], np.ndarray],
        axes: tuple[Axis, Axis, Axis],
        bin_of_cell: np.ndarray | None = None,
    ) -> None:
        self.space = space
        self.axes = axes
        shape = [axis.size for axis in axes]
        cells = np.arange(math.prod(shape))
        self._bin_of_cell = cells if bin_of_cell is None else bin_of_cell.ravel()
        self.size = int(self._bin_of_cell.max()) + 1
        self._sizes = np.array(shape)
        self._steps = np.stack([axis.steps for axis in axes])
        offsets = [axis.nearest * math.prod(shape[i + 1 :]) for i, axis in enumerate(axes)]
        self._offsets = np.array(offsets, np.uint8)

    def labels(self, picture: Picture) -> np.ndarray:
        """The nearest bin of each pixel, `(height, width)` uint8."""
        return _labels(self.space(picture), self._offsets, self._bin_of_cell)

    def histogram(self, picture: Picture) -> np.ndarray:
        """Shares of the picture, `(size,)`, with each pixel divided among the bins around it."""
        shares = np.zeros(self.size)
        _add_shares(self.space(picture), self._steps, self._sizes, self._bin_of_cell, shares)
        return shares


@kernel
def _labels(pixels: np.ndarray, offsets: np.ndarray, bin_of_cell: np.ndarray) -> np.ndarray:
    labels = np.empty(pixels.shape[:2], np.uint8)
    values, flat = pixels.ravel(), labels.ravel()
    for n in range(len(flat)):
        a, b, c = values[3 * n], values[3 * n + 1], values[3 * n + 2]
        flat[n] = bin_of_cell[offsets[0, a] + offsets[1, b] + offsets[2, c]]
    return labels


@kernel
def _add_shares(
    pixels: np.ndarray,
    steps: np.ndarray,
    sizes: np.ndarray,
    bin_of_cell: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Pixels are first counted by their steps, as few distinct ones occur."""
    values, count = pixels.ravel(), pixels.size // 3
    second, third = STEPS_PER_BIN * sizes[1] + 1, STEPS_PER_BIN * sizes[2] + 1
    counts = np.zeros((STEPS_PER_BIN * sizes[0] + 1) * second * third, np.int32)
    seen, distinct = np.empty(count + 1, np.uint32), 0
    for n in range(count):
        a, b, c = steps[0, values[3 * n]], steps[1, values[3 * n + 1]], steps[2, values[3 * n + 2]]
        place = np.uint64((a * second + b) * third + c)
        seen[np.uint64(distinct)] = n
        distinct += counts[place] == 0
        counts[place] += 1
    for n in seen[:distinct]:
        a, b, c = steps[0, values[3 * n]], steps[1, values[3 * n + 1]], steps[2, values[3 * n + 2]]
        share = counts[(a * second + b) * third + c] / (count * STEPS_PER_BIN**3)
        for corner in range(8):
            cell, weight = 0, 1
            for axis in range(3):
                step, is_upper = (a, b, c)[axis], corner >> axis & 1
                number, rest = step // STEPS_PER_BIN + is_upper, step % STEPS_PER_BIN
                cell = cell * sizes[axis] + (
                    number - sizes[axis] if number >= sizes[axis] else number
                )
                weight *= rest if is_upper else STEPS_PER_BIN - rest
            shares[np.uint64(bin_of_cell[np.uint64(cell)])] += share * weight


@view
def colour_bins(picture: Picture, palette: Palette) -> np.ndarray:
    """The bin of each pixel, `(height, width)` uint8 below `palette.size`."""
    return palette.labels(picture)


def _hsv(hues: int, saturations: Sequence[float], values: Sequence[float]) -> Palette:
    hue = Axis(np.arange(hues) * 256 / hues, circular=True)
    saturation, value = Axis(saturations), Axis(values)
    shape = (hue.size, saturation.size, value.size)
    cells = np.arange(math.prod(shape)).reshape(shape)
    # Hue is noise in greys, and so is saturation near black: these are binned by value alone.
    cells[:, 0, :] = np.arange(value.size)
    cells[:, :, 0] = 0
    return Palette(Picture.hsv, (hue, saturation, value), np.unique(cells, return_inverse=True)[1])


def _luv_and_lab(
    lightness: Sequence[float], red_green: Sequence[float], yellow_blue: Sequence[float]
) -> tuple[Palette, Palette]:
    """Like grids over both spaces, from centres in units of L*, a* and b*."""
    light, a, b = Axis(np.array(lightness) * 255 / 100), np.array(red_green), np.array(yellow_blue)
    u, v = (a * LUV_STRETCH + 134) * 255 / 354, (b * LUV_STRETCH + 140) * 255 / 262
    return (
        Palette(Picture.luv, (light, Axis(u), Axis(v))),
        Palette(Picture.lab, (light, Axis(a + 128), Axis(b + 128))),
    )


#: u* and v* run about this much further than a* and b* for the same colours.
LUV_STRETCH = 1.3

# Grey is a centre, and the others crowd round it as real colours do.
HSV = _hsv(12, (10, 60, 130, 220), (20, 70, 130, 185, 235))
LUV, LAB = _luv_and_lab((10, 37, 63, 90), (-30, -10, 0, 10, 25, 55), (-35, -12, 0, 12, 30, 60))

# For families that ask whether neighbours share a bin: fine bins would break up every surface.
COARSE_HSV = _hsv(8, (10, 60, 190), (20, 80, 150, 220))
COARSE_LUV, COARSE_LAB = _luv_and_lab((20, 50, 80), (-12, 0, 12, 40), (-16, 0, 14, 44))
