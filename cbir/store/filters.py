"""The SQL of the filters that `cbir.search.filters` declares."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import compress
from typing import Any

import numpy as np
import sqlalchemy as sa

from cbir._util.dates import epoch_seconds, period
from cbir._util.files import printable
from cbir.errors import CbirError
from cbir.sources.addresses import joined, location_of, read_as_members
from cbir.store.catalogue import LARGEST_ID, Catalogue
from cbir.store.details import LATITUDE, LONGITUDE, RATING, TAKEN, has_keyword, with_details
from cbir.store.item_filters import IS_MAP, around_latitude
from cbir.store.locations import IS_SHOWN, MODIFIED_NS, within
from cbir.store.schema import contents, locations, tags
from cbir.store.tags import IN_FORCE, Names

EARTH_RADIUS_KM = 6371.0

Condition = sa.ColumnElement[bool]
Builder = Callable[[Catalogue, Any], Condition]

#: By the filter's name. Each is a condition on `locations`, `contents` and their details.
CONDITIONS: dict[str, Builder] = {}


@dataclass(frozen=True)
class Allowed:
    """The pictures that pass the filters."""

    #: Content ids, ascending.
    ids: np.ndarray
    folders: list[bytes]
    paths: set[bytes]
    #: With `near`, the items that pass it by a position of their own. Their files then pass too.
    near_items: list[int] | None = None

    def has_path(self, path: bytes) -> bool:
        """An allowed picture may have copies with another folder, file date or sidecar."""
        return path in self.paths


def apply_filters(catalogue: Catalogue, filters: Mapping[str, Any]) -> Allowed | None:
    """What passes these filters, which are as in `Options.filters`. None if there are none."""
    if not filters:
        return None
    folders = resolve_folders(catalogue, filters.get("folder", ()))
    values = {**filters, "folder": folders} if folders else filters
    conditions = [CONDITIONS[name](catalogue, value) for name, value in values.items()]
    query = (
        sa.select(contents.c.id, locations.c.path)
        .select_from(with_details(locations.join(contents)))
        .where(IS_SHOWN, *conditions)
    )
    if near := filters.get("near"):
        query = query.add_columns(LATITUDE, LONGITUDE)
    with catalogue.engine.connect() as connection:
        rows = connection.execute(query).all()
    near_items = None
    if near:
        placed = around_latitude(catalogue, near[0], near[2])
        near_items, maps = (
            placed[_distances_km(placed[:, 2:], near[:2]) <= near[2], :2].astype(int).T.tolist()
        )
        positions = np.array([row[2:] for row in rows], float).reshape(-1, 2)
        is_near = _distances_km(positions, near[:2]) <= near[2]
        rows = list(compress(rows, is_near | np.isin([row[0] for row in rows], maps)))
    ids = np.unique(np.array([row[0] for row in rows], int))
    return Allowed(ids, folders, {row[1] for row in rows}, near_items)


def resolve_folders(catalogue: Catalogue, names: Sequence[str]) -> list[bytes]:
    return [found for name in names for found in _resolve(catalogue, name)]


def _condition(builder: Builder) -> Builder:
    """Registers the function `_NAME` as the condition of the filter `NAME`."""
    CONDITIONS[builder.__name__.removeprefix("_")] = builder
    return builder


@_condition
def _folder(catalogue: Catalogue, folders: list[bytes]) -> Condition:
    return sa.or_(*map(within, folders))


@_condition
def _after(catalogue: Catalogue, value: str | date) -> Condition:
    return ~_earlier_than(period(value)[0])


@_condition
def _before(catalogue: Catalogue, value: str | date) -> Condition:
    return _earlier_than(period(value)[1])


@_condition
def _min_side(catalogue: Catalogue, side: int) -> Condition:
    side = min(side, LARGEST_ID)  # PostgreSQL compares 32-bit integers.
    return (contents.c.width >= side) | (contents.c.height >= side)


@_condition
def _max_side(catalogue: Catalogue, side: int) -> Condition:
    side = min(side, LARGEST_ID)
    return (contents.c.width <= side) & (contents.c.height <= side)


@_condition
def _label(catalogue: Catalogue, names: list[str]) -> Condition:
    known = catalogue.tags.names()
    matching = tags.c.name.in_({label for name in names for label in _matching(known, name)})
    return contents.c.id.in_(sa.select(tags.c.content_id).where(matching, IN_FORCE))


@_condition
def _keyword(catalogue: Catalogue, words: list[str]) -> Condition:
    return has_keyword(map(printable, words))


@_condition
def _rating(catalogue: Catalogue, stars: int) -> Condition:
    return sa.func.coalesce(RATING, 0) >= stars


@_condition
def _near(catalogue: Catalogue, circle: Sequence[float]) -> Condition:
    """SQLite may lack trigonometry, so `apply_filters` measures the distances."""
    return LATITUDE.is_not(None) | IS_MAP


def _resolve(catalogue: Catalogue, folder: str) -> list[bytes]:
    """The known folders that this path may mean: as it is, or relative to a source."""
    location = location_of(folder)  # First, as it refuses what is no path.
    name = os.fsencode(os.path.expanduser(folder))
    tops = [] if os.path.isabs(name) else catalogue.locations.sources()
    folders = {location, os.path.abspath(name), *(joined(top, name) for top in tops)}
    folders |= {inside for found in folders for inside in read_as_members(found)}
    with catalogue.engine.connect() as connection:
        known = [f for f in folders if connection.scalar(sa.select(sa.exists().where(within(f))))]
    if not known:
        raise CbirError(f"The collection has nothing in {printable(name)}; check the path.")
    return known


def _earlier_than(moment: datetime) -> Condition:
    """By the date taken or, where there is none, by the file's."""
    epoch_ns = min(max(int(epoch_seconds(moment)) * 10**9, -(2**63)), 2**63 - 1)
    return sa.case(
        (TAKEN.is_(None), sa.literal(epoch_ns, sa.BigInteger) > MODIFIED_NS),
        else_=moment.isoformat() > TAKEN,
    )


def _matching(known: Names, name: str) -> list[str]:
    levels = (level.strip() for level in name.split("/"))
    if matching := known.matching(name) or known.matching("/".join(filter(None, levels))):
        return matching
    remedy = "`cbir tag list` lists them" if any(known) else "give it with `cbir tag add`"
    raise CbirError(f"No picture has the tag {name!r}; {remedy}.")


def _distances_km(positions: np.ndarray, centre: Sequence[float]) -> np.ndarray:
    """By the haversine formula."""
    (north, east), (own_north, own_east) = np.radians(positions).T, np.radians(centre)
    across = np.cos(north) * np.cos(own_north) * np.sin((east - own_east) / 2) ** 2
    half_chord = np.sqrt(np.sin((north - own_north) / 2) ** 2 + across)
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(half_chord, 1))
