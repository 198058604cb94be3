"""Decide which pictures may be hits, and remember where they are."""

import operator
from collections.abc import Iterable
from functools import cached_property
from typing import SupportsIndex

import numpy as np

from cbir._util.files import PathLike, printable
from cbir.errors import UnknownPictureError
from cbir.search.options import Options
from cbir.sources.addresses import location_of
from cbir.store.browsing import latest_ids
from cbir.store.catalogue import Catalogue
from cbir.store.filters import apply_filters
from cbir.store.item_filters import with_items
from cbir.store.items import StoredItem
from cbir.store.locations import FileLocation

Places = dict[int, list[FileLocation]]


class CandidateFilter:
    """Called with the ids of items, it returns where the files are of those that pass.

    A caller that has already read every picture's places passes them as `everywhere`, and then
    finds only each file's first item. If `only` is given, no other item passes.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        options: Options,
        refused: Iterable[int] = (),
        everywhere: Places | None = None,
        only: np.ndarray | None = None,
    ) -> None:
        self._catalogue, self._everywhere = catalogue, everywhere
        self._allowed = apply_filters(catalogue, options.filters)
        self._refused = set(refused)
        self.has_items = everywhere is None and catalogue.items.exist()
        #: The only content ids that can pass, if there is a filter.
        self.among = self._allowed.ids if self._allowed else None
        if options.inside is not None:
            own = np.array([content_id_of(catalogue, options.inside)])
            self.among = own if self.among is None else np.intersect1d(own, self.among)
        self._only = only
        if only is not None:
            self.among = only if self.among is None else np.intersect1d(only, self.among)
        self.places: Places = {}
        #: Those that were asked about and have a place in their file.
        self.items: dict[int, StoredItem] = {}

    @cached_property
    def among_items(self) -> np.ndarray | None:
        """The only items that can pass."""
        if self.among is None or not self.has_items:
            return self.among
        near = self._allowed.near_items if self._allowed else None
        items = with_items(self._catalogue, self.among, near)
        return items if self._only is None else np.intersect1d(items, self._only)

    def file_count(self, most: int) -> int:
        """How many contents can pass. It matters only where some have items."""
        if self.among is not None:
            return min(len(self.among), most)
        return len(latest_ids(self._catalogue, most, 0)) if self.has_items else most

    def __call__(self, ids: list[int]) -> Places:
        allowed = self._allowed
        if self.among is not None:
            ids = np.array(ids, int)[np.isin(ids, self.among_items)].tolist()  # type: ignore[arg-type]
        if self.has_items:
            unknown = [id_ for id_ in ids if id_ not in self.items]
            self.items.update(self._catalogue.items.of(unknown, footprints=False))
        owners = {id_: item.content_id if (item := self.items.get(id_)) else id_ for id_ in ids}
        known = self._everywhere or self._catalogue.locations.of(list({*owners.values()}))
        found = {
            id_: known[owner]
            for id_, owner in owners.items()
            if owner in known and id_ not in self._refused
        }
        if allowed:
            found = {
                content_id: kept
                for content_id, places in found.items()
                if (kept := [place for place in places if allowed.has_path(place.path)])
            }
        self.places.update(found)
        return found


def content_id_of(catalogue: Catalogue, file: SupportsIndex | PathLike) -> int:
    """Of a file that a user named by its path, or by the id of any of its items."""
    if isinstance(file, SupportsIndex):
        catalogue.locate(id_ := operator.index(file))
        return catalogue.items.at(id_).content_id
    if (row := catalogue.locations.at(location_of(file))) and row.content_id:
        return row.content_id
    raise UnknownPictureError(f"The collection has no file at {printable(file)}; check the path.")
