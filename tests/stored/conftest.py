"""Unpack what each release stored. `make.py` says what it is."""

import os
import shutil

import pytest
import sqlalchemy as sa
from make import SEGMENT_ROWS

from cbir.store import segments
from cbir.store.database import upgrade
from cbir.store.postgres import PostgreSQL


def copy_to_server(folder, address):
    """With the tables of the revision that wrote it."""
    source = sa.create_engine(f"sqlite:///{folder / 'catalogue.sqlite'}")
    target = PostgreSQL(address)._engine()
    with source.connect() as old, target.begin() as new:
        upgrade(new, old.scalar(sa.text("SELECT version_num FROM alembic_version")))
        (tables := sa.MetaData()).reflect(old, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)
                if "id" in table.c:
                    sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                    new.execute(sa.select(sa.func.setval(sequence, max(r["id"] for r in rows))))
    source.dispose()
    target.dispose()


@pytest.fixture
def unpack(files_of, database, tmp_path, monkeypatch):
    """`unpack(release, name)` gives the address of a copy of that collection."""
    monkeypatch.setattr(segments, "SEGMENT_ROWS", SEGMENT_ROWS)

    def copy(release, name):
        folder = shutil.copytree(files_of(release) / name, tmp_path / name)
        if database == "sqlite":
            return str(folder)
        copy_to_server(folder, os.environ["CBIR_COLLECTION"])
        return os.environ["CBIR_COLLECTION"]

    return copy
