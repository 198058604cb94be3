"""Resize a picture in the way that a given copy of it was most likely made."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from typing import Any

import cv2
import numpy as np
from PIL import Image

from cbir.curation.duplicates.quantisation import unexplained
from cbir.images.limits import Size

Resize = Callable[[np.ndarray, Size], np.ndarray]

#: An enlarged copy may have been reduced by about one of these factors first.
REDUCTIONS = (1, 1.5, 2, 3, 4, 5, 6, 8)
#: An enlargement that keeps this share of the fine detail came by no smaller size.
SHARP_SHARE = 0.65
#: Any enlargement differs from a plain one by less than this share of its detail.
ENLARGED_SHARE = 0.08
#: Sharpness is fitted on about this many pixels.
FITTED_PIXELS = 60_000
#: A filter that leaves less than this unexplained in the mean block may be the one that was used.
EXACT_MISFIT = 0.03


def _pillow(method: Image.Resampling, pixels: np.ndarray, size: Size) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize(size, method))


def _opencv(method: int, pixels: np.ndarray, size: Size) -> np.ndarray:
    return cv2.resize(pixels, size, interpolation=method)


def _whole_cells(pixels: np.ndarray, size: Size) -> np.ndarray:
    """As a JPEG decoder reduces: by a whole factor, with what is left over in the last cell."""
    factor = max(round(pixels.shape[1] / size[0]), 1)
    reduced = Image.fromarray(pixels).reduce(factor)
    return np.asarray(reduced if reduced.size == size else reduced.resize(size))


def _in_two_steps(pixels: np.ndarray, size: Size) -> np.ndarray:
    """As thumbnails are made."""
    return np.asarray(Image.fromarray(pixels).resize(size, reducing_gap=2))


_BICUBIC, _LANCZOS, _BILINEAR, _BOX, _HAMMING, _NEAREST = (
    partial(_pillow, Image.Resampling[name])
    for name in ("BICUBIC", "LANCZOS", "BILINEAR", "BOX", "HAMMING", "NEAREST")
)
_AREA, _TWO_POINT, _FOUR_POINT, _FLOOR = (
    partial(_opencv, method)
    for method in (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST)
)
#: The filters of most programs are among these, or between them and a little sharper or softer.
_REDUCERS: tuple[Resize, ...] = (
    *(_BICUBIC, _LANCZOS, _whole_cells, _AREA, _BILINEAR, _TWO_POINT, _in_two_steps),
    *(_BOX, _HAMMING, _FOUR_POINT, _NEAREST, _FLOOR),
)
_ENLARGERS: tuple[Resize, ...] = (_BICUBIC, _LANCZOS, _TWO_POINT, _FOUR_POINT, _BILINEAR, _NEAREST)


def resizings(
    source: np.ndarray, luma: np.ndarray, steps: np.ndarray | None, *, search: bool
) -> Iterator[np.ndarray]:
    """The source, `(height, width, channels)` uint8, at the size of the copy with this luma.

    First by each filter that may be the very one that was used. The last is the closest.
    Only choices for the whole picture are fitted. `steps` are the copy's quantisation steps, if
    known. With `search`, an enlargement may have started from a smaller size than the source's.
    """
    size, grey = (luma.shape[1], len(luma)), _grey(source)
    pixels = source if source.shape[2] == 3 else grey
    spread, filters = 1.0, _REDUCERS
    if size[0] > source.shape[1] and size[1] > len(source):
        if not search and not _may_be_enlarged(grey, luma, steps):
            yield np.atleast_3d(_TWO_POINT(pixels, size))
            return
        if search and (detour := _detour(grey, luma)):
            grey, pixels = detour(grey), detour(pixels)
        spread, filters = size[0] / grey.shape[1], _ENLARGERS

    def misfit(tried: np.ndarray) -> float:
        """Unlike the plain difference, it favours no softer filter for a compressed copy."""
        return float(unexplained(tried, luma, steps).excess.mean())

    misfits = {}
    for resize in filters:
        misfits[resize] = misfit(resize(grey, size))
        if misfits[resize] < EXACT_MISFIT:
            yield np.atleast_3d(resize(pixels, size))
    yield (resized := np.atleast_3d(min(misfits, key=misfits.__getitem__)(pixels, size)))
    if (plain := misfit(_grey(resized))) > 0:
        adjusted = _adjusted(resized, luma, spread)
        if misfit(_grey(adjusted)) < plain:
            yield adjusted


def _may_be_enlarged(grey: np.ndarray, luma: np.ndarray, steps: np.ndarray | None) -> bool:
    """A quick look, as the larger of two is nearly always the original."""
    tried = (
        unexplained(resize(grey, luma.shape[::-1]), luma, steps) for resize in (_FOUR_POINT, _FLOOR)
    )
    return any(excess.mean() < ENLARGED_SHARE * detail.mean() + 1 for excess, detail, _ in tried)


def _grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0]


def _closest(choices: Iterable[Any], make: Callable[[Any], np.ndarray], target: np.ndarray) -> Any:
    return min(choices, key=lambda choice: cv2.norm(make(choice), target, cv2.NORM_L2SQR))


def _detour(grey: np.ndarray, enlarged: np.ndarray) -> Callable[[np.ndarray], np.ndarray] | None:
    """The reduction that came before the enlargement, if one explains it better than none."""
    height, width = grey.shape
    target = _BICUBIC(enlarged, (width, height))

    kept, known = (cv2.norm(cv2.Laplacian(view, cv2.CV_16S)) for view in (target, grey))
    if kept > SHARP_SHARE * known:
        return None

    def reduce(route: tuple[float, Resize], pixels: np.ndarray) -> np.ndarray:
        factor, resize = route
        whole = math.ceil if resize is _whole_cells else round
        return resize(pixels, (max(whole(width / factor), 1), max(whole(height / factor), 1)))

    def closest(factors: Iterable[float], filters: Iterable[Resize]) -> tuple[float, Resize]:
        routes = product(factors, filters)
        return _closest(routes, lambda r: _BICUBIC(reduce(r, grey), (width, height)), target)

    factor = closest(REDUCTIONS, (_BICUBIC, _whole_cells))[0]
    if factor == 1:
        return None
    near = closest(factor * 1.035 ** np.arange(-5, 6), [_BICUBIC])[0]
    return partial(reduce, closest({factor, near}, _REDUCERS))


def _adjusted(pixels: np.ndarray, target: np.ndarray, spread: float) -> np.ndarray:
    """Fit the sharpness, and a shift and stretch of less than a pixel, to the target."""
    height, width = target.shape

    def terms(values: np.ndarray) -> Iterator[np.ndarray]:
        for sigma in (0.7, 1.4):
            yield cv2.GaussianBlur(values, (0, 0), sigma * spread) - values
        for order, shape in (((1, 0), (1, width)), ((0, 1), (height, 1))):
            slope = cv2.Sobel(values, -1, *order, ksize=1, scale=0.5)
            ramp = np.linspace(0, 1, max(shape), dtype=np.float32)
            yield slope
            yield slope * ramp.reshape(shape + (1,) * (values.ndim - 2))

    grey = _grey(pixels).astype(np.float32)
    stride = grey.size // FITTED_PIXELS | 1
    table = np.stack([term.ravel()[::stride].copy() for term in terms(grey)])
    error = target.ravel()[::stride] - grey.ravel()[::stride]
    amounts = np.linalg.solve(table @ table.T + np.eye(len(table)), table @ error)
    result = pixels.astype(np.float32).squeeze(axis=2 if pixels.shape[2] == 1 else ())
    for amount, term in zip(amounts, terms(result.copy()), strict=True):
        result += np.float32(amount) * term
    return np.atleast_3d(np.rint(result.clip(0, 255)).astype(np.uint8))
