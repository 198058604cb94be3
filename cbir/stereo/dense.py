"""Match every pixel of a rectified pair."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np

from cbir._util.lanes import whole_lanes
from cbir._util.progress import Progress, quietly
from cbir._util.threads import map_in_threads
from cbir.errors import CbirError
from cbir.images.picture import Picture
from cbir.stereo import occlusions, tiles
from cbir.stereo.aggregation import aggregate, penalty_table
from cbir.stereo.cost_volume import census, cost_volume
from cbir.stereo.descriptors import Branch, DenseDescriptors
from cbir.stereo.network import REACH_PX, embed, normalise
from cbir.stereo.noise import Noise, grey, measure_noise
from cbir.stereo.planes import flatten_blanks
from cbir.stereo.row_offset import NEGLIGIBLE_PX, raised, row_offset
from cbir.stereo.winners import choose

#: The most confidence that a filled pixel has, and the least that a matched one has.
FILLED_CONFIDENCE = 0.2
#: A winner that leads its rival by less is a guess.
LEAST_LEAD = 0.05
#: Of the blur that keeps noise from passing for edges.
GUIDE_SIGMA_PX = 0.8
#: The long side at which the range is sought, with every disparity up to half the width.
SURVEY_PX = 400
#: The share of the matches at each end that may be wrong, and the share of the range added there.
OUTLIER_SHARE, RANGE_MARGIN = 0.001, 0.15
#: Of the width, added at each end too: small or blank things go unmatched in a reduced copy.
WIDTH_MARGIN = 0.025
#: Matches that count towards the range.
SURVEY_CONFIDENCE = 0.5
#: In the reduced copy's pixels: how far past the horizon the range still reaches.
HORIZON_PIXELS = 2.5


@dataclass(frozen=True)
class DenseMatch:
    """Two `(height, width)` float32 maps of the left picture."""

    #: The column in the left picture minus that in the right. Finite everywhere.
    disparity: np.ndarray
    #: From 0 to 1: at most 0.2 where the disparity was filled in, above 0.3 where it is sound.
    confidence: np.ndarray


def match_dense(
    left: Picture,
    right: Picture,
    disparities: tuple[int, int],
    *,
    network: bytes | None = None,
    drop_px: float | None = None,
    cost: Literal["network", "census"] = "network",
    adaptive_penalties: bool = True,
    colour_constraint: bool = True,
    on_progress: Progress = quietly,
) -> DenseMatch:
    """Search an inclusive range of disparities, which may be negative.

    `network` is a file from `cbir learn stereo`. `drop_px` is how much lower things lie in the
    right picture, if that is known. The other options each leave one step out.
    """
    low, high = check_pair(left, right, disparities)
    levels = whole_lanes(high - low + 1)

    noise = measure_noise(left.rgb)
    branch: Branch = census if cost == "census" else partial(embed, model=network)
    if drop_px is None:
        drop_px = row_offset(
            left.rgb, right.rgb, (low, high), lambda rgb: branch(normalise(grey(rgb) * noise.gain))
        )
    views = left.rgb, raised(right.rgb, drop_px) if abs(drop_px) >= NEGLIGIBLE_PX else right.rgb
    descriptors = DenseDescriptors(views, noise, branch)
    bands, columns = tiles.plan(left.height, left.width, levels, descriptors.channels)
    workspaces = tiles.Workspaces(max(map(len, bands)) * max(map(len, columns)) * levels)
    content = [_near_content(rgb) for rgb in views]
    guides = [cv2.GaussianBlur(rgb, (5, 5), GUIDE_SIGMA_PX) for rgb in views]
    penalties = penalty_table(adaptive_penalties, noise.gain)
    found, leads = np.zeros((2, 2, left.height, left.width), np.float32)
    found += low

    def match_band(rows: tiles.Span) -> Iterator[None]:
        vectors = descriptors.band(rows.read)
        shown = [_shown_columns(mask[rows.read]) for mask in content]

        def match_tile(job: tuple[tiles.Span, int]) -> None:
            whole, view = job
            if not (span := whole.within(*shown[view])):
                return
            offset = span.read.start + (low if view else -high)
            own, other = vectors[view, :, :, span.read], vectors[1 - view]
            wanted = content[view][rows.read, span.read]
            with workspaces.borrowed() as empty:
                costs = cost_volume(own, other, offset, high - low + 1, empty, wanted)
                totals = aggregate(costs, guides[view][rows.read, span.read], penalties, empty)
                level, lead = choose(totals, costs)
            level = np.clip(level[rows.inner, span.inner], 0, high - low)
            found[view, rows.kept, span.kept] = low + level if view else high - level
            leads[view, rows.kept, span.kept] = lead[rows.inner, span.inner]

        yield from map_in_threads(match_tile, itertools.product(columns, (0, 1)))

    steps = 2 * len(bands) * len(columns) + 1
    on_progress(0, steps)
    for done, _ in enumerate(itertools.chain.from_iterable(map(match_band, bands)), 1):
        on_progress(done, steps)
    dense = _repair(
        found[0],
        found[1],
        leads[0],
        views if colour_constraint else None,
        noise,
        (low, high),
        content[0],
    )
    on_progress(steps, steps)
    return dense


def check_pair(left: Picture, right: Picture, disparities: tuple[int, int]) -> tuple[int, int]:
    """Refuse what cannot be searched. Gives the part of the range that a pixel can have."""
    _check_sizes(left, right)
    if disparities[0] > disparities[1]:
        raise CbirError("The range of disparities is empty; give the lower end first.")
    low, high = (min(max(int(end), 1 - left.width), left.width - 1) for end in disparities)
    tiles.check_levels(left.height, left.width, whole_lanes(high - low + 1))
    return low, high


def survey(
    left: Picture,
    right: Picture,
    confidence: float,
    network: bytes | None,
    drop_px: float | None = None,
) -> tuple[np.ndarray, int, float]:
    """The sound disparities of a reduced copy, in full-size pixels; its area; its pixel's size."""
    _check_sizes(left, right)
    small = left.within(SURVEY_PX)
    reach, pixel_px = small.width // 2, left.width / small.width
    found = match_dense(
        small,
        right.within(SURVEY_PX),
        (-reach, reach),
        network=network,
        drop_px=drop_px and drop_px / pixel_px,
        colour_constraint=False,
    )
    sound = occlusions.without_speckles(found.disparity, found.confidence > confidence)
    return pixel_px * found.disparity[sound], sound.size, pixel_px


def find_range(
    left: Picture, right: Picture, *, network: bytes | None = None, drop_px: float | None = None
) -> tuple[int, int]:
    """The lowest and highest disparity of a rectified pair, with a margin, from a reduced copy."""
    sound, _, pixel_px = survey(left, right, SURVEY_CONFIDENCE, network, drop_px)
    low, high = np.quantile(sound, (OUTLIER_SHARE, 1 - OUTLIER_SHARE)) if sound.size else (0, 0)
    margin = pixel_px + WIDTH_MARGIN * left.width + RANGE_MARGIN * (high - low)
    # Where all else lies well on one side of zero, that is the horizon, and nothing is beyond it.
    horizon = HORIZON_PIXELS * pixel_px
    least = -horizon if low > -pixel_px and high > 3 * horizon else -math.inf
    most = horizon if high < pixel_px and low < -3 * horizon else math.inf
    return math.floor(max(low - margin, least)), math.ceil(min(high + margin, most))


def _near_content(rgb: np.ndarray) -> np.ndarray:
    """Up to half of a rectified frame is black, and there is nothing to match there."""
    black = cv2.inRange(rgb, np.zeros(3), np.zeros(3))
    return cv2.erode(black, np.ones((2 * REACH_PX + 1,) * 2, np.uint8)) == 0


def _shown_columns(content: np.ndarray) -> tuple[int, int]:
    start, _, width, _ = cv2.boundingRect(content.view(np.uint8).max(axis=0, keepdims=True))
    return start - tiles.OVERLAP_PX, start + width + tiles.OVERLAP_PX


def _check_sizes(left: Picture, right: Picture) -> None:
    if left.rgb.shape != right.rgb.shape:
        raise CbirError(
            f"The pictures differ in size, {left.width}x{left.height} and "
            f"{right.width}x{right.height}; those of a rectified pair are equal."
        )


def _repair(
    left: np.ndarray,
    right: np.ndarray,
    lead: np.ndarray,
    views: tuple[np.ndarray, np.ndarray] | None,
    noise: Noise,
    extent: tuple[int, int],
    content: np.ndarray,
) -> DenseMatch:
    """From the disparities of both views. Without `views`, colour has no say."""
    agreed, seen = occlusions.check_views(left, right)
    # With nothing to match, the paths agree on whatever they brought along.
    lead = lead * ~noise.blank
    trusted = occlusions.without_speckles(left, agreed & (lead > LEAST_LEAD))
    if views is None:
        disparity = occlusions.fill_rows(left, trusted)
    else:
        disparity, flattened = flatten_blanks(left, trusted, lead, views, noise, extent)
        known = trusted | flattened
        disparity = occlusions.fill_rows(disparity, known)
        disparity = occlusions.fill_by_colour(disparity, known, seen, views[0], content)
        disparity = occlusions.trim_edges(disparity, views[0])
    disparity = cv2.medianBlur(disparity, 5)
    trusted &= np.abs(disparity - left) <= occlusions.AGREEMENT_PX
    matched = FILLED_CONFIDENCE + (1 - FILLED_CONFIDENCE) * lead
    return DenseMatch(disparity, np.where(trusted, matched, FILLED_CONFIDENCE * lead))
