"""A collection that cannot be written is searched, listed and served, and is left as it is."""

import ctypes
import os
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from cbir import CbirError, Collection
from cbir.indexer import index
from cbir.store import segments
from cbir.web import create_app

pytestmark = pytest.mark.posix
RELEASE = Path(__file__).parents[1] / "stored" / "0.1.0"


def heed_permissions():
    """Root ignores them. On Linux, a thread can give that right up for itself alone."""
    if os.geteuid() == 0:
        if sys.platform != "linux":
            pytest.skip("Root ignores permissions")
        header, no_capabilities = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, no_capabilities) == 0


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Runs a function as one who is bound by permissions."""
    monkeypatch.setenv("CBIR_CACHE", str(tmp_path / "cache"))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(heed_permissions).result()
        yield lambda function, *arguments: pool.submit(function, *arguments).result()
    set_writable(tmp_path, True)


def set_writable(folder, is_writable):
    for path in (folder, *folder.rglob("*")):
        path.chmod((0o500 if path.is_dir() else 0o400) | 0o200 * is_writable)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def found(collection, query):
    return [hit.path for hit in collection.search(query, 99)]


@pytest.mark.parametrize("part", ["all", "folder", "catalogue"])
def test_it_is_searched_and_served_but_not_changed(indexed, photos, visit, part):
    expected, folder = found(indexed, photos / "0.png"), indexed.folder
    indexed.close()
    if part == "all":
        set_writable(folder, False)
    else:
        (folder if part == "folder" else folder / "catalogue.sqlite").chmod(0o500)
    before = contents(folder)

    def use():
        with Collection(folder) as collection:
            assert collection.is_read_only
            assert found(collection, photos / "0.png") == expected
            assert len(list(collection.files())) == collection.status().pictures == 4
            client = create_app(collection).test_client()
            for route in ("/", "/status", "/?id=1", "/api/files"):
                assert client.get(route).status_code == 200
            with pytest.raises(CbirError, match="it is read-only"):
                index(collection)

    visit(use)
    assert contents(folder) == before


def test_missing_segments_are_kept_in_the_cache(collection, photos, visit, monkeypatch, tmp_path):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (2,))
    index(collection, photos, profile="classic")
    expected = found(collection, photos / "0.png")
    collection.close()
    min(collection.folder.rglob("*.faiss")).unlink()
    set_writable(collection.folder, False)
    with visit(Collection) as reader:
        assert visit(found, reader, photos / "0.png") == expected
    assert [path.name for path in (tmp_path / "cache").rglob("*.faiss")] == ["1-2.faiss"]


@pytest.mark.parametrize("has_index", [True, False])
def test_a_backup_with_a_log_shows_what_the_log_holds(indexed, photos, visit, tmp_path, has_index):
    backup = shutil.copytree(indexed.folder, tmp_path / "backup")
    assert (backup / "catalogue.sqlite-wal").stat().st_size
    if not has_index:
        (backup / "catalogue.sqlite-shm").unlink()
    set_writable(backup, False)
    with visit(Collection, backup) as reader:
        assert len(visit(found, reader, photos / "0.png")) == 4


def test_a_reader_sees_what_the_owner_adds(indexed, photos, make_picture, visit):
    indexed.close()
    set_writable(indexed.folder, False)
    with visit(Collection) as reader:
        for count in (4, 5):
            assert len(visit(found, reader, photos / "0.png")) == count
            set_writable(indexed.folder, True)
            make_picture(photos / f"{count}.png", count)
            index(indexed)
            indexed.close()
            set_writable(indexed.folder, False)


@pytest.fixture
def released(files_of, tmp_path):
    return shutil.copytree(files_of(RELEASE) / "collection", tmp_path / "released #1 é")


def test_an_earlier_release_opens_on_one_copy(released, visit, tmp_path):
    query = RELEASE / "queries" / "lines.jpg"
    with Collection(shutil.copytree(released, tmp_path / "writable")) as migrated:
        expected = found(migrated, query), migrated.status().labels
    set_writable(released, False)
    before, copies = contents(released), set()
    for _ in range(2):
        with visit(Collection, released) as reader:
            assert (visit(found, reader, query), visit(reader.status).labels) == expected
            with pytest.raises(CbirError, match="read-only"):  # The copy would lose it.
                visit(reader.tags.add, "new", 1)
        copies |= {path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.sqlite")}
    assert (contents(released), len(copies)) == (before, 1)


def test_an_earlier_release_opens_where_nothing_can_be_written(
    released, visit, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    set_writable(tmp_path, False)
    with visit(Collection, released) as reader:
        assert len(visit(found, reader, RELEASE / "queries" / "lines.jpg")) == 9
        with pytest.raises(CbirError, match="read-only"):
            visit(reader.tags.add, "new", 1)
    assert not (tmp_path / "cache").exists()


def test_a_newer_or_damaged_one_is_refused(released, visit):
    with closing(sqlite3.connect(released / "catalogue.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    released.chmod(0o500)
    with pytest.raises(CbirError, match="newer release"):
        visit(visit(Collection, released).open)
    (released / "catalogue.sqlite").write_bytes(b"damage" * 999)
    with pytest.raises(CbirError, match="restore it from a backup"):
        visit(visit(Collection, released).open)
