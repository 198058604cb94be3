"""What a search for duplicates has found out, and what a person decided about it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir.store.database import Database
from cbir.store.locations import PAGE_ROWS, State
from cbir.store.schema import contents, duplicate_decisions, duplicate_findings, locations
from cbir.store.settings import note_changed_files


class PresentFile(NamedTuple):
    sha256: bytes
    id: int
    width: int
    height: int
    path: bytes
    size: int
    modified_ns: int
    changed_ns: int


class Decision(NamedTuple):
    """Files with the same `label` are not duplicates. With an empty one, the file is to be kept."""

    label: str
    sha256: bytes
    path: bytes


class Findings:
    """Findings can be made again, and are keyed by hashes alone. Decisions cannot."""

    def __init__(self, database: Database, engine: sa.Engine) -> None:
        self._database, self._engine = database, engine

    def present_files(self) -> list[PresentFile]:
        columns = (
            *contents.c["sha256", "id", "width", "height"],
            *locations.c[PresentFile._fields[4:]],
        )
        query = sa.select(*columns).join(locations).where(locations.c.state == State.PRESENT)
        with self._engine.connect() as connection:
            return list(map(PresentFile._make, connection.execute(query).all()))

    def read(self, topic: str) -> dict[bytes, bytes]:
        query = sa.select(*duplicate_findings.c["key", "value"]).filter_by(topic=topic)
        with self._engine.connect() as connection:
            return {key: value for key, value in connection.execute(query).all()}  # noqa: C416

    def write(
        self, topic: str, values: Mapping[bytes, bytes], forget: Iterable[bytes] = ()
    ) -> None:
        keys, table = [*values, *forget], duplicate_findings
        rows = [{"topic": topic, "key": key, "value": value} for key, value in values.items()]
        try:
            with self._database.small_write(self._engine) as connection:
                for some in chunks(keys, PAGE_ROWS):
                    chunk = table.c.key.in_(some)
                    connection.execute(table.delete().where(table.c.topic == topic, chunk))
                if rows:
                    connection.execute(table.insert(), rows)
        except sa.exc.IntegrityError:
            pass  # Another process has just found the same.

    def decisions(self) -> list[Decision]:
        query = sa.select(*duplicate_decisions.c[Decision._fields])
        with self._engine.connect() as connection:
            rows = connection.execute(query.order_by(duplicate_decisions.c.id)).all()
        return list(map(Decision._make, rows))

    def decide(self, decisions: Sequence[Decision]) -> None:
        with self._database.small_write(self._engine) as connection:
            connection.execute(duplicate_decisions.insert(), [d._asdict() for d in decisions])
            note_changed_files(connection)  # Whatever lists duplicates is now out of date.

    def forget_decisions(self) -> None:
        with self._database.small_write(self._engine) as connection:
            connection.execute(duplicate_decisions.delete())
            note_changed_files(connection)
