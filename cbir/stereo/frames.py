"""The two pictures of a pair, and what their files say about the camera."""

import math
from dataclasses import dataclass

import numpy as np

from cbir.images import Picture, decode, open_picture
from cbir.images.limits import MAX_SIDE_PX, MAX_STEREO_PIXELS
from cbir.images.metadata import Metadata, read_metadata
from cbir.matching.flight_pairs import ground_positions
from cbir.matching.two_views import Source, read_source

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
    if isinstance(source, Picture | np.ndarray):
        # A new picture, so that matches come in these pixels even if the caller reduced them.
        return Frame(Picture(read_source(source, MAX_SIDE_PX).rgb), Metadata())
    with open_picture(source) as file:
        return Frame(decode(file, most_pixels=MAX_STEREO_PIXELS), read_metadata(file))


def gps_baseline_m(left: Frame, right: Frame) -> float | None:
    """`None` without two fixes far enough apart."""
    a, b = left.metadata, right.metadata
    climb = 0.0 if a.altitude_m is None or b.altitude_m is None else b.altitude_m - a.altitude_m
    distance = math.hypot(*np.diff(ground_positions([a, b]), axis=0)[0], climb)
    return distance if distance >= LEAST_GPS_BASELINE_M else None
