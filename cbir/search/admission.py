"""Decide which pictures may be hits, and remember where they are."""

from collections.abc import Iterable

import numpy as np

from cbir.search.filters import Filters
from cbir.store.catalogue import Catalogue
from cbir.store.locations import Place


class Admission:
    """Called with content ids, it returns the places of those that pass."""

    def __init__(self, catalogue: Catalogue, filters: Filters, refused: Iterable[int] = ()) -> None:
        self._locations = catalogue.locations
        self._allowed = filters.allowed(catalogue)
        self._refused = set(refused)
        #: The only ids that can pass, if there is a filter.
        self.among = self._allowed.ids if self._allowed else None
        self.places: dict[int, list[Place]] = {}

    def __call__(self, ids: list[int]) -> dict[int, list[Place]]:
        allowed = self._allowed
        if allowed:
            ids = np.intersect1d(ids, allowed.ids).astype(int).tolist()
        found = {
            content_id: kept
            for content_id, places in self._locations.of(ids).items()
            if content_id not in self._refused
            and (kept := [p for p in places if not allowed or allowed.has_path(p.path)])
        }
        self.places.update(found)
        return found
