"""Local features, and the detectors and descriptors that make them, by name."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbir.errors import CbirError
from cbir.images.picture import Picture


@dataclass(frozen=True)
class Keypoints:
    """Float32 arrays with a row for each point, in the pixels of the picture they were found in."""

    #: `(n, 2)`. The centre of the top left pixel is (0, 0).
    xy: np.ndarray
    #: The diameter, as OpenCV's SIFT has it: twice the blob's sigma.
    size_px: np.ndarray
    #: Radians, from rightwards towards downwards.
    angle: np.ndarray

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, rows: Any) -> "Keypoints":
        return Keypoints(self.xy[rows], self.size_px[rows], self.angle[rows])


@dataclass(frozen=True)
class Descriptors:
    """A row for each keypoint: uint8 bits for Hamming distance, or float32 for Euclidean."""

    values: np.ndarray
    #: For learned codes, `(n, bits)` float32: how far each bit was from flipping.
    margins: np.ndarray | None = None

    def __getitem__(self, rows: Any) -> "Descriptors":
        return Descriptors(self.values[rows], None if self.margins is None else self.margins[rows])


#: Finds at most this many keypoints, the best first.
Detector = Callable[[Picture, int], Keypoints]
#: Describes every keypoint, whichever detector found it.
Descriptor = Callable[[Picture, Keypoints], Descriptors]

# Each is `module.function` in this package, imported when it is first asked for.
DETECTORS = {
    "hessian": "hessian.detect",
    "harris-laplace": "harris_laplace.detect",
    "harris-laplace-boosted": "harris_laplace.detect_boosted",
    "sift": "opencv.detect_sift",
    "orb": "opencv.detect_orb",
}
DESCRIPTORS = {
    "hsi": "hsi_codes.describe",
    "sift": "opencv.describe_sift",
    "root-sift": "opencv.describe_root_sift",
    "orb": "opencv.describe_orb",
    "w-sift": "opponent.describe_w_sift",
    "rg-sift": "opponent.describe_rg_sift",
}
#: Before any descriptor's name, this runs it on each opponent channel.
OPPONENT_PREFIX = "opponent-"
DEFAULT_DETECTOR = "hessian"
DEFAULT_DESCRIPTOR = "hsi"


def detector(name: str) -> Detector:
    return _load(DETECTORS, name, "detector")


def descriptor(name: str) -> Descriptor:
    grey = _load(DESCRIPTORS, name.removeprefix(OPPONENT_PREFIX), "descriptor")
    if name.startswith(OPPONENT_PREFIX):
        from cbir.matching.opponent import in_opponent_colours

        return in_opponent_colours(grey)
    return grey


def _load(table: dict[str, str], name: str, what: str) -> Any:
    if name not in table:
        raise CbirError(f"There is no {what} {name!r}; choose from {', '.join(table)}.")
    module, function = table[name].split(".")
    return getattr(importlib.import_module(f"cbir.matching.{module}"), function)
