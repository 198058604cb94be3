"""Tell how two views of one scene differ: by an edit, or as two exposures do."""

from dataclasses import dataclass

import cv2
import numpy as np

from cbir.curation.duplicates import placement as placing
from cbir.curation.duplicates.placement import Views

#: The blurs that may make the sharper view like the other, in pixels.
BLURS_PX = (0.6, 1.0, 1.5, 2.2, 3.2, 4.5)
#: A window is marked if the views differ there by this many grey levels, and by this share of the
#: stronger one's contrast.
MARK_LEVELS, MARK_SHARE = 9.0, 0.65
#: In grey levels: the mean change that counts as toning, and the chroma below which all is grey.
TONE_LEVELS, GREY_CHROMA = 2.0, 1.2
#: Print, a screen or a drawing is exactly flat over this share.
PRINT_FLAT_SHARE = 0.45
#: Beside a border or a screen, this share is of the commonest few colours.
PLAIN_SHARE = 0.5


@dataclass(frozen=True)
class Changes:
    """Each pair of values is for the inner view and the outer one."""

    #: One for a copy, zero for chance. Tone and sharpness do not count.
    agreement: float
    #: The share of the detail that differs altogether, and of that the share in each view.
    marked: float
    marks: tuple[float, float]
    #: In pixels of the views. At most one is above zero.
    blurs_px: tuple[float, float]
    is_grey: tuple[bool, bool]
    is_toned: bool
    #: Whether this is print, a screen or a drawing.
    is_print: bool
    #: Where they differ altogether.
    mask: np.ndarray


def grey(pixels: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def find_changes(seen: Views) -> Changes:
    """The views are RGB."""
    first, second = grey(seen.inner), grey(seen.outer)
    is_print = min(_flat_share(first), _flat_share(second)) > PRINT_FLAT_SHARE
    first, second = _same_tones(first, second)
    first, second, blurs_px = _same_sharpness(first, second)
    both, own, other = placing.correlations(first, second)
    stronger, apart = np.maximum(own, other), own + other - 2 * both
    marked = seen.shared & (apart > MARK_LEVELS**2) & (apart > MARK_SHARE**2 * stronger)
    detailed = max(int((seen.shared & (stronger > placing.NOISE**2)).sum()), 1)
    in_first, in_second = (
        float((marked & (one > 2 * two)).sum() / max(marked.sum(), 1))
        for one, two in ((own, other), (other, own))
    )
    small = [
        cv2.resize(v, (24, 24), interpolation=cv2.INTER_AREA) for v in (seen.inner, seen.outer)
    ]
    colours = [_colourfulness(pixels) for pixels in small]
    return Changes(
        placing.agreement(Views(first, second, seen.shared)),
        float(marked.sum() / detailed),
        (in_first, in_second),
        blurs_px,
        (_is_greyed(*colours), _is_greyed(*colours[::-1])),
        float(np.quantile(cv2.absdiff(*small).max(axis=2), 0.6)) > TONE_LEVELS,
        is_print,
        marked,
    )


def _colourfulness(pixels: np.ndarray) -> float:
    """In grey levels: the chroma that does not follow from the luma, as sepia's does."""
    luma, *chroma = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).reshape(-1, 3).T.astype(float)
    curve, values = np.vander(luma / 255, 3), np.transpose(chroma)
    return float((values - curve @ np.linalg.lstsq(curve, values, rcond=None)[0]).std())


def _is_greyed(own: float, other: float) -> bool:
    return own < GREY_CHROMA and other > 2 * own + 0.5


def _flat_share(pixels: np.ndarray) -> float:
    spread = cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    return float((spread <= 1).mean())


def _same_tones(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One is mapped to the other's levels: whichever way fits, since clipping cannot be undone."""
    soft = [cv2.blur(view, (5, 5))[::2, ::2].ravel() for view in (first, second)]
    ranked = [np.sort(values)[:: len(values) // 500 + 1] for values in soft]

    def curve(source: np.ndarray, target: np.ndarray) -> np.ndarray:
        levels, groups, counts = np.unique(source, return_inverse=True, return_counts=True)
        means = np.bincount(groups, target) / counts
        # Small bright or dark details lie beyond the blurred levels, and keep their distance.
        ends = np.r_[levels[0] - 255.0, levels, levels[-1] + 255.0]
        return np.interp(np.arange(256), ends, np.r_[means[0] - 255, means, means[-1] + 255])

    def mapped(view: np.ndarray, table: np.ndarray) -> np.ndarray:
        return cv2.LUT(view, np.rint(table).clip(0, 255).astype(np.uint8))

    choices = [
        (first, second),
        (mapped(first, curve(*ranked)), second),
        (first, mapped(second, curve(*ranked[::-1]))),
    ]
    return min(
        choices, key=lambda pair: cv2.norm(pair[0], pair[1], cv2.NORM_L1) / (pair[0].std() + 1)
    )


def _same_sharpness(
    first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    def blurred(view: np.ndarray, sigma: float) -> np.ndarray:
        return cv2.GaussianBlur(view, (0, 0), sigma) if sigma else view

    def misfit(sigmas: tuple[float, float]) -> float:
        return cv2.norm(blurred(first, sigmas[0]), blurred(second, sigmas[1]), cv2.NORM_L1)

    is_first_sharper = _roughness(first) > _roughness(second)
    best, least = (0.0, 0.0), misfit((0, 0))
    for sigma in BLURS_PX:
        tried = (sigma, 0.0) if is_first_sharper else (0.0, sigma)
        if (found := misfit(tried)) > 0.98 * least:
            break
        best, least = tried, found
    return blurred(first, best[0]), blurred(second, best[1]), (best[1], best[0])


def _roughness(view: np.ndarray) -> float:
    return cv2.norm(cv2.Laplacian(view, cv2.CV_16S), cv2.NORM_L1)


def sharpness(pixels: np.ndarray) -> float:
    """The strength of a grey view's fine edges beside its coarse ones. Grain has little say."""
    fine = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7)
    fine_power, coarse_power = (
        sum(
            cv2.norm(np.square(cv2.Sobel(v, -1, *order)), cv2.NORM_L2SQR)
            for order in ((0, 1), (1, 0))
        )
        for v in (fine, cv2.GaussianBlur(fine, (0, 0), 3))
    )
    return (fine_power / (coarse_power + 1e-6)) ** 0.25


def own_grain(seen: Views) -> tuple[float, float]:
    """For each grey view, the share of its finest detail in the calm parts that the other lacks.

    Compression takes grain from one side only. Two exposures each have their own.
    """
    first, second = (view.astype(np.float32) for view in (seen.inner, seen.outer))
    coarse = cv2.morphologyEx(cv2.blur(first + second, (7, 7)), cv2.MORPH_GRADIENT, np.ones((7, 7)))
    usable = seen.shared & (np.minimum(first, second) > 0) & (np.maximum(first, second) < 255)
    if usable.sum() < 400:
        return 0, 0
    calm = usable & (coarse <= np.quantile(coarse[usable][::7], 0.3))
    first, second = ((view - cv2.blur(view, (3, 3)))[calm].clip(-6, 6) for view in (first, second))
    both = float(np.mean(first * second))
    powers = (float(np.mean(view * view)) for view in (first, second))
    own_first, own_second = ((power - both - 0.1) / (power + 0.1) for power in powers)
    return own_first, own_second


def is_surround(outer: np.ndarray, placement: np.ndarray, *, needs_step: bool) -> bool:
    """Whether what an RGB picture has around an upright inner one is a border or a screen.

    That is mostly plain, and meets the inner picture in a step. Sky or a studio's backdrop runs
    on into it.
    """
    points = placing.corners(placement)
    low, high = points.min(axis=0), points.max(axis=0)
    if np.prod(high - low) > 1.03 * placing.area(placement):
        return False
    size = np.array(outer.shape[1::-1])
    (left, top), (right, bottom) = (
        np.rint(end.clip(0, 1) * size).astype(int) for end in (low, high)
    )
    around = np.ones(outer.shape[:2], bool)
    around[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = False
    if not around.any():
        return False
    levels = grey(outer)
    counts = np.convolve(np.bincount(levels[around], minlength=256), np.ones(7))
    if (
        counts.max() < PLAIN_SHARE * around.sum()
        and _flat_share(levels[around][None]) < PLAIN_SHARE
    ):
        return False
    if not needs_step:
        return True
    steps = []
    for rows, start, end, first, last in (
        (outer, top, bottom, left, right),
        (outer.swapaxes(0, 1), left, right, top, bottom),
    ):
        for inside, outside in ((start + 2, start - 2), (end - 3, end + 1)):
            if 0 <= outside < len(rows) and 0 <= inside < len(rows) and last > first:
                within, beyond = rows[[inside, outside], first:last].astype(int)
                is_plain = np.abs(beyond - np.median(beyond, axis=0)).max(axis=1) < 12
                steps.append((is_plain & (np.abs(within - beyond).max(axis=1) > 16)).mean())
    return bool(steps) and float(np.mean(steps)) > 0.3
