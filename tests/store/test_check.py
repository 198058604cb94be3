"""`cbir check` finds what is wrong, and repairs what is derived."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from PIL import Image

from cbir import CbirError, Collection
from cbir.cli import main
from cbir.indexer import index
from cbir.store import schema, segments
from cbir.store.sqlite import CATALOGUE_FILE

pytestmark = pytest.mark.databases

VECTORS, THUMBNAIL = schema.vectors.c.packed, schema.thumbnails.c.jpeg


@pytest.fixture(autouse=True)
def small_segments(monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (3,))


def change(collection, statement):
    with collection.store().catalogue.engine.begin() as connection:
        connection.execute(statement)


def record(collection, column):
    """Of the first picture."""
    with collection.store().catalogue.engine.connect() as connection:
        return connection.scalar(sa.select(column).filter_by(content_id=1))


def overwrite(collection, column, at, new=None):
    """By default, one bit of it."""
    old = record(collection, column)
    new = new or bytes([old[at] ^ 1])
    damaged = old[:at] + new + old[at + len(new) :]
    change(collection, column.table.update().filter_by(content_id=1).values({column: damaged}))


def offset_of(collection, family):
    found = collection.store().catalogue.picture(1).vectors
    specs = sorted(found)
    return sum(found[spec].nbytes for spec in specs[: [s.name for s in specs].index(family)])


def as_in_the_first_release(collection):
    for table in (schema.vectors, schema.thumbnails):
        change(collection, table.update().values(checksum=None))


def repaired(collection):
    """What was found, all of which is gone afterwards."""
    report = collection.check()
    assert report.sound
    assert collection.check().problems == []
    return " ".join(problem.what for problem in report.problems)


def test_a_sound_collection_is_left_as_it_is(indexed):
    state = indexed.store().catalogue.state()
    result = CliRunner().invoke(main, ["check", "--json"])
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"sound": True, "problems": []})
    assert indexed.store().catalogue.state() == state


def test_rot_that_keeps_the_files_time_is_found_and_servers_drop_it(indexed):
    hits = indexed.search(1)
    [path] = indexed.folder.rglob("*.faiss")
    with Collection() as server:
        middle = server.store().snapshot().segments[0].embeddings.tobytes()
        with path.open("r+b") as file:
            file.seek(path.read_bytes().index(middle))
            file.write(bytes(len(middle)))
        os.utime(path, (segments.CHECKED_AT_S,) * 2)
        assert server.search(1) != hits
        assert "checksum" in repaired(indexed)
        assert server.search(1) == hits


def test_a_missing_segment_is_made_again(indexed):
    [path] = indexed.folder.rglob("*.faiss")
    path.unlink()
    assert "missing" in repaired(indexed)
    assert path.exists()


def test_a_whole_segment_of_other_vectors_is_found(indexed):
    catalogue = indexed.store().catalogue
    other = catalogue.picture(2).vectors
    with catalogue.transaction() as transaction:
        transaction.put_vectors({1: other})
    assert "disagreed" in repaired(indexed)


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:5000] + b"rot" + old[5003:]], ids=["empty", "rot"]
)
def test_a_damaged_generation_is_fitted_again(indexed, damage):
    hits, sound = indexed.search(1), indexed.store().catalogue.generation().to_bytes()
    change(indexed, schema.generations.update().values(arrays=damage(sound)))
    indexed.close()
    with pytest.raises(CbirError, match="cbir check"):
        indexed.search(1)
    assert "generation" in repaired(indexed)
    assert indexed.search(1) == hits


@pytest.mark.parametrize(
    "damage",
    [
        schema.vectors.update().filter_by(content_id=1).values(packed=b"short"),
        schema.thumbnails.delete().filter_by(content_id=1),
        schema.locations.update().filter_by(content_id=1).values(content_id=None),
        schema.recipes.update().values(parts="[["),
    ],
    ids=["vectors", "thumbnail", "location", "recipe"],
)
def test_files_whose_record_is_broken_are_read_again(indexed, photos, damage):
    change(indexed, damage)
    indexed.close()
    for _ in range(2):
        result = CliRunner().invoke(main, ["check"])
        assert (result.exit_code, "run `cbir index`" in result.stdout) == (1, True), result.output
    assert index(indexed).failed == 0
    assert indexed.check().problems == []
    for path in photos.iterdir():
        assert indexed.search(path)[0].path == str(path)


@pytest.mark.parametrize("part", ["tamura", "hsi_codes", "thumbnail"])
def test_one_flipped_bit_is_found_and_mended(indexed, photos, part):
    column = THUMBNAIL if part == "thumbnail" else VECTORS
    indexed.tags.reject("cat", 1)
    (path,), sound, hits = indexed.details(1).paths, record(indexed, column), indexed.search(2)
    overwrite(indexed, column, 700 if part == "thumbnail" else offset_of(indexed, part) + 1)
    for _ in range(2):
        (problem,) = indexed.check().problems
        assert ("thumbnail" if part == "thumbnail" else "local codes") in problem.what
        assert (path in problem.what, "cbir index" in problem.remedy) == (True, True)
    assert [hit.id for hit in indexed.search(2)] == [hit.id for hit in hits]
    assert index(indexed).unchanged == 4
    assert (record(indexed, column), indexed.check().problems) == (sound, [])
    assert [row[:3] for row in indexed.store().catalogue.tags.stored()] == [(1, "cat", "rejected")]


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize("names", [["packed"], ["jpeg"], ["packed", "jpeg"]], ids="+".join)
def test_damage_loses_nothing_while_the_drive_is_unplugged(indexed, photos, names):
    columns = [column for column in (VECTORS, THUMBNAIL) if column.name in names]
    indexed.tags.add("kept", 1)
    (path,), sound = indexed.details(1).paths, [record(indexed, column) for column in columns]
    query = Image.open(path).copy()
    away = photos.rename(photos.with_name("away"))
    for column in columns:
        overwrite(indexed, column, 0, bytes(500))
    assert not indexed.check().sound
    assert index(indexed).missing == 4
    # The thumbnail stands in for the file, but nothing can for a thumbnail.
    assert indexed.check().sound == (names == ["packed"])
    assert [(hit.id, hit.path) for hit in indexed.search(query, label="kept")] == [(1, path)]
    assert len(names) == 2 or indexed.search(query)[0].id == 1
    assert len(indexed.search(1)) == 4
    away.rename(photos)
    index(indexed)
    assert ([record(indexed, column) for column in columns], indexed.check().problems) == (
        sound,
        [],
    )


def test_rows_without_checksums_get_them(indexed):
    sums = [record(indexed, column.table.c.checksum) for column in (VECTORS, THUMBNAIL)]
    as_in_the_first_release(indexed)
    assert indexed.check().problems == []
    assert [record(indexed, column.table.c.checksum) for column in (VECTORS, THUMBNAIL)] == sums


@pytest.mark.databases("sqlite")
@pytest.mark.parametrize(
    ("column", "new"),
    [(VECTORS, b"\xff" * 4), (VECTORS, bytes(8)), (THUMBNAIL, bytes(200))],
    ids=["no number", "unlike its segment", "no picture"],
)
def test_damage_that_is_older_than_the_checksums(indexed, column, new):
    sound = record(indexed, column)
    as_in_the_first_release(indexed)
    overwrite(indexed, column, offset_of(indexed, "tamura") if column is VECTORS else 0, new)
    (problem,) = indexed.check().problems
    assert "damaged" in problem.what
    index(indexed)
    assert (record(indexed, column), indexed.check().problems) == (sound, [])


def test_a_broken_member_is_read_again_from_its_unchanged_archive(collection, photos):
    index(collection, shutil.make_archive(str(photos), "zip", photos), profile="classic")
    assert collection.check().problems == []
    change(collection, schema.thumbnails.delete().filter_by(content_id=1))
    assert not collection.check().sound
    assert index(collection).failed == 0
    assert (collection.status().pictures, collection.check().problems) == (4, [])


@pytest.mark.databases("sqlite")
def test_rows_of_no_picture_are_removed(indexed):
    with closing(sqlite3.connect(indexed.folder / CATALOGUE_FILE)) as database, database:
        database.execute("INSERT INTO tags VALUES (99, 'ghost', 'person', '', NULL)")
    assert "tags" in repaired(indexed)


@pytest.mark.databases("sqlite")
def test_a_damaged_database_is_reported_and_not_written_to(indexed):
    indexed.close()
    path = indexed.folder / CATALOGUE_FILE
    path.write_bytes(damaged := path.read_bytes().replace(b"0.png", b"9.png", 1))
    report = indexed.check()
    indexed.close()
    assert not report.sound
    assert "backup" in report.problems[0].remedy
    assert path.read_bytes() == damaged
