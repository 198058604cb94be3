"""Tell the files on a drive that is unplugged from those that were deleted."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

import sqlalchemy as sa

from cbir.sources.addresses import in_bucket, split_member
from cbir.sources.folders import is_mount_point, is_within
from cbir.store.catalogue import Catalogue
from cbir.store.details import has_details
from cbir.store.locations import State
from cbir.store.schema import locations

#: The folders in the sources that were on another device than their parent. In hexadecimal,
#: because JSON cannot hold every name.
MOUNT_POINTS = "mount_points"


def remember_mount_points(catalogue: Catalogue, seen: Iterable[bytes]) -> None:
    """After a scan, which may have been of another folder.

    One that is not mounted is kept until all its files are there without it, or are forgotten.
    """

    def is_needed(folder: bytes) -> bool:
        if is_mount_point(folder) or _has_missing(catalogue, folder):
            return True
        return not all(map(os.path.isfile, _last_seen(catalogue, folder)))

    known = _mount_points(catalogue)
    kept = set(filter(is_needed, known))
    if (current := sorted(kept.union(seen))) != known:
        catalogue.put_setting(MOUNT_POINTS, [path.hex() for path in current])


def absent_drives(catalogue: Catalogue) -> list[bytes]:
    """The sources and mount points with missing files, and no sign that their drive is there."""
    mount_points = _mount_points(catalogue)

    def is_absent(folder: bytes) -> bool:
        if not _has_missing(catalogue, folder):
            return False
        if folder in mount_points and not is_mount_point(folder):
            return True
        seen = _last_seen(catalogue, folder)
        return not any(in_bucket(path) or os.path.isfile(path) for path in seen)

    return list(filter(is_absent, sorted({*catalogue.locations.sources(), *mount_points})))


def doubtful_folders(catalogue: Catalogue, *, listed: bool) -> list[bytes]:
    """Those of missing files whose drives are not known, if they look like a drive that is gone.

    Release 0.1.0 noted no mount points, so an empty folder above its files may be one. Files from
    a list, which count if `listed`, have no source, so a folder that is gone stands in for it too.
    """

    @cache
    def topmost(folder: bytes) -> bytes | None:
        """The highest that is empty or gone."""
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            if any(entries):
                return None
        parent = os.path.dirname(folder)
        return (parent != folder and topmost(parent)) or folder

    query = sa.select(locations.c.path, has_details(locations.c.content_id, version=1))
    with catalogue.engine.connect() as connection:
        rows = connection.execute(query.where(locations.c.state == State.MISSING)).all()
    sources, found = catalogue.locations.sources(), set[bytes]()
    for path, was_read_since in rows:
        in_source = any(is_within(path, source) for source in sources)
        if in_bucket(path) or (was_read_since if in_source else not listed):
            continue
        with suppress(OSError):
            folder = topmost(os.path.dirname(split_member(path)[0]))
            if folder and (not in_source or os.path.isdir(folder)):
                found.add(folder)
    return sorted(found)


def _mount_points(catalogue: Catalogue) -> list[bytes]:
    return [bytes.fromhex(path) for path in catalogue.setting(MOUNT_POINTS) or ()]


def _last_seen(catalogue: Catalogue, folder: bytes) -> Iterator[bytes]:
    """The pictures and archives that were there at its last scan."""
    rows = catalogue.locations.rows(folder, page=64, members=False)
    return (row.path for row in rows if row.state in (State.PRESENT, State.ARCHIVE))


def _has_missing(catalogue: Catalogue, folder: bytes) -> bool:
    return any(catalogue.locations.rows(folder, states=[State.MISSING], page=1))
