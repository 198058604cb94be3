"""Spatial pyramids of visual words (Lazebnik, Schmid and Ponce, 2006)."""

import hashlib
from dataclasses import replace
from functools import cache, wraps
from importlib.resources import files

import numpy as np

from cbir.features.dense_sift import GRID_SIDE, dense_sift
from cbir.features.registry import Family, Vector, families, family
from cbir.features.vocabulary import PAIRS, Vocabulary
from cbir.images.picture import Picture
from cbir.learning.pyramid_map import BATCH, cell_counts

#: Change it with the descriptors, or with data/vocabulary.npz.
VERSION = "3"
# For their number of columns, bands told scenes apart better than 2 x 2 cells did.
BANDS = 3


@cache
def shipped_vocabulary() -> Vocabulary:
    return Vocabulary.from_bytes((files("cbir.data") / "vocabulary.npz").read_bytes())


def histograms(grids: np.ndarray) -> np.ndarray:
    """Rows that sum to 1: the words of the whole picture, then of its top, middle and bottom."""
    table = np.empty((len(grids), 1 + BANDS, PAIRS), np.float32)
    for start in range(0, len(grids), BATCH):
        batch = slice(start, start + BATCH)
        bands = cell_counts(grids[batch], PAIRS, BANDS, 1)
        table[batch, 0], table[batch, 1:] = bands.sum(axis=1), bands
    table /= 2 * grids.shape[1]
    return table.reshape(len(grids), (1 + BANDS) * PAIRS)


def _prepare() -> None:
    shipped_vocabulary()


@family(
    "spm",
    kind="layout",
    size=GRID_SIDE**2,
    values="histogram",
    version=VERSION,
    prepare=_prepare,
    dtype="<u2",
    expand=histograms,
)
def spm(picture: Picture) -> Vector:
    """Visual words from dense SIFT, counted over the cells of a spatial pyramid."""
    return shipped_vocabulary().words(dense_sift(picture))


def with_vocabulary(content: bytes) -> Family:
    """The `spm` family with the words of a file that `cbir learn vocabulary` wrote."""
    vocabulary = Vocabulary.from_bytes(content)

    @wraps(spm)
    def extract(picture: Picture) -> Vector:
        return vocabulary.words(dense_sift(picture))

    version = f"{VERSION}-{hashlib.sha256(content).hexdigest()[:16]}"
    return replace(families()["spm"], version=version, extract=extract, prepare=lambda: None)
