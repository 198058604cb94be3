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


def _hsv() -> Palette:
    hue = Axis(np.arange(12) * 256 / 12, circular=True)
    saturation = Axis((10, 60, 130, 220))
    value = Axis((20, 70, 130, 185, 235))
    shape = (hue.size, saturation.size, value.size)
    cells = np.arange(math.prod(shape)).reshape(shape)
    # Hue is noise in greys, and so is saturation near black: these are binned by value alone.
    cells[:, 0, :] = np.arange(value.size)
    cells[:, :, 0] = 0
    return Palette(Picture.hsv, (hue, saturation, value), np.unique(cells, return_inverse=True)[1])


#: Centres in CIE units. Grey is a centre, and the others crowd round it as real colours do.
LIGHTNESS = np.array([10, 37, 63, 90])
RED_GREEN = np.array([-30, -10, 0, 10, 25, 55])
YELLOW_BLUE = np.array([-35, -12, 0, 12, 30, 60])
#: u* and v* run about this much further than a* and b* for the same colours.
LUV_STRETCH = 1.3

HSV = _hsv()
LUV = Palette(
    Picture.luv,
    (
        Axis(LIGHTNESS * 255 / 100),
        Axis((RED_GREEN * LUV_STRETCH + 134) * 255 / 354),
        Axis((YELLOW_BLUE * LUV_STRETCH + 140) * 255 / 262),
    ),
)
LAB = Palette(
    Picture.lab, (Axis(LIGHTNESS * 255 / 100), Axis(RED_GREEN + 128), Axis(YELLOW_BLUE + 128))
)
