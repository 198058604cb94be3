"""Say how two originals are related, and which of them is the better."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from cbir.curation.duplicates import edits
from cbir.curation.duplicates import placement as placing
from cbir.curation.duplicates.derivation import derive, is_cut_from
from cbir.curation.duplicates.misfits import Finding
from cbir.curation.duplicates.originals import VIEW_PX, Original
from cbir.curation.duplicates.placement import SAME_FRAME
from cbir.images.stored_pages import shown_page

#: Raise it with any change to what is decided, so that kept verdicts are made again.
VERSION = 2
COMPARED_PX = 400
#: Two views of one exposure agree this well in one frame, and this well if one was cut.
EDIT_AGREEMENT, CROP_AGREEMENT = 0.72, 0.9
#: The most of a picture's detail that captions and marks may cover: in one frame, and in a crop.
MOST_MARKED, MOST_MARKED_CROP = 0.35, 0.08
#: In shares of the frame's side: how far a crop may seem to reach beyond its source.
CROP_OVERHANG = 0.006
#: A smaller part is more likely a logo that both show.
LEAST_SHARE = 0.025
#: Two exposures each have this share of their grain to themselves.
OWN_GRAIN = 0.4
#: Shots of one moment are this near in time. Without dates, they must be this much alike.
BURST_SECONDS, BURST_AGREEMENT, BURST_OVERHANG = 10, 0.4, 0.2
#: A blur of this many compared pixels is a loss of detail; less may be the other's sharpening.
CLEAR_BLUR_PX = 1.0

Greys = tuple[np.ndarray, np.ndarray]
Relation = Literal["best", "identical", "copy", "edit", "crop", "raw", "burst"]


class Role(NamedTuple):
    """What a file is, if the other is kept as the best."""

    relation: Relation
    reason: str


@dataclass(frozen=True)
class Verdict:
    """Each pair of values is for the first original and the second."""

    roles: tuple[Role, Role]
    #: Positive if the first is the better, negative if the second is, and zero for equals.
    merit: int = 0
    #: The same, for what only makes one of two equals more likely the original.
    lean: int = 0
    #: From the first into the second, as `placement.py` has it.
    placement: tuple[float, ...] = tuple(SAME_FRAME.ravel())

    @property
    def matrix(self) -> np.ndarray:
        return np.reshape(self.placement, (3, 3))

    def swapped(self) -> "Verdict":
        inverse = tuple(np.linalg.inv(self.matrix).ravel().tolist())
        return Verdict((self.roles[1], self.roles[0]), -self.merit, -self.lean, inverse)


def judge(first: Original, second: Original, placement: np.ndarray) -> Verdict | None:
    """None if they are different pictures. `placement` takes the first roughly into the second."""
    if placing.area(placement) > 1:
        verdict = judge(second, first, np.linalg.inv(placement))
        return verdict and verdict.swapped()
    findings = None
    is_redated = first.content[-1024:] == second.content[-1024:]
    if (_seconds_apart(first, second) or 0) > BURST_SECONDS and not is_redated:
        return None
    if np.array_equal(placement, SAME_FRAME) and not (first.is_raw() or second.is_raw()):
        if (findings := _findings(first, second)) is None:
            return None
        if any(finding.seems_derived for finding in findings) and not _are_two_shots(
            first, second, findings
        ):
            return _copies(first, second, findings)
    return _versions(first, second, placement, findings)


def _findings(first: Original, second: Original) -> tuple[Finding, Finding] | None:
    """What each is, as a copy of the other. None if their later pages set them apart."""
    if len(first.first_pages()) != len(second.first_pages()):
        return None
    if np.prod(first.size_px()) > np.prod(second.size_px()):
        found = _findings(second, first)
        return found and (found[1], found[0])
    if (smaller := _derive_pages(second, first, search=False)) in (None, Finding.EQUAL):
        return smaller and (smaller, _derive_pages(first, second, search=False) or Finding.DEPTH)
    assert smaller is not None
    larger = _derive_pages(first, second, search=not smaller.seems_derived)
    return smaller, larger or Finding.DETAIL


def _derive_pages(source: Original, copy: Original, *, search: bool) -> Finding | None:
    result = Finding.EQUAL
    for number, (known, found) in enumerate(zip_longest(source.pages(), copy.pages())):
        if known is None or found is None:
            return None
        if known.meaning and not found.meaning and len(source.first_pages()) == 1:
            known = shown_page(source.content)
        finding = derive(known, found, search=search)
        if not finding.seems_derived or abs(known.duration_ms - found.duration_ms) > 10:
            return None if number or finding.seems_derived else finding
        if finding is not Finding.EQUAL and result is not Finding.UNCONFIRMED:
            result = finding
    return result


def _are_two_shots(first: Original, second: Original, findings: tuple[Finding, ...]) -> bool:
    """What compression could explain is still another shot, if one camera wrote both."""
    if Finding.EQUAL in findings:
        return False
    if _seconds_apart(first, second):
        return True
    if first.coding() != second.coding():
        return False
    sizes = sorted(len(original.content) for original in (first, second))
    return first.format == "JPEG" or sizes[0] > 0.8 * sizes[1]


def _copies(first: Original, second: Original, findings: tuple[Finding, Finding]) -> Verdict:
    roles = []
    for own, other, finding in ((first, second, findings[0]), (second, first, findings[1])):
        topics = sorted({statement.topic for statement in own.statements() - other.statements()})
        if not finding.is_derived:
            lack = finding if finding in (Finding.DEPTH, Finding.UNCONFIRMED) else None
            reason = f"It {lack.value}." if lack else "It has detail that the best one lacks."
            roles.append(Role("edit", reason))
        elif topics:
            roles.append(Role("edit", f"It has {' and '.join(topics)} that the best one lacks."))
        else:
            roles.append(Role("copy", f"It {finding.value}."))
    merit = findings[1].seems_derived - findings[0].seems_derived
    merit = merit or (roles[1].relation == "copy") - (roles[0].relation == "copy")
    # If each explains the other, the smaller holds all that there is, and so came first.
    is_tie = findings[0] is Finding.EQUAL and first.format == second.format
    lean = 0 if is_tie else int(np.sign(len(second.content) - len(first.content)))
    cameras = int(np.sign(first.camera_score() - second.camera_score()))
    return Verdict((roles[0], roles[1]), merit or cameras, lean)


def _versions(
    inner: Original, outer: Original, placement: np.ndarray, findings: tuple[Finding, ...] | None
) -> Verdict | None:
    pictures = inner.view(), outer.view()
    greys = edits.grey(pictures[0]), edits.grey(pictures[1])
    if placing.whole_frame(placement, 0) is None:
        placement = placing.refined(*greys, placement, COMPARED_PX, steps=4)
    frame = placing.whole_frame(placement)
    changes = edits.find_changes(placing.views(*pictures, placement, COMPARED_PX))
    apart = _seconds_apart(inner, outer)
    if inner.is_raw() or outer.is_raw():
        is_pair = not (apart and apart >= 1) and changes.agreement >= (
            0.3 if apart is not None else 0.7
        )
        return _raw(inner, outer) if is_pair else None
    if Finding.BLANK in (findings or ()) or any(len(o.first_pages()) > 1 for o in (inner, outer)):
        return None
    if apart or not _is_one_exposure(inner, outer, greys, placement, changes):
        verdict = None
    elif frame is not None:
        verdict = _edit(inner, outer, frame, changes, findings)
    else:
        verdict = _cut(inner, outer, placement, changes)
    verdict = verdict or _burst(greys, placement, changes, apart)
    return verdict and replace(verdict, placement=tuple(placement.ravel().tolist()))


def _seconds_apart(first: Original, second: Original) -> float | None:
    one, other = first.taken(), second.taken()
    if not one or not other:
        return None
    if not (one.microsecond and other.microsecond):  # An editor may have dropped the fraction.
        one, other = one.replace(microsecond=0), other.replace(microsecond=0)
    return abs((one - other).total_seconds())


def _is_one_exposure(
    inner: Original,
    outer: Original,
    greys: Greys,
    placement: np.ndarray,
    changes: edits.Changes,
) -> bool:
    if placing.whole_frame(placement) is not None:
        is_alike = changes.agreement >= EDIT_AGREEMENT and changes.marked <= MOST_MARKED
    else:
        is_alike = changes.agreement >= CROP_AGREEMENT and changes.marked <= MOST_MARKED_CROP
        is_alike &= placing.overhang(placement) <= CROP_OVERHANG + 1 / min(greys[1].shape)
    if not is_alike or inner.size_px() != outer.size_px():
        return is_alike
    # With the same size, they may well be two frames from one camera.
    source, cut = (original.first_pages()[0] for original in (outer, inner))
    is_same_coding = inner.coding() == outer.coding()
    if cut.jpeg and not source.meaning and placing.whole_frame(placement) is None:
        return is_cut_from(source, cut, placement) or (changes.is_toned and not is_same_coding)
    if not is_same_coding:
        return True
    is_unchanged = not (changes.is_toned or any(changes.is_grey) or any(changes.blurs_px))
    if cut.jpeg and source.jpeg and is_unchanged and np.array_equal(placement, SAME_FRAME):
        return is_cut_from(source, cut, placement) or is_cut_from(cut, source, placement)
    return min(edits.own_grain(placing.views(*greys, placement, VIEW_PX))) < OWN_GRAIN


def _raw(first: Original, second: Original) -> Verdict:
    reasons = {
        (True, True): "It is another RAW file of the same exposure.",
        (True, False): "It is the RAW file of the best one.",
        (False, True): "It was developed from the RAW file, or saved beside it by the camera.",
    }
    kinds = first.is_raw(), second.is_raw()
    roles = Role("raw", reasons[kinds]), Role("raw", reasons[kinds[1], kinds[0]])
    return Verdict(roles, kinds[0] - kinds[1])


def _edit(
    first: Original,
    second: Original,
    frame: np.ndarray,
    changes: edits.Changes,
    findings: tuple[Finding, ...] | None,
) -> Verdict | None:
    marks = changes.marks if changes.marked else (0.0, 0.0)
    is_added = [marks[side] > 0.3 and marks[side] > 3 * marks[1 - side] for side in (0, 1)]
    differs_in_part = changes.marked > 0 or (
        findings and {Finding.PART, Finding.COLOUR} & {*findings} and not changes.is_toned
    )
    if changes.is_print and differs_in_part and not (any(is_added) and min(marks) < 0.02):
        return None  # Two forms, receipts or screens, which share only their layout.
    if changes.marked and not any(is_added) and first.coding() == second.coding():
        return None  # Two frames of a fixed camera, or two captions on one picture.
    pixels = [int(np.prod(original.size_px())) for original in (first, second)]
    losses, roles = [], []
    for side in (0, 1):
        is_soft = changes.blurs_px[side] >= CLEAR_BLUR_PX
        is_small = pixels[side] < 0.8 * pixels[1 - side] and not changes.blurs_px[1 - side]
        is_dithered = (first, second)[side].format == "GIF"  # Its specks would pass for detail.
        losses.append(2 * (is_soft + changes.is_grey[side] + is_dithered) + is_small)
        words = {
            "mirrored" if np.linalg.det(frame) < 0 else "turned": (frame != SAME_FRAME).any(),
            "grey or sepia": changes.is_grey[side],
            "in colour": changes.is_grey[1 - side],
            "toned differently": changes.is_toned and not any(changes.is_grey),
            "softer": changes.blurs_px[side] > 0,
            "sharper": changes.blurs_px[1 - side] > 0,
            "captioned or marked": is_added[side],
            "different in parts": changes.marked > 0 and not is_added[side],
        }
        if said := ", ".join(word for word, holds in words.items() if holds):
            roles.append(Role("edit", f"It is the same picture, but {said}."))
        else:
            finding = findings[side] if findings else Finding.DETAIL
            finding = Finding.DETAIL if finding.seems_derived else finding
            roles.append(Role("edit", f"It looks the same, but {finding.value}."))
    cameras = first.camera_score() - second.camera_score()
    merit = losses[1] - losses[0] or cameras or is_added[1] - is_added[0]
    return Verdict((roles[0], roles[1]), int(np.sign(merit)), _lean(first, second, frame))


def _lean(first: Original, second: Original, frame: np.ndarray) -> int:
    """The one whose grain the other has lost, unless it is so much that it was added."""
    greys = edits.grey(first.view()), edits.grey(second.view())
    own, other = edits.own_grain(placing.views(*greys, frame, VIEW_PX))
    return 0 if abs(own - other) < 0.25 else int(np.sign(own - other))


def _cut(
    inner: Original, outer: Original, placement: np.ndarray, changes: edits.Changes
) -> Verdict | None:
    share = placing.area(placement)
    if share < LEAST_SHARE or (changes.is_print and changes.marked):
        return None
    cameras = inner.camera_score() - outer.camera_score()
    if cameras >= 0 and edits.is_surround(outer.view(), placement, needs_step=not cameras):
        shown = "inside a border" if share > 0.45 else "in a screenshot, or inside a wide border"
        roles = (
            Role("edit", "It is the picture without what surrounds it in the best one."),
            Role("edit", f"It shows the same picture {shown}."),
        )
        return Verdict(roles, 1)
    how = ", mirrored" if np.linalg.det(placement) < 0 else ""
    how += ", turned" if abs(placement[0, 1]) > 0.02 * abs(placement[1, 1]) else ""
    roles = (
        Role("crop", f"It is {min(share, 0.99):.0%} of the same exposure{how}."),
        Role("edit", "It is the whole picture, of which the best one is a part."),
    )
    return Verdict(roles, -1)


def _burst(
    greys: Greys, placement: np.ndarray, changes: edits.Changes, apart: float | None
) -> Verdict | None:
    is_alike = changes.agreement >= BURST_AGREEMENT and placing.overhang(placement) < BURST_OVERHANG
    if changes.is_print or (apart or 0) > BURST_SECONDS or placing.area(placement) < 0.6:
        return None
    if not is_alike and not (apart is not None and changes.agreement >= BURST_AGREEMENT / 3):
        return None
    seen = placing.views(*greys, SAME_FRAME, VIEW_PX)
    merit = int(np.sign(edits.sharpness(seen.inner) - edits.sharpness(seen.outer)))
    when = f", {apart:.2g} s apart" if apart else ""
    role = Role("burst", f"It is another shot of the same moment{when}.")
    return Verdict((role, role), merit)
