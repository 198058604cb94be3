"""A collection's settings: JSON values by name."""

import uuid
from typing import Any

import sqlalchemy as sa

from cbir.store.schema import settings

#: Changes whenever a file comes, goes, moves or is read again.
FILES_VERSION = "files_version"
#: Changes with every write to the tags.
TAGS_VERSION = "tags_version"
#: How many pictures and items were deleted since the generation was fitted.
DELETED_COUNT = "deleted_count"

_BY_NAME = sa.select(settings.c.value).where(settings.c.name == sa.bindparam("name"))


def get_setting(connection: sa.Connection, name: str) -> Any:
    """The value, or None."""
    return connection.scalar(_BY_NAME, {"name": name})


def put_setting(connection: sa.Connection, name: str, value: Any) -> None:
    if not connection.execute(settings.update().filter_by(name=name).values(value=value)).rowcount:
        connection.execute(settings.insert(), {"name": name, "value": value})


def note_changed_files(connection: sa.Connection) -> None:
    put_setting(connection, FILES_VERSION, uuid.uuid4().hex)
