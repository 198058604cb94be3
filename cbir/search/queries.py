"""Turn what a user asks with into an embedding."""

import io
import os
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from cbir.errors import CbirError, UnreadablePictureError
from cbir.extraction import WORKING_SIDE_PX, Extractor
from cbir.features.recipe import Vectors
from cbir.features.registry import families
from cbir.images import Picture
from cbir.learning.space import unit_rows
from cbir.search.hits import Hit
from cbir.search.ranking import embeddings_of
from cbir.store.generation import Generation
from cbir.store.store import Snapshot, Store

#: A path, a file or its bytes, an RGB array, or a picture of the collection as a hit or an id.
Query = str | os.PathLike[str] | bytes | BinaryIO | np.ndarray | Hit | int


def extractor_for(generation: Generation, store: Store) -> Extractor:
    """Makes vectors that this generation can compare."""
    current = {family.part: family for family in (*families().values(), *store.families())}
    if outdated := [part.name for part in generation.parts if part not in current]:
        raise CbirError(
            f"The collection's {', '.join(outdated)} vectors were made by another version; "
            "run `cbir index` to make them again."
        )
    return Extractor([current[part] for part in generation.parts], store.catalogue.find)


def embed_query(snapshot: Snapshot, store: Store, examples: Sequence[Query]) -> np.ndarray:
    """One embedding that points, in each family, between those of the examples."""
    if not examples:
        raise CbirError("A search needs at least one picture.")
    total = sum(_embed(snapshot, store, example) for example in examples)
    pieces = snapshot.generation.pieces(np.asarray(total))
    return np.hstack([unit_rows(piece) for piece in pieces])[0]


def _embed(snapshot: Snapshot, store: Store, example: Query) -> np.ndarray:
    if isinstance(example, Hit):
        example = example.id
    if isinstance(example, int):
        if not 1 <= example <= snapshot.last_id or not store.catalogue.locations.of([example]):
            raise CbirError(f"The collection has no picture number {example}.")
        return embeddings_of(snapshot, np.array([example]))
    extractor = extractor_for(snapshot.generation, store)
    return snapshot.generation.embed(extractor.stack([_describe(extractor, example)]))


def _describe(
    extractor: Extractor, example: str | os.PathLike[str] | bytes | BinaryIO | np.ndarray
) -> Vectors:
    if isinstance(example, np.ndarray):
        return extractor.describe(_picture_of(example), {})
    if isinstance(example, str | os.PathLike):
        return extractor.describe_path(example).vectors
    content = example if isinstance(example, bytes) else example.read()
    try:
        return extractor.describe_file(io.BytesIO(content)).vectors
    except UnreadablePictureError as error:
        raise UnreadablePictureError(f"Cannot read the query: {error}.") from error


def _picture_of(rgb: np.ndarray) -> Picture:
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise CbirError(f"An array must be (height, width, 3) uint8, not {rgb.shape} {rgb.dtype}.")
    return Picture(rgb).scaled(min(WORKING_SIDE_PX, max(rgb.shape[:2])))
