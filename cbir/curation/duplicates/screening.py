"""Look at two thumbnails, to tell whether their originals are worth reading."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from cbir.curation.duplicates import placement as placing
from cbir.curation.duplicates.files import Content
from cbir.curation.duplicates.placement import SAME_FRAME
from cbir.images import Picture, decode
from cbir.images.thumbnails import grey_levels
from cbir.store.store import Store

SCREENED_PX = 96
#: Thumbnails that agree this well in one frame need no better placement.
SURE_AGREEMENT = 0.93
#: The least agreement of an edit in the same frame, of a crop, and of another shot.
EDIT_AGREEMENT, CROP_AGREEMENT, BURST_AGREEMENT = 0.68, 0.75, 0.2
#: In grey levels: thumbnails this near on average pass, though they have no detail to agree on.
PLAIN_DIFFERENCE = 2.5
#: In grey levels: in a crowd, no pixel of the small views may differ by more.
CROWD_DIFFERENCE = 24
#: In shares of a side: how far a thumbnail may seem to reach beyond its source, or another shot.
CROP_OVERHANG, BURST_OVERHANG = 0.02, 0.2
#: One that covers this share of the other is placed more exactly, and may reach only this far.
SLIGHT_CROP, SLIGHT_OVERHANG = 0.95, 0.006


class Scope(NamedTuple):
    """What is looked for, beyond the versions that have the same frame."""

    crops: bool
    bursts: bool


class Candidate(NamedTuple):
    #: From the first picture into the second.
    placement: np.ndarray
    #: Only orders the candidates of one picture: the least is the likeliest.
    distance: float
    #: Whether they are two of very many that look alike.
    in_crowd: bool

    def swapped(self) -> "Candidate":
        return self._replace(placement=np.linalg.inv(self.placement))


def thumbnail_of(content: Content) -> Picture:
    store, row = content.stored[0]
    return decode(store.catalogue.thumbnail(row.id) or b"")


def grey_thumbnails_of(contents: Iterable[Content]) -> dict[Content, np.ndarray]:
    """With one query of each catalogue."""
    by_store: dict[Store, list[Content]] = defaultdict(list)
    for content in contents:
        by_store[content.stored[0][0]].append(content)
    return {
        content: grey_levels(jpeg)
        for store, some in by_store.items()
        for content, jpeg in zip(
            some, store.catalogue.thumbnails([c.row.id for c in some]), strict=True
        )
    }


def screen(
    first: np.ndarray, second: np.ndarray, placement: np.ndarray, scope: Scope, in_crowd: bool
) -> Candidate | None:
    """The thumbnails are grey. The placement comes back refined."""
    if placing.area(placement) > 1.001:
        found = screen(second, first, np.linalg.inv(placement), scope, in_crowd)
        return found and found.swapped()
    best, agreement = None, -1.0
    if (frame := placing.whole_frame(placement, 0.03)) is not None:
        seen = placing.views(first, second, frame, SCREENED_PX)
        agreement, differences = placing.agreement(seen), cv2.absdiff(seen.inner, seen.outer)
        if in_crowd and not scope.bursts and _peak_difference(seen) > CROWD_DIFFERENCE:
            return None
        is_plain = differences.mean() < PLAIN_DIFFERENCE
        if is_plain or agreement >= (BURST_AGREEMENT if scope.bursts else EDIT_AGREEMENT):
            distance = 1 - agreement + float(differences.max()) / 1000
            best = Candidate(frame, distance, in_crowd)
        if not any(scope) and not np.array_equal(frame, SAME_FRAME):
            return None
        is_hopeless = not best and not scope.bursts and np.array_equal(frame, placement)
        if agreement >= SURE_AGREEMENT or in_crowd or is_hopeless:
            return best
    elif not any(scope):
        return None
    for side_px, steps in ((SCREENED_PX // 2, 6), (SCREENED_PX, 4)):
        placement = placing.refined(first, second, placement, side_px, steps)
    overhang = min(map(placing.overhang, (placement, np.linalg.inv(placement))))
    most = SLIGHT_OVERHANG if placing.area(placement) > SLIGHT_CROP else CROP_OVERHANG
    is_inside = any(scope) and overhang <= (BURST_OVERHANG if scope.bursts else most)
    if not is_inside and not best:
        return None
    placed = placing.agreement(placing.views(first, second, placement, SCREENED_PX))
    frame = placing.whole_frame(placement)
    if not is_inside:
        is_shifted = frame is None and placed >= max(agreement + 0.03, SURE_AGREEMENT)
        return None if is_shifted else best
    if placed < max(agreement + 0.03, BURST_AGREEMENT if scope.bursts else CROP_AGREEMENT):
        return best
    return Candidate(placement if frame is None else frame, 1 - placed, in_crowd)


def _peak_difference(seen: placing.Views) -> float:
    """Whatever their brightness and contrast."""
    first, second = (cv2.blur(view, (2, 2)).astype(np.float32) for view in (seen.inner, seen.outer))
    gain = (first.std() + 1) / (second.std() + 1)
    return float(np.abs(first - first.mean() - gain * (second - second.mean())).max())
