"""What the store asks of a database, and how its tables are brought up to date."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa

from cbir.errors import CbirError
from cbir.store.schema import REVISION, metadata

FULL_REMEDY = "free some space and run the command again; what was committed is kept"
DAMAGE_REMEDY = "restore it from a backup, or index into a new collection"
FOREIGN_REMEDY = "it holds another program's tables, so name an empty database"

_VERSION = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
# Alembic keeps the migration in progress in a global.
_migrating = threading.Lock()


class Database(ABC):
    """Where a catalogue is. Nothing is touched until a method is called."""

    #: For people to read. It never holds a password.
    name: str
    #: Holds the segments.
    folder: Path
    #: Whether a writer may be on another machine, where it cannot tidy `folder`.
    is_shared: bool
    is_read_only = False

    def local_folder(self) -> Path:
        """Where this machine writes the segments that it builds."""
        return self.folder

    def check_writable(self) -> None:
        if self.is_read_only:
            raise self._refuse_writing()

    def _refuse_writing(self) -> CbirError:
        return self.refusal("it is read-only", "to change it, make it writable or copy it")

    @abstractmethod
    def exists(self) -> bool:
        """Whether a collection has been made here."""

    @abstractmethod
    def writing(self, engine: sa.Engine) -> AbstractContextManager[None]:
        """Be the one writer, after waiting for any other. The lock dies with its process."""

    @contextmanager
    def small_write(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        """A transaction for what a person typed. It takes no part in the writer's lock."""
        with engine.connect() as connection, connection.execution_options(fenced=False).begin():
            yield connection

    @abstractmethod
    def has_writer(self, engine: sa.Engine) -> bool:
        """Whether any process is inside `writing` now."""

    @abstractmethod
    def identity(self, engine: sa.Engine) -> object:
        """Tells this collection from one that was made in its place. None once it is gone."""

    @abstractmethod
    def size_bytes(self, engine: sa.Engine) -> int: ...

    def damage(self, engine: sa.Engine) -> list[str]:
        """What the database finds wrong with its own pages and indexes."""
        return []

    @abstractmethod
    def _engine(self) -> sa.Engine:
        """One that explains the errors which are not a fault of this program."""

    @abstractmethod
    def _migration(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Begins a transaction that covers DDL, while any other migration waits."""

    def open(self) -> sa.Engine:
        """An engine on tables that were created or migrated if need be."""
        engine = self._engine()
        try:
            with engine.connect() as connection:
                if self._revision(connection) != REVISION:
                    self._migrate(connection)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def refusal(self, cause: object, remedy: str) -> CbirError:
        return CbirError(f"Cannot use {self.name} ({cause}); {remedy}.")

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if found is not None and not re.fullmatch(r"\d{4}", found):
            raise self.refusal(f"its revision is {found!r}", FOREIGN_REMEDY)
        if found is not None and found > REVISION:
            raise CbirError(f"{self.name} was made by a newer release of cbir; upgrade cbir.")
        return found

    def _migrate(self, connection: sa.Connection) -> None:
        with _migrating, self._migration(connection):
            revision = self._revision(connection)  # Another process may have been first.
            if revision is None:
                _create_tables(connection)
            elif revision != REVISION:
                upgrade(connection, REVISION)
            connection.commit()


def upgrade(connection: sa.Connection, revision: str) -> None:
    """Run the migrations up to this one, inside the connection's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "cbir.store:migrations")
    command.upgrade(config, revision)


def _create_tables(connection: sa.Connection) -> None:
    """As the migrations would leave them, without the quarter of a second that Alembic takes."""
    metadata.create_all(connection, checkfirst=False)  # So that another program's are refused.
    _VERSION.create(connection, checkfirst=True)
    connection.execute(_VERSION.insert().values(version_num=REVISION))
