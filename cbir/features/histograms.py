"""Colour histograms (Swain and Ballard, 1991).

Bins are soft, so that a small change of light moves a histogram only a little.
"""

from cbir.features.palettes import HSV, LAB, LUV
from cbir.features.registry import Vector, family
from cbir.images.picture import Picture


@family(
    "hsv_histogram",
    kind="colour",
    size=HSV.size,
    values="histogram",
    profiles=("default", "classic", "fast"),
)
def hsv_histogram(picture: Picture) -> Vector:
    """How much there is of each colour, by hue, saturation and value.

    Shares that sum to 1: five greys from black to white, then 12 hues x 3 saturations x 4 values.
    """
    return HSV.histogram(picture.standard())


@family("luv_histogram", kind="colour", size=LUV.size, values="histogram")
def luv_histogram(picture: Picture) -> Vector:
    """How much there is of each colour, in CIE L*u*v*.

    Shares that sum to 1, over a grid of 4 x 6 x 6.
    """
    return LUV.histogram(picture.standard())


@family("lab_histogram", kind="colour", size=LAB.size, values="histogram")
def lab_histogram(picture: Picture) -> Vector:
    """How much there is of each colour, in CIE L*a*b*.

    Shares that sum to 1, over a grid of 4 x 6 x 6.
    """
    return LAB.histogram(picture.standard())
