"""The centring, scale and axes that make one family's vectors comparable by cosine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

#: How vectors are made comparable: a histogram is square-rooted, measures in unlike units are
#: standardised one by one, and a network's embedding is taken as it is. Bits need no space.
Values = Literal["histogram", "measures", "embedding", "bits"]

# More axes than these take room and change no ranking.
EMBEDDING_AXES = 256
HANDMADE_AXES = 48
# The mean of this many pictures is half trusted. Centring two pictures on their own mean would
# make them opposites, however alike they are.
HALF_TRUSTED_COUNT = 8
# Added to each variance before whitening, as a share of the mean one, so that noise stays small.
RIDGE = 0.3
# From 0, for none, to 1. More of it helps with fine distinctions, and splits broad classes.
HANDMADE_WHITENING = 0.5
SECTION_WHITENING = 0.15
SMALLEST_DEVIATION = 1e-3
# Fitting within the sample's own span pays once the vectors are this many times as long.
NARROW = 4


@dataclass(frozen=True)
class Space:
    """An affine map to a few axes, followed by scaling to length one."""

    rooted: bool
    centre: np.ndarray
    axes: np.ndarray
    #: The axes fall into this many equal sections. Each is scaled apart, to its share of a cosine.
    shares: tuple[float, ...] = (1.0,)

    @property
    def size(self) -> int:
        return self.axes.shape[1]

    def embed(self, vectors: np.ndarray) -> np.ndarray:
        """Unit rows from raw float32 ones. A row of NaN, which is a missing vector, gives zeros."""
        values = np.sqrt(vectors) if self.rooted else vectors
        embedded = (values - self.centre) @ self.axes
        embedded[np.isnan(values[:, 0])] = 0
        if len(self.shares) == 1:
            return unit_rows(embedded)
        sections = zip(self.sections(embedded), self.shares, strict=True)
        return np.hstack([section * share**0.5 for section, share in sections])

    def sections(self, embedded: np.ndarray) -> list[np.ndarray]:
        """The unit rows of each section."""
        return [unit_rows(section) for section in np.split(embedded, len(self.shares), axis=1)]


def fit_space(
    vectors: np.ndarray,
    values: Values,
    columns: Sequence[int] | None = None,
    most_axes: int | None = None,
    embedding_whitening: float = 0,
) -> Space:
    """Fit to `(pictures, size)` raw vectors, or to some of their columns.

    Hand-made families are half-whitened, as a few directions would drown the others. A network's
    embedding is hardly, if at all: its strongest directions are its most informative ones.
    """
    if columns is not None:
        narrow = fit_space(vectors[:, list(columns)], values, None, most_axes, embedding_whitening)
        widen = np.eye(vectors.shape[1], dtype=np.float32)[:, list(columns)]
        return Space(narrow.rooted, widen @ narrow.centre, widen @ narrow.axes)
    centred, centre, scale = standardise(vectors, values)
    kept = most_axes or _usual_axes(values)
    variances, axes = _principal_axes(centred, centre, kept)
    if whitening := embedding_whitening if values == "embedding" else HANDMADE_WHITENING:
        ridge = RIDGE * variances.sum() / len(centre)
        axes *= (np.maximum(variances, 0) + ridge + 1e-12) ** (-whitening / 2)
    axes = np.ascontiguousarray(axes[:, ::-1][:, :kept]) * scale[:, None]
    return Space(values == "histogram", centre, axes)


def _principal_axes(
    centred: np.ndarray, centre: np.ndarray, least: int
) -> tuple[np.ndarray, np.ndarray]:
    """The variances in rising order, and the axes as columns: at least so many, if there are."""
    count, size = centred.shape
    if max(count, least) * NARROW > size:
        return np.linalg.eigh(centred.T @ centred / count)
    # A small sample spans few directions, so the work is done in those. If they are too few, the
    # columns that it uses most make up the number, as a new picture is likeliest to differ there.
    spare = np.argsort(-np.abs(centre), kind="stable")[: max(least - count, 0)]
    basis = np.linalg.qr(np.hstack([centred.T, np.arange(size)[:, None] == spare]))[0]
    narrow = centred @ basis
    variances, axes = np.linalg.eigh(narrow.T @ narrow / count)
    return variances, basis @ axes


def fit_sections(
    vectors: np.ndarray, values: Values, shares: tuple[float, ...], most_axes: int | None = None
) -> Space:
    """Fit to vectors that are several of equal length, end to end. No axis mixes two of them."""
    count = len(shares)
    each = max((most_axes or _usual_axes(values)) // count, 1)
    spaces = [
        fit_space(own, values, None, each, SECTION_WHITENING)
        for own in np.split(vectors, count, axis=1)
    ]
    axes = np.block([[a.axes * (a is b) for b in spaces] for a in spaces])
    return Space(spaces[0].rooted, np.concatenate([s.centre for s in spaces]), axes, shares)


def _usual_axes(values: Values) -> int:
    return EMBEDDING_AXES if values == "embedding" else HANDMADE_AXES


def standardise(vectors: np.ndarray, values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows as they are compared, and the centre and scale that made them so."""
    sample = np.sqrt(vectors) if values == "histogram" else vectors
    count = len(sample)
    centre = sample.mean(axis=0) * count**2 / (count**2 + HALF_TRUSTED_COUNT**2)
    centred = sample - centre
    scale = np.ones_like(centre)
    if values == "measures":
        scale /= np.maximum(np.sqrt((centred**2).mean(axis=0)), SMALLEST_DEVIATION)
        centred *= scale
    return centred, centre, scale


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Each row at length one; a row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return rows / np.maximum(lengths, 1e-12)[:, None]
