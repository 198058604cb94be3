"""Keep what sidecars say, and pair them with the files beside them.

Every write to `locations` notes its folder in the same transaction. Pairing then works through
those folders from the catalogue alone, so it may be stopped, and a sidecar may come before or after
its picture.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any

import sqlalchemy as sa

from cbir._util.lists import chunks
from cbir._util.text import storable
from cbir.images.annotations import Annotations
from cbir.images.sidecars import Sidecar, SidecarNames, is_title_of
from cbir.sources.addresses import archive_kind, as_folder, members_root, split_member, split_name
from cbir.store.details import annotations_of, columns_of, keyword_rows
from cbir.store.locations import State, within
from cbir.store.schema import (
    details,
    file_details,
    file_keywords,
    locations,
    sidecars,
    unpaired_folders,
)
from cbir.store.settings import note_changed_files

CHUNK = 500
_FACTS = ("taken", "latitude", "longitude", "rating")


def add_sidecars(connection: sa.Connection, by_path: Mapping[bytes, Sidecar]) -> None:
    """Their locations must just have been written."""
    rows = [
        {
            "path": path,
            "folder": split_name(path)[0],
            "title": title,
            "keywords": list(map(storable, annotations.keywords)),
            **columns_of(annotations),
        }
        for path, (annotations, title) in by_path.items()
    ]
    if rows:
        connection.execute(sidecars.insert(), rows)


def note_unpaired(connection: sa.Connection, paths: Iterable[bytes]) -> None:
    """Something changed at these paths."""
    for folders in chunks(list({split_name(path)[0] for path in paths}), CHUNK):
        connection.execute(unpaired_folders.delete().where(unpaired_folders.c.path.in_(folders)))
        connection.execute(unpaired_folders.insert(), [{"path": folder} for folder in folders])


def sidecar_paths(engine: sa.Engine, folder: bytes) -> list[bytes]:
    with engine.connect() as connection:
        return list(connection.scalars(sa.select(sidecars.c.path).filter_by(folder=folder)))


def pair_sidecars(engine: sa.Engine) -> int:
    """For the writer only. Returns how many files now have other metadata."""
    folder = unpaired_folders.c.path
    is_concerned = sa.or_(
        *(sa.exists().where(t.c.folder == folder) for t in (sidecars, file_details))
    )
    with engine.connect() as connection:
        noted = connection.execute(sa.select(folder, is_concerned)).all()
    changed, done = 0, set[bytes]()
    for path, concerned in noted:
        if path not in done and (concerned or _is_in_takeout(path)):
            with engine.begin() as connection:
                done.update(parts := _parts_of(connection, path))
                changed += _pair(connection, parts)
    if noted:
        with engine.begin() as connection:
            connection.execute(unpaired_folders.delete())
    return changed


def _is_in_takeout(folder: bytes) -> bool:
    return split_member(folder)[2].startswith(b"Takeout/")


def _parts_of(connection: sa.Connection, folder: bytes) -> list[bytes]:
    """Takeout spreads a folder over its archives, and often parts a picture from its JSON."""
    if not _is_in_takeout(folder):
        return [folder]
    archive, _, inside = split_member(folder)
    home = split_name(archive)[0]
    states = locations.c.state.in_([State.ARCHIVE, State.FAILED])
    found = connection.scalars(sa.select(locations.c.path).where(within(home), states))
    beside = {path for path in found if archive_kind(path) and split_name(path)[0] == home}
    return [members_root(path) + b"/" + inside for path in sorted(beside | {archive})]


def _pair(connection: sa.Connection, folders: list[bytes]) -> int:
    """A missing file keeps what it had, since its sidecar is as likely to be unplugged."""
    rows = connection.execute(sa.select(sidecars).where(sidecars.c.folder.in_(folders))).all()
    changed = 0
    for folder in folders:
        # Of namesakes the one in the picture's own archive counts, and else the latest export's.
        ordered = sorted(rows, key=lambda row: (row.folder == folder, row.path))
        by_name = {split_name(row.path)[1]: row for row in ordered}
        names, before = SidecarNames(by_name), _stored(connection, folder)
        after = {}
        for path, name, embedded in _pictures_in(connection, folder):
            now = None
            if own := _own_rows(name, names, by_name):
                said = (annotations_of(row, row.keywords) for row in own)
                merged = reduce(Annotations.over, [*said, annotations_of(embedded)])
                facts = columns_of(merged)
                now = tuple(facts[column] for column in _FACTS), keyword_rows(merged.keywords)
            if now != before.get(path):
                after[path] = now
        _store(connection, folder, after)
        changed += len(after)
    return changed


def _own_rows(picture: bytes, names: SidecarNames, by_name: dict[bytes, Any]) -> list[Any]:
    own = names.of(picture)
    if alike := names.alike(picture):
        titled = [name for name in alike if is_title_of(by_name[name].title, picture)]
        own = [name for name in own if name not in alike or not by_name[name].title]
        own += sorted(titled, key=len)[:1]
    return [by_name[name] for name in own]


def _pictures_in(connection: sa.Connection, folder: bytes) -> Iterator[tuple[bytes, bytes, Any]]:
    """The path, name and embedded metadata of those that are present."""
    query = (
        sa.select(locations.c.path, *details.c[(*_FACTS, "date_kind")])
        .outerjoin(details, details.c.content_id == locations.c.content_id)
        # By exclusion, lest SQLite choose the index of states and walk every present file.
        .where(
            within(folder),
            locations.c.state.not_in([state for state in State if state != State.PRESENT]),
        )
    )
    start = len(as_folder(folder))
    for row in connection.execute(query).all():
        if b"/" not in (name := row.path[start:]) and split_name(row.path)[0] == folder:
            yield row.path, name, row


def _stored(connection: sa.Connection, folder: bytes) -> dict[bytes, Any]:
    here = file_details.c.folder == folder
    rows = connection.execute(sa.select(*file_details.c[("path", *_FACTS)]).where(here))
    found: dict[bytes, Any] = {path: (tuple(facts), {}) for path, *facts in rows}
    words = sa.select(file_keywords).join(file_details).where(here)
    for path, key, keyword in connection.execute(words):
        found[path][1][key] = keyword
    return found


def _store(connection: sa.Connection, folder: bytes, by_path: dict[bytes, Any]) -> None:
    for paths in chunks(list(by_path), CHUNK):
        connection.execute(file_details.delete().where(file_details.c.path.in_(paths)))
        note_changed_files(connection)
    kept = {path: found for path, found in by_path.items() if found}
    facts = [
        {"path": path, "folder": folder, **dict(zip(_FACTS, values, strict=True))}
        for path, (values, _) in kept.items()
    ]
    words = [
        {"path": path, "folded": key, "keyword": keyword}
        for path, (_, keywords) in kept.items()
        for key, keyword in keywords.items()
    ]
    for table, rows in ((file_details, facts), (file_keywords, words)):
        if rows:
            connection.execute(table.insert(), rows)
