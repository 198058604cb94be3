"""Find the pictures that a user names by id, hit, file or folder."""

import operator
import os
from collections.abc import Iterable
from typing import Any, SupportsIndex

from cbir._util.files import PathLike, printable
from cbir._util.lists import chunks, one_or_many
from cbir.errors import UnknownPictureError
from cbir.sources.addresses import location_of
from cbir.store.catalogue import Catalogue
from cbir.store.locations import FINDABLE, PAGE_ROWS, LocationRow, State

#: One or many of: an id, anything with an `id` such as a hit, a file, a folder or an archive.
Pictures = SupportsIndex | PathLike | Iterable[Any] | Any


def picture_ids(catalogue: Catalogue, pictures: Pictures) -> list[int]:
    """Each once, in order. A page, frame or tile stands for its file. An unknown path raises."""
    keys: list[int | bytes] = [picture_key(picture) for picture in one_or_many(pictures)]
    paths = [key for key in keys if isinstance(key, bytes)]
    files = {
        path: row.content_id
        for chunk in chunks(paths, PAGE_ROWS)
        for path, row in catalogue.locations.at_each(chunk).items()
        if row.state in FINDABLE and row.content_id
    }
    owners = file_ids(catalogue, [key for key in keys if isinstance(key, int)])
    ids: list[int] = []
    for key in keys:
        if isinstance(key, int):
            ids.append(owners[key])
        else:
            ids += (
                [files[key]]
                if key in files
                else [r.content_id or 0 for r in _below(catalogue, key)]
            )
    return list(dict.fromkeys(ids))


def file_ids(catalogue: Catalogue, ids: list[int]) -> dict[int, int]:
    """For the id of a page, frame or tile, its file's. Any other stands for itself."""
    items = catalogue.items.of([id_ for id_ in ids if 0 < id_ < 2**31], footprints=False)
    return {id_: items[id_].content_id if id_ in items else id_ for id_ in ids}


def picture_files(catalogue: Catalogue, pictures: Pictures | None) -> list[LocationRow]:
    """The files at these paths and of these ids, or all, as a listing has them."""
    if pictures is None:
        rows = [row for row in catalogue.locations.rows() if row.state in FINDABLE]
    else:
        keys = [picture_key(picture) for picture in one_or_many(pictures)]
        rows = [row for key in keys if isinstance(key, bytes) for row in _below(catalogue, key)]
        for id_ in picture_ids(catalogue, [key for key in keys if isinstance(key, int)]):
            catalogue.locate(id_)
            rows += [row for row in catalogue.locations.of_content(id_) if row.state in FINDABLE]
    present = {row.content_id for row in rows if row.state == State.PRESENT}
    return sorted({r for r in rows if r.state == State.PRESENT or r.content_id not in present})


def picture_key(picture: Any) -> int | bytes:
    if isinstance(picture, str) and not picture:  # An unset variable is not the current folder.
        raise UnknownPictureError("A picture's path is empty text; name a file or a folder.")
    if isinstance(picture, str | os.PathLike):
        return location_of(picture)
    try:
        return operator.index(getattr(picture, "id", picture))
    except TypeError:
        kind = type(picture).__name__
        raise UnknownPictureError(f"Name a picture by its id or path, not by {kind}.") from None


def _below(catalogue: Catalogue, folder: bytes) -> list[LocationRow]:
    rows = catalogue.locations.rows(folder)
    if found := [row for row in rows if row.state in FINDABLE]:
        return found
    raise UnknownPictureError(
        f"The collection has no picture at {printable(folder)}; check the path, "
        "or run `cbir index`."
    )
