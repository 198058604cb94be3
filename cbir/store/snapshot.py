"""What a search sees of a collection: one generation and its segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import faiss
import numpy as np

from cbir._util.arrays import as_float32
from cbir.features.patch_codes import as_words
from cbir.matching.keypoints import Descriptors
from cbir.store.generation import CODE_BYTES, Generation
from cbir.store.part_index import Neighbours, nearest_codes
from cbir.store.segment import Segment

# Beyond this many pictures, the embeddings that a search touched are not left mapped.
RESIDENT_PICTURES = 150_000


@dataclass(frozen=True)
class Snapshot:
    """All that can be searched at one moment."""

    generation: Generation
    segments: tuple[Segment, ...]

    @property
    def last_id(self) -> int:
        return self.segments[-1].ids[-1]

    @property
    def index_count(self) -> int:
        return len(self.segments)

    def code_index(self, number: int, weights: np.ndarray) -> tuple[int, faiss.IndexBinary]:
        """One of the indexes of codes that follow these weights, and the id of its first row."""
        segment = self.segments[number]
        if np.array_equal(weights, self.generation.weights):
            return segment.ids.start, segment.index
        index = faiss.IndexBinaryFlat(8 * CODE_BYTES)
        index.add(self.generation.codes(segment.blocks, weights))
        return segment.ids.start, index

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
        for home in np.unique(homes):
            inside = homes == home
            yield self.segments[home], inside, ids[inside] - starts[home]
