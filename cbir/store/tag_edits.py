"""Change tags, in one short transaction that needs no writer's lock and can be undone."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import sqlalchemy as sa

from cbir.errors import CbirError, UnknownPictureError
from cbir.store.catalogue import LARGEST_ID, Catalogue
from cbir.store.deletion import in_chunks
from cbir.store.locations import Locations
from cbir.store.locks import lock_tags
from cbir.store.schema import contents, former_paths, tag_changes, tag_history, tags
from cbir.store.settings import TAGS_VERSION, put_setting
from cbir.store.tags import (
    BY_PEOPLE,
    IN_FORCE,
    Names,
    Origin,
    TagRow,
    lineage,
    select_rows,
)

#: How many changes can be undone.
KEPT_CHANGES = 200
_KEY = TagRow._fields[:4]
_DELETE = tags.delete().where(*(tags.c[name] == sa.bindparam(name) for name in _KEY))


@dataclass(frozen=True)
class TagChange:
    """One write to the tags.

    Attributes
    ----------
    id : int or None
        What `Tags.undo` takes. `None` if there is nothing to undo.
    description : str
        What was done, in words.
    pictures : int
        How many pictures it changed.
    time : str
        When, in ISO 8601.
    """

    id: int | None
    description: str
    pictures: int
    time: str


@contextmanager
def editing(catalogue: Catalogue) -> Iterator["TagEdit"]:
    with catalogue.database.small_write(catalogue.engine) as connection:
        yield TagEdit(connection)


def changes(catalogue: Catalogue) -> list[TagChange]:
    """The latest first."""
    with catalogue.engine.connect() as connection:
        rows = connection.execute(sa.select(tag_changes).order_by(tag_changes.c.id.desc()))
        return [TagChange(**row._mapping) for row in rows]


class TagEdit:
    """Changes within a transaction. Unless `record` ends them, they cannot be undone."""

    def __init__(self, connection: sa.Connection) -> None:
        lock_tags(connection)
        self.connection = connection
        #: The net effect: true for a row that was added, false for one that was deleted.
        self._done: dict[TagRow, bool] = {}

    @cached_property
    def names(self) -> Names:
        return Names.stored(self.connection)

    def current(self, ids: Iterable[int]) -> list[int]:
        """These pictures, each replaced by its edited version if an indexer has just found one."""
        wanted, found = list(dict.fromkeys(ids)), set[int]()
        query = sa.select(contents.c.id).where(Locations.is_findable(contents.c.id))
        for chunk in in_chunks([id_ for id_ in wanted if 0 < id_ <= LARGEST_ID]):
            found.update(self.connection.scalars(query.where(contents.c.id.in_(chunk))))
        for id_ in [id_ for id_ in wanted if id_ not in found]:
            heirs = query.join(former_paths, former_paths.c.heir_id == contents.c.id)
            heirs = heirs.where(former_paths.c.content_id == min(max(id_, 0), LARGEST_ID))
            if not (edited := self.connection.scalars(heirs).all()):
                raise UnknownPictureError(f"The collection has no picture number {id_}.")
            found.update(edited)
        for chunk in in_chunks(sorted(found)):  # Their tags are in use, and so not superseded.
            superseded = former_paths.c.content_id.in_(chunk) & former_paths.c.heir_id.is_not(None)
            self.connection.execute(former_paths.delete().where(superseded))
        return sorted(found)

    def removed(self, ids: Iterable[int]) -> set[int]:
        """Those that are no more. A removal waits for nobody who is still working on them."""
        gone = set(ids)
        for chunk in in_chunks([id_ for id_ in gone if 0 < id_ <= LARGEST_ID]):
            kept = sa.select(contents.c.id).where(contents.c.id.in_(chunk))
            gone.difference_update(self.connection.scalars(kept))
        return gone

    def give(self, rows: Iterable[TagRow]) -> None:
        """A person's tag lifts their rejections of it."""
        new = [row._replace(name=self.names.spell(row.name)) for row in rows]
        if gone := self.removed(row.content_id for row in new):
            new = [row for row in new if row.content_id not in gone]
        lifted = {
            (row.content_id, name)
            for row in new
            if row.origin in BY_PEOPLE
            for name in lineage(row.name)
        }
        rejected = self.rows(sorted({id_ for id_, _ in lifted}), origins=[Origin.REJECTED])
        self.delete(row for row in rejected if row[:2] in lifted)
        self._insert(new)

    def take(self, name: str, ids: Sequence[int] | None, *, reject_all: bool = False) -> None:
        """From these pictures, where no model may then put it back; or else altogether."""
        under = tags.c.name.in_(self.names.under(name))
        if ids is None:
            self.delete(select_rows(self.connection, None, under))
            return
        rows = select_rows(self.connection, ids, under, tags.c.origin != Origin.REJECTED)
        self.delete(rows)
        losers = ids if reject_all else {row.content_id for row in rows}
        spelled = self.names.spell(name)
        self._insert(TagRow(id_, spelled, Origin.REJECTED) for id_ in losers)

    def rename(self, old: str, new: str) -> None:
        """With the tags nested in it. Where the new name exists, the two are merged."""
        renamed = set(self.names.under(old))
        rows = select_rows(self.connection, None, tags.c.name.in_(renamed))
        self.delete(rows)
        self.names = Names(set(self.names) - renamed)  # So that a change of case takes.
        depth = old.count("/") + 1
        self.give(row._replace(name="/".join([new, *row.name.split("/")[depth:]])) for row in rows)

    def pass_on(self, source: int, target: int) -> None:
        """Add one picture's tags to another's. What a person said of the target prevails."""
        own = self.rows([target])
        rejected = {row.name for row in own if row.origin == Origin.REJECTED}
        given = {part for row in own if row.origin in BY_PEOPLE for part in lineage(row.name)}
        self._insert(
            row._replace(content_id=target)
            for row in self.rows([source])
            if rejected.isdisjoint(lineage(row.name))
            and not (row.origin == Origin.REJECTED and row.name in given)
        )

    def rows(
        self,
        ids: Sequence[int] | None,
        *,
        origins: Iterable[Origin] = Origin,
        model: str | None = None,
        in_force: bool = False,
    ) -> list[TagRow]:
        """Of these pictures, or of all."""
        return select_rows(
            self.connection,
            ids,
            tags.c.origin.in_(list(origins)),
            sa.true() if model is None else tags.c.model == model,
            IN_FORCE if in_force else sa.true(),
        )

    def delete(self, rows: Iterable[TagRow]) -> None:
        """They must be as `rows` gave them."""
        if gone := list(rows):
            self.connection.execute(_DELETE, [dict(zip(_KEY, row, strict=False)) for row in gone])
            self._note(gone, added=False)

    def _insert(self, rows: Iterable[TagRow]) -> None:
        new = {row[:4]: row for row in rows}
        for row in self.rows(sorted({key[0] for key in new})):
            new.pop(row[:4], None)
        if new:
            self.connection.execute(tags.insert(), [row._asdict() for row in new.values()])
            self._note(new.values(), added=True)

    def _note(self, rows: Iterable[TagRow], *, added: bool) -> None:
        put_setting(self.connection, TAGS_VERSION, os.urandom(8).hex())
        for row in rows:
            if self._done.pop(row, None) is None:
                self._done[row] = added

    def record(self, description: str, *, undoable: bool = True) -> TagChange:
        pictures, change_id = len({row.content_id for row in self._done}), None
        time = datetime.now().astimezone().isoformat(timespec="seconds")
        if pictures and undoable:
            insert = tag_changes.insert().returning(tag_changes.c.id)
            values = {"description": description, "pictures": pictures, "time": time}
            change_id = self.connection.execute(insert, values).scalar_one()
            self.connection.execute(
                tag_history.insert(),
                [
                    {"change_id": change_id, "added": added, **row._asdict()}
                    for row, added in self._done.items()
                ],
            )
            self._forget(tag_changes.c.id <= change_id - KEPT_CHANGES)
        return TagChange(change_id, description, pictures, time)

    def undo(self, change_id: int | None) -> TagChange:
        """Reverse a change, by default the latest."""
        query = sa.select(tag_changes).order_by(tag_changes.c.id.desc()).limit(1)
        if change_id is not None:
            query = query.filter_by(id=min(max(change_id, 0), LARGEST_ID))
        if (change := self.connection.execute(query).first()) is None:
            which = "change" if change_id is None else f"change number {change_id}"
            raise CbirError(f"There is no {which} to undo; `cbir tag history` lists them.")
        history = sa.select(tag_history.c.added, *tag_history.c[TagRow._fields])
        rows = self.connection.execute(history.filter_by(change_id=change.id)).all()
        self.delete(TagRow._make(row) for added, *row in rows if added)
        self._insert(TagRow._make(row) for added, *row in rows if not added)
        self._forget(tag_changes.c.id == change.id)
        return TagChange(**change._mapping)

    def _forget(self, which: sa.ColumnElement[bool]) -> None:
        ids = sa.select(tag_changes.c.id).where(which)
        self.connection.execute(tag_history.delete().where(tag_history.c.change_id.in_(ids)))
        self.connection.execute(tag_changes.delete().where(which))
