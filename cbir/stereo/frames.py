"""The two pictures of a pair, and what their files say about the camera."""

import math
from dataclasses import dataclass

import numpy as np

from cbir.images import Picture, open_picture
from cbir.images.metadata import Metadata, read_metadata
from cbir.matching.flight_pairs import ground_positions
from cbir.matching.two_views import Source, read_source

#: No picture that can be decoded is longer, so none is reduced.
FULL_SIZE_PX = 2**31 - 1
#: Between fixes nearer than this, the receiver's drift is as large as the distance.
LEAST_GPS_BASELINE_M = 2.0


@dataclass(frozen=True)
class Frame:
    picture: Picture
    metadata: Metadata

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.width, self.picture.height


def read_frame(source: Source) -> Frame:
    # A new picture, so that matches come in these pixels even if the caller reduced them.
    picture = Picture(read_source(source, FULL_SIZE_PX).rgb)
    if isinstance(source, Picture | np.ndarray):
        return Frame(picture, Metadata())
    with open_picture(source) as file:
        return Frame(picture, read_metadata(file))


def gps_baseline_m(left: Frame, right: Frame) -> float | None:
    """`None` without two fixes far enough apart."""
    a, b = left.metadata, right.metadata
    climb = 0.0 if a.altitude_m is None or b.altitude_m is None else b.altitude_m - a.altitude_m
    distance = math.hypot(*np.diff(ground_positions([a, b]), axis=0)[0], climb)
    return distance if distance >= LEAST_GPS_BASELINE_M else None
