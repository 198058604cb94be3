"""The codes nearest to a query's, by Hamming distance."""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np

from cbir._util.threads import core_count
from cbir.store.generation import CODE_BYTES
from cbir.store.snapshot import CodeFile, Snapshot

#: A thread is worth starting for about this many codes.
CODES_PER_THREAD = 400_000


def shortlist(
    snapshot: Snapshot, embedding: np.ndarray, weights: np.ndarray, size: int
) -> np.ndarray:
    """The ids of the `size` nearest, in ascending order. Among millions it may miss a few."""
    generation = snapshot.generation
    code = generation.codes(generation.blocks(embedding[None]), weights)

    def scan(files: list[CodeFile]) -> np.ndarray:
        """Keys of distance and id. Nothing beyond the last one kept so far need be looked at."""
        faiss.omp_set_num_threads(1)  # For this thread.
        keys, waiting, radius = [], 0, 8 * CODE_BYTES + 1
        for file in files:
            distances, ids = snapshot.codes_within(file, weights, code, radius)
            keys.append(distances << 32 | ids)
            if (waiting := waiting + len(ids)) >= size:
                keys, waiting = [_smallest(keys, size)], 0
                radius = int(keys[0].max() >> 32)
        return _smallest(keys, size)

    files = snapshot.code_files(weights, size)
    threads = min(core_count(), snapshot.last_id // CODES_PER_THREAD, len(files))
    if threads < 2:
        found = [scan(files)]
    else:
        with ThreadPoolExecutor(threads) as pool:
            found = list(pool.map(scan, (files[n::threads] for n in range(threads))))
    return np.sort(_smallest(found, size) & 0xFFFFFFFF)


def _smallest(arrays: list[np.ndarray], count: int) -> np.ndarray:
    keys = np.concatenate(arrays)
    return keys if len(keys) <= count else np.partition(keys, count)[:count]
