"""Turn a query's ranking into hits: files, with their scores and the reasons for them."""

from dataclasses import dataclass
from typing import Any, SupportsIndex, overload

import numpy as np

from cbir.images.places import Box
from cbir.search.calibration import GOOD_SCORE
from cbir.search.display import Displayable, hits_html
from cbir.search.options import Options
from cbir.search.parts import VerifiedMatch
from cbir.search.ranking import Ranking
from cbir.search.vectors import QueryVector
from cbir.sources.addresses import address_of
from cbir.store.locations import FileLocation
from cbir.store.second_pass import Coverage
from cbir.store.snapshot import Snapshot

# Embeddings are float16, so further digits would be noise.
DIGITS = 4


@dataclass(frozen=True)
class Hit(Displayable):
    """A file that a search found, or a place in one. A notebook shows it as a thumbnail.

    Attributes
    ----------
    path : str
        The file's path or address.
    score : float
        From zero to one, and the same for any query: over a half, it is probably what you seek.
        It orders the hits, and `threshold` cuts on it.
    similarity : float
        The weighted mean of the families' cosines. It depends on the two pictures alone.
    shares : dict
        What each family, `neighbours` and `parts` add to the score. The families add up to the
        similarity, and `neighbours` may be negative. A search by colour adds `colours`.
    id : int
        The number in the collection of the picture, page, frame or tile. Identical files share it.
    missing : bool
        Whether the file has vanished, and its content is present nowhere else.
    inliers : int or None
        How many keypoints agree, if the hit is verified to share a part with the query.
    outline : list or None
        Then also the query's corners, clockwise from its top left, in this file's pixels.
    box : list of int or None
        In a very large picture, the place's x, y, width and height in the file's upright pixels.
        After `index --detail`, also where in an ordinary picture the query matched.
    page : int or None
        In a PDF or a TIFF of several pages, the page, from 1.
    time_s : float or None
        In a video or an animation, the seconds from its start.
    latitude, longitude : float or None
        In degrees: the middle of a place in a GeoTIFF, or where a picture was taken.
    footprint : list or None
        In a GeoTIFF, the longitude and latitude of the place's corners.
    """

    path: str
    score: float
    similarity: float
    shares: dict[str, float]
    id: int
    missing: bool
    inliers: int | None = None
    outline: list[list[float]] | None = None
    box: list[int] | None = None
    page: int | None = None
    time_s: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    footprint: list[list[float]] | None = None

    @property
    def is_good(self) -> bool:
        """Whether it is probably what was sought, as its score is a half or more."""
        return self.score >= GOOD_SCORE

    def as_dict(self) -> dict[str, Any]:
        """Convert the hit for JSON.

        Returns
        -------
        dict
            Its attributes, as `cbir search --json` prints them.
        """
        return dict(vars(self))

    def _repr_html_(self) -> str:
        return hits_html([self])


class Hits(list[Hit]):
    """A list of hits that a notebook shows as thumbnails, as it does a slice of it.

    Attributes
    ----------
    word_coverage : Coverage or None
        Set if the search had words, and indexing has not yet given them to every picture.
    """

    word_coverage: Coverage | None = None

    @overload
    def __getitem__(self, index: SupportsIndex) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> "Hits": ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Hits(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        return hits_html(self)


@dataclass(frozen=True)
class SearchResult:
    """All that a search worked out."""

    snapshot: Snapshot
    query_vector: QueryVector
    ranking: Ranking
    verified: dict[int, VerifiedMatch]
    places: dict[int, list[FileLocation]]
    #: Of the tiles, after merging.
    boxes: dict[int, Box]
    word_coverage: Coverage | None = None

    def hits(self, options: Options, query_path: bytes | None) -> list[Hit]:
        """The best `k` files. Among identical ones, the query's own path comes first."""
        generation, ranking = self.snapshot.generation, self.ranking
        if options.threshold is not None:
            ranking = ranking[_rounded(ranking.scores) >= options.threshold]
        ranking = ranking[: options.offset + options.k]
        products = self.snapshot.embeddings(ranking.ids) * self.query_vector.weighted(self.snapshot)
        by_family = np.add.reduceat(products, generation.starts, axis=1)
        names = [*(spec.name for spec in generation.specs), *ranking.adjustments]
        hits = []
        for content_id, score, similarity, shares in zip(
            ranking.ids.tolist(),
            _rounded(ranking.scores).tolist(),
            _rounded(ranking.similarities).tolist(),
            _rounded(np.column_stack([by_family, *ranking.adjustments.values()])).tolist(),
            strict=True,
        ):
            named = dict(zip(names, shares, strict=True))
            verified = self.verified.get(content_id)
            proof = (verified.inliers, verified.outline) if verified else ()
            for path, missing in sorted(
                self.places[content_id], key=lambda p: p.path != query_path
            ):
                hits.append(
                    Hit(address_of(path), score, similarity, named, content_id, missing, *proof)
                )
        return hits[options.offset :][: options.k]


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.minimum(values.astype(float), 1).round(DIGITS)
