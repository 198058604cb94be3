"""The public object: a folder of indexed pictures that can be searched."""

import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cbir.errors import CbirError, UnreadablePictureError
from cbir.extraction import Extractor
from cbir.features.profiles import Profile
from cbir.files import PathLike, default_collection
from cbir.search.hits import Hit, find_hits
from cbir.search.queries import Query, embed_query
from cbir.store.database import CATALOGUE_FILE
from cbir.store.locations import Failure, State
from cbir.store.store import Store
from cbir.threads import map_in_threads

LARGEST_ID = 2**31 - 1


@dataclass(frozen=True)
class Status:
    """What a collection holds."""

    collection: str
    profile: str
    sources: list[str]
    #: Files that are present and searchable.
    pictures: int
    missing: int
    failures: list[Failure]
    #: Each family's weight in a search.
    weights: dict[str, float]
    disk_bytes: int


class Collection:
    """A collection, in `folder` or else in the default place. Threads may share it.

    Nothing is created until `cbir.indexer.index` adds to it.
    """

    def __init__(self, folder: PathLike | None = None) -> None:
        self.folder = Path(folder or default_collection()).expanduser().resolve()
        self._store: Store | None = None
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    def exists(self) -> bool:
        return (self.folder / CATALOGUE_FILE).is_file()

    def store(self, *, create: bool = False) -> Store:
        """The storage underneath, for the rest of the package."""
        with self._opening:
            if self._store is None:
                if not create and not self.exists():
                    raise CbirError(
                        f"There is no collection in {self.folder}; make one with `cbir index`."
                    )
                self._store = Store(self.folder)
            return self._store

    def extractor(self, profile: Profile) -> Extractor:
        """Describes pictures with a profile's families, using any vectors that are stored here."""
        if not self.exists():
            return Extractor(profile.families())
        return Extractor(profile.families(), self.store().catalogue.find)

    def search(
        self, query: Query | Sequence[Query], k: int = 10, *, threshold: float | None = None
    ) -> list[Hit]:
        """The `k` best files, best first. A list of examples is one combined query.

        `threshold` leaves out hits whose `similarity` is lower.
        """
        if k < 1:
            raise CbirError(f"k must be at least 1, not {k}.")
        examples: list[Any] = list(query) if isinstance(query, list | tuple) else [query]
        store = self.store()
        snapshot = store.snapshot()
        embedding = embed_query(snapshot, store.catalogue, examples)
        named = isinstance(examples[0], str | os.PathLike)
        return find_hits(
            snapshot,
            store.catalogue.locations,
            embedding,
            k=k,
            threshold=threshold,
            query_path=os.fsencode(os.path.realpath(examples[0])) if named else None,
        )

    def search_each(
        self, queries: Iterable[Query], k: int = 10, *, threshold: float | None = None
    ) -> Iterator[list[Hit] | UnreadablePictureError]:
        """Search for each query on all cores. Yields, in order, its hits or its error."""

        def search(query: Query) -> list[Hit] | UnreadablePictureError:
            try:
                return self.search(query, k, threshold=threshold)
            except UnreadablePictureError as error:
                return error

        return map_in_threads(search, queries)

    def warm_up(self) -> None:
        """Load the index, the network and the kernels now, so that the first search is quick."""
        self.search(np.zeros((8, 8, 3), np.uint8))

    def thumbnail(self, picture_id: int) -> bytes | None:
        """A small JPEG of the picture with this id, if there is one."""
        catalogue = self.store().catalogue
        return catalogue.thumbnail(picture_id) if 0 < picture_id <= LARGEST_ID else None

    def sample(self, count: int) -> dict[int, str]:
        """The ids and paths of a few pictures, to start browsing from."""
        catalogue = self.store().catalogue
        ids = catalogue.sample_ids(count)
        places = catalogue.locations.of(ids)
        return {id_: os.fsdecode(places[id_][0].path) for id_ in ids if id_ in places}

    def status(self) -> Status:
        store = self.store()
        locations, generation = store.catalogue.locations, store.catalogue.generation()
        counts = locations.counts()
        weights = (
            zip(generation.parts, generation.weights.tolist(), strict=True) if generation else ()
        )
        return Status(
            collection=str(self.folder),
            profile=store.profile.name,
            sources=[os.fsdecode(source) for source in locations.sources()],
            pictures=counts[State.PRESENT],
            missing=counts[State.MISSING],
            failures=locations.failures(),
            weights={part.name: round(weight, 4) for part, weight in weights},
            disk_bytes=store.disk_bytes(),
        )
