"""The locks that a transaction holds until it ends."""

import sqlalchemy as sa

from cbir.store.schema import contents, sources, tags


def lock_contents(connection: sa.Connection) -> None:
    """No other transaction adds or removes a picture.

    Ids must be committed in order, because a segment that is built covers all below the highest.
    """
    _lock(connection, contents)


def lock_tags(connection: sa.Connection) -> None:
    """No other transaction changes a tag."""
    _lock(connection, tags)


def _lock(connection: sa.Connection, table: sa.Table) -> None:
    if connection.dialect.name == "postgresql":
        key = f"'{table.name}'::regclass::oid::int8"
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({key})")
    else:  # SQLite's first write takes its one lock.
        connection.execute(sources.delete().where(sa.false()))
