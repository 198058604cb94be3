"""What only a server brings: addresses, connections, and several machines."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from postgres_server import PASSWORD

from cbir import CbirError, Collection
from cbir.cli import main
from cbir.indexer import index
from cbir.store import postgres, schema, segments
from cbir.store.settings import put_setting

pytestmark = pytest.mark.databases("postgresql")

OTHERS = "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"


def refusal(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1), result.exception
    assert "sesame" not in result.output
    return result.stderr


def test_the_password_is_neither_shown_nor_stored(postgres_server, photos, tmp_path):
    url = postgres_server.new_database()
    hidden = f"{url.replace(f':{PASSWORD}', '')}&password={PASSWORD}"
    (photos / "copy.png").write_bytes((photos / "0.png").read_bytes())
    commands = (["index", str(photos), "--profile", "classic"], ["status"], ["duplicates"])
    for command in commands:
        for address in (url, hidden.replace("postgresql:", "postgres:")):
            result = CliRunner().invoke(main, [*command, "-c", address, "--json"])
            assert (result.exit_code, PASSWORD in result.output) == (0, False), result.output
    assert "postgresql://cbir@" in result.stdout
    with Collection(url) as collection:
        assert collection.folder == Collection(hidden).folder
        assert PASSWORD not in f"{collection.folder} {[*collection.folder.rglob('*')]}"
        assert "against itself" in refusal("duplicates", "-c", url, "--against", hidden)


def test_what_cannot_be_reached_gets_one_sentence(postgres_server, tmp_path, monkeypatch):
    url = postgres_server.url()
    for address, words in {
        postgres_server.url(password="sesame-wrong"): "check the user and the password",
        postgres_server.url("absent"): "create that first",
        url.replace(str(postgres_server.folder), str(tmp_path)): "the server is running",
        f"{url}&colour=red": "check the URL's parameters",
        os.environ["CBIR_COLLECTION"]: "no collection",
    }.items():
        assert words in refusal("status", "-c", address)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "psycopg", None)
        assert 'pip install "psycopg' in refusal("status")


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://cbir:open@sesame@/db",
        "postgresql://cbir:sesame",
        "postgresql:/cbir:sesame@/db",
        "postgresql://db:1/db?password=open@sesame",
        "mysql://cbir:sesame@/db",
    ],
)
def test_a_malformed_address_is_not_repeated(address):
    with pytest.raises(CbirError, match="check the URL") as raised:
        Collection(address)
    assert "sesame" not in str(raised.value)


def test_a_database_that_is_not_ours_is_left_alone(postgres_server, photos):
    url = postgres_server.url() + "&options=-csearch_path%3Dabsent"
    assert "create the schema" in refusal("index", photos, "-c", url)
    postgres_server.execute("CREATE SCHEMA absent; CREATE TABLE absent.locations (x int)")
    assert "another program's tables" in refusal("index", photos, "-c", url)
    postgres_server.execute("DROP TABLE absent.locations; DROP SCHEMA absent")  # It is empty.


def test_a_newer_collection_is_refused(indexed, photos):
    with indexed.store().catalogue.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    for command in (["status"], ["index", photos], ["check"], ["prune", "--yes"]):
        assert "newer release" in refusal(*command)


def test_machines_that_start_together_make_one_catalogue(collection):
    program = """if True:
        import psycopg
        from cbir.store.addresses import database_at
        from cbir._util.files import default_collection
        print(flush=True), input(), database_at(default_collection()).open()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    rivals = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(3)]
    for rival in rivals:
        rival.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda rival: rival.communicate(b"\n"), rivals))
    assert [rival.returncode for rival in rivals] == [0, 0, 0]
    assert collection.status().pictures == 0


def test_each_server_keeps_and_tidies_its_own_cache(collection, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (4,))
    index(collection, photos, profile="classic")
    monkeypatch.setattr(postgres, "cache_folder", lambda: tmp_path / "another machine")
    with Collection() as server:
        assert server.search(1) == collection.search(1)
        [old] = (tmp_path / "another machine").rglob("*.faiss")
        collection.learn_weights()
        assert server.search(1) == collection.search(1)
        [new] = (tmp_path / "another machine").rglob("*.faiss")
    assert new.parent != old.parent
    assert not old.parent.exists()


def test_a_searcher_spares_what_a_writer_beside_it_is_preparing(indexed):
    coming = indexed.folder / "segments" / ("a" * 32) / "1-256.faiss"
    with indexed.store().writing(), Collection() as server:
        coming.parent.mkdir(parents=True)
        coming.touch()
        server.search(1)
        assert coming.exists()


def test_a_server_outlives_a_restart_of_the_database(indexed, postgres_server):
    hits = indexed.search(1)
    postgres_server.control("stop")
    try:
        with pytest.raises(CbirError, match="the server is running"):
            indexed.search(1)
    finally:
        postgres_server.control("start")
    assert indexed.search(1) == hits


def test_a_connection_that_drops_in_a_transaction_is_explained(indexed, postgres_server):
    engine = indexed.store().catalogue.engine
    with pytest.raises(CbirError, match="committed is kept"), engine.begin() as connection:
        connection.execute(schema.locations.delete())
        postgres_server.execute(f"SELECT pg_terminate_backend(pid, 10000) {OTHERS}")
    assert indexed.status().pictures == 4


def test_a_writer_that_lost_its_lock_commits_nothing(indexed, postgres_server):
    store = indexed.store()
    with store.writing():
        holder = f"{OTHERS} AND application_name LIKE 'process%'"
        postgres_server.execute(f"SELECT pg_terminate_backend(pid, 10000) {holder}")
        with pytest.raises(CbirError, match="lock was lost"), store.catalogue.engine.begin() as c:
            put_setting(c, "written", True)
    assert index(indexed).unchanged == 4
    assert store.catalogue.setting("written") is None


def test_collections_in_two_schemas_do_not_wait_for_each_other(indexed, postgres_server, photos):
    with indexed.store().writing(), postgres_server.new_schema() as url, Collection(url) as other:
        assert index(other, photos / "0.png", profile="classic").indexed == 1


def test_gaps_in_the_ids_are_harmless(indexed, photos, make_picture, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_ROWS", (4,))
    with indexed.store().catalogue.engine.begin() as connection:
        connection.exec_driver_sql("SELECT setval('contents_id_seq', 14)")
    added = make_picture(photos / "new.png", 9)
    index(indexed)
    assert indexed.search(added)[0].id == 15
    assert len(indexed.search(added, 99)) == len(indexed.browse()) == 5
    assert indexed.check().problems == []
