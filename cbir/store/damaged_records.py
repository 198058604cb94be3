"""Find damaged vectors and thumbnails, and have the indexer make them again from their files.

The picture keeps its id, its paths and its tags meanwhile, as its drive may be unplugged.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sqlalchemy as sa

from cbir._util.progress import Progress
from cbir.errors import UnreadablePictureError
from cbir.features.fingerprint import FINGERPRINT
from cbir.features.recipe import Recipe, Vectors, as_stand_ins
from cbir.images import Picture, thumbnail
from cbir.images.thumbnails import grey_levels
from cbir.store.catalogue import Catalogue
from cbir.store.checksums import DAMAGED, checksum
from cbir.store.deletion import in_chunks
from cbir.store.locations import Locations
from cbir.store.locks import lock_contents
from cbir.store.schema import contents, items, recipes, thumbnails, vectors
from cbir.store.settings import get_setting, note_changed_files, put_setting
from cbir.store.transaction import Transaction

#: The column that each table's checksum covers.
RECORDS = {vectors: vectors.c.packed, thumbnails: thumbnails.c.jpeg}
JPEG_END = b"\xff\xd9"


def readable_recipes(connection: sa.Connection) -> dict[int, Recipe]:
    found = {}
    for recipe_id, text in connection.execute(sa.select(recipes)).all():
        with suppress(ValueError, TypeError):
            (recipe := Recipe.from_json(text)).unpack(b"")
            found[recipe_id] = recipe
    return found


def find_damage(catalogue: Catalogue, on_progress: Progress) -> None:
    """Read every record, and set aside those that are damaged."""
    with catalogue.engine.connect() as connection:
        # In this order, as a picture that is added meanwhile may bring a recipe.
        ids = connection.scalars(sa.select(contents.c.id).order_by(contents.c.id)).all()
        known = readable_recipes(connection)
    for chunk in in_chunks(ids):
        described = {
            row.content_id
            for row in _rows(catalogue, vectors, chunk)
            if _are_sound(row, known.get(row.recipe_id))
        }
        pictured = {row.content_id for row in _rows(catalogue, thumbnails, chunk) if _is_sound(row)}
        set_aside(catalogue, set(chunk) - described, set(chunk) - pictured)
        on_progress(chunk[-1], ids[-1])


def _rows(catalogue: Catalogue, table: sa.Table, ids: Sequence[int]) -> Sequence[Any]:
    with catalogue.engine.connect() as connection:
        return connection.execute(sa.select(table).where(table.c.content_id.in_(ids))).all()


def _are_sound(row: Any, recipe: Recipe | None) -> bool:
    """Vectors that have no checksum can only be held to their recipe."""
    if recipe is None or len(row.packed) != recipe.record_bytes:
        return False
    if row.checksum is None:
        return all(np.isfinite(table).all() for table in recipe.unpack(row.packed).values())
    return row.checksum == checksum(row.content_id, row.packed)


def _is_sound(row: Any) -> bool:
    if row.checksum is None:
        return row.jpeg.endswith(JPEG_END) and _decodes(row.jpeg)
    return row.checksum == checksum(row.content_id, row.jpeg)


def _decodes(jpeg: bytes) -> bool:
    try:
        return bool(grey_levels(jpeg).size)
    except UnreadablePictureError:
        return False


def set_aside(catalogue: Catalogue, bad_vectors: set[int], bad_thumbnails: set[int]) -> None:
    """Drop these vectors, and replace the thumbnails that no longer decode with a grey one.

    Each picture's fingerprint is marked as a stand-in, which has the indexer read its file.
    """
    for id_ in sorted(bad_vectors | bad_thumbnails):
        with catalogue.engine.begin() as connection:
            lock_contents(connection)
            if not (transaction := Transaction(connection)).has_content(id_):
                continue
            if id_ in bad_thumbnails:
                jpeg = catalogue.thumbnail(id_) or b""
                if not _decodes(jpeg):
                    jpeg = thumbnail(Picture(np.full((64, 64, 3), 128, np.uint8)))
                connection.execute(thumbnails.delete().filter_by(content_id=id_))
                row = {"content_id": id_, "jpeg": jpeg, "checksum": DAMAGED}
                connection.execute(thumbnails.insert(), row)
            # The segments were built before the damage, so they serve until the file is read.
            was_due = get_setting(connection, "refit_due")
            kept: Vectors = {}
            if id_ not in bad_vectors:
                stored = connection.execute(sa.select(vectors).filter_by(content_id=id_)).one()
                tables = readable_recipes(connection)[stored.recipe_id].unpack(stored.packed)
                kept = {spec: table[0] for spec, table in tables.items()}
            transaction.put_vectors({id_: as_stand_ins(kept, [FINGERPRINT.spec])})
            put_setting(connection, "refit_due", bool(was_due))
            if id_ in bad_vectors:
                own = vectors.update().filter_by(content_id=id_)
                connection.execute(own.values(checksum=DAMAGED))
            note_changed_files(connection)


def damaged_files(catalogue: Catalogue, table: sa.Table) -> list[bytes]:
    """A path for each picture whose row in this table is set aside. One with no path can wait."""
    owner = sa.func.coalesce(items.c.content_id, table.c.content_id)
    query = (
        sa.select(owner)
        .select_from(table.outerjoin(items, items.c.id == table.c.content_id))
        .where(table.c.checksum == DAMAGED, Locations.is_findable(owner))
    )
    with catalogue.engine.connect() as connection:
        ids = sorted(set(connection.scalars(query)))
    return sorted(places[0].path for places in catalogue.locations.of(ids).values())


def lacking_checksums(catalogue: Catalogue, table: sa.Table) -> Sequence[int]:
    with catalogue.engine.connect() as connection:
        query = sa.select(table.c.content_id).where(table.c.checksum.is_(None))
        return connection.scalars(query.order_by(table.c.content_id)).all()


def add_checksums(catalogue: Catalogue) -> None:
    """To the rows of release 0.1.0, once they have passed every check that needs none."""
    for table, record in RECORDS.items():
        own = (table.c.content_id == sa.bindparam("id")) & table.c.checksum.is_(None)
        update = table.update().where(own).values(checksum=sa.bindparam("value"))
        for chunk in in_chunks(lacking_checksums(catalogue, table)):
            query = sa.select(table.c.content_id, record).where(table.c.content_id.in_(chunk))
            with catalogue.engine.begin() as connection:
                rows = connection.execute(query).all()
                if values := [{"id": row[0], "value": checksum(*row)} for row in rows]:
                    connection.execute(update, values)
