"""The shortlist of ten million generated codes: by their inverted files, and by a flat scan.

The codes are those of `generated.resembling`, mixed from a real collection of 10,000. As a harder
case, the second queries are real pictures of kinds that the collection lacks.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import faiss
import numpy as np

from benchmarks import generated, pictures
from benchmarks.harness import Bench, Row
from benchmarks.queries import median_seconds
from cbir import Collection
from cbir._util.threads import map_in_threads, worker_pool
from cbir.evaluation.metrics import recall
from cbir.learning.hashing import allot
from cbir.search.queries import embed_examples, read_example
from cbir.search.shortlist import shortlist
from cbir.search.vectors import SHORTLIST_SIZE
from cbir.store.code_lists import CodeLists, listed_ranges
from cbir.store.extraction import extractor_for
from cbir.store.generation import CODE_BYTES
from cbir.store.segments import segment_ranges
from cbir.store.snapshot import Snapshot

COUNT = 10_000_000
QUERIES = 40


def run(bench: Bench, count: int = COUNT) -> Iterator[Row]:
    with Collection(pictures.collection(bench, 10_000)) as collection:
        store = collection.store()
        real = store.snapshot()
        extractor = extractor_for(real.generation, store.catalogue)
        paths = pictures.jpegs(bench.data / "corel1k")[:: 1000 // QUERIES]
        examples = [read_example(store, extractor, path, None) for path in paths]
        strangers = embed_examples(real.generation, extractor, examples)
    flat = Snapshot(real.generation, _segments(real, count))

    def build(ids: range) -> CodeLists:
        faiss.omp_set_num_threads(1)
        return CodeLists.build([s for s in flat.segments if s.ids.start in ids])

    started = time.perf_counter()
    listed = replace(flat, code_lists=tuple(map_in_threads(build, listed_ranges(count))))
    yield Row("Building the inverted files", f"{time.perf_counter() - started:.0f} s")
    yield from _rows("like the collection", flat, listed, generated.resembling(real, QUERIES, 0))
    yield from _rows("unlike it", flat, listed, strangers)


def _rows(kind: str, flat: Snapshot, listed: Snapshot, queries: np.ndarray) -> Iterator[Row]:
    def measure(snapshot: Snapshot) -> tuple[float, list[np.ndarray]]:
        def ask(query: np.ndarray) -> None:
            found.append(shortlist(snapshot, query, snapshot.generation.weights, SHORTLIST_SIZE))

        found: list[np.ndarray] = []
        with worker_pool(1):  # As in a search.
            return median_seconds(ask, list(queries)), found[-len(queries) :]

    (whole, wanted), (seconds, found) = measure(flat), measure(listed)
    yield Row(
        f"Queries {kind}: the shortlist / a flat scan",
        f"{1000 * seconds:.1f} / {1000 * whole:.1f} ms, {seconds / whole:.2f}",
        "0.25",
    )
    shares = list(map(_share_as_near, [flat] * len(queries), queries, found, wanted))
    yield Row(
        f"Their recall of the flat scan's {SHORTLIST_SIZE:,}: mean / lowest",
        f"{np.mean(shares):.3f} / {min(shares):.3f}",
        "0.98",
    )


def _share_as_near(
    flat: Snapshot, query: np.ndarray, found: np.ndarray, wanted: np.ndarray
) -> float:
    """Of the wanted codes but the furthest, as those tie with many that a scan leaves out."""
    generation, starts = flat.generation, [segment.ids.start for segment in flat.segments]
    code = generation.codes(generation.blocks(query[None]), generation.weights)
    homes = zip(wanted.tolist(), np.searchsorted(starts, wanted, "right") - 1, strict=True)
    codes = [flat.segments[home].index.reconstruct(id_ - starts[home]) for id_, home in homes]
    distances = np.bitwise_count(codes ^ code).sum(axis=1)
    return recall(found, wanted[distances < distances.max()])


def _segments(real: Snapshot, count: int) -> tuple[Any, ...]:
    """With codes alone. Bits are signs of linear projections, so those are what is mixed."""
    generation = real.generation
    pieces = generation.pieces(real.embeddings(np.arange(1, real.last_id + 1)))
    taken = 8 * allot(generation.weights, generation.block_bytes, CODE_BYTES)
    each = zip(pieces, generation.families, taken, strict=True)
    projected = np.hstack([piece @ family.projection[:, :bits] for piece, family, bits in each])
    projected = np.pad(projected, ((0, 0), (0, 8 * CODE_BYTES - taken.sum())))
    own, other = ((8000 * share * projected).astype(np.int16) for share in (1, generated.DRIFT))

    def make(ids: range) -> SimpleNamespace:
        rows = np.random.default_rng(ids.start).integers(real.last_id, size=(3, len(ids)))
        index = faiss.IndexBinaryFlat(8 * CODE_BYTES)
        for first, second, third in np.array_split(rows, len(ids) // 256 + 1, axis=1):
            index.add(np.packbits(own[first] + other[second] + other[third] > 0, axis=1))
        return SimpleNamespace(ids=ids, index=index)

    return tuple(map_in_threads(make, segment_ranges(count)))
