"""How the colour families divide HSV, Luv and Lab into bins."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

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
        #: Each bin's share of a pixel at each step, `(bins, steps)`.
        self.shares = np.maximum(0, 1 - distance).astype(np.float32)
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
        self._steps = np.dstack([axis.steps for axis in axes])
        offsets = [axis.nearest * math.prod(shape[i + 1 :]) for i, axis in enumerate(axes)]
        self._offsets = np.dstack(offsets).astype(np.uint8)
        self._labels = np.resize(self._bin_of_cell, 256).astype(np.uint8)

    def labels(self, picture: Picture) -> np.ndarray:
        """The nearest bin of each pixel, `(height, width)` uint8."""
        cells = cv2.transform(cv2.LUT(self.space(picture), self._offsets), np.ones((1, 3)))
        return cv2.LUT(cells, self._labels)

    def histogram(self, picture: Picture) -> np.ndarray:
        """Shares of the picture, `(size,)`, with each pixel divided among the bins around it."""
        first, second, third = (axis.shares for axis in self.axes)
        shape = [axis.shares.shape[1] for axis in self.axes]
        ranges = [end for length in shape for end in (0, length)]
        steps = cv2.LUT(self.space(picture), self._steps)
        counts = cv2.calcHist([steps], [0, 1, 2], None, shape, ranges)
        cells = first @ (second @ counts @ third.T).reshape(shape[0], -1)
        return np.bincount(self._bin_of_cell, cells.ravel()) / (picture.width * picture.height)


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
