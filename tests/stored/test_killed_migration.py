"""A migration that is killed leaves the old catalogue or the new one, and nothing in between."""

import itertools
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from subprocess import PIPE

import pytest
import sqlalchemy as sa

import cbir
from cbir.store import schema
from cbir.store.addresses import database_at

pytestmark = [pytest.mark.databases, pytest.mark.posix]

# For each number that it reads, it forks a process that opens the collection, and is killed at
# that step. It prints how that process ended.
KILLER = """
import os, signal, sys
import alembic.command, alembic.config, alembic.op, filelock
import sqlalchemy as sa, sqlalchemy.dialects.sqlite
from cbir.store.addresses import database_at

database = database_at(sys.argv[1])
database._engine().dispose()  # So that the driver is imported only once.
steps_left = 0

def step():
    global steps_left
    if not (steps_left := steps_left - 1):
        os.kill(os.getpid(), signal.SIGKILL)

@sa.event.listens_for(sa.Engine, "after_cursor_execute")
def after_write(connection, cursor, statement, *_):
    if not statement.lstrip().startswith(("SELECT", "PRAGMA main", "PRAGMA temp")):
        step()

@sa.event.listens_for(sa.Pool, "connect")
def spill(connection, _):
    if not database.is_shared:  # As in a large collection, unfinished work reaches the disk.
        connection.execute("PRAGMA cache_size = 1")

sa.event.listen(sa.Pool, "checkin", lambda *_: step())  # After the commit, with its log unmerged.
for line in sys.stdin:
    steps_left = int(line)
    if not os.fork():
        database.open().dispose()
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def everything(engine):
    with engine.connect() as connection:
        names = sa.inspect(connection).get_table_names()
        found = {name: connection.exec_driver_sql(f"SELECT * FROM {name}") for name in names}
        return {name: (list(rows.keys()), rows.all()) for name, rows in found.items()}


def test_at_every_step(unpack):
    address = unpack(Path(__file__).with_name("0.1.0"), "collection")
    engine = database_at(address)._engine()

    def stored():
        found = everything(engine)
        engine.dispose()  # So that each process finds the files as the one before left them.
        return found

    before = stored()
    command = [sys.executable, "-c", KILLER, address]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as killer:
        for step in itertools.count(1):
            print(step, file=killer.stdin)
            assert int(killer.stdout.readline()) == -signal.SIGKILL
            if (found := stored()) != before:
                break
    assert step > len(schema.metadata.tables)
    assert found["alembic_version"][1] == [(schema.REVISION,)]
    assert found.keys() == {"alembic_version", *schema.metadata.tables}
    assert [row[:3] for row in found["vectors"][1]] == [row[:3] for row in before["vectors"][1]]
    labels, tags = before["labels"][1], found["tags"][1]
    assert len(labels) == 18
    assert Counter((row.content_id, row.name, row.probability) for row in tags) == Counter(
        (row.content_id, row.label, row.probability) for row in labels
    )
    with cbir.Collection(address) as collection:
        assert collection.search(1)[0].id == 1 and collection.check().problems == []
