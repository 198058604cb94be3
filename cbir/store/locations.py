"""The paths that a collection knows, and what was last seen at each."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir.sources.addresses import (
    address_of,
    archive_kind,
    as_folder,
    in_bucket,
    is_member,
    members_root,
    split_member,
)
from cbir.sources.folders import Stamp
from cbir.store.schema import locations, sources

PAGE_ROWS = 5000
#: As a row's `changed_ns` it matches no file, which is therefore read again.
UNSTAMPED = -1


class State(StrEnum):
    PRESENT = "present"
    MISSING = "missing"
    #: Gone, and its content has turned up at a new path.
    MOVED = "moved"
    FAILED = "failed"
    #: Not a picture. Remembered so that a rescan does not open it again.
    IGNORED = "ignored"
    #: The user took its picture out. The row outlasts an absence, as of an unplugged drive.
    REMOVED = "removed"
    #: Holds pictures in a form that was not read. Its `reason` is the name of its kind.
    SKIPPED = "skipped"
    #: XMP or JSON that describes a picture beside it.
    SIDECAR = "sidecar"
    #: A zip or tar file, whose members have rows of their own. Stamped once all of them are in.
    ARCHIVE = "archive"


FINDABLE = (State.PRESENT, State.MISSING)
GONE = (State.MISSING, State.MOVED)


class LocationRow(NamedTuple):
    """What was last seen at a path."""

    path: bytes
    state: str
    content_id: int | None
    size: int
    modified_ns: int
    changed_ns: int
    #: Why it could not be read.
    reason: str | None

    @property
    def stamp(self) -> Stamp:
        return Stamp(self.size, self.modified_ns, self.changed_ns)

    @property
    def failure(self) -> "Failure":
        return Failure(address_of(self.path), self.reason or "")


class FileLocation(NamedTuple):
    path: bytes
    missing: bool


@dataclass(frozen=True)
class Failure:
    """A file or folder that could not be read.

    Attributes
    ----------
    path, reason : str
        Which, and why.
    """

    path: str
    reason: str


_ROWS = sa.select(*locations.c[LocationRow._fields])
# The state is tested outside SQL, lest SQLite choose its index and walk every present file.
_OF_CONTENTS = sa.select(locations.c.content_id, locations.c.path, locations.c.state).where(
    locations.c.content_id.in_(sa.bindparam("ids", expanding=True))
)


# States are tested by exclusion for the same reason.
_twin = locations.alias("twin")
#: The files that a search or a listing gives. A missing one counts if no copy is present.
IS_SHOWN = locations.c.state.not_in([state for state in State if state not in FINDABLE]) & (
    (locations.c.state != State.MISSING)
    | ~sa.exists().where(
        _twin.c.content_id == locations.c.content_id,
        _twin.c.state.not_in([state for state in State if state != State.PRESENT]),
    )
)
#: A stamp wraps the times from 1901 to 1970 around to the top of its range.
MODIFIED_NS = sa.case(
    (locations.c.modified_ns >= 2**63 - 2**31 * 10**9, locations.c.modified_ns - (2**63 - 1) - 1),
    else_=locations.c.modified_ns,
)


def within(root: bytes | None) -> sa.ColumnElement[bool]:
    """Matches the path itself and all below it, by a range that the primary key can serve."""
    if root is None:
        return sa.true()
    prefix = as_folder(root)
    after_last = prefix[:-1] + bytes([prefix[-1] + 1])
    path = locations.c.path
    return (path >= root) & (path < after_last) & ((path == root) | (path >= prefix))


def unstamp_archives(connection: sa.Connection, under: bytes | None) -> None:
    """Have the next scan open these archives again, the damaged ones too."""
    states = locations.c.state.in_([State.ARCHIVE, State.FAILED])
    paths = connection.scalars(sa.select(locations.c.path).where(within(under), states)).all()
    for path in filter(archive_kind, paths):
        connection.execute(locations.update().filter_by(path=path).values(changed_ns=UNSTAMPED))


def unstamp_skipped(connection: sa.Connection, kinds: Sequence[str]) -> None:
    """Have the next scan read the skipped files of these kinds, in archives too."""
    skipped = (locations.c.state == State.SKIPPED) & locations.c.reason.in_(kinds)
    paths = connection.scalars(sa.select(locations.c.path).where(skipped)).all()
    connection.execute(locations.update().where(skipped).values(changed_ns=UNSTAMPED))
    for archive in {split_member(path)[0] for path in paths if is_member(path)}:
        unstamp_archives(connection, archive)


class Locations:
    """Queries on paths."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine

    @staticmethod
    def is_findable(content_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
        unfindable = [state for state in State if state not in FINDABLE]
        return sa.exists().where(
            locations.c.content_id == content_id, locations.c.state.not_in(unfindable)
        )

    def sources(self) -> list[bytes]:
        with self._engine.connect() as connection:
            return list(connection.scalars(sa.select(sources.c.path).order_by(sources.c.path)))

    def linked_sources(self) -> list[bytes]:
        """Those that have moved and left a link. Their files can be reached, but have left."""
        return [s for s in self.sources() if not in_bucket(s) and os.path.realpath(s) != s]

    def of(self, content_ids: Sequence[int]) -> dict[int, list[FileLocation]]:
        """Where each content is or, if it is present nowhere, where it was."""
        paths: dict[str, dict[int, list[bytes]]] = {state: defaultdict(list) for state in State}
        with self._engine.connect() as connection:
            for ids in chunks(content_ids, PAGE_ROWS):
                for content_id, path, state in connection.execute(_OF_CONTENTS, {"ids": ids}).all():
                    paths[state][content_id].append(path)
        return {
            content_id: [FileLocation(path, missing) for path in sorted(found)]
            for state, missing in ((State.MISSING, True), (State.PRESENT, False))
            for content_id, found in paths[state].items()
        }

    def at(self, path: bytes) -> LocationRow | None:
        return self.at_each([path]).get(path)

    def at_each(self, paths: Sequence[bytes]) -> dict[bytes, LocationRow]:
        """The rows of those paths that have one."""
        return {row.path: row for row in self._select(_ROWS.where(locations.c.path.in_(paths)))}

    def of_content(self, content_id: int) -> list[LocationRow]:
        return self._select(_ROWS.filter_by(content_id=content_id))

    def has_any(self, under: bytes) -> bool:
        """Whether there is a row at or below this path."""
        return next(self.rows(under, page=1), None) is not None

    def rows(
        self,
        under: bytes | None = None,
        *,
        states: Iterable[State] = (),
        page: int = PAGE_ROWS,
        members: bool = True,
    ) -> Iterator[LocationRow]:
        """The rows at or below a path, in order. They are read in pages, so a caller may write.

        Without `members`, an archive costs at most one page however many it has.
        """
        query = _ROWS.where(within(under)).order_by(locations.c.path).limit(page)
        if states:
            query = query.where(locations.c.state.in_(list(states)))
        last = b""
        while True:
            found = self._select(query.where(locations.c.path > last))
            yield from found if members else (row for row in found if not is_member(row.path))
            if len(found) < page:
                return
            last = found[-1].path
            if not members and is_member(last):
                last = members_root(split_member(last)[0]) + b"\xff"

    def shared(self) -> list[int]:
        """The contents that are present at more than one path."""
        query = sa.select(locations.c.content_id).filter_by(state=State.PRESENT)
        with self._engine.connect() as connection:
            repeated = query.group_by(locations.c.content_id).having(sa.func.count() > 1)
            return list(connection.scalars(repeated))

    def failures(self, under: bytes | None = None) -> list[Failure]:
        """With the pictures that are kept as they were after a read that failed."""
        unread = locations.c.reason.is_not(None) & (locations.c.state != State.SKIPPED)
        query = _ROWS.where(within(under), unread, locations.c.state.not_in(GONE))
        return [row.failure for row in sorted(self._select(query))]

    def counts(self, under: bytes | None = None) -> Counter[str]:
        """How many locations at or below a path are in each state."""
        query = sa.select(locations.c.state, sa.func.count()).where(within(under))
        with self._engine.connect() as connection:
            rows = connection.execute(query.group_by(locations.c.state))
            return Counter({state: count for state, count in rows})  # noqa: C416

    def count_read(self, under: bytes) -> int:
        """How many pictures at or below a path were there, and could be read, on the last try."""
        query = sa.select(sa.func.count()).where(within(under), locations.c.state == State.PRESENT)
        with self._engine.connect() as connection:
            return connection.execute(query.where(locations.c.reason.is_(None))).scalar_one()

    def skipped(self, under: bytes | None = None) -> Counter[str]:
        """How many files of each kind were skipped at or below a path."""
        query = sa.select(locations.c.reason, sa.func.count()).filter_by(state=State.SKIPPED)
        with self._engine.connect() as connection:
            rows = connection.execute(query.where(within(under)).group_by(locations.c.reason))
            return Counter(dict(sorted((kind, count) for kind, count in rows)))

    def _select(self, query: sa.Select[Any]) -> list[LocationRow]:
        with self._engine.connect() as connection:
            return list(map(LocationRow._make, connection.execute(query).all()))
