"""Judge whether one plane of a copy differs from its expected one by more than its coding does."""

from enum import Enum

import cv2
import numpy as np

from cbir.curation.duplicates.quantisation import BLOCK_PX, unexplained
from cbir.images.stored_pages import JpegCoding

#: A `copy` must be what its coding makes of a picture that nobody could tell from the expected one.
#: In grey levels, no coefficient may be further from it than the first of these and twice what a
#: few others are, nor than the second at all. A filter may add this share of the detail nearby.
INVISIBLE, INVISIBLE_SHARE = (0.8, 2.5), 0.002
#: The limits below only choose the words for what is no `copy`.
#: The root of a block's summed squares that may stay unexplained, if the others are explained
#: exactly, and at most: one pixel off by three levels, and four pixels off by five.
FLOORS = (3.0, 10.0)
#: A resizing filter that is not known exactly leaves a share of the detail nearby. A block may have
#: this many times the share that is usual in the picture, within these bounds.
SHARE_MARGIN, SHARES = 6.0, (0.004, 0.25)
#: Print is where a few pixels matter most, so its filter must be known almost exactly.
MOST_SHARE_IN_PRINT = 0.05
#: A page of print, a screen or a drawing has at least this share of blocks without any detail.
PRINT_FLAT_SHARE = 0.35
#: A changed digit touches fewer blocks than this. None may stand out from the next by the margin.
FEW_BLOCKS, OUTLIER_MARGIN, CODING_OUTLIER_MARGIN = 10, 2.5, 1.3
#: A block has detail from this root of summed squares on.
DETAILED = 40.0
#: Left on average in the flat blocks, this much is grain or a shift of tone.
MEAN_FLOOR = 1.5
#: Programs reduce chroma with different filters, which leaves this share of its detail.
CHROMA_SHARE = 0.15
#: In grey levels over 3 x 3 pixels: the most that a coding with unknown steps may leave, in luma
#: and chroma, and how many times the picture's usual error.
MOST_CODING_ERROR, CODING_MARGIN, CODING_MARGIN_IN_PRINT = (20.0, 16.0), 2.0, 1.3
#: A crop leaves under a fifth of its calm blocks unexplained, and another exposure over a third.
MOST_UNEXPLAINED = 0.3
#: The same for a picture that was only saved again, which should leave none.
MOST_INEXACT = 0.08


class Finding(Enum):
    """What a page turned out to be, beside its supposed source."""

    EQUAL = "has the same pixels"
    RECOMPRESSED = "is the same picture, saved again"
    REDUCED = "is the same picture, reduced"
    ENLARGED = "is the same picture, enlarged without further detail"
    UNCONFIRMED = "looks the same, but its coding could hide a small change"
    PART = "differs in a small part"
    DETAIL = "differs in fine detail"
    COLOUR = "differs in colour"
    ALPHA = "differs in transparency"
    DEPTH = "holds values that the best one may lack"
    BLANK = "is too plain to be told from another"

    @property
    def is_derived(self) -> bool:
        return self in (Finding.EQUAL, Finding.RECOMPRESSED, Finding.REDUCED, Finding.ENLARGED)

    @property
    def seems_derived(self) -> bool:
        return self.is_derived or self is Finding.UNCONFIRMED


def jpeg_misfit(
    expected: np.ndarray, found: np.ndarray, jpeg: JpegCoding, channel: int, resized: bool
) -> Finding | None:
    steps = jpeg.steps[channel] if channel < len(jpeg.steps) else None
    if not channel or jpeg.subsampling == (1, 1):
        return misfit(expected, found, steps, resized, is_luma=not channel)
    across, down = jpeg.subsampling
    stored = _stored_rows(_stored_rows(found.astype(np.float32), down).T, across).T
    return misfit(_means(expected, across, down), stored, steps, resized, least_share=CHROMA_SHARE)


def _stored_rows(plane: np.ndarray, factor: int) -> np.ndarray:
    """Undo libjpeg's enlargement of chroma. It doubles by mixing neighbours three to one."""
    if factor != 2 or len(plane) < 2:
        return plane[::factor]
    last = (3 * plane[-1:] - plane[-2:-1]) / 2 if len(plane) % 2 else plane[-1:]
    rows, end = np.concatenate([plane[:1], plane, last, last]), len(plane) + len(plane) % 2
    above, first, second, below = (rows[start : start + end : 2] for start in range(4))
    return (3 * (first + second) - above - below) / 4


def misfit(
    expected: np.ndarray,
    found: np.ndarray,
    steps: np.ndarray | None,
    resized: bool,
    least_share: float = 0.0,
    is_luma: bool = False,
) -> Finding | None:
    """How a plane with these quantisation steps differs from what was expected, if it does."""
    excess, detail, gap = unexplained(expected, found, steps)
    nearby = cv2.dilate(detail, np.ones((3, 3), np.uint8))
    detailed = nearby > DETAILED
    share = least_share
    if resized:
        usual = _quantile(excess[detailed] / nearby[detailed], 0.75)
        most = MOST_SHARE_IN_PRINT if _is_print(detail) else SHARES[1]
        share = max(min(SHARES[0] + SHARE_MARGIN * usual, most), least_share)
    beyond = excess - share * nearby
    is_failed = beyond > FLOORS[1]
    if not least_share:
        weights = nearby + DETAILED
        allowed = OUTLIER_MARGIN * _runner_up(excess / weights) + SHARES[0] * resized
        is_failed |= excess > FLOORS[0] + allowed * weights
    if is_luma and has_own_grain(beyond, detail, MOST_UNEXPLAINED if resized else MOST_INEXACT):
        return Finding.DETAIL
    if np.maximum(beyond, 0).mean() > MEAN_FLOOR:
        return Finding.PART if (beyond > MEAN_FLOOR).mean() < 0.1 else Finding.DETAIL
    if (failed := int(is_failed.sum())) == 0:
        most = min(INVISIBLE[0] + 2 * _runner_up(gap), INVISIBLE[1])
        return Finding.UNCONFIRMED if (gap > most + INVISIBLE_SHARE * nearby).any() else None
    return Finding.PART if failed < 0.2 * max(detailed.sum(), 50) else Finding.DETAIL


def coding_misfit(expected: np.ndarray, found: np.ndarray, is_chroma: bool) -> Finding | None:
    """A coding's error is much the same wherever there is detail, and keeps each region's mean.

    That tells a plain difference. A faint digit can be no stronger than the error, so a `copy`
    must be as near as a lossless file.
    """
    residual = cv2.subtract(found, expected, dtype=cv2.CV_32F)
    if is_chroma:  # It may have been stored at half size.
        height, width = expected.shape
        halved = cv2.resize(_means(expected, 2, 2), None, fx=2, fy=2)[:height, :width]
        residual = cv2.blur(min(residual, found - halved, key=np.linalg.norm), (3, 3))
    errors = np.sqrt(_peaks(cv2.blur(residual * residual, (3, 3))).clip(0))
    detail = unexplained(expected, expected, None).detail
    usual = _quantile(errors[detail >= min(DETAILED, detail.max())], 0.9)
    if abs(residual.mean()) > 1.5 or usual > MOST_CODING_ERROR[is_chroma]:
        return Finding.DETAIL
    margin = CODING_MARGIN_IN_PRINT if _is_print(detail) else CODING_MARGIN
    limits = (margin * usual, CODING_OUTLIER_MARGIN * _runner_up(errors))
    most = min(min(limits) + 2 + 2 * is_chroma, MOST_CODING_ERROR[is_chroma])
    shifted = np.abs(_means(residual, BLOCK_PX, BLOCK_PX)).max() > 3 + usual
    if errors.max() > most or shifted:
        return Finding.PART
    return misfit(expected, found, None, True) and Finding.UNCONFIRMED


def has_own_grain(excess: np.ndarray, detail: np.ndarray, most_share: float) -> bool:
    calm = detail < 2 * DETAILED
    unexplained_blocks = int((excess[calm] > 0.5).sum())
    return unexplained_blocks > most_share * max((calm & (detail > 4)).sum(), FEW_BLOCKS)


def _runner_up(values: np.ndarray) -> float:
    """The largest but for a few."""
    return _quantile(values.ravel(), 1 - min(FEW_BLOCKS / values.size, 0.5))


def _is_print(detail: np.ndarray) -> bool:
    return bool((detail < BLOCK_PX).mean() >= PRINT_FLAT_SHARE)


def _means(plane: np.ndarray, across: int, down: int) -> np.ndarray:
    height, width = plane.shape
    padded = cv2.copyMakeBorder(plane, 0, -height % down, 0, -width % across, cv2.BORDER_REPLICATE)
    size = (padded.shape[1] // across, len(padded) // down)
    return cv2.resize(padded.astype(np.float32), size, interpolation=cv2.INTER_AREA)


def _peaks(plane: np.ndarray) -> np.ndarray:
    block = np.ones((BLOCK_PX, BLOCK_PX), np.uint8)
    return cv2.dilate(plane, block, anchor=(0, 0))[::BLOCK_PX, ::BLOCK_PX]


def _quantile(values: np.ndarray, share: float) -> float:
    """Zero for so few that a difference could be taken for the usual."""
    if len(values) < 12:
        return 0.0
    return float(np.partition(values, rank := int(share * (len(values) - 1)))[rank])
