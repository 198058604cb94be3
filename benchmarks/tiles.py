"""A warm search among a million tiles, whose vectors are generated."""

import math
import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import generated, pictures
from benchmarks.harness import Bench, Row
from benchmarks.queries import median_ms
from cbir import Collection
from cbir._util.mapping import map_file
from cbir._util.threads import map_in_threads
from cbir.learning.space import unit_rows
from cbir.store import schema
from cbir.store.segment import Segment
from cbir.store.segments import segment_ranges
from cbir.store.snapshot import Snapshot
from cbir.store.store import Store

MAPS = 25
#: This many tiles in a row look alike, as those that overlap do.
ALIKE = 4


def run(bench: Bench, count: int = generated.MILLION) -> Iterator[Row]:
    folder = bench.scratch("tiles")
    shutil.copytree(bench.indexed(pictures.small(bench, 1000))[0], folder)
    queries = pictures.jpegs(bench.data / "ucmerced")[::20]
    with Collection(folder) as collection:
        store = collection.store()
        real = store.snapshot()
        _add_tiles(store, range(real.last_id + 1, count + 1))
        snapshot = _with_tiles(real, count, folder)
        store.snapshot = lambda: snapshot  # type: ignore[method-assign]
        boxes = np.mean([hit.box is not None for hit in collection.search(queries[0], k=60)])
        assert boxes > 0.5, "the tiles are not searched"
        yield Row(
            "A warm query among a million items", median_ms(collection.search, queries), "150 ms"
        )
    shutil.rmtree(folder)


def _add_tiles(store: Store, ids: range) -> None:
    """The first pictures stand in for the maps."""
    across = math.isqrt(len(ids) // MAPS) + 1
    places = zip(ids, product(range(1, MAPS + 1), range(across), range(across)), strict=False)
    with store.catalogue.engine.begin() as connection:
        connection.execute(
            schema.contents.insert(),
            [{"id": id_, "sha256": id_.to_bytes(32), "width": 256, "height": 256} for id_ in ids],
        )
        connection.execute(
            schema.items.insert(),
            [
                {"id": id_, "content_id": file, "part": y, "box": [128 * x, 128 * y, 256, 256]}
                for id_, (file, y, x) in places
            ],
        )


def _with_tiles(real: Snapshot, count: int, folder: Path) -> Snapshot:
    def build(ids: range) -> Segment:
        rows = generated.resembling(real, len(ids) // ALIKE + 1, ids.start).repeat(ALIKE, axis=0)
        noise = generated.resembling(real, len(ids), ids.stop) / ALIKE
        chunk = np.hstack([*map(unit_rows, real.generation.pieces(rows[: len(ids)] + noise))])
        Segment.build(ids, real.generation, [(chunk, None)]).buffer.tofile(folder / str(ids.start))
        return Segment(ids, real.generation, map_file(folder / str(ids.start)))

    after = (range(max(r.start, real.last_id + 1), r.stop) for r in segment_ranges(count))
    return Snapshot(real.generation, (*real.segments, *map_in_threads(build, filter(None, after))))
