"""The writes that an indexer makes to the catalogue."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cbir.features.recipe import Recipe, Vectors
from cbir.images.sidecars import Sidecar
from cbir.sources.addresses import members_root
from cbir.sources.folders import Stamp
from cbir.store.checksums import checksum
from cbir.store.details import EmbeddedMetadata, add_details
from cbir.store.former_paths import note_leaving
from cbir.store.item_writes import ItemWrites
from cbir.store.locations import (
    FINDABLE,
    UNSTAMPED,
    LocationRow,
    State,
    unstamp_archives,
    unstamp_skipped,
    within,
)
from cbir.store.schema import contents, locations, recipes, sidecars, sources, thumbnails, vectors
from cbir.store.settings import note_changed_files, put_setting
from cbir.store.sidecars import add_sidecars, note_unpaired


@dataclass(frozen=True)
class Extracted:
    """All that is stored of a picture's pixels."""

    vectors: Vectors
    size_px: tuple[int, int]
    thumbnail: bytes


class Transaction:
    """Its writes are committed together or not at all. `Catalogue.transaction` begins one."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self.items = ItemWrites(connection)

    def put_setting(self, name: str, value: Any) -> None:
        put_setting(self._connection, name, value)

    def add_sources(self, roots: Iterable[bytes]) -> None:
        known = set(self._connection.scalars(sa.select(sources.c.path)))
        self._insert(sources, [{"path": path} for path in set(roots) - known])

    def put_locations(self, rows: Sequence[LocationRow]) -> None:
        """In place of any rows with those paths."""
        paths = [row.path for row in rows]
        # An upgrade reads every file again, and following a departure costs a write to disk.
        stored = sa.select(*locations.c["path", "content_id"]).where(locations.c.path.in_(paths))
        before = {row.path: row.content_id for row in self._connection.execute(stored)}
        leaving = [row.path for row in rows if before.get(row.path) not in (None, row.content_id)]
        self._delete_locations(paths, leaving)
        self._insert(locations, [row._asdict() for row in rows])

    def delete_locations(self, paths: Sequence[bytes]) -> None:
        self._delete_locations(paths, paths)

    def _delete_locations(self, paths: Sequence[bytes], leaving: Sequence[bytes]) -> None:
        if leaving:
            note_leaving(self._connection, locations.c.path.in_(leaving))
        if paths:
            self._connection.execute(locations.delete().where(locations.c.path.in_(paths)))
            note_unpaired(self._connection, paths)
            note_changed_files(self._connection)

    def set_state(self, paths: Sequence[bytes], state: State) -> None:
        """A picture that was removed meanwhile stays so."""
        self._update(
            locations.c.path.in_(paths) & (locations.c.state != State.REMOVED), state=state
        )
        note_unpaired(self._connection, paths)

    def unstamp(self, paths: Sequence[bytes]) -> None:
        """Have the next scan read these files again."""
        self._update(locations.c.path.in_(paths), changed_ns=UNSTAMPED)

    def unstamp_archives(self, under: bytes | None) -> None:
        """Have the next scan open the archives at or below a path again; all of them for None."""
        unstamp_archives(self._connection, under)

    def unstamp_skipped(self, kinds: Sequence[str]) -> None:
        unstamp_skipped(self._connection, kinds)

    def delete_members(self, archive: bytes) -> None:
        self._lose_sidecars(archive)
        note_leaving(self._connection, within(members_root(archive)))
        self._connection.execute(locations.delete().where(within(members_root(archive))))
        note_changed_files(self._connection)

    def mark_members_missing(self, archive: bytes) -> None:
        """The rows of members that held no picture are dropped."""
        self._lose_sidecars(archive)
        members, state = within(members_root(archive)), locations.c.state
        unread = state.not_in([*FINDABLE, State.MOVED, State.REMOVED])
        self._connection.execute(locations.delete().where(members, unread))
        self._update(
            members & state.not_in([State.MISSING, State.MOVED, State.REMOVED]), state=State.MISSING
        )

    def removed_among(self, paths: Sequence[bytes]) -> dict[bytes, Stamp]:
        """The stamp that each of these files had when its picture was removed, if it was."""
        rows = self._connection.execute(sa.select(locations).where(locations.c.path.in_(paths)))
        removed = (LocationRow._make(row) for row in rows if row.state == State.REMOVED)
        return {row.path: row.stamp for row in removed}

    def has_content(self, content_id: int | None) -> bool:
        return bool(self._connection.scalar(sa.select(contents.c.id).filter_by(id=content_id)))

    def put_contents(
        self, hashes: Sequence[bytes], extracted: Mapping[bytes, Extracted]
    ) -> tuple[dict[bytes, int], set[int]]:
        """Store what was extracted, by hash. Returns the id of each hash, and the new ids."""
        lookup = sa.select(contents.c.sha256, contents.c.id).where(contents.c.sha256.in_(hashes))
        known = set(self._connection.scalars(lookup))
        new = {sha256: found for sha256, found in extracted.items() if sha256 not in known}
        self._insert(
            contents,
            [{"sha256": h, "width": e.size_px[0], "height": e.size_px[1]} for h, e in new.items()],
        )
        ids = {row.sha256: row.id for row in self._connection.execute(lookup)}
        self._insert(thumbnails, [_thumbnail_row(ids[h], e.thumbnail) for h, e in new.items()])
        for sha256 in extracted.keys() & known:
            self._replace_thumbnail(ids[sha256], extracted[sha256].thumbnail)
        self.put_vectors({ids[sha256]: found.vectors for sha256, found in extracted.items()})
        return ids, {ids[sha256] for sha256 in new}

    def add_details(self, by_content_id: Mapping[int, EmbeddedMetadata]) -> None:
        if replaced := add_details(self._connection, by_content_id):
            paths = sa.select(locations.c.path).where(locations.c.content_id.in_(replaced))
            note_unpaired(self._connection, self._connection.scalars(paths))

    def add_sidecars(self, by_path: Mapping[bytes, Sidecar]) -> None:
        add_sidecars(self._connection, by_path)

    def _lose_sidecars(self, archive: bytes) -> None:
        """They may describe the pictures of another archive."""
        paths = sa.select(sidecars.c.path).join(locations).where(within(members_root(archive)))
        note_unpaired(self._connection, self._connection.scalars(paths))

    def _replace_thumbnail(self, content_id: int, jpeg: bytes) -> None:
        row, execute = _thumbnail_row(content_id, jpeg), self._connection.execute
        update = thumbnails.update().filter_by(content_id=content_id).values(row)
        if execute(update.where(thumbnails.c.jpeg != jpeg)).rowcount:
            self.put_setting("refit_due", True)  # The segments hold the old picture's vectors.
        else:
            execute(update.where(thumbnails.c.checksum.is_distinct_from(row["checksum"])))

    def put_vectors(self, by_content_id: Mapping[int, Vectors]) -> None:
        recipe_of = {id_: Recipe.of(own) for id_, own in by_content_id.items()}
        recipe_ids = {recipe: self._recipe_id(recipe) for recipe in set(recipe_of.values())}
        stored = vectors.c.content_id.in_(list(by_content_id))
        earlier = sa.select(vectors.c.content_id, vectors.c.recipe_id).where(stored)
        if any(
            recipe_ids[recipe_of[id_]] != old
            for id_, old in self._connection.execute(earlier).all()
        ):
            self.put_setting("refit_due", True)  # The segments hold the old vectors.
        self._connection.execute(vectors.delete().where(stored))
        rows = [
            _vectors_row(id_, recipe_ids[recipe], recipe.pack(by_content_id[id_]))
            for id_, recipe in recipe_of.items()
        ]
        self._insert(vectors, rows)

    def _recipe_id(self, recipe: Recipe) -> int:
        text = recipe.to_json()
        known = self._connection.scalar(sa.select(recipes.c.id).filter_by(parts=text))
        insert = recipes.insert().values(parts=text).returning(recipes.c.id)
        return known or self._connection.execute(insert).scalar_one()

    def _update(self, condition: sa.ColumnElement[bool], **values: Any) -> None:
        self._connection.execute(locations.update().where(condition).values(**values))
        note_changed_files(self._connection)

    def _insert(self, table: sa.Table, rows: list[dict[str, Any]]) -> None:
        if rows:
            self._connection.execute(table.insert(), rows)


def _thumbnail_row(content_id: int, jpeg: bytes) -> dict[str, Any]:
    return {"content_id": content_id, "jpeg": jpeg, "checksum": checksum(content_id, jpeg)}


def _vectors_row(content_id: int, recipe_id: int, packed: bytes) -> dict[str, Any]:
    row = {"content_id": content_id, "recipe_id": recipe_id, "packed": packed}
    return row | {"checksum": checksum(content_id, packed)}
