"""The catalogue's schema, and the segments that are derived from it."""

import os
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from cbir import CbirError
from cbir.indexer import index
from cbir.store import schema, segments
from cbir.store.addresses import database_at
from cbir.store.database import upgrade
from cbir.store.sqlite import CATALOGUE_FILE

pytestmark = pytest.mark.databases


def test_the_migrations_make_the_schema():
    """A new collection is made from the schema, so the two must not differ."""
    engine = database_at(os.environ["CBIR_COLLECTION"])._engine()
    with engine.begin() as connection:
        upgrade(connection, schema.REVISION)
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, schema.metadata) == []
    engine.dispose()
    scripts = ScriptDirectory(schema.__file__.replace("schema.py", "migrations"))
    assert scripts.get_current_head() == schema.REVISION


@pytest.mark.databases("sqlite")
def test_a_newer_collection_is_refused_untouched(indexed, photos):
    indexed.close()
    with closing(sqlite3.connect(indexed.folder / CATALOGUE_FILE)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")

    def files():
        return {path: path.read_bytes() for path in indexed.folder.rglob("*") if path.is_file()}

    before = files()
    for use in (indexed.status, lambda: indexed.search(1), lambda: index(indexed, photos)):
        with pytest.raises(CbirError, match="newer release"):
            use()
    assert files() == before


@pytest.mark.databases("sqlite")
def test_a_damaged_catalogue_names_the_remedy(collection):
    collection.folder.mkdir()
    (collection.folder / CATALOGUE_FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(CbirError, match="backup"):
        collection.status()


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("last_id", "sizes"),
    [(0, []), (1, [1]), (256, [256]), (513, [256, 256, 1]), (4400, [2048, 2048, 256, 48])],
)
def test_segments_cover_every_id_once(last_id, sizes):
    ranges = segments.segment_ranges(last_id)
    assert [len(ids) for ids in ranges] == sizes
    assert [id_ for ids in ranges for id_ in ids] == list(range(1, last_id + 1))


@pytest.mark.parametrize("mender", ["search", "index"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:50]),
        lambda path: path.write_bytes(path.read_bytes()[::-1]),
    ],
    ids=["deleted", "truncated", "scrambled"],
)
def test_a_segment_is_rebuilt(collection, photos, monkeypatch, damage, mender):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (3,))
    index(collection, photos, profile="classic")
    hits = collection.search(photos / "0.png")
    collection.close()
    [path] = collection.folder.rglob("*.faiss")
    sound = path.read_bytes()
    damage(path)
    if mender == "index":
        index(collection)
    else:
        assert collection.search(photos / "0.png") == hits
    assert path.read_bytes() == sound


def test_a_refit_leaves_no_old_segments(collection, photos, make_picture, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (4,))
    index(collection, photos, profile="classic")
    [old] = collection.folder.rglob("*.faiss")
    make_picture(photos / "new.png", 9)
    index(collection)
    [new] = collection.folder.rglob("*.faiss")
    assert new.parent != old.parent
    assert not old.parent.exists()
