"""Delete pictures from the catalogue."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir.store import schema
from cbir.store.catalogue import IDS_PER_QUERY
from cbir.store.former_paths import has_path
from cbir.store.settings import DELETED_COUNT, get_setting, put_setting

Key = TypeVar("Key")

#: The tables whose rows mean nothing without their content.
DEPENDANTS = (
    schema.vectors,
    schema.thumbnails,
    schema.items,
    schema.unfinished,
    schema.details,
    schema.keywords,
    schema.tags,
    schema.tag_history,
    schema.former_paths,
)


def in_chunks(keys: Sequence[Key]) -> Iterator[Sequence[Key]]:
    """Few enough for one statement."""
    return chunks(keys, IDS_PER_QUERY)


def delete_contents(connection: sa.Connection, content_ids: Sequence[int]) -> None:
    """With their items. No location may name them. Searches pass them over until a refit."""
    items = schema.items.c
    inside = sa.select(items.id).where(items.id != items.content_id)
    further = [
        id_
        for chunk in in_chunks(content_ids)
        for id_ in connection.scalars(inside.where(items.content_id.in_(chunk)))
    ]
    former = schema.former_paths
    for chunk in in_chunks(content_ids):  # A copy that stays is again the only one with its tags.
        bereft = former.c.heir_id.in_(chunk) & has_path(former.c.content_id)
        connection.execute(former.delete().where(bereft))
    for chunk in in_chunks([*further, *content_ids]):
        connection.execute(schema.items.delete().where(items.id.in_(chunk)))
        for table in DEPENDANTS:
            connection.execute(table.delete().where(table.c.content_id.in_(chunk)))
        connection.execute(schema.contents.delete().where(schema.contents.c.id.in_(chunk)))
    if content_ids:
        earlier = get_setting(connection, DELETED_COUNT) or 0
        put_setting(connection, DELETED_COUNT, earlier + len(further) + len(content_ids))
        if connection.scalar(sa.select(schema.contents.c.id).limit(1)) is None:
            connection.execute(schema.generations.delete())
