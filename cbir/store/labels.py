"""Pictures' labels: those that the user gave, and those that a model chose."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

import sqlalchemy as sa

from cbir.store.schema import labels

Origin = Literal["user", "model"]
ROWS_PER_INSERT = 5000


class Label(NamedTuple):
    content_id: int
    #: Levels are joined by slashes: `outdoor/building/campus`.
    label: str
    probability: float | None = None


class Labels:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    def replace(self, origin: Origin, new: Iterable[Label]) -> None:
        """Put these in place of all labels of that origin, in one transaction."""
        rows = ({"origin": origin, **label._asdict()} for label in new)
        with self._engine.begin() as connection:
            connection.execute(labels.delete().filter_by(origin=origin))
            while chunk := list(islice(rows, ROWS_PER_INSERT)):
                connection.execute(labels.insert(), chunk)

    def of_origin(self, origin: Origin) -> dict[int, str]:
        query = sa.select(labels.c.content_id, labels.c.label).filter_by(origin=origin)
        with self._engine.connect() as connection:
            return {row.content_id: row.label for row in connection.execute(query)}

    def counts(self) -> dict[str, int]:
        """How many pictures have each label."""
        count = sa.func.count(labels.c.content_id.distinct())
        query = sa.select(labels.c.label, count).group_by(labels.c.label)
        with self._engine.connect() as connection:
            # Sorted here, because a server's order depends on its locale.
            return dict(sorted((row[0], row[1]) for row in connection.execute(query)))
