"""Remember where a tagged picture was, when something else takes its path."""

import sqlalchemy as sa

from cbir.store.locations import FINDABLE, State
from cbir.store.locks import lock_tags
from cbir.store.schema import former_paths, locations, tag_history, tags
from cbir.store.tags import ANSWERS


def note_leaving(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    """Before these locations lose their pictures, and in the same transaction."""
    picture = locations.c.content_id
    if connection.scalar(sa.select(picture).where(which, picture.is_not(None)).limit(1)) is None:
        return
    lock_tags(connection)
    tagged = sa.or_(*(sa.exists().where(t.c.content_id == picture) for t in (tags, tag_history)))
    leaving = sa.select(picture, locations.c.path).where(which, tagged)
    key = sa.tuple_(former_paths.c.content_id, former_paths.c.path)
    connection.execute(former_paths.delete().where(key.in_(leaving)))
    connection.execute(former_paths.insert().from_select(["content_id", "path"], leaving))


def has_path(content_id: sa.ColumnElement[int], *states: State) -> sa.ColumnElement[bool]:
    """States are tested by exclusion, lest SQLite choose their index."""
    own = locations.alias()
    others = [state for state in State if state not in (states or FINDABLE)]
    return sa.exists().where(own.c.content_id == content_id, own.c.state.not_in(others))


def is_unsettled(content_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """People gave or denied it a tag, and no edited version has taken that over."""
    own, left = tags.alias(), former_paths.alias()
    departures = sa.exists().where(left.c.content_id == content_id)
    tagged = sa.exists().where(own.c.content_id == content_id, own.c.origin.in_(ANSWERS))
    return tagged & (~departures | departures.where(left.c.heir_id.is_(None)))


def is_held(content_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    """It is kept for its tags' sake, though it has no path."""
    return ~has_path(content_id) & is_unsettled(content_id)
