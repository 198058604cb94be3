"""The pages, frames and tiles of contents.

Each is a row of `contents` that no location names, so that it has an id, vectors and a thumbnail
like any picture. `items` ties it to its file's content, and says where in that it lies.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir.images import ground
from cbir.images.places import Footprint, Place
from cbir.sources.addresses import address_of
from cbir.store.locations import PAGE_ROWS, Failure, Locations, State
from cbir.store.schema import contents, items, locations, unfinished, vectors

#: What an unfinished content awaits, unless that is an extra.
PARTS = "parts"
#: A content's own row stands for its first item.
IS_FURTHER = items.c.id != items.c.content_id

_PLACES = sa.select(*items.c["id", "content_id", "page", "time_s", "box", "footprint"])
_OF_IDS = _PLACES.where(items.c.id.in_(sa.bindparam("ids", expanding=True)))
_PLACES_OF_IDS = _OF_IDS.with_only_columns(*list(_PLACES.selected_columns)[:-1], sa.null())
_ANY = sa.select(items.c.id).limit(1)


class StoredItem(NamedTuple):
    id: int
    content_id: int
    place: Place
    footprint: Footprint | None = None


class StoredPart(NamedTuple):
    keys: list[bytes]
    recipe_ids: set[int]
    is_located: bool


def is_further_item(id_: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return sa.exists().where(items.c.id == id_, IS_FURTHER)


class Items:
    """Queries on items. An ordinary picture has no row."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def exist(self) -> bool:
        return bool(self._rows(_ANY))

    def of(self, ids: Sequence[int], *, footprints: bool = True) -> dict[int, StoredItem]:
        query = _OF_IDS if footprints else _PLACES_OF_IDS
        pages = chunks(list(ids), PAGE_ROWS)
        return {row[0]: _item(row) for chunk in pages for row in self._rows(query, ids=chunk)}

    def at(self, id_: int) -> StoredItem:
        """Any other id is taken for an ordinary picture's."""
        found = self.of([id_]) if 0 < id_ < 2**31 else {}
        return found.get(id_) or StoredItem(id_, id_, Place())

    def inside(self, content_id: int) -> list[StoredItem]:
        """In order of page and time, and then from large to small and in reading order."""
        found = map(_item, self._rows(_PLACES.where(items.c.content_id == content_id)))
        return sorted(found, key=_reading_order)

    def count(self, content_id: int) -> int:
        return self._rows(sa.select(sa.func.count()).where(items.c.content_id == content_id))[0][0]

    def sample(self, size: int, file_count: int) -> Sequence[tuple[bytes, int]]:
        """The keys and ids of the further items that deserve a place in a sample of `size`.

        A file of n items counts as the root of n files, unless there are too few files to fill the
        sample. So a map does not decide what is fitted to the photographs beside it.
        """
        file, key = items.c.content_id, contents.c.sha256
        ranked = (
            sa.select(
                *contents.c["sha256", "id"],
                sa.func.row_number().over(partition_by=file, order_by=key).label("rank"),
                sa.func.count().over(partition_by=file).label("count"),
            )
            .join_from(items, contents, items.c.id == contents.c.id)
            .where(IS_FURTHER, Locations.is_findable(items.c.content_id))
            .subquery()
        )
        rank, count = ranked.c["rank", "count"]
        deserving = (rank <= size // max(file_count, 1)) | (rank * rank <= count)
        query = sa.select(*ranked.c["sha256", "id"]).where(deserving)
        return self._rows(query.order_by(ranked.c.sha256).limit(size))

    def awaited(self, content_id: int) -> str | None:
        found = self._rows(sa.select(unfinished.c.awaits).filter_by(content_id=content_id))
        return found[0].awaits if found else None

    def waiting(self) -> list[int]:
        """The contents that are present, and whose items the indexer can get on with."""
        awaits = [PARTS, *[ground.EXTRA] * ground.is_installed()]
        query = sa.select(unfinished.c.content_id).where(unfinished.c.awaits.in_(awaits))
        is_present = sa.exists().where(
            locations.c.content_id == unfinished.c.content_id, locations.c.state == State.PRESENT
        )
        return [row.content_id for row in self._rows(query.where(is_present))]

    def parts(self, content_id: int) -> dict[int, StoredPart]:
        """Those that have items, by number."""
        query = (
            sa.select(items.c.part, contents.c.sha256, vectors.c.recipe_id, items.c.latitude)
            .join_from(items, contents, items.c.id == contents.c.id)
            .join(vectors, vectors.c.content_id == items.c.id)
            .where(items.c.content_id == content_id, IS_FURTHER)
        )
        by_part = defaultdict(list)
        for row in self._rows(query):
            by_part[row.part].append(row)
        return {
            number: StoredPart(
                [row.sha256 for row in rows],
                {row.recipe_id for row in rows},
                any(row.latitude is not None for row in rows),
            )
            for number, rows in by_part.items()
        }

    def failures(self) -> list[Failure]:
        """The files of which only some items could be read."""
        query = (
            sa.select(locations.c.path, unfinished.c.reason)
            .join_from(unfinished, locations, locations.c.content_id == unfinished.c.content_id)
            .where(unfinished.c.reason.is_not(None), locations.c.state == State.PRESENT)
        )
        return [Failure(address_of(path), reason) for path, reason in sorted(self._rows(query))]

    def _rows(self, query: sa.Executable, **parameters: Any) -> Sequence[Any]:
        with self._engine.connect() as connection:
            return connection.execute(query, parameters).all()


def _item(row: Any) -> StoredItem:
    id_, content_id, page, time_s, box, footprint = row
    return StoredItem(id_, content_id, Place(page, time_s, box and tuple(box)), footprint)


def _reading_order(item: StoredItem) -> tuple[float, ...]:
    x, y, width, height = item.place.box or (0, 0, 0, 0)
    return item.place.page or 0, item.place.time_s or 0, -width * height, y, x
