"""The geometry between two pictures: a quick pass, and harder ones only if it is not convincing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Any

import numpy as np

from cbir._util.files import PathLike
from cbir.errors import CbirError
from cbir.images import Picture, PictureLike, read_picture
from cbir.matching import geometry, registry
from cbir.matching.correspondences import BEYOND_DOUBT, Correspondences, consensus, correspond
from cbir.matching.geometry import GeometryModel
from cbir.matching.overlays import Detail, without_overlays
from cbir.matching.refinement import Fit, Refiner
from cbir.matching.views import Features, Method, View

#: Patches are aligned at full size up to here, which takes in every camera's frames.
LONGEST_SIDE_PX = 12_000
#: Long side and keypoints. The quick view has only to start the patches off. The fine one finds
#: a small overlap or a detail; against it, the coarse one spends its keypoints on large blobs.
QUICK, FINE, COARSE = (1024, 2000), (2400, 8000), (400, 1000)
#: Those sides are for the first of these proportions. Up to the second, a panorama keeps the area.
ELONGATIONS = (4 / 3, 8)
#: A small picture is enlarged for the fine view, but beyond this that reveals nothing.
MOST_ENLARGEMENT = 2
#: Tilts, and how many directions each needs. Descriptors bridge the factor of 2 between them.
TILTS = ((2.0, 4), (4.0, 8))
#: Fewer matches than this, each borne out by its neighbours and its patch, can be chance.
LEAST_CONFIRMED = {"homography": 10, "fundamental": 16}
#: With this many there is no need to try harder.
CONVINCING = 40
#: If patches confirm less than this share of the keypoints' matches, they only looked alike.
CONFIRMED_SHARE = 0.3
#: Symmetric things match their mirror image a little, so with fewer inliers than this the mirror
#: is tried too. It gets only the first passes, and must do this many times better.
UNMISTAKABLE, MIRRORED_PASSES, MIRRORED_LEAD = 200, 2, 1.5
#: A scene is flat if a homography fits this share of the inliers, within so many pixels.
PLANAR_SHARE, PLANAR_TOLERANCE_PX = 0.95, 1.5


@dataclass(frozen=True, eq=False)
class Match:
    """The geometry between two pictures, as `match` found it.

    Coordinates are the upright originals' pixels. The centre of the top left one is (0, 0).

    Attributes
    ----------
    model : str
        `homography` or `fundamental`.
    matrix : ndarray or None
        `x_b = matrix @ x_a`, or `x_b @ matrix @ x_a = 0`. `None` if the pictures do not match.
    points_a, points_b : ndarray
        The inliers, `(n, 2)` each.
    size_a, size_b : tuple of int
        Width and height.
    effort : str
        The last pass that ran: `quick`, `scales`, `tilts`, `detail` or `steep tilts`.
    mirrored : bool
        Whether B shows A's mirror image. The matrix and the points allow for that.
    """

    model: GeometryModel
    matrix: np.ndarray | None
    points_a: np.ndarray = field(repr=False)
    points_b: np.ndarray = field(repr=False)
    size_a: tuple[int, int]
    size_b: tuple[int, int]
    effort: str
    mirrored: bool = False

    @property
    def inliers(self) -> int:
        """The number of correspondences that agree with the matrix."""
        return len(self.points_a)

    @property
    def error_px(self) -> float | None:
        """The inliers' median distance, in B, from where the matrix puts them."""
        if self.matrix is None:
            return None
        errors = geometry.errors(self.model, self.matrix, self.points_a, self.points_b)
        return float(np.median(errors))

    @property
    def planar(self) -> bool | None:
        """Whether the inliers show no parallax. A fundamental matrix is then one of many."""
        if self.matrix is None or self.model == "homography":
            return None if self.matrix is None else True
        points = (self.points_a, self.points_b)
        plane = geometry.fit("homography", *points, PLANAR_TOLERANCE_PX)
        if plane is None:
            return False
        on_plane = geometry.errors("homography", plane, *points) < PLANAR_TOLERANCE_PX
        return bool(on_plane.mean() >= PLANAR_SHARE)

    def as_dict(self) -> dict[str, Any]:
        """Summarise the match.

        Returns
        -------
        dict
            What `cbir match --json` prints.
        """
        names = ("inliers", "model", "error_px", "planar", "effort", "mirrored", "size_a", "size_b")
        matrix = None if self.matrix is None else self.matrix.tolist()
        return {"matrix": matrix, **{name: getattr(self, name) for name in names}}


def match(
    a: PictureLike,
    b: PictureLike,
    model: GeometryModel = "homography",
    *,
    detector: str = registry.DEFAULT_DETECTOR,
    descriptor: str = registry.DEFAULT_DESCRIPTOR,
    hash_file: PathLike | None = None,
) -> Match:
    """Find the homography or the fundamental matrix from picture A to picture B.

    Captions and logos that keep their place in the frame do not count as a match.

    Parameters
    ----------
    a, b : path, bytes, file, PIL.Image.Image, ndarray or Picture
        The pictures.
    model : {"homography", "fundamental"}, optional
        A homography suits a flat or distant scene, a fundamental matrix any rigid one.
    detector, descriptor : str, optional
        The local features, as `cbir match --help` lists them.
    hash_file : path, optional
        A hash from `learn_hash`, for the `hsi` descriptor.

    Returns
    -------
    Match
        Its `matrix` is `None` if the pictures do not match.

    Raises
    ------
    UnreadablePictureError
        If a picture cannot be read.
    CbirError
        If the model, the detector or the descriptor is unknown.
    """
    if model not in LEAST_CONFIRMED:
        raise CbirError(f"There is no model {model!r}; choose homography or fundamental.")
    method = Method.named(detector, descriptor, hash_file)
    first, second = (read_picture(source, LONGEST_SIDE_PX) for source in (a, b))
    return match_pictures(first, second, model, method)


def match_pictures(a: Picture, b: Picture, model: GeometryModel, method: Method) -> Match:
    """As `match`, for pictures that are decoded already."""
    features = cache(method.features)
    fit, effort = _search(model, features, a, b)
    of_a, of_b = (geometry.resizing((p.width, p.height), p.original_size) for p in (a, b))
    mirrored = False
    if (inliers := len(fit) if fit else 0) < UNMISTAKABLE:
        other, its_effort = _search(model, features, a, Picture(b.rgb[:, ::-1]), MIRRORED_PASSES)
        if other and len(other) >= max(MIRRORED_LEAD * inliers, CONVINCING):
            fit, effort, mirrored = other, its_effort, True
            of_b = of_b @ np.array([[-1, 0, b.width - 1], [0, 1, 0], [0, 0, 1]])
    sizes = a.original_size, b.original_size
    if fit is None:
        return Match(model, None, np.empty((0, 2)), np.empty((0, 2)), *sizes, effort)
    matrix = geometry.transformed(model, fit.matrix, of_a, of_b)
    points = geometry.project(of_a, fit.a), geometry.project(of_b, fit.b)
    return Match(model, matrix, *points, *sizes, effort, mirrored)


def _search(
    model: GeometryModel,
    features: Callable[[Picture, View], Features],
    a: Picture,
    b: Picture,
    passes: int | None = None,
) -> tuple[Fit | None, str]:
    """The last pass decides. It has all the matches, and those that tell against a matrix too."""
    found: list[Correspondences] = []
    details = Detail.of(a), Detail.of(b)
    for effort, views in islice(_passes(a, b), passes):  # noqa: B007
        found += [correspond(features(a, of_a), features(b, of_b)) for of_a, of_b in views]
        if rough := consensus(model, without_overlays(Correspondences.joined(found), *details)):
            refiner = Refiner(model, a, b, rough)
            fit = refiner.confirm()
            if len(fit) >= CONVINCING:
                break
    if rough is None:
        return None, effort
    enough = np.clip(CONFIRMED_SHARE * len(rough.inliers), LEAST_CONFIRMED[model], CONVINCING)
    if len(fit) >= enough:
        return refiner.sharpen(refiner.spread(fit, features(a, _view(a, QUICK)).xy)), effort
    # Patches fail in tiny pictures, and where the light has changed too much.
    return (refiner.rough if len(rough.inliers) >= BEYOND_DOUBT[model] else None), effort


def _passes(a: Picture, b: Picture) -> Iterator[tuple[str, list[tuple[View, View]]]]:
    """Pairs of views, the cheap and the likely first."""
    quick_a, quick_b = _view(a, QUICK), _view(b, QUICK)
    coarse_a, coarse_b = _view(a, COARSE), _view(b, COARSE)
    fine_a, fine_b = _view(a, FINE, MOST_ENLARGEMENT), _view(b, FINE, MOST_ENLARGEMENT)
    yield "quick", [(quick_a, quick_b)]
    yield "scales", [(coarse_a, coarse_b), (coarse_a, quick_b), (quick_a, coarse_b)]
    yield "tilts", _tilted(quick_a, quick_b, *TILTS[0])
    yield "detail", [(fine_a, fine_b), (fine_a, coarse_b), (coarse_a, fine_b)]
    yield "steep tilts", _tilted(quick_a, quick_b, *TILTS[1])


def _view(picture: Picture, kind: tuple[int, int], enlargement: int = 1) -> View:
    short, long = sorted((picture.width, picture.height))
    stretch = np.sqrt(np.clip(long / short, *ELONGATIONS) / ELONGATIONS[0])
    return View(min(round(kind[0] * stretch), enlargement * long), kind[1])


def _tilted(a: View, b: View, tilt: float, directions: int) -> list[tuple[View, View]]:
    """Either picture may be the one taken head-on."""
    angles = [180 * step / directions for step in range(directions)]
    tilted_a, tilted_b = (
        [View(view.long_side_px, round(view.keypoints / tilt), tilt, angle) for angle in angles]
        for view in (a, b)
    )
    return [(view, b) for view in tilted_a] + [(a, view) for view in tilted_b]
