"""Segments of a million pictures that do not exist, made to resemble a real collection's."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import faiss
import numpy as np

from benchmarks.harness import Row
from benchmarks.queries import median_ms
from cbir import Collection
from cbir._util.arrays import as_float32
from cbir._util.mapping import map_file
from cbir._util.threads import map_in_threads, worker_pool
from cbir.evaluation.metrics import recall
from cbir.learning.space import unit_rows
from cbir.search.ranking import nearest, rank
from cbir.search.vectors import QueryVector
from cbir.store.segment import Segment
from cbir.store.segments import segment_ranges
from cbir.store.snapshot import Snapshot

MILLION = 1_000_000
#: A generated picture lies this far from a real one towards each of two others.
DRIFT = 0.5


def resembling(real: Snapshot, count: int, seed: int) -> np.ndarray:
    """Embeddings that keep the real ones' clusters, and their spread within each family."""
    random = np.random.default_rng(seed)
    own, second, third = (
        real.embeddings(ids) for ids in random.integers(1, real.last_id, (3, count))
    )
    pieces = real.generation.pieces(own + DRIFT * (second + third))
    return np.hstack([unit_rows(piece) for piece in pieces])


def write_segments(real: Snapshot, count: int, folder: Path) -> None:
    folder.mkdir()

    def write(ids: range) -> None:
        chunk = resembling(real, len(ids), ids.start)
        Segment.build(ids, real.generation, [(chunk, None)]).buffer.tofile(folder / str(ids.start))

    list(map_in_threads(write, segment_ranges(count)))


def measure(real: Snapshot, folder: Path) -> Iterator[Row]:
    """For a process of its own, whose peak memory is then the search's."""
    generation, weights = real.generation, real.generation.weights
    queries = resembling(real, 50, seed=0)
    segments = [
        Segment(ids, generation, map_file(folder / str(ids.start)))
        for ids in segment_ranges(MILLION)
    ]
    snapshot = Snapshot(generation, tuple(segments))
    with worker_pool(1):  # As in a search.
        searching = median_ms(
            lambda query: rank(snapshot, QueryVector(query, weights), 10, set), list(queries)
        )
    yield Row(
        "Generated: global search of a million, with neighbours", searching, "a tenth of flat"
    )
    yield Row("Generated: its peak resident memory", f"{_peak_mb():.0f} MB", "1 GB")

    weighted = np.array([QueryVector(query, weights).weighted(snapshot) for query in queries])
    for columns in (384, weighted.shape[1]):
        flat = faiss.IndexFlatIP(columns)
        for segment in segments:
            flat.add(as_float32(segment.embeddings[:, :columns]))
        exact = median_ms(partial(flat.search, k=10), list(weighted[:10, None, :columns].copy()))
        yield Row(f"Generated: FAISS flat search of a million, {columns:,} floats", exact)
    found = [nearest(snapshot, QueryVector(query, weights), 10, set)[0] for query in queries]
    recalls = list(map(recall, found, flat.search(weighted, 10)[1] + 1))
    yield Row("Generated: recall@10 among a million", f"{np.mean(recalls):.3f}", "0.98")


def _peak_mb() -> float:
    """So far, before the flat index is built."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    with Collection(sys.argv[1]) as collection:
        for row in measure(collection.store().snapshot(), Path(sys.argv[2])):
            print(json.dumps(row))
