"""Confirm that one page holds nothing but what resizing and compressing another would give.

The source is resized and saved as the copy may have been, and should give the copy's very pixels.
Another program rounds otherwise. Then what remains between them, in every block of every channel,
must be no more than the copy's own compression explains.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from cbir.curation.duplicates.misfits import (
    MOST_UNEXPLAINED,
    Finding,
    coding_misfit,
    has_own_grain,
    jpeg_misfit,
    misfit,
)
from cbir.curation.duplicates.placement import warped
from cbir.curation.duplicates.quantisation import unexplained
from cbir.curation.duplicates.recoding import differs_in_spots, is_webp_of, saved_like
from cbir.curation.duplicates.resampling import resizings
from cbir.images.colour import to_srgb
from cbir.images.stored_pages import StoredPage, turned

#: In grey levels. A flatter picture is blank or dark, and noise is all that tells it from another.
LEAST_CONTRAST = 2.5
#: At this size no resizing or compression changes a pixel by more than so many grey levels.
GLANCE_PX, GLANCE_TOLERANCE = 8, 32
#: Nor half of them by more than this.
TONE_TOLERANCE = 4
#: Decoders of one JPEG differ by this many grey levels.
DECODER_TOLERANCE = 3

_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114, 0], [-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]]
)


def derive(source: StoredPage, copy: StoredPage, *, search: bool = True) -> Finding:
    """Without `search`, an enlargement is not tried by way of smaller sizes, which is slow."""
    known = turned(turned(source.samples, source.orientation), copy.orientation, back=True)
    found = copy.samples
    if not copy.is_whole:
        return Finding.DEPTH
    if source.meaning or copy.meaning:
        is_equal = (source.meaning, source.icc_profile) == (copy.meaning, copy.icc_profile) and (
            (known.shape, known.dtype, known.tobytes())
            == (found.shape, found.dtype, found.tobytes())
        )
        return Finding.EQUAL if is_equal else Finding.DEPTH
    (known, known_alpha), (found, found_alpha) = _split(known), _split(found)
    if source.icc_profile != copy.icc_profile:
        if copy.icc_profile:
            return Finding.COLOUR
        known = to_srgb(known, source.icc_profile)
    same_size = known.shape[:2] == found.shape[:2]
    if (known_alpha is None) != (found_alpha is None):
        return Finding.ALPHA
    if known_alpha is not None and found_alpha is not None:
        if same_size and not np.array_equal(known_alpha, found_alpha):
            return Finding.ALPHA
        if not same_size and misfit(_plane(known_alpha, found_alpha), found_alpha, None, True):
            return Finding.ALPHA
        hidden = found[found_alpha == 0]  # What an eraser hid can be brought back.
        if not same_size or (hidden == hidden[:1]).all():
            known, found = _on_grey(known, known_alpha), _on_grey(found, found_alpha)
    if known.shape[2] != found.shape[2]:
        known, found = (to_srgb(pixels, None) for pixels in (known, found))
    if same_size and np.array_equal(known, found):
        return Finding.EQUAL
    return _derive_colours(source, copy, known, found, search)


def _derive_colours(
    source: StoredPage, copy: StoredPage, known: np.ndarray, found: np.ndarray, search: bool
) -> Finding:
    same_size = known.shape[:2] == found.shape[:2]
    glances = [
        cv2.resize(pixels, (GLANCE_PX, GLANCE_PX), interpolation=cv2.INTER_AREA)
        for pixels in (known, found)
    ]
    gaps = cv2.absdiff(*glances)
    if np.median(gaps) > TONE_TOLERANCE:
        return Finding.DETAIL
    if gaps.max() > GLANCE_TOLERANCE:
        return Finding.PART
    if cv2.meanStdDev(cv2.blur(found, (3, 3)))[1].max() < LEAST_CONTRAST:
        return Finding.BLANK
    if same_size and not copy.is_lossy:
        differences = cv2.absdiff(known, found)
        if source.jpeg and differences.max() <= DECODER_TOLERANCE and differences.mean() < 0.5:
            return Finding.RECOMPRESSED
        return Finding.PART if (differences > 0).mean() < 0.05 else Finding.DETAIL
    derived = Finding.REDUCED if found[..., 0].size < known[..., 0].size else Finding.ENLARGED
    derived = Finding.RECOMPRESSED if same_size else derived
    seen = cache(lambda: cv2.split(copy.jpeg.planes()) if copy.jpeg else _planes(found))
    steps = copy.jpeg.steps[0] if copy.jpeg else None
    is_spotted = False
    for expected in [known] if same_size else resizings(known, seen()[0], steps, search=search):
        if (saved := saved_like(expected, copy)) is not None:
            if np.array_equal(saved, found):
                return derived
            is_spotted |= differs_in_spots(saved, found)
    finding = _misfit(_planes(expected), seen(), copy, resized=not same_size)
    may_be_webp = copy.is_webp and same_size and finding not in (None, Finding.DETAIL)
    if may_be_webp and known.shape[2] == 3 and is_webp_of(known, found):
        return derived
    return finding or (Finding.UNCONFIRMED if is_spotted else derived)


def _misfit(
    expected: Sequence[np.ndarray], seen: Sequence[np.ndarray], copy: StoredPage, *, resized: bool
) -> Finding | None:
    doubt = None
    for number, plane in enumerate(expected):
        actual = seen[number] if number < len(seen) else np.full_like(plane, 128)
        if copy.jpeg:
            finding = jpeg_misfit(plane, actual, copy.jpeg, number, resized)
        elif copy.is_lossy:
            finding = coding_misfit(plane, actual, is_chroma=number > 0)
        else:
            finding = misfit(plane, actual, None, True)
        if finding and not finding.seems_derived:
            return Finding.COLOUR if number else finding
        doubt = doubt or finding
    return doubt


def is_cut_from(source: StoredPage, cut: StoredPage, placement: np.ndarray) -> bool:
    """Whether a JPEG was made from the very pixels of the source, with their grain and errors.

    Another exposure of the scene falls outside its quantisation cells wherever the scene is calm.
    """
    assert cut.jpeg is not None
    luma = turned(_planes(_split(source.samples)[0])[0], source.orientation)
    found = np.ascontiguousarray(cut.jpeg.planes()[..., 0])
    upright = turned(found, cut.orientation)
    for method in (cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4):
        expected = turned(warped(luma, placement, upright, method), cut.orientation, back=True)
        excess, detail, _ = unexplained(expected, found, cut.jpeg.steps[0])
        if not has_own_grain(excess, detail, MOST_UNEXPLAINED):
            return True
    return False


def _split(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """The colours, and the alpha unless all is opaque."""
    if samples.shape[2] in (1, 3):
        return np.ascontiguousarray(samples), None
    colours, alpha = map(np.ascontiguousarray, (samples[..., :-1], samples[..., -1]))
    return colours, alpha if alpha.min() < 255 else None


def _on_grey(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    opacity = alpha[..., None] / np.float32(255)
    return np.rint(colours * opacity + 128 * (1 - opacity)).astype(np.uint8)


def _plane(known: np.ndarray, found: np.ndarray) -> np.ndarray:
    *_, closest = resizings(known[..., None], found, None, search=False)
    return closest[..., 0]


def _planes(pixels: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(cv2.split(cv2.transform(pixels, _TO_YCBCR) if pixels.shape[2] == 3 else pixels))
