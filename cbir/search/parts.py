"""Find the pictures that share a part with the query: a crop's source, or a turned copy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cbir.images import Picture
from cbir.images.thumbnails import grey_levels
from cbir.matching import hessian, stored_codes
from cbir.matching.hsi import hsi
from cbir.matching.hsi_codes import read_hash
from cbir.matching.keypoints import Descriptors, Keypoints
from cbir.matching.matcher import match_descriptors
from cbir.matching.mirroring import mirrored_hsi, mirrored_keypoints
from cbir.search.ranking import Accept
from cbir.search.templates import find_template
from cbir.search.verification import GRID_CELLS, Overlay, corners, fit_transform, overlay, project
from cbir.search.votes import NEIGHBOURS, vote_candidates
from cbir.store.catalogue import StoredPicture
from cbir.store.snapshot import Snapshot
from cbir.store.store import Store

#: More than a stored picture has, as the query may be at another scale or hold other things too.
QUERY_KEYPOINTS = 400
#: A whole stored picture, seen as its thumbnail, needs fewer to find its copies.
THUMBNAIL_KEYPOINTS = 150
#: This many times as many are detected when those on a template will be dropped.
SPARE_KEYPOINTS = 3
#: Candidates are checked in order of votes until this many have failed, or this many have passed.
MOST_FAILURES = 8
MOST_VERIFIED = 30
READ_AT_ONCE = 12
RATIO = 0.9
#: Fine codes are placed this many times as exactly as the ordinary ones.
FINE_PRECISION = 4
#: Their median error in a fit, between two shots and at best, in those finer units.
LOOSEST_ERROR, TIGHTEST_ERROR = 1.0, 0.05
#: Agreement up to the first is no evidence: a large watermark reaches it. At the second, evidence
#: is twice the root of the inliers beyond the two that any fit has.
CHANCE_AGREEMENT = 0.3
FAIR_AGREEMENT = 0.6
LEAST_EVIDENCE = 0.5


@dataclass(frozen=True)
class VerifiedMatch:
    """A stored picture that shares a part with the query."""

    inliers: int
    #: The query's corners, clockwise from its top left, in the stored picture's original pixels.
    outline: list[list[float]]
    overlay: Overlay
    #: One or more. It tells a crop's own source from another shot of the same ground.
    tightness: float = 1

    @property
    def evidence(self) -> float:
        """The picture's distance from a perfect score is divided by one plus this."""
        covered = max(self.overlay.query_share, self.overlay.other_share)
        lead = max(self.overlay.agreement - CHANCE_AGREEMENT, 0) / (
            FAIR_AGREEMENT - CHANCE_AGREEMENT
        )
        evidence = 2 * (self.inliers - 2) ** 0.5 * covered * lead**4
        return evidence * self.tightness if evidence >= LEAST_EVIDENCE else evidence


@dataclass(frozen=True)
class _View:
    """The query, or its mirror image."""

    picture: Picture
    mirrored: bool
    keypoints: Keypoints
    codes: Descriptors


@dataclass(frozen=True)
class _Alignment:
    """A stored picture whose keypoints fit a view's. Its pixels may yet disagree."""

    view: _View
    #: Its grey levels.
    thumbnail: np.ndarray
    #: From the view's pixels to the thumbnail's.
    matrix: np.ndarray
    inliers: int
    outline: list[list[float]]
    tightness: float

    def compare(self, template: np.ndarray | None) -> VerifiedMatch:
        """Masks, which are taken and returned, are always those of the query itself."""
        side = np.s_[:, ::-1] if self.view.mirrored else np.s_[:]
        ignored = None if template is None else template[side]
        found = overlay(self.view.picture, self.thumbnail, self.matrix, ignored)
        found = replace(found, cells=found.cells[side])
        return VerifiedMatch(self.inliers, self.outline, found, self.tightness)


def find_parts(
    store: Store,
    snapshot: Snapshot,
    picture: Picture,
    accept: Accept,
    keypoint_count: int = QUERY_KEYPOINTS,
) -> dict[int, VerifiedMatch]:
    """By content id. A collection without local codes finds nothing."""
    if snapshot.generation.local_codes is None:
        return {}
    alignments: dict[int, _Alignment] = {}
    matches: dict[int, VerifiedMatch] = {}

    def verified() -> dict[int, VerifiedMatch]:
        return {id_: match for id_, match in matches.items() if match.evidence >= LEAST_EVIDENCE}

    def search(template: np.ndarray | None) -> None:
        candidates = _candidates(store, snapshot, picture, keypoint_count, template)
        accepted = accept([content_id for content_id, _ in candidates])
        candidates = [(id_, view) for id_, view in candidates if id_ in accepted]
        found, failures = set(verified()), 0
        for (content_id, view), stored in zip(candidates, _read(store, candidates), strict=True):
            if failures >= MOST_FAILURES or len(found) >= MOST_VERIFIED:
                break
            if content_id in found:
                continue
            for alignment in _alignments(snapshot, view, stored):
                match = alignment.compare(template)
                if content_id not in matches or match.evidence > matches[content_id].evidence:
                    alignments[content_id], matches[content_id] = alignment, match
                if match.evidence >= LEAST_EVIDENCE:
                    found.add(content_id)
                    break
            else:
                failures += 1

    search(None)
    if (template := find_template(match.overlay for match in matches.values())) is not None:
        matches |= {id_: alignment.compare(template) for id_, alignment in alignments.items()}
        search(template)  # Pictures with the template may have crowded out one with the content.
    return verified()


def _candidates(
    store: Store, snapshot: Snapshot, picture: Picture, count: int, template: np.ndarray | None
) -> list[tuple[int, _View]]:
    """Content ids, each with the view that voted for it, the most votes first."""
    if template is None:
        keypoints = hessian.detect(picture, count)
    else:
        keypoints = _detect_outside(template, picture, count)
    if not len(keypoints):
        return []
    described = hsi(picture, keypoints)
    # Both views are looked up at once, as they visit many of the same lists.
    both = np.vstack([described, mirrored_hsi(described)])
    codes = Descriptors(*read_hash(store.profile.hash).encode(both))
    found = snapshot.nearest_local_codes(codes, NEIGHBOURS)
    mirror = Picture(cv2.flip(picture.rgb, 1))
    own, others = np.s_[: len(keypoints)], np.s_[len(keypoints) :]
    views = (
        _View(picture, False, keypoints, codes[own]),
        _View(mirror, True, mirrored_keypoints(keypoints, picture.width), codes[others]),
    )
    candidates = [
        (votes, content_id, view)
        for view, rows in zip(views, (own, others), strict=True)
        for content_id, votes in vote_candidates(view.keypoints, found[rows]).items()
    ]
    return [(id_, view) for _, id_, view in sorted(candidates, key=lambda each: -each[0])]


def _detect_outside(template: np.ndarray, picture: Picture, count: int) -> Keypoints:
    keypoints = hessian.detect(picture, SPARE_KEYPOINTS * count)
    cells = keypoints.xy * GRID_CELLS / (picture.width, picture.height)
    columns, rows = cells.astype(int).clip(0, GRID_CELLS - 1).T
    return keypoints[~template[rows, columns]][:count]


def _read(store: Store, candidates: list[tuple[int, _View]]) -> Iterator[StoredPicture | None]:
    """A few at a time, as the search seldom gets far down the list."""
    for start in range(0, len(candidates), READ_AT_ONCE):
        ids = [content_id for content_id, _ in candidates[start : start + READ_AT_ONCE]]
        yield from map(store.catalogue.pictures(ids).get, ids)


def _alignments(
    snapshot: Snapshot, view: _View, stored: StoredPicture | None
) -> Iterator[_Alignment]:
    """By the ordinary codes, and then by the fine ones."""
    for spec, precision in zip(
        snapshot.generation.keypoint_specs, (1, FINE_PRECISION), strict=False
    ):
        if stored and spec in stored.vectors:
            rows = stored_codes.as_rows(stored.vectors[spec])[0]
            if alignment := _align(view, stored, rows, precision):
                yield alignment


def _align(
    view: _View, stored: StoredPicture, rows: np.ndarray, precision: int
) -> _Alignment | None:
    keypoints, codes = stored_codes.unpack(rows)
    own, theirs = match_descriptors(view.codes, codes, ratio=RATIO)[0].T
    frame = corners(view.picture.width, view.picture.height)
    source, target = view.keypoints.xy[own] + 0.5, precision * keypoints.xy[theirs]
    fit = fit_transform(source, target, frame)
    if fit is None:
        return None
    matrix, inliers = np.diag([1, 1, precision]) @ fit[0], fit[1]
    tightness = 1.0
    if precision > 1:
        errors = np.sort(np.linalg.norm(project(fit[0], source) - target, axis=1))[:inliers]
        tightness = LOOSEST_ERROR / float(np.clip(np.median(errors), TIGHTEST_ERROR, LOOSEST_ERROR))
    thumbnail = grey_levels(stored.thumbnail)
    scale = max(thumbnail.shape) / stored_codes.SIDE_UNITS
    outline = project(matrix, frame[[1, 0, 3, 2]] if view.mirrored else frame)
    outline = outline.astype(float) * max(stored.size_px) / stored_codes.SIDE_UNITS
    matrix = np.diag([scale, scale, 1]) @ matrix
    return _Alignment(view, thumbnail, matrix, inliers, outline.round(1).tolist(), tightness)
