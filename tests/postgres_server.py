"""A private PostgreSQL server, which listens on a socket in a temporary folder only."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "sesame-4711"
SETTINGS = (
    "-c listen_addresses='' -c port=5432 -c shared_buffers=32MB -c fsync=off -c jit=off"
    " -c full_page_writes=off -c wal_level=minimal -c max_wal_senders=0"
)


class Server:
    def __init__(self, programs: Path, folder: Path):
        self._programs, self.folder = programs, folder
        self._numbers = itertools.count()

    def run(self, program, *arguments):
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        command = [self._programs / program, "-D", self.folder / "data", *arguments]
        done = subprocess.run(command, user=user, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def control(self, action):
        options = f"{SETTINGS} -k {self.folder}"
        self.run("pg_ctl", "-l", self.folder / "log", "-m", "fast", "-o", options, action)

    def url(self, database="postgres", password=PASSWORD):
        return f"postgresql://cbir:{password}@/{database}?host={self.folder}&port=5432"

    def execute(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self):
        """Its URL."""
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    @contextmanager
    def new_schema(self):
        """Yields its URL. It is much quicker to make than a database."""
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE SCHEMA {name}")
        yield f"{self.url()}&options=-csearch_path%3D{name}"
        self.execute(f"SET lock_timeout = '20s'; DROP SCHEMA {name} CASCADE")


@contextmanager
def running_server():
    if os.name == "nt":
        pytest.skip("The private server is started only on Unix")
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))[::-1], shutil.which("initdb")]
    if not found[0]:
        stop = pytest.fail if os.environ.get("CBIR_REQUIRE_POSTGRES") else pytest.skip
        stop("PostgreSQL is not installed, so the catalogue is tested on SQLite only")
    # Not pytest's folder: a socket's path must be short, and `nobody` must be able to reach it.
    with tempfile.TemporaryDirectory(prefix="cbir-pg-") as name:
        server = Server(Path(found[0]).resolve().parent, Path(name))
        (secret := server.folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            for path in (server.folder, secret):
                shutil.chown(path, "nobody")
        options = ("-U", "cbir", "-A", "md5", "-E", "UTF8", "--no-locale", "--no-sync")
        server.run("initdb", *options, "--pwfile", secret)
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
