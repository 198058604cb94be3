"""The queries by which tags follow a picture from one version to the next."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from cbir.store.catalogue import Catalogue
from cbir.store.deletion import in_chunks
from cbir.store.former_paths import has_path, is_held, is_unsettled
from cbir.store.locations import FINDABLE, State
from cbir.store.schema import contents, details, former_paths, locations, tag_history, tags
from cbir.store.tag_edits import editing
from cbir.store.tags import ANSWERS

_former = former_paths.c


class Replacement(NamedTuple):
    """The picture at a path, and a tagged one that was there before."""

    path: bytes
    old_id: int
    new_id: int


class Sighting(NamedTuple):
    content_id: int
    #: None for a picture whose path a release without tags did not keep.
    path: bytes | None
    taken: str | None


def replacements(catalogue: Catalogue) -> list[Replacement]:
    """Those that have not been compared yet, the oldest picture first."""
    query = (
        sa.select(_former.path, _former.content_id, locations.c.content_id)
        .select_from(former_paths.join(locations, locations.c.path == _former.path))
        .where(
            _former.heir_id.is_(None),
            locations.c.state.not_in([state for state in State if state != State.PRESENT]),
            locations.c.content_id.is_distinct_from(_former.compared_id),
        )
    )
    with catalogue.engine.connect() as connection:
        return sorted(map(Replacement._make, connection.execute(query)))


def inherit(catalogue: Catalogue, found: Replacement, *, is_certain: bool = True) -> None:
    """Give the new version the old one's tags, and its part in the changes that can be undone."""
    path, old_id, new_id = found
    with editing(catalogue) as edit:
        if edit.removed([old_id, new_id]):
            return
        connection = edit.connection
        # A version that comes back has tags from before it left, which are out of date.
        returned = former_paths.delete().filter_by(content_id=new_id, path=path)
        was_superseded = connection.execute(returned.where(_former.heir_id.is_not(None))).rowcount
        copies = sa.select(sa.func.count()).where(locations.c.content_id == new_id)
        if is_certain and was_superseded and connection.scalar(copies) == 1:
            edit.delete(edit.rows([new_id]))
            connection.execute(tag_history.delete().filter_by(content_id=new_id))
        if not edit.rows([new_id]):
            columns = [sa.literal(new_id) if c.name == "content_id" else c for c in tag_history.c]
            history = sa.select(*columns).where(tag_history.c.content_id == old_id)
            connection.execute(tag_history.insert().from_select(tag_history.c.keys(), history))
        edit.pass_on(old_id, new_id)
        _put(connection, found, heir_id=new_id)


def note_different(catalogue: Catalogue, found: Replacement) -> bool:
    """Whether the old picture is now held. If it is at any path, there is nothing to remember."""
    with editing(catalogue) as edit:
        if edit.removed([found.old_id]):
            return False
        _put(edit.connection, found, compared_id=found.new_id)
        own = _former.content_id == found.old_id
        placed = has_path(_former.content_id) & (_former.path == found.path)
        edit.connection.execute(former_paths.delete().where(own, placed))
        return bool(edit.connection.scalar(sa.select(is_held(sa.literal(found.old_id)))))


def _put(connection: sa.Connection, found: Replacement, **outcome: int) -> None:
    key = {"content_id": found.old_id, "path": found.path}
    connection.execute(former_paths.delete().filter_by(**key))
    connection.execute(former_paths.insert(), {**key, **outcome})


def lost(catalogue: Catalogue) -> list[Sighting]:
    """The pictures with people's tags that are present nowhere, and where each was last."""
    tagged = sa.select(tags.c.content_id).where(tags.c.origin.in_(ANSWERS))
    paths = [
        sa.select(table.c.path).where(table.c.content_id == contents.c.id).limit(1)
        for table in (locations, former_paths)
    ]
    query = (
        sa.select(contents.c.id, sa.func.coalesce(*(p.scalar_subquery() for p in paths)))
        .add_columns(details.c.taken)
        .outerjoin(details)
        .where(contents.c.id.in_(tagged), ~has_path(contents.c.id, State.PRESENT))
        .where(is_unsettled(contents.c.id))
    )
    with catalogue.engine.connect() as connection:
        return list(map(Sighting._make, connection.execute(query)))


def findable_after(catalogue: Catalogue, content_id: int) -> list[Sighting]:
    """One path of each picture that was indexed later than this one.

    A missing one counts, as the first run after an upgrade may find its drive unplugged.
    """
    query = (
        sa.select(locations.c.content_id, locations.c.path, details.c.taken, locations.c.state)
        .outerjoin(details, details.c.content_id == locations.c.content_id)
        .where(locations.c.content_id > content_id)
    )
    with catalogue.engine.connect() as connection:
        rows = connection.execute(query).all()
    return list({r[0]: Sighting(*r[:3]) for r in rows if r.state in FINDABLE}.values())


def held_in(catalogue: Catalogue) -> dict[int, list[bytes]]:
    with catalogue.engine.connect() as connection:
        return held(connection)


def held(connection: sa.Connection) -> dict[int, list[bytes]]:
    """The former paths of each picture that is kept only for its tags."""
    query = sa.select(tags.c.content_id).where(tags.c.origin.in_(ANSWERS)).distinct()
    ids: Sequence[int] = connection.scalars(query.where(is_held(tags.c.content_id))).all()
    paths = defaultdict(list)
    for chunk in in_chunks(ids):
        left = sa.select(_former.content_id, _former.path).where(_former.content_id.in_(chunk))
        for content_id, path in connection.execute(left.where(_former.heir_id.is_(None))):
            paths[content_id].append(path)
    return {content_id: sorted(paths[content_id]) for content_id in sorted(ids)}
