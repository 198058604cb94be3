"""Look through a collection without a query, and at one picture."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from cbir.images.places import place_fields
from cbir.search.candidates import CandidateFilter
from cbir.search.options import Options
from cbir.search.overview import Overview
from cbir.sources.addresses import address_of
from cbir.store.browsing import file_bytes, findable_files, labels_of, latest_ids, metadata_of
from cbir.store.catalogue import Catalogue
from cbir.store.filters import apply_filters
from cbir.store.store import Store


@dataclass(frozen=True)
class Entry:
    """One file in a listing.

    Attributes
    ----------
    id : int
        The picture's number in the collection. Identical copies share it.
    path : str
        The file's absolute path or address.
    missing : bool
        The file has vanished, and its content is present nowhere else.
    """

    id: int
    path: str
    missing: bool


@dataclass(frozen=True)
class Details:
    """All that the collection knows of one picture.

    Attributes
    ----------
    id : int
        The picture's number in the collection.
    paths : list of str
        Each of its identical files.
    missing : bool
        All of them have vanished.
    width, height : int
        Its upright size in pixels.
    bytes : int
        The file's size.
    labels, keywords : list of str
        What it was labelled, and the keywords in it and in its files' sidecars.
    taken : str or None
        When it was taken, in ISO 8601.
    latitude, longitude : float or None
        Its GPS position in degrees.
    rating : int or None
        Its stars, from 0 to 5, or -1 if it was rejected.
    exif : dict of str
        The camera's settings, by name.
    file_id : int
        The id of its file's first item, which is what tags and listings go by.
    items : int
        How many pages, frames or tiles its file has, the first included.
    box, page, time_s
        Its place in its file, as in `Hit`. For a tile, the width and height are the file's.
    """

    id: int
    paths: list[str]
    missing: bool
    width: int
    height: int
    bytes: int
    labels: list[str]
    taken: str | None
    latitude: float | None
    longitude: float | None
    exif: dict[str, str]
    keywords: list[str]
    file_id: int
    items: int
    box: list[int] | None
    page: int | None
    time_s: float | None
    rating: int | None


def browse(catalogue: Catalogue, options: Options) -> list[Entry]:
    """One path of each picture, the latest to be indexed first."""
    accept = CandidateFilter(catalogue, options)
    if accept.among is None:
        ids = latest_ids(catalogue, options.k, options.offset)
    else:
        ids = accept.among[::-1][options.offset :][: options.k].tolist()
    return entries_of(accept, ids)


def entries_of(accept: CandidateFilter, ids: list[int]) -> list[Entry]:
    """One path of each of these pictures that passes."""
    places = accept(ids)
    first = ((id_, places[id_][0]) for id_ in ids if id_ in places)
    return [Entry(id_, address_of(place.path), place.missing) for id_, place in first]


def newest(store: Store, options: Options) -> list[Entry]:
    """One path of each picture, the latest to be taken first."""
    found = Overview(store, options.filters).files(options.k, options.offset)
    return [Entry(id_, address_of(file.path), file.missing) for id_, file in found]


def files(catalogue: Catalogue, options: Options) -> Iterator[Entry]:
    """Every path of each picture, in order of path."""
    found = findable_files(catalogue)
    if allowed := apply_filters(catalogue, options.filters):
        found = ((id_, file) for id_, file in found if allowed.has_path(file.path))
    page = islice(islice(found, options.offset, None), min(options.k, sys.maxsize))
    return (Entry(id_, address_of(file.path), file.missing) for id_, file in page)


def details(catalogue: Catalogue, id_: int) -> Details:
    item = catalogue.items.at(id_)
    content_id, place = item.content_id, place_fields(item.place, item.footprint)
    stored, places = catalogue.locate(content_id if item.place.box else id_)
    if not place.pop("footprint"):
        del place["latitude"], place["longitude"]
    return Details(
        id_,
        [address_of(place.path) for place in places],
        places[0].missing,
        *stored.size_px,
        file_bytes(catalogue, places[0].path),
        labels_of(catalogue, content_id),
        file_id=content_id,
        items=max(catalogue.items.count(content_id), 1),
        **{**vars(metadata_of(catalogue, content_id)), **place},
    )
