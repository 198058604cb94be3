"""Open the catalogue's database, and bring its tables up to date."""

import sqlite3
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cbir.errors import CbirError
from cbir.store.schema import REVISION

CATALOGUE_FILE = "catalogue.sqlite"
BUSY_TIMEOUT_S = 60
# What to do about the SQLite errors that are not a fault of this program.
REMEDIES = {
    sqlite3.SQLITE_FULL: "free some space and run the command again; what was committed is kept",
    sqlite3.SQLITE_IOERR: "check the disk and its free space; what was committed is kept",
    sqlite3.SQLITE_READONLY: "check the folder's permissions",
    sqlite3.SQLITE_CANTOPEN: "check the folder's permissions",
    sqlite3.SQLITE_BUSY: "close the other program that is writing to it",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup, or index into a new collection",
    sqlite3.SQLITE_NOTADB: "restore it from a backup, or index into a new collection",
}


def open_database(path: Path) -> sa.Engine:
    """An engine on the SQLite file, which is created or migrated if need be."""
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_TIMEOUT_S},
        max_overflow=-1,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        # In WAL mode a power cut may then lose the last commits, but never harms the file.
        connection.execute("PRAGMA synchronous = NORMAL")

    @sa.event.listens_for(engine, "handle_error")
    def explain(context: sa.engine.ExceptionContext) -> None:
        error = context.original_exception
        if remedy := REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise CbirError(f"Cannot use {path} ({error}); {remedy}.")

    try:
        with engine.connect() as connection:
            if (found := _revision(connection)) != REVISION:
                _migrate(connection, found, path)
    except BaseException:
        engine.dispose()
        raise
    return engine


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))


def _migrate(connection: sa.Connection, found: str | None, path: Path) -> None:
    if found is not None and found > REVISION:
        raise CbirError(f"{path.parent} was made by a newer release of cbir; upgrade cbir.")
    from alembic import command
    from alembic.config import Config
    from filelock import FileLock

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "cbir.store:migrations")
    with FileLock(path.with_name("migration.lock")):
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        # Python's driver opens no transaction for DDL, and half a migration would never open.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        command.upgrade(config, REVISION)
        connection.commit()
