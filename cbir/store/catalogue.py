"""Read the catalogue, which is the only truth about a collection."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from cbir._util.arrays import as_float32
from cbir.errors import DamagedGenerationError, UnknownPictureError
from cbir.features.profiles import Profile
from cbir.features.recipe import Content, Recipe, Vectors, VectorSpec, final_specs
from cbir.store import schema
from cbir.store.database import Database
from cbir.store.details import DETAILS_VERSION, has_details, keyword_counts
from cbir.store.findings import Findings
from cbir.store.generation import Generation
from cbir.store.items import Items, is_further_item
from cbir.store.locations import FileLocation, Locations, State
from cbir.store.locks import lock_contents
from cbir.store.settings import DELETED_COUNT, FILES_VERSION, get_setting, put_setting
from cbir.store.sidecars import pair_sidecars, sidecar_paths
from cbir.store.tags import TagReader
from cbir.store.transaction import Transaction

IDS_PER_QUERY = 512
LARGEST_ID = 2**31 - 1

_OLD_THUMBNAIL = sa.select(schema.thumbnails.c.jpeg).filter_by(content_id=schema.contents.c.id)
_BY_HASH = (
    sa.select(*schema.contents.c["id", "width", "height"], *schema.vectors.c["recipe_id", "packed"])
    .add_columns(sa.case((~has_details(schema.contents.c.id), _OLD_THUMBNAIL.scalar_subquery())))
    .join_from(schema.contents, schema.vectors)
    .where(schema.contents.c.sha256 == sa.bindparam("sha256"))
)
_BY_ID = (
    sa.select(schema.contents, schema.thumbnails.c.jpeg, *schema.vectors.c["recipe_id", "packed"])
    .join(schema.thumbnails)
    .join(schema.vectors)
    .where(schema.contents.c.id.in_(sa.bindparam("ids", expanding=True)))
)
_STATE = sa.select(
    sa.select(schema.generations.c.name).scalar_subquery(),
    sa.select(sa.func.coalesce(sa.func.max(schema.contents.c.id), 0)).scalar_subquery(),
)


class StoredPicture(NamedTuple):
    size_px: tuple[int, int]
    thumbnail: bytes
    vectors: Vectors


class Catalogue:
    """A collection's database. Threads may share it."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.engine = database.open()
        self.locations = Locations(self.engine)
        self.findings = Findings(database, self.engine)
        self.items = Items(self.engine)
        self.tags = TagReader(self.engine)
        self._recipes: dict[int, Recipe] = {}

    def close(self) -> None:
        self.engine.dispose()

    def _rows(self, query: sa.Executable, **parameters: Any) -> Sequence[Any]:
        with self.engine.connect() as connection:
            return connection.execute(query, parameters).all()

    def _value(self, query: sa.Executable) -> Any:
        rows = self._rows(query)
        return rows[0][0] if rows else None

    def setting(self, name: str) -> Any:
        """The value, or None."""
        with self.engine.connect() as connection:
            return get_setting(connection, name)

    def put_setting(self, name: str, value: Any) -> None:
        with self.transaction() as transaction:
            transaction.put_setting(name, value)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self.engine.begin() as connection:
            lock_contents(connection)
            yield Transaction(connection)

    def profile(self) -> Profile:
        stored = self.setting("profile")
        return Profile.from_dict(stored) if stored else Profile("default")

    def set_profile(self, profile: Profile) -> None:
        with self.transaction() as transaction:
            transaction.put_setting("profile", profile.to_dict())
            transaction.put_setting("refit_due", True)

    def state(self) -> tuple[str | None, int]:
        """The generation's name and the highest content id: all that a searcher has to watch."""
        return tuple(self._rows(_STATE)[0])

    def files_version(self) -> object:
        """Changes whenever a file comes, goes, moves or is read again."""
        return self.setting(FILES_VERSION)

    def content_count(self) -> int:
        return self._value(sa.select(sa.func.count()).select_from(schema.contents))

    def keyword_counts(self) -> dict[str, int]:
        return keyword_counts(self.engine)

    def sidecar_paths(self, folder: bytes) -> list[bytes]:
        return sidecar_paths(self.engine, folder)

    def pair_sidecars(self) -> int:
        return pair_sidecars(self.engine)

    def thumbnail(self, content_id: int) -> bytes | None:
        query = sa.select(schema.thumbnails.c.jpeg).filter_by(content_id=content_id)
        return self._value(query) if 0 < content_id <= LARGEST_ID else None

    def thumbnails(self, ids: Sequence[int]) -> list[bytes]:
        """In that order, and empty for an id that has none."""
        found = dict(self._by_id(schema.thumbnails.c["content_id", "jpeg"], ids))
        return [found.get(id_, b"") for id_ in ids]

    def sizes(self, ids: Sequence[int]) -> dict[int, tuple[int, int]]:
        """The upright width and height of each."""
        rows = self._by_id(schema.contents.c["id", "width", "height"], ids)
        return {id_: (width, height) for id_, width, height in rows}

    def _by_id(self, columns: Any, ids: Sequence[int]) -> Iterator[Any]:
        """The rows whose first column is one of the ids."""
        for start in range(0, len(ids), IDS_PER_QUERY):
            wanted = columns[0].in_(ids[start : start + IDS_PER_QUERY])
            yield from self._rows(sa.select(*columns).where(wanted))

    def sha256(self, content_id: int) -> bytes:
        query = sa.select(schema.contents.c.sha256).filter_by(id=content_id)
        return self._value(query) if 0 < content_id <= LARGEST_ID else b""

    def picture(self, content_id: int) -> StoredPicture | None:
        return self.pictures([content_id]).get(content_id) if 0 < content_id <= LARGEST_ID else None

    def pictures(self, ids: Sequence[int]) -> dict[int, StoredPicture]:
        """Of a few ids, those that the catalogue has."""
        return {
            row.id: StoredPicture(
                (row.width, row.height), row.jpeg, self._unpack(row.recipe_id, row.packed)
            )
            for row in self._rows(_BY_ID, ids=ids)
        }

    def locate(self, content_id: int) -> tuple[StoredPicture, list[FileLocation]]:
        """A picture or an item that a user named by its id, and where its file is."""
        stored, owner = self.picture(content_id), self.items.at(content_id).content_id
        if stored is None or not (places := self.locations.of([owner])):
            raise UnknownPictureError(f"The collection has no picture number {content_id}.")
        return stored, places[owner]

    def present_contents(self) -> Sequence[tuple[int, int, int, int]]:
        """The id, width, height and file size of each picture that is present, in order of hash."""
        contents, locations = schema.contents.c, schema.locations.c
        return self._rows(
            sa.select(contents.id, contents.width, contents.height, sa.func.max(locations.size))
            .join(schema.locations)
            .where(locations.state == State.PRESENT)
            .group_by(contents.id)
            .order_by(contents.sha256)
        )

    def generation(self) -> Generation | None:
        if not (rows := self._rows(sa.select(schema.generations))):
            return None
        with suppress(Exception):  # The archive's checksums fail in many different ways.
            generation = Generation.from_bytes(rows[0].arrays)
            if [generation.name] == [row.name for row in rows]:
                return generation
        raise DamagedGenerationError(
            f"The search index of {self.database.name} is damaged; run `cbir check` to repair it."
        )

    def undamaged_generation(self) -> Generation | None:
        with suppress(DamagedGenerationError):
            return self.generation()
        return None

    def swap_generation(self, generation: Generation) -> None:
        with self.engine.begin() as connection:
            connection.execute(schema.generations.delete())
            row = {"name": generation.name, "arrays": generation.to_bytes()}
            connection.execute(schema.generations.insert(), row)
            put_setting(connection, "refit_due", False)
            put_setting(connection, DELETED_COUNT, 0)

    def drop_generation(self) -> None:
        with self.engine.begin() as connection:
            connection.execute(schema.generations.delete())

    def find(self, sha256: bytes) -> Content | None:
        """The content with this hash, and every vector that it has but for stand-ins."""
        for content_id, width, height, recipe_id, packed, old in self._rows(
            _BY_HASH, sha256=sha256
        ):
            vectors = self._unpack(recipe_id, packed)
            return Content(
                content_id,
                {spec: vectors[spec] for spec in final_specs(vectors)},
                (width, height),
                old,
            )
        return None

    def content_ids(self, hashes: Sequence[bytes]) -> dict[bytes | None, int]:
        """The ids of those hashes that are known."""
        query = sa.select(*schema.contents.c["sha256", "id"])
        return dict(map(tuple, self._rows(query.where(schema.contents.c.sha256.in_(hashes)))))

    def sample_ids(self, size: int) -> list[int]:
        """A random sample of the pictures that a search can find.

        It goes by hash, so it does not depend on names or on the order of indexing.
        """
        query = (
            sa.select(*schema.contents.c["sha256", "id"])
            .where(Locations.is_findable(schema.contents.c.id))
            .order_by(schema.contents.c.sha256)
        )
        files = self._rows(query.limit(size))
        rows = sorted([*files, *self.items.sample(size, len(files))], key=lambda row: row[0])
        return [id_ for _, id_ in rows[:size]]

    def vectors(self, content_ids: Sequence[int], specs: Iterable[VectorSpec]) -> Vectors:
        """A table for each spec, a row for each id.

        It is float32, with NaN where nothing is stored; but bytes stay bytes, with zeros there.
        """
        tables = {
            spec: np.zeros((len(content_ids), spec.size), np.uint8)
            if spec.dtype == "|u1"
            else np.full((len(content_ids), spec.size), np.nan, np.float32)
            for spec in specs
        }
        for start in range(0, len(content_ids), IDS_PER_QUERY):
            chunk = content_ids[start : start + IDS_PER_QUERY]
            query = sa.select(schema.vectors).where(schema.vectors.c.content_id.in_(set(chunk)))
            found = {row.content_id: row for row in self._rows(query)}
            by_recipe = defaultdict(list)
            for position, content_id in enumerate(chunk, start):
                if row := found.get(content_id):
                    by_recipe[row.recipe_id].append((position, row.packed))
            for recipe_id, records in by_recipe.items():
                positions, packed = zip(*records, strict=True)
                for spec, table in self._recipe(recipe_id).unpack(b"".join(packed)).items():
                    if spec in tables:
                        tables[spec][list(positions)] = (
                            table if spec.dtype == "|u1" else as_float32(table)
                        )
        return tables

    def recipes_lacking(self, specs: Iterable[VectorSpec]) -> list[int]:
        wanted = set(specs)
        ids = (row.id for row in self._rows(sa.select(schema.recipes.c.id)))
        return [id_ for id_ in ids if not wanted <= final_specs(self._recipe(id_).specs)]

    def ids_lacking(self, specs: Iterable[VectorSpec]) -> list[int]:
        """The findable pictures and items that have not even a stand-in for some of these."""
        wanted = set(specs)
        return self._findable_ids(lambda recipe: not wanted <= set(recipe.specs))

    def ids_having(self, spec: VectorSpec) -> list[int]:
        return self._findable_ids(lambda recipe: spec in recipe.specs)

    def _findable_ids(self, fits: Callable[[Recipe], bool]) -> list[int]:
        own, items = schema.vectors.c.content_id, schema.items
        recipes = [r.id for r in self._rows(sa.select(schema.recipes.c.id))]
        chosen = schema.vectors.c.recipe_id.in_([r for r in recipes if fits(self._recipe(r))])
        query = sa.select(own).outerjoin(items, items.c.id == own)
        findable = Locations.is_findable(sa.func.coalesce(items.c.content_id, own))
        return sorted(row.content_id for row in self._rows(query.where(chosen, findable)))

    def paths_lacking(
        self, specs: Iterable[VectorSpec], details_version: int = DETAILS_VERSION
    ) -> Iterator[bytes]:
        """One path for each present picture that lacks some of these vectors, items or details."""
        own, items = schema.vectors.c.content_id, schema.items
        query = (
            sa.select(sa.func.coalesce(items.c.content_id, own).label("content_id"))
            .select_from(schema.vectors.outerjoin(items, items.c.id == own))
            .where(schema.vectors.c.recipe_id.in_(self.recipes_lacking(specs)))
        )
        is_file = ~is_further_item(schema.contents.c.id)
        undetailed = ~has_details(schema.contents.c.id, details_version)
        query = query.union(sa.select(schema.contents.c.id).where(undetailed, is_file))  # type: ignore[assignment]
        content_ids = iter({*(row.content_id for row in self._rows(query)), *self.items.waiting()})
        while chunk := list(islice(content_ids, IDS_PER_QUERY)):
            for places in self.locations.of(chunk).values():
                if not places[0].missing:
                    yield places[0].path

    def _unpack(self, recipe_id: int, packed: bytes) -> Vectors:
        return {spec: table[0] for spec, table in self._recipe(recipe_id).unpack(packed).items()}

    def _recipe(self, recipe_id: int) -> Recipe:
        if recipe_id not in self._recipes:
            text = self._value(sa.select(schema.recipes.c.parts).filter_by(id=recipe_id))
            self._recipes[recipe_id] = Recipe.from_json(text)
        return self._recipes[recipe_id]
