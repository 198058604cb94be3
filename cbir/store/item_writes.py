"""Write a content's items, and how far the indexer has come with them."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from cbir.images.places import Footprint, Layout, Place, place_fields
from cbir.store.items import PARTS
from cbir.store.schema import items, unfinished

#: A place, and its corners on the ground.
Position = tuple[Place, Footprint | None]


class ItemWrites:
    """They belong to the connection's transaction."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def begin(self, layouts: Mapping[int, Layout]) -> None:
        """Store the first item of each content. One that had none then awaits the others."""
        for content_id, layout in layouts.items():
            if not self._connection.scalar(sa.select(items.c.id).filter_by(id=content_id)):
                self.put_state(content_id, awaits=PARTS)
            self.put(content_id, None, {content_id: (layout.first, layout.footprint)})

    def put(self, content_id: int, part: int | None, positions: Mapping[int, Position]) -> None:
        """By each item's id, in place of what the part had."""
        rows = [
            {"id": id_, "content_id": content_id, "part": part, **place_fields(*position)}
            for id_, position in positions.items()
        ]
        self._connection.execute(items.delete().filter_by(content_id=content_id, part=part))
        if rows:
            self._connection.execute(items.delete().where(items.c.id.in_(list(positions))))
            self._connection.execute(items.insert(), rows)

    def put_state(self, content_id: int, **values: Any) -> None:
        """Set what a content `awaits`, or the `reason` why some of it cannot be read."""
        own, execute = unfinished.c.content_id == content_id, self._connection.execute
        if not execute(unfinished.update().where(own).values(**values)).rowcount:
            execute(unfinished.insert().values(content_id=content_id, **values))
        is_done = unfinished.c.awaits.is_(None) & unfinished.c.reason.is_(None)
        execute(unfinished.delete().where(own, is_done))
