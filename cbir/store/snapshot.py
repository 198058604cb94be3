"""What a search sees of a collection: one generation and its segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import faiss
import numpy as np

from cbir._util.arrays import as_float32
from cbir.features.patch_codes import as_words
from cbir.matching.keypoints import Descriptors
from cbir.store.code_lists import LISTED_ROWS, CodeLists
from cbir.store.generation import CODE_BYTES, Generation
from cbir.store.part_index import Neighbours, nearest_codes
from cbir.store.segment import Segment

# Beyond this many pictures, the embeddings that a search touched are not left mapped.
RESIDENT_PICTURES = 150_000
# A wider shortlist, as a filter asks for, reaches beyond the lists that a query visits.
PICTURES_PER_CANDIDATE = 2000

CodeFile = Segment | CodeLists


@dataclass(frozen=True)
class Snapshot:
    """All that can be searched at one moment."""

    generation: Generation
    segments: tuple[Segment, ...]
    code_lists: tuple[CodeLists, ...] = ()

    @property
    def last_id(self) -> int:
        return self.segments[-1].ids[-1]

    def code_files(self, weights: np.ndarray, size: int) -> list[CodeFile]:
        """Where to look for the `size` nearest codes. Between them they have each id once."""
        is_narrow = size * PICTURES_PER_CANDIDATE <= self.last_id
        lists = self.code_lists if is_narrow and self._has_codes_for(weights) else ()
        listed = {own.ids.start // LISTED_ROWS for own in lists}
        return [*lists, *(s for s in self.segments if (s.ids[0] - 1) // LISTED_ROWS not in listed)]

    def codes_within(
        self, file: CodeFile, weights: np.ndarray, code: np.ndarray, radius: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distances and ids of the codes that follow these weights and are nearer than that."""
        if isinstance(file, CodeLists):
            distances, rows = file.within(code, radius)
        else:
            index = file.index
            if not self._has_codes_for(weights):
                index = faiss.IndexBinaryFlat(8 * CODE_BYTES)
                index.add(self.generation.codes(file.blocks, weights))
            _, distances, rows = index.range_search(code, radius)
        return distances.astype(np.int64), rows + file.ids.start

    def _has_codes_for(self, weights: np.ndarray) -> bool:
        return np.array_equal(weights, self.generation.weights)

    def nearest_local_codes(self, query: Descriptors, count: int) -> Neighbours:
        return nearest_codes([segment.parts for segment in self.segments], query, count)

    def embeddings(self, ids: np.ndarray) -> np.ndarray:
        """`(len(ids), columns)` float32."""
        embeddings = np.empty((len(ids), self.generation.sizes.sum()), np.float16)
        for segment, inside, rows in self._homes(ids):
            embeddings[inside] = segment.embeddings[rows]
            if self.last_id > RESIDENT_PICTURES:
                segment.release_embeddings()
        return as_float32(embeddings)

    def ids_having(self, name: str) -> np.ndarray:
        """Those with this family's vector, in ascending order. The others' bits are all zero."""
        generation = self.generation
        number = [spec.name for spec in generation.specs].index(name)
        end = generation.block_bytes[: number + 1].sum()
        own = slice(end - generation.block_bytes[number], end)
        return np.concatenate(
            [s.ids.start + np.flatnonzero(s.blocks[:, own].any(axis=1)) for s in self.segments]
        )

    def patch_codes(self, ids: np.ndarray) -> np.ndarray:
        """As `features.patch_codes.as_words` gives them."""
        codes = np.empty((len(ids), self.segments[0].patch_codes.shape[1]), np.uint8)
        for segment, inside, rows in self._homes(ids):
            codes[inside] = segment.patch_codes[rows]
        return as_words(codes)

    def _homes(self, ids: np.ndarray) -> Iterator[tuple[Segment, np.ndarray, np.ndarray]]:
        """Each segment that has some of the ids, which those are, and their rows in it."""
        starts = [segment.ids.start for segment in self.segments]
        homes = np.searchsorted(starts, ids, side="right") - 1
        for home in np.flatnonzero(np.bincount(homes)):
            inside = homes == home
            yield self.segments[home], inside, ids[inside] - starts[home]
